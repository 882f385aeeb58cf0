"""The command `automl-ts fit`."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from automl_ts.cli import options
from automl_ts.cli.columns import MistakenTarget, read_asking, with_columns
from automl_ts.data import Dataset, describe, read_further, require_labels
from automl_ts.run.settings import Settings


@with_columns()
@options.with_flags(Settings.declared())
def fit(
    context: typer.Context,
    train: Annotated[Path, typer.Argument(help="The labelled cases: a file or a folder.")],
    out: Annotated[
        Path, typer.Option(metavar="RUN", help="The run's folder; resumed if it exists.")
    ],
    test: Annotated[Path | None, typer.Option(help="Labelled cases to score the model on.")] = None,
    cognition: Annotated[
        str | None,
        typer.Option(metavar="FILE|FRACTION", help="Validate on these cases, in place of folds."),
    ] = None,
    study: Annotated[
        str | None,
        typer.Option(metavar="FILE.toml|papers", help="Take the options from a settings file."),
    ] = None,
    json: options.Json = False,
    target: MistakenTarget = None,
    **flags: Any,
) -> None:
    """Find the best model that the budget allows, and say how good it is."""
    from automl_ts.run.search_table import settings_for
    from automl_ts.search.budget import Clock
    from automl_ts.search.workers import open_workers

    own = {option.name for option in Settings.declared()}
    columns = {name: flags.pop(name) for name in flags.keys() - own}
    settings = settings_for(study, **flags)
    clock = Clock(started=context.obj) if context.obj else Clock()
    data = read_asking(train, columns, as_json=json)
    require_labels(data)
    print(describe(data).short(), file=sys.stderr)
    # The workers start first, so that their imports overlap ours.
    with (
        open_workers(
            settings.jobs, settings.scheduler, settings.in_process, data.values.nbytes
        ) as workers,
        clock.stopping_on(signal.SIGINT, signal.SIGTERM),
    ):
        from automl_ts.cli.display import ProgressDisplay
        from automl_ts.cli.printing import print_results
        from automl_ts.launch import fit_targets

        validation: Dataset | Path | float | None = (
            None if cognition is None else _share_or_path(cognition)
        )
        if isinstance(validation, Path):
            validation = read_further(data, validation, columns.get("labels"))
        results = fit_targets(
            data,
            settings,
            cognition=validation,
            test=read_further(data, test, columns.get("labels")) if test else None,
            out=out,
            plugins=[ProgressDisplay()],
            clock=clock,
            workers=workers,
        )
    print_results(results, out, clock, as_json=json)


def _share_or_path(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        return Path(text)
