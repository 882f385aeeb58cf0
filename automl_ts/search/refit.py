"""Fits the chosen recipes on all the training cases. One that fails gives way to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from automl_ts.recipe import Recipe
from automl_ts.search import tasks
from automl_ts.search.clock import Clock
from automl_ts.search.crew import Crew
from automl_ts.search.ledger import Ledger
from automl_ts.workers.dispatcher import Ended

_PROMPT_SECONDS = 2.0
# How long a refit that was expected to be in time may run past the deadline.
_LATE_SECONDS = 1.0


@dataclass(frozen=True)
class Refitter:
    """Refits recipes into the ledger. Its tasks on the crew's dispatcher are tagged by recipe."""

    ledger: Ledger
    crew: Crew
    clock: Clock

    def finish(self, wanted: Callable[[], Sequence[Recipe]], deadline: float) -> None:
        """Refit the `wanted` recipes, asking for them again whenever one has ended.

        At `deadline`, on the run's clock, it stops as soon as there is any pipeline.
        """
        clock, dispatcher, recipes = self.clock, self.crew.dispatcher, wanted()
        while True:
            if clock.interrupted.is_set():
                deadline = min(deadline, clock.now() + _PROMPT_SECONDS)
            if clock.now() >= deadline + _LATE_SECONDS and self.ledger.pipelines:
                break
            self.fill_slots(recipes, deadline - clock.now())
            if not dispatcher.running or all(r in self.ledger.pipelines for r in recipes):
                break
            if ended := dispatcher.next_ended():
                self.record(ended)
                recipes = wanted()
        for ended in self.crew.stop():
            # An interruption is no fault of the recipe's.
            if ended.tag in recipes and not clock.interrupted.is_set():
                self.record(ended)

    def fill_slots(self, recipes: Sequence[Recipe], seconds: float) -> None:
        """Start those of the recipes that are still to do, and can be done in these seconds."""
        dispatcher = self.crew.dispatcher
        settled = {*self.ledger.pipelines, *self.ledger.refit_errors, *dispatcher.running}
        pending = [recipe for recipe in recipes if recipe not in settled]
        threads = self.crew.threads(len(pending) + len(dispatcher.running))
        for slot in dispatcher.idle:
            if recipe := self._best_for(slot, pending, seconds):
                pending.remove(recipe)
                self.start(slot, recipe, threads)

    def start(self, slot: int, recipe: Recipe, threads: int = 1) -> None:
        task = partial(tasks.refit, recipe=recipe, threads=threads, saving=self.ledger.saving)
        limit = self._limit(recipe, self.crew.costs.refitting(recipe, self.crew.warmth[slot]))
        self.crew.dispatcher.start(slot, recipe, task, limit=limit, threads=threads)

    def record(self, ended: Ended[Any]) -> None:
        reply = self.crew.hear(ended, ended.tag, validating=False)
        if reply and reply.pipeline:
            self.ledger.pipelines[ended.tag] = reply.pipeline
        # A cluster's lost worker says nothing of the recipe, which is tried again on another.
        elif ended.slot in self.crew.workers.usable:
            self.ledger.refit_errors[ended.tag] = str(reply.error if reply else ended.error)

    def _best_for(self, slot: int, pending: Sequence[Recipe], seconds: float) -> Recipe | None:
        """The first recipe that fits the time, preferring those that are cheapest in this slot."""
        costs, warmth = self.crew.costs, self.crew.warmth
        here = {recipe: costs.refitting(recipe, warmth[slot]) for recipe in pending}
        feasible = [r for r in pending if here[r] <= seconds or not self.ledger.pipelines]
        at_home = (r for r in feasible if all(here[r] <= costs.refitting(r, w) for w in warmth))
        return next(at_home, feasible[0] if feasible else None)

    def _limit(self, recipe: Recipe, predicted: float) -> float:
        if self.clock.budget is None:
            return 20 * predicted + 300
        validated = [trial.seconds for trial in self.ledger.trials if trial.recipe == recipe]
        return 4 * predicted + 4 + 2 * max(validated, default=max(10.0, self.clock.share(0.2)))
