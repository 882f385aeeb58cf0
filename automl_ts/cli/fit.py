"""automl-ts fit"""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from automl_ts.cli import options
from automl_ts.cli.columns import ColumnOptions, with_columns


@with_columns
def fit(
    context: typer.Context,
    train: Annotated[Path, typer.Argument(help="The labelled cases: a file or a folder.")],
    out: Annotated[
        Path, typer.Option(metavar="RUN", help="The run's folder; resumed if it exists.")
    ],
    columns: ColumnOptions,
    test: Annotated[Path | None, typer.Option(help="Labelled cases to score the model on.")] = None,
    cognition: Annotated[
        str | None,
        typer.Option(metavar="FILE|FRACTION", help="Validate on these cases, in place of folds."),
    ] = None,
    cv: Annotated[
        str | None,
        typer.Option(
            metavar="N|groups|time", help="N folds; leave one group out; or train on the past."
        ),
    ] = None,
    study: Annotated[
        str | None,
        typer.Option(metavar="FILE.toml|papers", help="Take the search from a study file."),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="The run's total seconds.", show_default="60")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(help="The run's total trials. Alone, this is repeatable.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            help="accuracy (the default), balanced_accuracy, f1_macro, roc_auc, average_precision "
            "or log_loss. For a number, rmse (the default) or mae. Or a scikit-learn scorer's name."
        ),
    ] = None,
    recall: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS=0.9", help="Set the threshold that finds this share of a class."
        ),
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="NAME,...", help="Require these components' kinds, from these."),
    ] = None,
    exclude: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Leave these components out.")
    ] = None,
    window: Annotated[
        str | None,
        typer.Option(metavar="128|2.5s", help="A log's window.", show_default="searched"),
    ] = None,
    step: Annotated[
        str | None,
        typer.Option(metavar="32|0.5s", help="From one window to the next.", show_default="chosen"),
    ] = None,
    max_variables: Annotated[
        int | None, typer.Option(metavar="N", help="Find the best model on at most N variables.")
    ] = None,
    no_ensemble: Annotated[bool, typer.Option("--no-ensemble", help="Keep one winner.")] = False,
    seed: Annotated[int, typer.Option(help="Seeds the search and the components.")] = 0,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Find the best model that the budget allows, and say how good it is."""
    from automl_ts.data import Dataset, describe, read_further, require_labels
    from automl_ts.run.search_table import settings_for
    from automl_ts.search.clock import Clock
    from automl_ts.search.workers import open_workers

    settings = settings_for(
        study,
        budget=budget,
        trials=trials,
        metric=metric,
        recall=recall,
        cv=int(cv) if cv and cv.isdecimal() else cv,
        only=only,
        exclude=exclude,
        max_variables=max_variables,
        ensemble=False if no_ensemble else None,
        window=window,
        step=step,
        seed=seed,
        jobs=jobs,
        device=device,
        scheduler=scheduler,
    )
    clock = Clock(started=context.obj) if context.obj else Clock()
    data = columns.read(train)
    require_labels(data)
    print(describe(data).short(), file=sys.stderr)
    # The workers start first, so that their imports overlap ours.
    with (
        open_workers(settings, data.values.nbytes) as workers,
        clock.stopping_on(signal.SIGINT, signal.SIGTERM),
    ):
        from automl_ts.cli.display import ProgressDisplay
        from automl_ts.cli.printing import print_result
        from automl_ts.run import launch

        validation: Dataset | Path | float | None = (
            None if cognition is None else _share_or_path(cognition)
        )
        if isinstance(validation, Path):
            validation = read_further(data, validation, columns.labels)
        result = launch.fit(
            data,
            settings,
            cognition=validation,
            test=read_further(data, test, columns.labels) if test else None,
            out=out,
            plugins=[ProgressDisplay()],
            clock=clock,
            workers=workers,
        )
    print_result(result, out, clock, as_json=json)


def _share_or_path(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        return Path(text)
