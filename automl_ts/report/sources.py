"""Finds the `Result` in whatever the user gives to a plot or an export."""

from os import PathLike
from pathlib import Path
from typing import Any

from automl_ts.errors import UserError
from automl_ts.plugin.registry import Registry
from automl_ts.run.folder import RunFolder
from automl_ts.run.result import Result


def open_result(source: Any, registry: Registry | None = None) -> Result:
    """A Result as it is, or the one in a fitted estimator or in a run's folder."""
    if isinstance(source, str | PathLike):
        with RunFolder.finished(Path(source)) as folder:
            return folder.result(folder.load_model(registry or Registry()))
    if not isinstance(result := getattr(source, "result_", source), Result):
        raise UserError(
            "This needs a run's folder, a fitted estimator or its result_. The "
            f"{type(source).__name__} that it was given holds no run."
        )
    return result
