"""Puts the commands together, and prints their errors and warnings."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout
from functools import wraps
from importlib import import_module
from inspect import Parameter, Signature, signature
from types import ModuleType
from typing import Annotated, Any, TextIO, cast

import typer

from automl_ts.cli.terminal import PrintableStream, accept_any_text, printable
from automl_ts.errors import NoticeWarning, UserError

COMMANDS = {
    "demo": "demo",
    "inspect": "inspect",
    "fit": "fit",
    "predict": "predict",
    "evaluate": "predict",
    "update": "update",
    "report": "report",
    "export": "export",
    "deploy": "deploy",
    "study": "study",
    "compare": "compare",
    "plugins": "plugins",
}
"""The module that holds each command. It has a function of that name, or a group called `app`."""
_USE_MODELS = {"inspect", "fit", "predict", "evaluate", "report", "export", "deploy", "update"}


def _trusting(command: Callable[..., None]) -> Callable[..., None]:
    """Add --trusted to a command. Through the environment it reaches every registry of plugins."""

    @wraps(command)
    def trusting(trusted: str | None = None, **options: Any) -> None:
        if trusted:
            os.environ["AUTOML_TS_TRUSTED"] = trusted
        command(**options)

    text = "Further types that the model file may hold, such as lightgbm.basic.Booster."
    kind = Annotated[str | None, typer.Option(metavar="TYPES", help=text)]
    extra = Parameter("trusted", Parameter.KEYWORD_ONLY, default=None, annotation=kind)
    vars(trusting)["__signature__"] = Signature([*signature(command).parameters.values(), extra])
    return trusting


def _printing_safely(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that escape codes in the user's labels or names are printed as text."""

    @wraps(command)
    def safe(**options: Any) -> None:
        out, errors = (cast(TextIO, PrintableStream(stream)) for stream in (sys.stdout, sys.stderr))
        with redirect_stdout(out), redirect_stderr(errors):
            command(**options)
        out.flush()  # A full disk must fail the command, and not the interpreter's exit.

    return safe


def make_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """Return the program with these commands."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Turn a file of labelled time series or spectra into a model.")(lambda: None)
    for name in names:
        module = import_module(f"automl_ts.cli.{COMMANDS[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            command = getattr(module, name)
            app.command()(_printing_safely(_trusting(command) if name in _USE_MODELS else command))
    return app


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(printable(f"Warning: {message}"), file=sys.stderr)


class _DeferredModule(ModuleType):
    """Stands in for a module, and imports it when one of its names is first used."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def _import_scikit_learn_quickly() -> None:
    """Import scikit-learn without two libraries that take 0.4 s, and that predicting rarely uses.

    Only scikit-learn's own import sees the stand-ins. Any later import gets the real module.
    """
    names = {"scipy.stats", "pandas"} - sys.modules.keys()
    sys.modules.update({name: _DeferredModule(name) for name in names})
    import_module("sklearn")
    for name in names:
        if isinstance(sys.modules[name], _DeferredModule):
            del sys.modules[name]


def run(started: float) -> None:
    """Run the command line. `started` is when the process began, by `time.monotonic`."""
    if sys.argv[1:2] == ["predict"] and "--help" not in sys.argv:
        _import_scikit_learn_quickly()
    accept_any_text(sys.stdout)
    accept_any_text(sys.stderr)
    logging.basicConfig(stream=PrintableStream(sys.stderr), format="Warning: %(message)s")
    try:
        with warnings.catch_warnings(action="always", category=NoticeWarning):
            warnings.showwarning = _show_warning
            # Only the command that runs is imported, so that it starts quickly.
            make_app(COMMANDS.keys() & sys.argv[1:2] or COMMANDS)(obj=started)
    except (UserError, OSError) as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2)
