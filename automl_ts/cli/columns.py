"""The column options, for every command that reads a user's file."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Columns (inferred)"
    )


Label = Annotated[str | None, _option("--label", "COLUMN", "The column to predict.")]
Sheet = Annotated[
    str | None, _option("--sheet", "NAME", "A workbook's sheets, or an instrument's block.")
]
Header = Annotated[
    str | None, _option("--header", "ROW", "The row that names the columns; or 'none'.")
]
Labels = Annotated[Path | None, _option("--labels", "FILE", "A table of ids and their labels.")]


@dataclass(frozen=True)
class ColumnOptions:
    """The options of `automl_ts.read`."""

    label: Label = None
    id: Annotated[str | None, _option("--id", "COLUMN", "The column that names each case.")] = None
    time: Annotated[
        str | None, _option("--time", "COLUMN", "The column of times or wavelengths, if in rows.")
    ] = None
    group: Annotated[
        str | None,
        _option("--group", "COLUMN", "Cases that share its value stay in one fold; or 'none'."),
    ] = None
    channels: Annotated[
        str | None, _option("--channels", "A,B", "The signal's columns, or ranges: 900..1500.")
    ] = None
    ignore: Annotated[str | None, _option("--ignore", "A,B", "Columns to leave out.")] = None
    labels: Labels = None
    layout: Annotated[
        str | None, _option("--layout", "NAME", "wide, transposed, long or stream.")
    ] = None
    sheet: Sheet = None
    header: Header = None
    names: Annotated[
        str | None,
        _option("--names", "PATTERN", "Roles in paths or ids, as in '{label}/{group}/*'."),
    ] = None
    task: Annotated[str | None, _option("--task", "NAME", "classification or regression.")] = None

    def read(self, path: Path) -> Any:
        """Read without warnings, since the commands print the same in their description."""
        from automl_ts.data import ReadingWarning, read

        with warnings.catch_warnings(action="ignore", category=ReadingWarning):
            return read(path, **asdict(self))


def with_columns(command: Callable[..., None]) -> Callable[..., None]:
    """Spell out a command's `columns` as one option each, since Typer has no groups of options."""
    own = [p for p in signature(command).parameters.values() if p.name != "columns"]
    added = [
        p.replace(kind=Parameter.KEYWORD_ONLY) for p in signature(ColumnOptions).parameters.values()
    ]

    @wraps(command)
    def spelt_out(*arguments: Any, **options: Any) -> None:
        given = {p.name: options.pop(p.name, None) for p in added}
        command(*arguments, columns=ColumnOptions(**given), **options)

    spelt_out.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
    return spelt_out
