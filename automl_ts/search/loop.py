"""The search itself: keeps the workers busy with trials until it is time to finish."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.provenance import Provenance
from automl_ts.search import jobs
from automl_ts.search.encoding import params_of
from automl_ts.search.launches import Launch
from automl_ts.search.refit import Refitter
from automl_ts.search.scheduler import Scheduler
from automl_ts.search.trial import Trial
from automl_ts.search.workers.runner import Ended, Job

_REFIT_MARGIN = 1.5
# With no model yet: the failures after which to give up, and the hangs once the budget is spent.
_MOST_FAILURES_FIRST = 8
_MOST_LATE_HANGS = 2


class Search:
    """Runs trials into the refitter's history. Against a clock, it also keeps a model at hand.

    Args:
        components: the provenance of each, which its trials record.
        trial_limit: the most trials that the history should hold.
        on_trial: called with each trial as it ends.
    """

    def __init__(
        self,
        refitter: Refitter,
        *,
        portfolio: Sequence[Recipe],
        components: Mapping[str, Provenance],
        trial_limit: int | None,
        on_trial: Callable[[Trial], None],
    ) -> None:
        self._refitter, self._history, self._pool = refitter, refitter.history, refitter.pool
        self._components, self._trial_limit, self._on_trial = components, trial_limit, on_trial
        self._scheduler = Scheduler(self._history, self._pool, portfolio)
        self._refits_early = not self._pool.budget.is_repeatable
        self._reserve = 0.0
        refitter.after_each = self._after_refit
        self._update_reserve()

    def run(self) -> str:
        """Search, and return why it ended. Refits may still be running."""
        pool = self._pool
        pool.run(self._next_job, self._reason_to_end, in_order=pool.budget.is_repeatable)
        reason = self._reason_to_end() or self._scheduler.stopped
        self._refits_early = False
        pool.stop(lambda tag: isinstance(tag, Launch))
        if not pool.workers.usable:
            return "every worker was lost"
        return reason or "it had run the trials asked for"

    def _left(self) -> float:
        """The seconds until the search must end for the members to be refitted in time."""
        return self._pool.budget.search_left() - self._reserve

    def _running(self) -> int:
        return sum(isinstance(tag, Launch) for tag in self._pool.running)

    def _reason_to_end(self) -> str | None:
        if self._pool.is_interrupted:
            return "it was interrupted"
        # A killed worker must start again for the refit, so a late trial gets a moment more.
        if self._left() < -self._pool.workers.start_up / 2 and self._history.candidates():
            return "the budget was spent"
        if self._running():
            return None
        return "every trial failed" if self._is_hopeless() else self._scheduler.stopped

    def _is_hopeless(self) -> bool:
        """Whether to launch no more. A trial that is still running may yet give a model."""
        if self._history.candidates():
            return False
        failures = [t.outcome for t in self._history.recent if t.source != "screening" or t.error]
        hangs = failures.count("timed_out") if self._pool.budget.left() <= 0 else 0
        return hangs >= _MOST_LATE_HANGS or len(failures) >= _MOST_FAILURES_FIRST

    def _next_job(self, slot: int) -> Job | None:
        running = self._running()
        is_full = self._trial_limit and len(self._history.trials) + running >= self._trial_limit
        if not (is_full or self._is_hopeless()) and (
            launch := self._scheduler.next(slot, running, self._left())
        ):
            return self._trial_job(launch)
        if self._refits_early and self._scheduler.stopped and running:
            return self._refitter.next_job(slot, self._pool.budget.left())
        return None

    def _trial_job(self, launch: Launch) -> Job:
        threads = self._pool.threads(self._pool.workers.slots)
        call = partial(
            jobs.validate,
            recipe=launch.evaluation.recipe,
            folds=launch.evaluation.folds,
            threads=threads,
            screening=launch.source == "screening",
            seconds=launch.overrun,
        )
        return Job(launch, call, partial(self._record, launch), launch.limit, threads)

    def _record(self, launch: Launch, ended: Ended) -> None:
        if self._pool.is_interrupted and (ended.was_stopped or not launch.is_whole):
            return  # That is no fault of the recipe's.
        reply = self._pool.reply_to(ended, launch.evaluation.recipe)
        launch = replace(launch, seconds=launch.seconds + ended.seconds)
        if reply.value and launch.source != "screening":
            loss = self._history.problem.scorer(reply.value.rows).mean_loss(reply.value.outputs)
            launch = replace(launch, curve={**launch.curve, **dict.fromkeys(launch.rungs, loss)})
        if reply.value and not launch.is_whole:
            verdict = self._scheduler.promoted(launch, ended.slot, self._left())
            if isinstance(verdict, Launch):
                self._pool.start(ended.slot, self._trial_job(verdict))
                return
            reply = jobs.Reply("pruned", error=verdict)
        trial = self._trial(launch, reply)
        self._history.add_trial(trial)
        self._scheduler.sampler.tell(launch.ticket, trial)
        self._keep_a_model(ended.slot, trial)
        self._on_trial(trial)
        if trial.outcome != "pruned":
            self._update_reserve()

    def _trial(self, launch: Launch, reply: jobs.Reply) -> Trial:
        trial = Trial(
            number=self._history.next_number,
            recipe=launch.recipe,
            source=launch.source,
            outcome=reply.outcome,
            seconds=launch.seconds,
            finished_at=self._pool.budget.clock.now(),
            curve=launch.curve,
            error=reply.error,
            culprit=reply.culprit,
            code={name: str(self._components[name].code) for name in sorted(launch.recipe.names)},
            params=params_of(self._history.space, launch.recipe, self._pool.defaults),
        )
        if not (result := reply.value):
            return trial
        scorer = self._history.problem.scorer(result.rows)
        return replace(
            trial,
            loss=scorer.loss(result.outputs),
            score=scorer.score(result.outputs),
            variables=result.variables,
            outputs=result.outputs if trial.is_selectable else None,
        )

    def _keep_a_model(self, slot: int, newest: Trial | None = None) -> None:
        """Refit a good trial now, in case of an interruption or of a refit that is too slow."""
        history, pool, candidates = self._history, self._pool, self._history.candidates()
        if not (self._refits_early and candidates and slot in pool.idle):
            return
        recipe = None
        if newest is min(candidates, key=lambda trial: trial.rank):
            seconds = self._refitter.seconds + pool.costs.refitting(
                newest.recipe, pool.states[slot]
            )
            if seconds <= pool.budget.safety_seconds() * pool.workers.slots:
                recipe = newest.recipe
        if not (recipe or history.pipelines or len(pool.running) > self._running()):
            # After a failed refit, this is the trial that is least like it.
            recipe = min(candidates, key=lambda t: (history.suspicion(t.recipe), t.rank)).recipe
        if recipe:
            pool.start(slot, self._refitter.job(slot, recipe))

    def _after_refit(self, slot: int) -> None:
        self._keep_a_model(slot)
        self._update_reserve()

    def _update_reserve(self) -> None:
        if self._refits_early:
            self._refitter.wanted = picked = self._history.picked()
            unfitted = [recipe for recipe in picked if recipe not in self._history.pipelines]
            self._reserve = _REFIT_MARGIN * self._pool.refitting(unfitted)
