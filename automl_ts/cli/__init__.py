"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import logging
import sys

import typer

from automl_ts.cli import compare, demo, fit, inspect, predict, report, study
from automl_ts.cli.plugins import app as plugins_app
from automl_ts.errors import UserError

app = typer.Typer(
    help="Turn a file of labelled time series or spectra into a classifier.",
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
    study.study,
    compare.compare,
):
    app.command()(command)
app.add_typer(plugins_app, name="plugins")


def main() -> None:
    logging.basicConfig(format="Warning: %(message)s")
    try:
        app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
