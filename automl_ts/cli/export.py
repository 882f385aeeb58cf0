"""The command `automl-ts export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where to write.", show_default="RUN/export"),
    ] = None,
) -> None:
    """Write a run's tables, figures and methods paragraph, for a paper."""
    from automl_ts.report.export import export_run

    print(*export_run(run, out or run / "export"), sep="\n")
