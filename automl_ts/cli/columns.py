"""The column options, for every command that reads a user's file."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Columns (inferred)"
    )


Label = Annotated[str | None, _option("--label", "COLUMN", "The column of classes.")]
Id = Annotated[str | None, _option("--id", "COLUMN", "The column that names each case.")]
Time = Annotated[
    str | None, _option("--time", "COLUMN", "The column of times or wavelengths, if in rows.")
]
Group = Annotated[
    str | None,
    _option("--group", "COLUMN", "Cases that share its value stay in one fold; or 'none'."),
]
Channels = Annotated[
    str | None, _option("--channels", "A,B", "The columns of the signal; A..Z is a range.")
]
Ignore = Annotated[str | None, _option("--ignore", "A,B", "Columns to leave out.")]
Labels = Annotated[Path | None, _option("--labels", "FILE", "A table of ids and their labels.")]
