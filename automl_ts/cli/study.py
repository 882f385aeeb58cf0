"""automl-ts study"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli import options


def study(
    file: Annotated[Path, typer.Argument(help="The study file.")],
    data: Annotated[Path, typer.Option(help="The folder that its data sets' paths start from.")],
    out: Annotated[Path, typer.Option(help="The folder for results.csv; resumed if it exists.")],
    arm: Annotated[list[str] | None, typer.Option(help="Run only this arm. Repeatable.")] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(help="Only this data set. Repeatable.")
    ] = None,
    seed: Annotated[
        list[int] | None, typer.Option(min=0, help="Replace the seeds. Repeatable.")
    ] = None,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
) -> None:
    """Run every arm of a study on every data set and seed."""
    from automl_ts.experiment.runner import run_study
    from automl_ts.experiment.verdict import verdicts

    path = run_study(
        file,
        data,
        out,
        arms=arm,
        datasets=dataset,
        seeds=seed,
        jobs=jobs,
        device=device,
        scheduler=scheduler,
        on_row=_print_row,
    )
    for verdict in verdicts(path):
        print(verdict, end="\n\n")
    print(path)


def _print_row(row: Mapping[str, Any]) -> None:
    if row["status"] != "complete":
        result = f"{row['status']}: {row['error']}"
    elif "rmse" in row:
        result = f"RMSE {row['rmse']:.4g}"
    else:
        result = f"accuracy {row['accuracy']:.4f}"
    print(f"{row['dataset']}  {row['arm']}  seed {row['seed']}  {result}", file=sys.stderr)
