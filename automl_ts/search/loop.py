"""The search itself: keeps the workers busy with trials until it is time to finish."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

import optuna
from optuna.trial import FrozenTrial, TrialState

from automl_ts.errors import notify
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.provenance import Provenance, changed_components
from automl_ts.search import jobs
from automl_ts.search.journal import Journal, RunningTrial, abandon
from automl_ts.search.refit import Refitter
from automl_ts.search.scheduler import Scheduler
from automl_ts.search.trial import Trial
from automl_ts.search.workers.runner import Ended, Job

Callback: TypeAlias = Callable[[optuna.Study, FrozenTrial], object]

# With no model yet: the failures after which to give up, and the hangs once the budget is spent.
_MOST_FAILURES_FIRST = 8
_MOST_LATE_HANGS = 2


class Search:
    """Runs trials, and records each in the study and in the history.

    Args:
        refitter: holds the history and the workers, and keeps a model at hand meanwhile.
        journal: the study.
        portfolio: the plugins' recipes, in order.
        components: the provenance of each component, which its trials record.
        trial_limit: the most trials that the run may have.
        on_trial: called with each trial as it ends.
        callbacks: Optuna's callbacks, which may end the search with `study.stop()`.
        obeys_study: whether the study's sampler and pruner are the user's.
    """

    def __init__(
        self,
        refitter: Refitter,
        journal: Journal,
        *,
        portfolio: Sequence[Recipe],
        components: Mapping[str, Provenance],
        trial_limit: int | None,
        on_trial: Callable[[Trial], None],
        callbacks: Sequence[Callback] = (),
        obeys_study: bool = False,
    ) -> None:
        self._refitter, self._history, self._pool = refitter, refitter.history, refitter.pool
        self._journal, self._components = journal, components
        self._on_trial, self._callbacks = on_trial, callbacks
        self._scheduler = Scheduler(refitter, journal, portfolio, trial_limit, obeys_study)
        self._is_over = False

    def run(self) -> str:
        """Search, and return why the search ended. Refits may still be running."""
        pool = self._pool
        with self._driving_the_study():
            pool.run(self._next_job, self._reason_to_end, in_order=pool.budget.is_repeatable)
            reason = self._reason_to_end() or self._scheduler.stopped
            self._is_over = True
            pool.stop(lambda tag: isinstance(tag, RunningTrial))
        reason = reason or "it had run the trials asked for"
        if unreached := self._scheduler.unreached_named():
            notify(f"The search ended before {'; '.join(map(str, unreached))}, because {reason}.")
        return reason if pool.workers.usable else "every worker was lost"

    @contextmanager
    def _driving_the_study(self) -> Iterator[None]:
        """Let `study.stop` end the search, and leave no trial running or lost at the end."""

        def stop() -> None:
            self._scheduler.stopped = "its study was stopped"

        study = self._journal.study
        vars(study)["stop"] = stop  # Optuna's own method raises outside `Study.optimize`.
        try:
            yield
        finally:
            abandon(study, self._scheduler.running | self._scheduler.postponed)
            del vars(study)["stop"]

    def _reason_to_end(self) -> str | None:
        if self._pool.is_interrupted:
            return "it was interrupted"
        # A killed worker must start again for the refit, so a late trial gets a moment more.
        is_late = self._scheduler.seconds_left() < -self._pool.workers.start_up / 2
        if is_late and self._history.candidates():
            return "the budget was spent"
        if self._scheduler.running:
            return None
        return "every trial failed" if self._is_hopeless() else self._scheduler.stopped

    def _is_hopeless(self) -> bool:
        """Return whether so many trials have failed, and none succeeded, that no more may start."""
        if self._history.candidates():
            return False
        failures = [t.outcome for t in self._history.recent if t.source != "screening" or t.error]
        hangs = failures.count("timed_out") if self._pool.budget.left() <= 0 else 0
        return hangs >= _MOST_LATE_HANGS or len(failures) >= _MOST_FAILURES_FIRST

    def _next_job(self, slot: int) -> Job | None:
        scheduler = self._scheduler
        if not self._is_hopeless() and (running := scheduler.next(slot)):
            scheduler.running.add(running.optuna_trial.number)
            return self._job(running, slot)
        return self._refitter.early_job(slot) if scheduler.stopped and scheduler.running else None

    def _job(self, running: RunningTrial, slot: int) -> Job:
        threads = self._pool.threads(self._pool.workers.slots)
        hang, overrun = self._scheduler.limits(running, slot)
        options = self._journal.job_options(running)
        call = partial(jobs.validate, threads=threads, seconds=overrun, **options)
        return Job(running, call, partial(self._after_job, running), hang, threads)

    def _after_job(self, running: RunningTrial, ended: Ended) -> None:
        running.seconds += ended.seconds
        reply = self._pool.reply_to(ended, running.recipe)
        last = self._journal.advance(running, reply, may_prune=running.source == "search")
        if self._pool.is_interrupted and (ended.was_stopped or last is None):
            return  # That is no fault of the recipe's, so the run may try it again.
        if last is None and not self._is_over:
            self._pool.start(ended.slot, self._job(running, ended.slot))
            return
        last = last or jobs.Reply("timed_out", error="It was stopped, as the run had to end.")
        self._record(running, last, ended.slot)

    def _record(self, running: RunningTrial, reply: jobs.Reply, slot: int) -> None:
        history, study, now = self._history, self._journal.study, self._pool.clock.now()
        trial, values = self._journal.finish(running, reply, history.space, self._components, now)
        frozen = study.tell(running.optuna_trial, values, None if values else TrialState.PRUNED)
        self._scheduler.running.remove(trial.number)
        history.trials.append(trial)
        for other in self._journal.read():  # Other processes may share the study.
            if not changed_components(other.code, self._components):
                history.trials.append(other)
        if not self._is_over:
            self._refitter.after_trial(trial, slot)
        self._on_trial(trial)
        for callback in self._callbacks:
            callback(study, frozen)
