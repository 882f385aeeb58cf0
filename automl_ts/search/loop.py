"""The search itself: keeps the workers busy with trials until it is time to finish."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from automl_ts.recipe import Recipe
from automl_ts.search import tasks
from automl_ts.search.clock import Clock
from automl_ts.search.crew import Crew
from automl_ts.search.ledger import Ledger
from automl_ts.search.refit import Refitter
from automl_ts.search.scheduler import Launch, Scheduler
from automl_ts.trial import Trial
from automl_ts.workers.dispatcher import Ended

# The most of the run's time so far that may go to refitting the best trial just in case.
_SAFETY_SHARE = 0.05
# With no model yet: the failures after which to give up, and the hangs once the budget is spent.
_MOST_FAILURES_FIRST = 8
_MOST_LATE_HANGS = 2


class Search:
    """Runs trials into a ledger.

    Args:
        trial_limit: the most trials that the ledger should hold.
        on_trial: called with each trial as it ends.
    """

    def __init__(
        self,
        ledger: Ledger,
        crew: Crew,
        clock: Clock,
        *,
        portfolio: Sequence[Recipe],
        finishing: float,
        trial_limit: int | None,
        on_trial: Callable[[Trial], None],
    ) -> None:
        self._ledger, self._crew, self._clock = ledger, crew, clock
        self._trial_limit, self._on_trial = trial_limit, on_trial
        self._scheduler = Scheduler(ledger, crew, clock, portfolio, finishing)
        self._refitter = Refitter(ledger, crew, clock)
        self._safety_seconds = 0.0

    def run(self) -> str:
        """Search, and return why it ended. Refits may still be running."""
        scheduler, dispatcher = self._scheduler, self._crew.dispatcher
        scheduler.update_reserve()
        while not (reason := self._reason_to_end()):
            if not self._is_hopeless():
                self._fill_slots()
            if not self._running() and (scheduler.stopped or not dispatcher.running):
                done = scheduler.stopped or "it had run the trials asked for"
                return done if self._crew.workers.usable else "every worker was lost"
            # Without a budget, the order in which trials happen to end must decide nothing.
            if ended := dispatcher.next_ended(in_order=not self._crew.timed):
                self._record(ended)
        for ended in self._crew.stop(lambda tag: isinstance(tag, Launch)):
            # An interruption is no fault of the recipe's.
            if not self._clock.interrupted.is_set():
                self._record(ended)
        return reason

    def _reason_to_end(self) -> str | None:
        if self._clock.interrupted.is_set():
            return "it was interrupted"
        if self._ledger.candidates():
            # A killed worker must start again for the refit, so a late trial gets a moment more.
            late = self._scheduler.left() < -self._crew.workers.start_up / 2
            return "the budget was spent" if late else None
        return "every trial failed" if self._is_hopeless() and not self._running() else None

    def _is_hopeless(self) -> bool:
        """Whether to launch no more. A trial that is still running may yet give a model."""
        if self._ledger.candidates():
            return False
        trials = self._ledger.trials[self._ledger.resumed_at :]
        failures = [t.outcome for t in trials if t.source != "screening" or t.error]
        keeps_hanging = self._clock.left() <= 0 and failures.count("timed_out") >= _MOST_LATE_HANGS
        return keeps_hanging or len(failures) >= _MOST_FAILURES_FIRST

    def _running(self) -> int:
        return sum(isinstance(tag, Launch) for tag in self._crew.dispatcher.running)

    def _fill_slots(self) -> None:
        for slot in self._crew.dispatcher.idle:
            running = self._running()
            if self._trial_limit and len(self._ledger.trials) + running >= self._trial_limit:
                break
            if launch := self._scheduler.next(slot, running):
                self._start(slot, launch)
        if self._scheduler.stopped and self._crew.timed and self._running():
            self._refitter.fill_slots(self._scheduler.picked, self._clock.left())

    def _start(self, slot: int, launch: Launch) -> None:
        threads, name = self._crew.threads(self._crew.workers.slots), launch.recipe.classifier.name
        rivals = [t for t in self._ledger.candidates() if t.recipe.classifier.name == name]
        task = partial(
            tasks.validate,
            recipe=launch.recipe,
            threads=threads,
            screening=launch.source == "screening",
            curves=[t.curve for t in rivals if t.curve and launch.source == "search"],
        )
        self._crew.dispatcher.start(slot, launch, task, limit=launch.limit, threads=threads)

    def _record(self, ended: Ended[Launch | Recipe]) -> None:
        if isinstance(ended.tag, Recipe):
            self._safety_seconds += ended.seconds
            self._refitter.record(ended)
            self._refit_if_no_model(ended.slot)
        else:
            trial = self._trial(ended, ended.tag)
            self._ledger.trials.append(trial)
            self._scheduler.sampler.tell(ended.tag.ticket, trial)
            self._refit_if_best(trial, ended.slot)
            self._refit_if_no_model(ended.slot)
            self._on_trial(trial)
        self._scheduler.update_reserve()

    def _trial(self, ended: Ended[Launch | Recipe], launch: Launch) -> Trial:
        reply = self._crew.hear(ended, launch.recipe, validating=True)
        trial = Trial(
            number=len(self._ledger.trials),
            recipe=launch.recipe,
            source=launch.source,
            outcome=reply.outcome if reply else ended.outcome,
            seconds=ended.seconds,
            finished_at=self._clock.now(),
            curve=reply.curve if reply else {},
            error=reply.error if reply else ended.error,
        )
        if not (reply and (result := reply.out_of_fold)):
            return trial
        scorer = replace(self._ledger.scorer, y=self._ledger.problem.y[result.rows])
        return replace(
            trial,
            loss=scorer.loss(result.probabilities),
            score=scorer.score(result.probabilities),
            variables=result.variables,
            probabilities=result.probabilities if trial.is_selectable else None,
        )

    def _refit_if_best(self, trial: Trial, slot: int) -> None:
        """Keep a good model at hand, for an interruption or a refit that runs out of time."""
        candidates = self._ledger.candidates()
        if not self._crew.timed or min(candidates, key=lambda t: t.rank, default=None) is not trial:
            return
        seconds = self._crew.costs.refitting(trial.recipe, self._crew.warmth[slot])
        allowed = _SAFETY_SHARE * self._clock.now() * self._crew.workers.slots
        if self._safety_seconds + seconds <= allowed:
            self._refitter.start(slot, trial.recipe)

    def _refit_if_no_model(self, slot: int) -> None:
        """Refit the best trial, or after a failed refit, the one that is least like it."""
        ledger, dispatcher = self._ledger, self._crew.dispatcher
        refitting = len(dispatcher.running) > self._running()
        if ledger.pipelines or refitting or not self._crew.timed or slot not in dispatcher.idle:
            return
        if candidates := ledger.candidates():
            safest = min(candidates, key=lambda t: (ledger.suspicion(t.recipe), t.rank))
            self._refitter.start(slot, safest.recipe)
