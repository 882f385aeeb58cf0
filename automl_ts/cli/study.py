"""The command `automl-ts study`, which runs a benchmark file."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli import options


def study(
    file: Annotated[Path, typer.Argument(help="The benchmark file.")],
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
    """Run every arm of a benchmark file on every data set and seed. Exits with 1 if any fails."""
    from automl_ts.experiment.runner import run_study
    from automl_ts.experiment.verdict import verdicts

    statuses = []

    def print_row(row: Mapping[str, Any]) -> None:
        statuses.append(row["status"])
        if row["status"] == "complete":
            result = f"{row['metric']} {row[row['metric']]:.4g}"
        else:
            result = f"failed: {row['error']}"
        print(f"{row['dataset']}  {row['arm']}  seed {row['seed']}  {result}", file=sys.stderr)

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
        on_row=print_row,
    )
    for verdict in verdicts(path):
        print(verdict, end="\n\n")
    print(path)
    if failed := statuses.count("failed"):
        print(f"{failed} of {len(statuses)} runs failed. Repeat to retry them.", file=sys.stderr)
        raise typer.Exit(1)
