"""One run, from a Dataset to a Result. Both front doors, and studies, come through here."""

import json
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from automl_ts.data import Dataset, Schema
from automl_ts.errors import UserError
from automl_ts.model import load
from automl_ts.pipeline.prepare import useful_preparations
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry
from automl_ts.report.importance import measure
from automl_ts.report.result import Result
from automl_ts.run.folder import RunFolder
from automl_ts.run.members import assemble, estimate_for, unvalidated_members, validated_members
from automl_ts.run.reporting import stored_importance, write_report
from automl_ts.search.clock import Clock
from automl_ts.search.crew import Crew
from automl_ts.search.folds import pose
from automl_ts.search.ledger import Ledger
from automl_ts.search.loop import Search
from automl_ts.search.space import Space
from automl_ts.settings import Settings
from automl_ts.trial import Progress, Trial
from automl_ts.workers import Workers, open_workers

# Of the budget: what is kept for the estimate alone, and for it with importance and the page.
_ESTIMATE_SHARE = 0.04
_REPORT_SHARE = 0.15
_PAGE_SECONDS = 1.0
# With less of its budget left, a run could only replace its model with a hasty one.
_LEAST_LEFT = 0.3
_UNTIMED_IMPORTANCE_SECONDS = 10.0


def fit(
    data: Dataset,
    settings: Settings,
    *,
    cognition: Dataset | float | None = None,
    test: Dataset | None = None,
    out: Path | None = None,
    plugins: Iterable[object] = (),
    clock: Clock | None = None,
    workers: Workers | None = None,
) -> Result:
    """Search, select, refit and estimate.

    Args:
        cognition: a validation set that replaces the folds: more cases, or a share of `data`.
        test: cases to score the finished model on, outside the budget. They influence nothing.
        out: a folder to keep the run and its report in, or to resume it from.
        clock: one that is already running, if earlier work counts toward the budget.
        workers: ones that are already starting up. They are closed at the end.
    """
    clock = clock or Clock(settings.budget)
    plugins = list(plugins)
    with ExitStack() as stack:
        workers = stack.enter_context(workers or open_workers(settings, data.values.nbytes))
        registry = Registry(plugins)
        problem = pose(data, metric=settings.metric, seed=settings.seed, cognition=cognition)
        if test is not None and Schema.of(data).conform(test).labels is None:
            raise UserError(
                "The test data has no labels of its own, and no label table gives them under ids "
                "that training lacks. Fit without it, then use: automl-ts evaluate --labels"
            )
        space = space_for(problem, registry, settings)
        # A cluster's workers need not have the plugins that are excluded.
        specs = [s for s in registry.catalog.values() if s.name not in settings.scope.exclude]
        workers.require(specs)
        folder = stack.enter_context(RunFolder(out)) if out else None
        if folder:
            problem = folder.claim(problem, settings)
        ledger = Ledger(problem, space, settings, saving=folder is not None)
        if folder:
            _resume(folder, ledger, clock, plugins)
        timed = settings.budget is not None
        crew = Crew(workers, problem, Catalog(specs), device=settings.device, timed=timed)
        run = _Run(settings, registry, ledger, crew, clock, folder)
        run.notify("automl_ts_run_started")
        try:
            result = run.to_result()
        finally:
            run.notify("automl_ts_run_finished")
        if folder:
            result = run.keep(result, folder)
        workers.close()
        try:
            if test is not None:
                result = replace(result, test=result.model.evaluate(test, jobs=settings.jobs))
        finally:
            if folder:
                write_report(result, folder)
        return result


