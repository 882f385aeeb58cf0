"""One run, from a Dataset to a Result. Both front doors, and studies, come through here."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from automl_ts.data import Dataset, Schema, Stream
from automl_ts.errors import UserError
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.provenance import Provenance, provenance_of
from automl_ts.plugin.registry import Registry
from automl_ts.report.importance.bands import measure
from automl_ts.run.familiarity import familiarised
from automl_ts.run.folder import RunFolder
from automl_ts.run.held_out import blended, with_intervals
from automl_ts.run.operating_point import Tuner
from automl_ts.run.reporting import write_report
from automl_ts.run.result import Result, versions
from automl_ts.run.resuming import resume_clock, sound_pipelines, sound_trials
from automl_ts.run.settings import Settings
from automl_ts.run.testing import tested
from automl_ts.search.budget import Clock, budget_of
from automl_ts.search.history import History
from automl_ts.search.loop import Search
from automl_ts.search.members import assemble, unvalidated_members, validated_members
from automl_ts.search.plan import portfolio_for, unreached
from automl_ts.search.pool import WorkerPool
from automl_ts.search.refit import Refitter
from automl_ts.search.space import Space
from automl_ts.search.trial import Progress, Trial
from automl_ts.search.workers import Workers, open_workers
from automl_ts.streams.model import for_logs
from automl_ts.streams.sample import Sample, sample_log
from automl_ts.streams.tuning import log_model, smoother
from automl_ts.validation.scoring import check_suits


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
    """Search, select, refit and estimate.

    Args:
        cognition: a validation set that replaces the folds: more cases, or a share of `data`.
        test: cases to score the finished model on, outside the budget. They influence nothing.
        out: a folder to keep the run and its report in, or to resume it from.
        clock: one that is already running, if earlier work counts toward the budget.
        workers: ones that are already starting up. They are closed at the end.
    """
    budget = budget_of(settings.budget, clock or Clock(), reports=out is not None)
    with ExitStack() as stack:
        workers = stack.enter_context(
            workers
            or open_workers(
                settings.jobs, settings.scheduler, settings.in_process, data.values.nbytes
            )
        )
        data = _as_asked(data, settings)
        problem, log = _problem(data, settings, cognition)
        check_suits(problem.task, problem.metric.name)
        settings = replace(settings, metric=problem.metric.name)
        if test is not None and not _has_labels(test, problem, log):
            raise UserError(
                "The test data has no labels of its own, and no label table gives them under ids "
                "that training lacks. Fit without it, then use: automl-ts evaluate --labels"
            )
        registry = Registry.of(plugins)
        space = Space(registry.catalog, settings.scope, problem)
        components = provenance_of(registry.catalog.values())
        # A cluster's workers need not have the plugins that are excluded.
        specs = [s for s in registry.catalog.values() if s.name not in settings.scope.exclude]
        workers.require(specs)
        folder = stack.enter_context(RunFolder(out)) if out else None
        if folder:
            asked = cognition if isinstance(cognition, float) else settings.cv
            problem = folder.claim(problem, asked, log)
        history = History(
            problem,
            space,
            ensemble=settings.ensemble,
            trials=sound_trials(folder, space, components) if folder else (),
            pipelines=sound_pipelines(folder, registry, components) if folder else (),
        )
        if folder:
            resume_clock(folder, history, budget)
        pool = WorkerPool(workers, problem, Catalog(specs), budget, settings.device)
        run = _Run(settings, registry, components, history, pool, folder)
        result = with_intervals(run.to_result(data, log))
        if folder:
            result = run.keep(result, folder)
        workers.close()
        try:
            if test is not None:
                result = tested(result, data, test)
        finally:
            if folder:
                result = write_report(result, folder, registry.catalog, budget.clock)
        return result


def _as_asked(data: Dataset | Stream, settings: Settings) -> Dataset | Stream:
    """A window or a step makes a stream of whole recordings."""
    if isinstance(data, Dataset) and (settings.window or settings.step):
        if data.roles.spectral or data.roles.layout not in ("long", "folder"):
            raise UserError(
                "A window and a step are for logs and recordings, but this data was read as whole "
                "cases. If each row is a moment, read it with --layout stream."
            )
        return Stream.of(data)
    return data


def _problem(
    data: Dataset | Stream, settings: Settings, cognition: Dataset | float | None
) -> tuple[Problem, Sample | None]:
    metric, seed, cv = settings.scorer or settings.metric, settings.seed, settings.cv
    if isinstance(data, Dataset):
        return Problem.of(data, metric=metric, seed=seed, cv=cv, cognition=cognition), None
    if cognition is not None:
        raise UserError(
            "A log takes no cognition set: it is validated by subject, recording or time. To "
            "score the model on another log, use --test."
        )
    return sample_log(
        data, window=settings.window, step=settings.step, metric=metric, cv=cv, seed=seed
    )


def _has_labels(test: Dataset | Stream, problem: Problem, log: Sample | None) -> bool:
    schema = Schema.of(problem.data)
    if log:
        return schema.read_stream(test).targets is not None
    return schema.conform(test).labels is not None


@dataclass(frozen=True)
class _Run:
    settings: Settings
    registry: Registry
    components: Mapping[str, Provenance]
    history: History
    pool: WorkerPool
    folder: RunFolder | None

    def to_result(self, data: Dataset | Stream, log: Sample | None) -> Result:
        history, problem = self.history, self.history.problem
        portfolio = portfolio_for(problem, self.registry)
        if log:
            portfolio = [*self.registry.stream_portfolio, *portfolio]
        if self.settings.scope.max_variables:
            portfolio = self.registry.small_portfolio
        tuner = Tuner.of(problem, self.settings)
        refitter = Refitter(history, self.pool, saving=self.folder is not None)
        self._notify("automl_ts_run_started")
        try:
            if problem.splits.folds:
                stopped = self._search(refitter, portfolio)
                members = validated_members(refitter)
            else:
                stopped = "no case could be held out"
                members = unvalidated_members(refitter, portfolio)
            model = for_logs(familiarised(assemble(members, problem, self.components), problem))
            if log and isinstance(data, Stream):
                model = log_model(model, problem, log, data, blended(model, history.trials))
            tuner = replace(tuner, smoothed=smoother(model, problem, log))
            model = tuner.tuned(model, history.trials)
            expected, point = tuner.expected(model, history)
        finally:
            self._notify("automl_ts_run_finished")
        # Whoever asks for a few trials knows that the rest of the portfolio will not run.
        was_hurried = expected and len(history.trials) < (self.settings.trials or float("inf"))
        return Result(
            problem=problem,
            settings=self.settings,
            model=model,
            trials=tuple(history.trials),
            unreached=tuple(map(str, unreached(history, portfolio))) if was_hurried else (),
            skipped=history.skipped(),
            refit_errors={str(recipe): error for recipe, error in history.refit_errors.items()},
            stopped=stopped,
            seconds=self.pool.budget.clock.now(),
            versions=versions(self.components.values()),
            estimate=expected,
            operating_point=point,
            log=log,
        )

    def keep(self, result: Result, folder: RunFolder) -> Result:
        """Save the model, then measure its importance in the time that is left."""
        budget = self.pool.budget
        if self._is_finished(folder):
            with suppress(UserError):  # A damaged summary only costs the measurement.
                result = replace(result, **folder.importance())
        folder.save_model(result.model)
        folder.write(result)
        if not (result.is_measured or self._is_cut_short()) and budget.importance_seconds() > 0:
            result = measure(result, self.pool, budget.importance_seconds())
        ended = None if self._is_cut_short() else self._request()
        folder.update(seconds=budget.clock.now(), finished=ended, stopped=result.stopped)
        return replace(result, seconds=budget.clock.now())

    def _search(self, refitter: Refitter, portfolio: Sequence[Recipe]) -> str:
        if self.folder and self._is_finished(self.folder) and self.history.candidates():
            return str(self.folder.state["stopped"])
        return Search(
            refitter,
            portfolio=portfolio,
            components=self.components,
            trial_limit=self.settings.trials,
            on_trial=self._record,
        ).run()

    def _record(self, trial: Trial) -> None:
        if self.folder:
            self.folder.add(trial, self.history.space)
        self._notify("automl_ts_trial_finished", trial=trial)

    def _notify(self, hook: str, **arguments: object) -> None:
        progress = Progress(
            self.history.problem.metric.name,
            self.pool.budget.clock.now(),
            self.settings.budget,
            self.settings.trials,
            tuple(self.history.trials),
        )
        self.registry.notify(hook, progress=progress, **arguments)

    def _is_cut_short(self) -> bool:
        return self.pool.is_interrupted or not self.pool.workers.usable

    def _is_finished(self, folder: RunFolder) -> bool:
        return bool(folder.state.get("finished") == self._request())

    def _request(self) -> str:
        """What this command asks for. Asking for the same again adds no trials."""
        codes = {name: source.code for name, source in sorted(self.components.items())}
        return json.dumps([self.settings.to_json(), codes])
