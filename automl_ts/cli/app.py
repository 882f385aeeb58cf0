"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import logging
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import wraps
from typing import Any, TextIO, cast

import typer

from automl_ts.cli import compare, demo, export, fit, inspect, predict, report, study
from automl_ts.cli.plugins import app as plugins_app
from automl_ts.cli.terminal import PrintableStream, accept_any_text, printable
from automl_ts.errors import NoticeWarning, UserError


def _printing_safely(command: Callable[..., None]) -> Callable[..., None]:
    """Labels, ids and column names may hold escape codes, and any message may quote them."""

    @wraps(command)
    def safe(**options: Any) -> None:
        out, errors = (cast(TextIO, PrintableStream(stream)) for stream in (sys.stdout, sys.stderr))
        with redirect_stdout(out), redirect_stderr(errors):
            command(**options)

    return safe


app = typer.Typer(
    help="Turn a file of labelled time series or spectra into a model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    inspect.inspect,
    fit.fit,
    predict.predict,
    predict.evaluate,
    report.report,
    export.export,
    study.study,
    compare.compare,
):
    app.command()(_printing_safely(command))
app.add_typer(plugins_app, name="plugins")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(printable(f"Warning: {message}"), file=sys.stderr)


def run(started: float) -> None:
    """`started` is when the process began, by `time.monotonic`."""
    accept_any_text(sys.stdout)
    accept_any_text(sys.stderr)
    logging.basicConfig(stream=PrintableStream(sys.stderr), format="Warning: %(message)s")
    try:
        with warnings.catch_warnings(action="always", category=NoticeWarning):
            warnings.showwarning = _show_warning
            app(obj=started)
    except UserError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2)
