"""The command `automl-ts compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli import options


def compare(
    tables: Annotated[
        list[Path],
        typer.Argument(help="A benchmark's results.csv, or any table with a column per method."),
    ],
    methods: Annotated[
        str, typer.Option(metavar="NAME,...", help="Compare only these, in this order.")
    ] = "",
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            show_default="the benchmark's own",
            help="A column of results.csv, such as balanced_accuracy, log_loss or mae.",
        ),
    ] = None,
    classes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Each data set's class count, for the per-class error."),
    ] = None,
    alpha: Annotated[float, typer.Option(help="The level of significance.")] = 0.05,
    skip_failed: Annotated[
        bool, typer.Option("--skip-failed", help="Leave failed runs out, at no cost to a method.")
    ] = False,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the tables and figures go.")
    ] = Path("comparison"),
    as_json: options.Json = False,
) -> None:
    """Rank methods over data sets, test their differences, and write tables and figures."""
    from automl_ts.experiment import comparison, outputs

    names = [name.strip() for name in methods.split(",") if name.strip()]
    found = comparison.compare(
        tables, methods=names, metric=metric, classes=classes, alpha=alpha, skip_failed=skip_failed
    )
    for note in found.results.notes:
        typer.echo(note, err=True)
    typer.echo(json.dumps(found.to_json(), indent=2) if as_json else found)
    paths = outputs.write_comparison(found, out)
    typer.echo(f"Wrote {', '.join(path.name for path in paths)} in {out}.", err=True)
