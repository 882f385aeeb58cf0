"""One run: its search, resumed from its folder if it has one, and the result."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from automl_ts.data import Stream
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, notify
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.provenance import Provenance, changed_components, provenance_of
from automl_ts.plugin.registry import Registry
from automl_ts.run.database import explaining, open_storage
from automl_ts.run.finishing import finish_model
from automl_ts.run.folder import RunFolder
from automl_ts.run.operating_point import Tuner
from automl_ts.run.posing import Posed
from automl_ts.run.result import Result, versions
from automl_ts.run.settings import Settings
from automl_ts.run.whole_log import with_whole_log
from automl_ts.search.budget import Budget
from automl_ts.search.history import History
from automl_ts.search.journal import STUDY_NAME, Journal, new_study
from automl_ts.search.loop import Search
from automl_ts.search.plan import portfolio_for, read_portfolio, unreached
from automl_ts.search.pool import WorkerPool
from automl_ts.search.refit import Refitter
from automl_ts.search.scope import SAMPLERS
from automl_ts.search.selection import selection_in_words
from automl_ts.search.space import Space
from automl_ts.search.trial import Progress, Trial
from automl_ts.search.workers import Workers
from automl_ts.streams.training import log_portfolio

# What a finished run keeps when the same command is given again.
_KEPT = (
    "date",
    "importance",
    "importance_curve",
    "channel_importance",
    "covariate_importance",
    "tolerance",
    "learning_curve",
    "extent",
    "estimate",
    "operating_point",
    "refit_windows",
    "row_confusion",
)


@dataclass(frozen=True)
class Run:
    """A search on one problem, with the workers that do it and the folder that keeps it.

    Attributes:
        components: where each component's code comes from.
        journal: the Optuna study, in which the trials are recorded.
        history: the trials and refitted pipelines so far, with those of earlier commands.
        posed: the data as it was given, and how the problem was made from it.
    """

    settings: Settings
    registry: Registry
    components: Mapping[str, Provenance]
    journal: Journal
    history: History
    pool: WorkerPool
    folder: RunFolder | None
    posed: Posed

    @classmethod
    def begin(
        cls,
        posed: Posed,
        settings: Settings,
        registry: Registry,
        workers: Workers,
        budget: Budget,
        folder: RunFolder | None = None,
    ) -> Self:
        """Begin a run, or take up the one that the folder holds."""
        problem = posed.problem
        budget = replace(budget, reserved=posed.log.reserved_share) if posed.log else budget
        settings = replace(settings, metric=problem.metric.name)
        space = Space.of(settings.scope, registry.catalog, problem)
        components = provenance_of(registry.catalog.values())
        # A cluster's workers need not have the plugins that are excluded.
        specs = [s for s in registry.catalog.values() if s.name not in settings.scope.exclude]
        workers.require(specs)
        if folder:
            problem = folder.claim(problem, posed.folds, posed.log)
        journal = _open_journal(settings, problem, folder)
        history = History(
            problem,
            space,
            ensemble=settings.ensemble,
            trials=_stored_trials(journal, components, folder),
            pipelines=_stored_pipelines(folder, registry, components) if folder else (),
        )
        if folder:
            _resume_clock(folder, history, budget, journal.files is folder)
        pool = WorkerPool(workers, problem, Catalog(specs), budget, settings.device)
        return cls(settings, registry, components, journal, history, pool, folder, posed)

    def result(self) -> Result:
        """Search, refit the chosen members and finish the model."""
        history, problem = self.history, self.history.problem
        portfolio = portfolio_for(problem, self.registry)
        if self.posed.log:
            portfolio = [*log_portfolio(self.registry, problem), *portfolio]
        if self.settings.scope.max_variables:
            portfolio = read_portfolio(self.registry, "small_portfolio")
        tuner = Tuner.of(problem, self.settings)
        refitter = Refitter(history, self.pool, saving=self.folder is not None)
        self._notify("automl_ts_run_started")
        try:
            if problem.splits.folds:
                stopped = self._search(refitter, portfolio)
                members = refitter.validated_members()
            else:
                stopped = "no case could be held out"
                members = refitter.unvalidated_members(portfolio)
            finished = finish_model(
                members, history, self.components, self.posed, tuner, self.settings.jobs
            )
        finally:
            self._notify("automl_ts_run_finished")
        # Whoever asks for a few trials knows that the rest of the portfolio will not run.
        was_hurried = finished.estimate and history.count < (self.settings.trials or float("inf"))
        result = Result(
            problem=problem,
            settings=self.settings,
            **vars(finished),
            trials=tuple(history.trials),
            unreached=tuple(map(str, unreached(history, portfolio))) if was_hurried else (),
            skipped=history.skipped(),
            refit_errors={str(recipe): error for recipe, error in history.refit_errors.items()},
            stopped=stopped,
            sampler=self._sampler_name(),
            selection=selection_in_words(history.rule, len(history.candidates())),
            seconds=self.pool.clock.now(),
            versions=versions(self.components.values()),
            date=datetime.now().astimezone().isoformat(timespec="seconds"),
            log=self.posed.log,
            study=self.journal.study,
        )
        is_done = self.is_cut_short or (self.folder and self._is_finished(self.folder))
        if isinstance(log := self.posed.data, Stream) and not is_done:
            seconds = self.pool.budget.reserved_seconds()
            return with_whole_log(result, log, self.registry, seconds)
        return result

    def save(self, result: Result, folder: RunFolder) -> Result:
        """Write the model and the summary, keeping what was measured if the run had finished."""
        if self._is_finished(folder):
            with suppress(UserError):  # A damaged summary only costs the measurements.
                earlier = folder.findings(result.problem.task)
                result = replace(result, **{key: getattr(earlier, key) for key in _KEPT})
        if self.journal.files is not folder:
            folder.database.copy(self.journal.study)
        folder.save_model(result.model)
        folder.write(result)
        return result

    def close(self, result: Result, folder: RunFolder) -> Result:
        """Note in the folder how long the run took, and whether it did all that was asked."""
        seconds = self.pool.clock.now()
        ended = None if self.is_cut_short else self._request()
        folder.update(seconds=seconds, finished=ended, stopped=result.stopped)
        return replace(result, seconds=seconds)

    @property
    def is_cut_short(self) -> bool:
        """Whether the run was interrupted, or has lost all of its workers."""
        return self.pool.is_interrupted or not self.pool.workers.usable

    def _search(self, refitter: Refitter, portfolio: Sequence[Recipe]) -> str:
        folder, settings = self.folder, self.settings
        has_model = bool(self.history.candidates())
        if folder and self._is_finished(folder) and has_model and not self.journal.has_queue:
            return str(folder.state["stopped"])
        search = Search(
            refitter,
            self.journal,
            portfolio=portfolio,
            components=self.components,
            trial_limit=settings.trials,
            on_trial=lambda trial: self._notify("automl_ts_trial_finished", trial=trial),
            callbacks=settings.callbacks,
            obeys_study=settings.optuna_study is not None,
        )
        is_own = folder and self.journal.files is folder
        with folder.database.explaining() if folder and is_own else explaining("the storage"):
            return search.run()

    def _sampler_name(self) -> str:
        """Return the class of the sampler that proposed trials, here or through an `Objective`."""
        study = self.journal.study
        own = SAMPLERS[self.settings.scope.sampler]
        name = type(study.sampler).__name__ if self.settings.optuna_study else own
        return str(study.user_attrs.get("sampler", name))

    def _notify(self, hook: str, **arguments: object) -> None:
        progress = Progress(
            self.history.problem.metric.name,
            self.pool.clock.now(),
            None if self.pool.budget.is_repeatable else self.pool.budget.seconds,
            self.settings.trials,
            tuple(self.history.trials),
        )
        self.registry.notify(hook, progress=progress, **arguments)

    def _is_finished(self, folder: RunFolder) -> bool:
        return bool(folder.state.get("finished") == self._request())

    def _request(self) -> str:
        """Return the settings, the components' code and the count of trials, as text.

        A finished run stores this. While it is unchanged, resuming the run adds no trials.
        """
        codes = {name: source.code for name, source in sorted(self.components.items())}
        return json.dumps([self.settings.to_json(), codes, len(self.history.trials)])


def _open_journal(settings: Settings, problem: Problem, folder: RunFolder | None) -> Journal:
    """Return the journal of the user's study or storage, or else of the run's own study."""
    study = settings.optuna_study
    if settings.storage:
        name = settings.study_name or (folder.path.resolve().name if folder else STUDY_NAME)
        study = open_storage(settings.storage, name)
    if folder is None:
        return Journal(study or new_study(), problem)
    if study is None or folder.database.is_home_of(study):
        folder.database.sweep()
        return Journal(study or folder.database.study, problem, folder)
    folder.database.require_part_of(study)
    return Journal(study, problem)


def _resume_clock(folder: RunFolder, history: History, budget: Budget, is_own: bool) -> None:
    """Set the budget's clock to the time that the run has spent.

    `is_own` says that the study is the folder's, so that its trials' times are this run's.
    """
    has_model = bool(history.candidates())
    needs_fresh_budget = history.space.scope.is_pinned and not has_model
    if not needs_fresh_budget and (not history.redo or folder.state.get("finished")):
        ages = (trial.finished_at for trial in history.trials if is_own)
        budget.clock.spent = max([folder.state.get("seconds", 0.0), *ages])
    if folder.model.exists() and history.trials and not has_model and budget.is_nearly_spent():
        raise UserError(
            f"None of the trials in {folder.path} suits these options, and it has spent "
            f"{budget.clock.spent:.0f} s of its budget. Give a larger --budget, or another folder."
        )


def _stored_trials(
    journal: Journal, components: Mapping[str, Provenance], folder: RunFolder | None
) -> list[Trial]:
    """Return the study's trials, after marking those whose components have changed as outdated."""
    trials = journal.read()
    changed = {
        trial.number: names
        for trial in trials
        if trial.outcome != "outdated" and (names := _changed_in(trial, components))
    }
    if changed:
        if folder:
            folder.update(finished=None)
        journal.mark_outdated(changed)
        kept = sum(trial.outcome != "outdated" for trial in trials) - len(changed)
        notify(
            f"The code of {listed(sorted(set().union(*changed.values())))} has changed "
            "since this run began, or was not recorded. The run redoes "
            f"{counted(len(changed), 'trial')} with a fresh budget, and keeps the other "
            f"{kept}."
        )
    return [replace(t, outcome="outdated") if t.number in changed else t for t in trials]


def _stored_pipelines(
    folder: RunFolder, registry: Registry, components: Mapping[str, Provenance]
) -> list[Pipeline]:
    """Return the saved members whose components are unchanged, so that they need no refit."""
    with suppress(UserError):
        model = folder.load_model(registry)
        changed = changed_components(
            {n: source.code for n, source in model.components.items()}, components
        )
        return [m.pipeline for m in model.members if not m.pipeline.recipe.names & changed]
    return []


def _changed_in(trial: Trial, components: Mapping[str, Provenance]) -> set[str]:
    return changed_components({n: trial.code.get(n) for n in trial.recipe.names}, components)
