"""One fit, from the user's data to a result and its report. Both front doors call it."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from automl_ts.data import Dataset, Stream
from automl_ts.plugin.registry import Registry
from automl_ts.report.importance import measure
from automl_ts.report.runs import write_report
from automl_ts.run.folder import RunFolder
from automl_ts.run.held_out import with_screening
from automl_ts.run.posing import as_log_if_asked, pose_problem, screened
from automl_ts.run.result import Result
from automl_ts.run.run import Run
from automl_ts.run.settings import Settings
from automl_ts.run.testing import tested
from automl_ts.search.budget import Clock, budget_of
from automl_ts.search.workers import Workers, open_workers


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
    with ExitStack() as stack:
        place = settings.jobs, settings.scheduler, settings.in_process
        workers = stack.enter_context(workers or open_workers(*place, data.values.nbytes))
        given = as_log_if_asked(data, settings)
        may_screen = not out or RunFolder(out).may_screen()
        data, screening = screened(given, leave_out=settings.screen and may_screen)
        # Version 0.2.0 centred the windows of a number too, and such a run must still resume.
        causal = RunFolder(out).was_causal() if out and settings.causal is None else settings.causal
        problem, log = pose_problem(data, replace(settings, causal=causal), cognition, test)
        budget = replace(budget, reserved=log.reserved_share) if log else budget
        registry = Registry.of(plugins)
        folder = stack.enter_context(RunFolder(out)) if out else None
        run = Run.begin(
            problem,
            settings,
            registry=registry,
            workers=workers,
            budget=budget,
            folder=folder,
            log=log,
            cognition=cognition,
        )
        result = with_screening(run.result(data), screening, given)
        if folder:
            result = run.save(result, folder)
            if not (result.is_measured or run.is_cut_short) and budget.importance_seconds() > 0:
                result = measure(result, run.pool, budget.importance_seconds())
            result = run.close(result, folder)
        workers.close()
        try:
            if test is not None:
                result = tested(result, data, test)
        finally:
            if folder:
                result = write_report(result, folder, registry.catalog, budget.clock)
        return result
