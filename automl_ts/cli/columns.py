"""The options that say how to read a file, and the menu that asks where they leave it unclear."""

import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli.options import Command, with_flags
from automl_ts.cli.terminal import raw
from automl_ts.data import Question, ReadingWarning, read
from automl_ts.data.roles import Options
from automl_ts.errors import UserError
from automl_ts.shell import command_line


def with_columns(*names: str) -> Callable[[Command], Command]:
    """Offer the named options of `read` as flags of a command, or by default all of them."""
    chosen = [option for option in fields(Options) if option.name in names or not names]
    return with_flags(chosen, panel="Columns (inferred)")


def _refuse_target(column: str | None) -> None:
    if column is not None:
        raise UserError("There is no option --target. Name the column to predict with --label.")


MistakenTarget = Annotated[str | None, typer.Option(hidden=True, callback=_refuse_target)]
"""Declares --target only to refuse it. Typer's own error would suggest --task in its place."""


def read_asking(
    path: Path, columns: dict[str, Any], *, as_json: bool = False, must_answer: bool = True
) -> Any:
    """Read a source. In a terminal, ask about rival readings; elsewhere, raise the question.

    Args:
        path: the file or folder.
        columns: the options of `read`.
        as_json: whether to print an unanswered question as JSON, and never show a menu.
        must_answer: if False, data with rival targets is returned with its `question`.
    """
    is_interactive = not as_json and _is_interactive()
    try:
        # The commands print the same warnings in their description of the data.
        with warnings.catch_warnings(action="ignore", category=ReadingWarning):
            data = read(path, **columns)
        if data.question and (must_answer or as_json or is_interactive):
            raise data.question
    except Question as question:
        if as_json:
            typer.echo(json.dumps(question.to_json(), indent=2))
        if not is_interactive:
            raise
        return read_asking(path, columns | _ask(question))
    return data


def _is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and raw(sys.stderr).isatty()


def _ask(question: Question) -> dict[str, str]:
    """Show a question as a numbered menu, and return the options of the chosen answer."""
    print(question.question, file=sys.stderr)
    for number, answer in enumerate(question.answers, 1):
        print(
            f"{number:>3}. {command_line(answer.arguments)}\n     {answer.summary}", file=sys.stderr
        )
    number = 0
    while not 1 <= number <= len(question.answers):
        number = typer.prompt(f"Choose 1 to {len(question.answers)}", type=int, err=True)
    return dict(question.answers[number - 1].options)
