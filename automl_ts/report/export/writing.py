"""Writes an export. It replaces only the files that an earlier export left as they are."""

import hashlib
import io
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib import rc_context

from automl_ts.atomic import replacing, write_text
from automl_ts.data import csv_text, for_excel
from automl_ts.errors import UserError
from automl_ts.plugin.registry import Registry
from automl_ts.report import plots, repeating
from automl_ts.report.export.methods import methods
from automl_ts.report.export.tables import tables
from automl_ts.report.sources import open_result
from automl_ts.run.reporting import report, with_importance
from automl_ts.run.result import Result

# The digest and the name of each file that was written, a line for each.
_RECORD = ".automl-ts-export"
_DOTS_PER_INCH = 300


def export_run(run: Any, out: str | PathLike[str], plugins: Iterable[object] = ()) -> list[Path]:
    """Write a run's tables, figures and methods paragraph into a folder, and list the files.

    Unless its importance was measured in full, that is done first. A folder keeps the measurement,
    so that its report and plots agree with the export.

    Args:
        run: a run's folder, a fitted estimator, or its `result_`.
        plugins: the unpackaged specs or hook objects that a folder's run was fitted with.
    """
    registry, folder = Registry([*plugins, *getattr(run, "plugins", ())]), Path(out)
    result, catalog = open_result(run, registry), registry.catalog
    if result.estimate and not result.is_measured_in_full:
        is_folder = isinstance(run, str | PathLike)
        result = report(Path(run), registry) if is_folder else with_importance(result, registry)
    files = {"methods.txt": methods(result, catalog).encode(), **_figures(result)}
    if study := repeating.study_file(result.settings):
        files[repeating.STUDY_FILE] = study.encode()
    for name, columns in tables(result, catalog).items():
        text = csv_text(columns, zip(*columns.values(), strict=True))
        files[f"{name}.csv"] = for_excel(text, anywhere=True).encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _write(files, folder)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.") from error
    return [folder / name for name in sorted(files)]


# Text stays text in an SVG, and the same run gives the same bytes.
@rc_context({"svg.fonttype": "none", "svg.hashsalt": "automl-ts"})
def _figures(result: Result) -> dict[str, bytes]:
    files = {}
    for plot in plots.ALL:
        try:
            figure = plot(result)
        except plots.NothingToPlot:
            continue
        for kind, about in (("svg", {"Date": None}), ("png", {})):
            figure.savefig(image := io.BytesIO(), format=kind, dpi=_DOTS_PER_INCH, metadata=about)
            files[f"{plot.__name__}.{kind}"] = image.getvalue()
    return files


def _write(files: Mapping[str, bytes], folder: Path) -> None:
    record = folder / _RECORD
    earlier = record.read_text("utf-8", "replace").splitlines() if record.exists() else []
    names = {line.partition(" ")[2] for line in earlier}
    present = {path.name: path for path in folder.iterdir()}
    ours = {
        name
        for name, path in present.items()
        if name in names and _is_plain(path) and _line(name, path.read_bytes()) in earlier
    }
    for name in sorted(files.keys() - ours):
        if (folder / name).exists() or (folder / name).is_symlink():
            raise UserError(
                f"{folder / name} is not as an export wrote it, so nothing was written. Move it, "
                "or choose another folder."
            )
    lines = [_line(name, content) for name, content in files.items()]
    # Both generations are on record while they are mixed, so that a second try is not refused.
    write_text(record, "\n".join([*earlier, *lines]))
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    for name in ours - files.keys():
        present[name].unlink()
    write_text(record, "\n".join(lines))


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()} {name}"
