"""Fits the chosen recipes on all the training cases. One that fails gives way to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from automl_ts.pipeline.recipe import Recipe
from automl_ts.search import jobs
from automl_ts.search.failures import Failure
from automl_ts.search.history import History
from automl_ts.search.pool import WorkerPool
from automl_ts.search.workers.runner import Ended, Job

# What refits get after an interruption.
_PROMPT_SECONDS = 2.0
# How long a refit that was expected to be in time may run past the deadline.
_LATE_SECONDS = 1.0


@dataclass
class Refitter:
    """Refits recipes into the history. Its jobs are tagged by recipe.

    Attributes:
        saving: whether the model will be written to a file.
        wanted: the recipes that would be the members now.
        seconds: what refits have taken so far.
        after_each: is called with the slot of each refit that has ended.
    """

    history: History
    pool: WorkerPool
    saving: bool
    wanted: Sequence[Recipe] = ()
    seconds: float = 0.0
    after_each: Callable[[int], None] = lambda slot: None

    def finish(self, choose: Callable[[], Sequence[Recipe]]) -> None:
        """Refit what `choose` gives, and ask it again whenever a refit has ended.

        Past the deadline this stops as soon as there is any pipeline, but never before.
        """
        history, pool, clock = self.history, self.pool, self.pool.budget.clock
        deadline, self.wanted = pool.budget.refit_deadline(), choose()

        def choose_again(slot: int) -> None:
            self.wanted = choose()

        def is_over() -> bool:
            nonlocal deadline
            if pool.is_interrupted:
                deadline = min(deadline, clock.now() + _PROMPT_SECONDS)
            is_late = bool(history.pipelines) and clock.now() >= deadline + _LATE_SECONDS
            return is_late or all(recipe in history.pipelines for recipe in self.wanted)

        self.after_each = choose_again
        pool.run(lambda slot: self.next_job(slot, deadline - clock.now()), is_over)
        pool.stop()

    def next_job(self, slot: int, seconds: float) -> Job | None:
        """For the first wanted recipe that fits these seconds; at best, one that is cached here."""
        history, pool = self.history, self.pool
        settled = {*history.pipelines, *history.refit_errors, *pool.running}
        pending = [recipe for recipe in self.wanted if recipe not in settled]
        costs = {r: [pool.costs.refitting(r, state) for state in pool.states] for r in pending}
        feasible = [r for r in pending if costs[r][slot] <= seconds or not history.pipelines]
        if not feasible:
            return None
        recipe = next((r for r in feasible if costs[r][slot] == min(costs[r])), feasible[0])
        return self.job(slot, recipe, pool.threads(len(pending) + len(pool.running)))

    def job(self, slot: int, recipe: Recipe, threads: int = 1) -> Job:
        validated = [trial.seconds for trial in self.history.trials if trial.recipe == recipe]
        predicted = self.pool.costs.refitting(recipe, self.pool.states[slot])
        predicted += max(validated, default=0.0) / 2
        return Job(
            recipe,
            partial(jobs.refit, recipe=recipe, threads=threads, saving=self.saving),
            partial(self._record, recipe),
            self.pool.budget.hang_limit(predicted, first=not validated),
            threads,
        )

    def _record(self, recipe: Recipe, ended: Ended) -> None:
        self.seconds += ended.seconds
        reply = self.pool.reply_to(ended, recipe)
        is_spared = ended.was_stopped and (self.pool.is_interrupted or recipe not in self.wanted)
        if reply.value:
            self.history.add_pipeline(reply.value)
        elif not (ended.slot_lost or is_spared):
            self.history.add_refit_failure(Failure(recipe, str(reply.error), reply.culprit))
        if not ended.was_stopped:
            self.after_each(ended.slot)
