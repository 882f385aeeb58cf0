"""The options that say how to read a file, and the menu that asks where they leave it unclear."""

import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli.terminal import raw
from automl_ts.shell import command_line


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Columns (inferred)"
    )


Label = Annotated[
    str | None, _option("--label", "COLUMN", "The column to predict, or several quantities.")
]
Sheet = Annotated[
    str | None, _option("--sheet", "NAME", "A workbook's sheets, or an instrument's block.")
]
Header = Annotated[
    str | None, _option("--header", "ROW", "The row that names the columns; or 'none'.")
]
Labels = Annotated[
    str | None, _option("--labels", "FILE", "A table of labels, or of labelled intervals.")
]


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
    covariates: Annotated[
        str | None, _option("--covariates", "A,B", "Columns that the model uses beside the signal.")
    ] = None
    drop: Annotated[str | None, _option("--drop", "ID,ID", "Cases to leave out.")] = None
    files: Annotated[
        str | None, _option("--files", "PATTERN", "The files of a folder to read: 'train/*'.")
    ] = None
    sensors: Annotated[
        str | None,
        _option("--sensors", "A,B", "The words in file names that mark channels, or row."),
    ] = None
    decimal: Annotated[
        str | None, _option("--decimal", ".|,", "The decimal mark, where 1,234 fits either.")
    ] = None
    date_format: Annotated[
        str | None, _option("--date-format", "FORMAT", "How times are written: '%d/%m/%Y'.")
    ] = None
    roles: Annotated[
        Path | None, _option("--roles", "FILE", "Read by this roles.toml, and guess nothing.")
    ] = None

    def read(self, path: Path, *, as_json: bool = False, must_answer: bool = True) -> Any:
        """Read a source. In a terminal, ask about rival readings; elsewhere, raise the question.

        Args:
            path: the file or folder.
            as_json: whether to print an unanswered question as JSON, and never show a menu.
            must_answer: if False, data with rival targets is returned with its `question`.
        """
        from automl_ts.data import Question, ReadingWarning, read

        is_interactive = not as_json and _is_interactive()
        try:
            # The commands print the same warnings in their description of the data.
            with warnings.catch_warnings(action="ignore", category=ReadingWarning):
                data = read(path, **asdict(self))
            if data.question and (must_answer or as_json or is_interactive):
                raise data.question
        except Question as question:
            if as_json:
                typer.echo(json.dumps(question.to_json(), indent=2))
            if not is_interactive:
                raise
            return replace(self, **_ask(question)).read(path, must_answer=must_answer)
        return data


def _is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and raw(sys.stderr).isatty()


def _ask(question: Any) -> Any:
    """Show a question as a numbered menu, and return the options of the chosen answer."""
    print(question.question, file=sys.stderr)
    for number, answer in enumerate(question.answers, 1):
        print(
            f"{number:>3}. {command_line(answer.arguments)}\n     {answer.summary}", file=sys.stderr
        )
    number = 0
    while not 1 <= number <= len(question.answers):
        number = typer.prompt(f"Choose 1 to {len(question.answers)}", type=int, err=True)
    return question.answers[number - 1].options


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
