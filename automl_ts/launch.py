"""One fit, from the user's data to a result and its report. Both front doors call it."""

from collections.abc import Iterable
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError
from automl_ts.model.targets import has_several_targets, measured_rows, split_targets
from automl_ts.pipeline.fitter import Cache
from automl_ts.plugin.registry import Registry
from automl_ts.report.importance import measure
from automl_ts.report.runs import write_report, write_targets
from automl_ts.run.folder import RunFolder
from automl_ts.run.posing import as_log_if_asked, pose_problem
from automl_ts.run.result import Result
from automl_ts.run.run import Run
from automl_ts.run.settings import Settings
from automl_ts.run.targets import SharedFolds, claim_targets
from automl_ts.run.testing import with_test_scores
from automl_ts.search.budget import Budget, Clock, budget_of
from automl_ts.search.workers import Workers, open_workers

_LEAST_SECONDS = 1e-3  # A target whose time is spent still gets its first model.


def fit(
    data: Dataset | Stream,
    settings: Settings,
    *,
    cognition: Dataset | float | None = None,
    test: Dataset | Stream | None = None,
    out: Path | None = None,
    plugins: Iterable[object] | Registry = (),
    clock: Clock | None = None,
    workers: Workers | None = None,
) -> Result:
    """Search for the best recipes, refit them as one model, and estimate how good it is.

    Args:
        data: the labelled cases, or a labelled log.
        settings: the run's options.
        cognition: a validation set that replaces the folds: more cases, or a share of `data`.
        test: cases to score the finished model on, outside the budget. They influence nothing.
        out: a folder to keep the run and its report in, or to resume it from.
        plugins: components and hooks, besides those that are installed.
        clock: a clock that is already running, if earlier work counts toward the budget.
        workers: workers that are already starting up. They are closed at the end.
    """
    budget = budget_of(settings.budget, clock or Clock(), reports=out is not None)
    with workers or _open_workers(data, settings) as workers:
        return _fit(data, settings, cognition, test, out, Registry.of(plugins), budget, workers)


def fit_targets(
    data: Dataset | Stream,
    settings: Settings,
    *,
    cognition: Dataset | float | None = None,
    test: Any = None,
    out: Path | None = None,
    plugins: Iterable[object] | Registry = (),
    clock: Clock | None = None,
    workers: Workers | None = None,
) -> dict[str, Result]:
    """Fit each of the data's targets, and return their results by name. A lone one is named "".

    The arguments are those of `fit`. Several targets share the budget, the workers, the folds, and
    the features that do not depend on labels. A count of trials holds for each target.
    """
    if not has_several_targets(data):
        result = fit(
            data,
            settings,
            cognition=cognition,
            test=test,
            out=out,
            plugins=plugins,
            clock=clock,
            workers=workers,
        )
        return {"": result}
    if settings.optuna_study or settings.storage:
        raise UserError("One Optuna study holds one target. Fit each of these in its own study.")
    as_log_if_asked(data, settings)  # It refuses the options for logs, which have one target.
    data = data.take(measured_rows(data))
    clock, registry, results = clock or Clock(), Registry.of(plugins), dict[str, Result]()
    with ExitStack() as stack:
        workers = stack.enter_context(workers or _open_workers(data, settings))
        stack.callback(Cache.open, 0, None)  # This frees the features of trials in this process.
        targets = split_targets(data)
        folds = SharedFolds.of(data, settings, cognition if isinstance(cognition, float) else None)
        folder = stack.enter_context(RunFolder(out)) if out else None
        folders = claim_targets(folder, data.target_names) if folder else {}
        for name, cases in targets.items():
            left = settings.budget and max(settings.budget - clock.now(), _LEAST_SECONDS)
            seconds = left and left / (len(targets) - len(results))
            own_clock = replace(clock, started=clock.timer())
            rows = measured_rows(cases)
            results[name] = _fit(
                cases.take(rows),
                settings,
                _measured(cognition, name) if isinstance(cognition, Dataset) else cognition,
                test and _measured(test, name),
                folders.get(name),
                registry,
                budget_of(seconds, own_clock, reports=out is not None),
                workers,
                replace(folds, rows=rows),
            )
        if folder:
            write_targets(results, folder, registry.catalog)
    return results


def _measured(data: Dataset, target: str) -> Dataset | None:
    """Return the further cases that have a value of this target, or None if none has."""
    if target not in data.target_names:
        raise UserError(f"The test or cognition data lacks the target {target!r}.")
    cases = data.for_target(target)
    return cases.take(measured_rows(cases)) or None


def _open_workers(data: Dataset | Stream, settings: Settings) -> Workers:
    return open_workers(settings.jobs, settings.scheduler, settings.in_process, data.values.nbytes)


def _fit(
    data: Dataset | Stream,
    settings: Settings,
    cognition: Dataset | float | None,
    test: Dataset | Stream | None,
    out: Path | None,
    registry: Registry,
    budget: Budget,
    workers: Workers,
    folds: SharedFolds | None = None,
) -> Result:
    """Fit one target. With `folds`, it is one of several, and the workers stay open."""
    folder = RunFolder(out) if out else None
    posed = pose_problem(data, settings, cognition, test, folder, folds)
    with folder or nullcontext():
        run = Run.begin(posed, settings, registry, workers, budget, folder)
        result = run.result()
        if folder:
            result = run.save(result, folder)
            if not (result.is_measured or run.is_cut_short) and budget.importance_seconds() > 0:
                result = measure(result, run.pool, budget.importance_seconds())
            result = run.close(result, folder)
        if not folds:
            workers.close()
        try:
            if test is not None:
                result = with_test_scores(result, posed.data, test)
        finally:
            if folder:
                result = write_report(result, folder, registry.catalog, budget.clock)
        return result