class _Run:
    def __init__(
        self,
        settings: Settings,
        registry: Registry,
        ledger: Ledger,
        crew: Crew,
        clock: Clock,
        folder: RunFolder | None,
    ) -> None:
        self._settings, self._registry, self._ledger = settings, registry, ledger
        self._crew, self._clock, self._folder = crew, clock, folder
        self._finishing = 0.0
        if clock.budget:
            self._finishing = clock.share(_REPORT_SHARE if folder else _ESTIMATE_SHARE)

    def to_result(self) -> Result:
        ledger, crew, clock, problem = self._ledger, self._crew, self._clock, self._ledger.problem
        if len(problem.folds):
            stopped = self._search()
            members = validated_members(ledger, crew, clock, self._refit_deadline())
            expected = estimate_for(members, ledger)
        else:
            stopped, expected = "no case could be held out", None
            portfolio = self._registry.portfolio
            members = unvalidated_members(portfolio, ledger, crew, clock, self._refit_deadline())
        return Result(
            problem=problem,
            settings=self._settings,
            model=assemble(members, problem, self._registry.catalog),
            trials=tuple(ledger.trials),
            skipped=ledger.skipped(),
            refit_errors={str(recipe): error for recipe, error in ledger.refit_errors.items()},
            stopped=stopped,
            seconds=clock.now(),
            estimate=expected,
        )

    def keep(self, result: Result, folder: RunFolder) -> Result:
        """Save the model, then measure its importance in the time that is left."""
        clock = self._clock
        unchanged = self._is_finished(folder) and folder.summary.exists()
        summary = json.loads(folder.summary.read_bytes()) if unchanged else {}
        result.model.save(folder.model)
        folder.write(result)
        seconds = min(clock.left() - _PAGE_SECONDS, max(self._finishing, clock.share(0.25)))
        if clock.budget is None:
            seconds = _UNTIMED_IMPORTANCE_SECONDS
        if unchanged:
            result = replace(result, importance=stored_importance(summary))
        elif seconds > 0 and not self._is_cut_short():
            result = replace(result, importance=measure(result, self._crew, seconds))
        ended = None if self._is_cut_short() else self._request()
        folder.update(seconds=clock.now(), finished=ended, stopped=result.stopped)
        return replace(result, seconds=clock.now())

    def notify(self, hook: str, **arguments: object) -> None:
        settings, trials = self._settings, tuple(self._ledger.trials)
        seconds = self._clock.now()
        progress = Progress(settings.metric, seconds, settings.budget, settings.trials, trials)
        self._registry.notify(hook, progress=progress, **arguments)

    def _search(self) -> str:
        if self._folder and self._is_finished(self._folder) and self._ledger.candidates():
            return str(self._folder.state["stopped"])
        return Search(
            self._ledger,
            self._crew,
            self._clock,
            portfolio=self._registry.portfolio,
            finishing=self._finishing,
            trial_limit=self._settings.trials,
            on_trial=self._record,
        ).run()

    def _is_cut_short(self) -> bool:
        return self._clock.interrupted.is_set() or not self._crew.workers.usable

    def _is_finished(self, folder: RunFolder) -> bool:
        return bool(folder.state.get("finished") == self._request())

    def _request(self) -> str:
        """What this command asks for. Asking for the same again adds no trials."""
        return json.dumps([self._settings.to_json(), sorted(self._registry.catalog)])

    def _record(self, trial: Trial) -> None:
        if self._folder:
            self._folder.add(trial, self._ledger.space)
        self.notify("automl_ts_trial_finished", trial=trial)

    def _refit_deadline(self) -> float:
        """Members matter more than importance does, so the refit may use most of its share."""
        clock = self._clock
        deadline = clock.now() + clock.left() - min(self._finishing, _PAGE_SECONDS)
        # A run that was killed near its end still deserves its whole ensemble.
        return max(deadline, clock.now() + clock.share(0.3)) if clock.spent else deadline


def space_for(problem: Problem, registry: Registry, settings: Settings) -> Space:
    preparations = useful_preparations(problem.data)
    return Space(registry.catalog, settings.scope, problem.shape, preparations)


def _resume(folder: RunFolder, ledger: Ledger, clock: Clock, plugins: list[object]) -> None:
    ledger.trials += folder.trials(ledger.space)
    ledger.resumed_at = len(ledger.trials)
    ages = [folder.state.get("seconds", 0.0), *(trial.finished_at for trial in ledger.trials)]
    clock.spent = max(ages)
    if folder.model.exists():
        if ledger.trials and not ledger.candidates() and clock.left() < clock.share(_LEAST_LEFT):
            raise UserError(
                f"None of the trials in {folder.path} suits these options, and it has spent "
                f"{clock.spent:.0f} s of its budget. Give a larger --budget, or another folder."
            )
        # One whose plugin has gone, or has changed, is simply fitted again.
        with suppress(UserError):
            pipelines = (member.pipeline for member in load(folder.model, plugins).members)
            ledger.pipelines |= {p.recipe: p for p in pipelines if ledger.space.allows(p.recipe)}
