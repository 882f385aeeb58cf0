"""The workers of one run, with what the scheduler knows of each: its warmth, and its speed."""

from collections.abc import Callable, Sequence
from typing import Any

from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.catalog import Catalog
from automl_ts.recipe import Recipe
from automl_ts.search.costs import Costs, Warmth
from automl_ts.search.tasks import Reply
from automl_ts.workers import Workers
from automl_ts.workers.dispatcher import Dispatcher, Ended

# Larger matrices gain little, and would make a run a poor neighbour on a laptop.
_MOST_FEATURE_BYTES = 320 * 2**20
_MOST_CACHE_BYTES = 512 * 2**20


class Crew:
    """Gives every worker a fitter for the problem, and predicts how long tasks will take there.

    Args:
        timed: whether measured times and caches may inform predictions. If not, they follow the
            declared costs alone, and are the same in every run.

    Attributes:
        dispatcher: runs the trials and the refits, which overlap toward the end of a search.
        feature_bytes: the largest matrix of features that a recipe may make.
    """

    def __init__(
        self, workers: Workers, problem: Problem, catalog: Catalog, *, device: str, timed: bool
    ) -> None:
        self.workers, self.timed = workers, timed
        self.dispatcher: Dispatcher[Any] = Dispatcher(workers)
        self.costs = Costs(problem, catalog, workers.start_up if timed else 0.0)
        self.warmth = [Warmth()] * workers.slots
        self.feature_bytes = min(_MOST_FEATURE_BYTES, workers.memory // 8)
        cache_bytes = min(_MOST_CACHE_BYTES + problem.data.values.nbytes, workers.memory // 4)
        workers.share(Fitter(problem, catalog, cache_bytes=cache_bytes, device=device))

    def threads(self, tasks: int) -> int:
        """The threads for each of this many tasks that run side by side."""
        return self.workers.threads(tasks if self.timed else self.workers.slots)

    def hear(self, ended: Ended[Any], recipe: Recipe, *, validating: bool) -> Reply | None:
        """Learn from a task's end, and return the worker's reply if it gave one."""
        reply: Reply | None = ended.value
        if ended.worker_lost:
            self.forget([ended.slot])
        elif reply and self.timed:
            before = self.warmth[ended.slot]
            self.costs.learn(reply.timings, before, validating=validating)
            self.warmth[ended.slot] = Warmth(before.names | recipe.names, reply.cached, True)
        return reply

    def stop(self, chosen: Callable[[Any], bool] = lambda tag: True) -> list[Ended[Any]]:
        """End the dispatcher's tasks whose tags are chosen."""
        stopped = self.dispatcher.stop(chosen)
        self.forget([ended.slot for ended in stopped if ended.worker_lost])
        return stopped

    def forget(self, slots: Sequence[int]) -> None:
        """Note that these workers were killed."""
        for slot in slots:
            self.warmth[slot] = Warmth()

    def refitting(self, recipes: Sequence[Recipe], warmth: Sequence[Warmth] = ()) -> float:
        """The seconds until all the recipes are refitted, each where it would finish soonest."""
        warmth = list(warmth or self.warmth)
        busy = [0.0] * len(warmth)
        for recipe in recipes:
            ends = [b + self.costs.refitting(recipe, w) for b, w in zip(busy, warmth, strict=True)]
            slot = ends.index(min(ends))
            busy[slot], warmth[slot] = ends[slot], self.costs.after(recipe, warmth[slot])
        return max(busy)
