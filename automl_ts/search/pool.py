"""The workers of one run, with what each has cached and how fast they are."""

from collections.abc import Sequence

from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.search.budget import Budget
from automl_ts.search.costs import Costs, WorkerState
from automl_ts.search.jobs import Reply
from automl_ts.search.workers import Workers
from automl_ts.search.workers.runner import Ended, Job, JobRunner

# Larger matrices gain little, and would make a run a poor neighbour on a laptop.
_MOST_FEATURE_BYTES = 320 * 2**20
_MOST_CACHE_BYTES = 512 * 2**20


class WorkerPool(JobRunner):
    """Runs jobs on workers that each hold a fitter for the problem, and predicts their times.

    Under a repeatable budget it learns nothing from the jobs, whose speeds then decide nothing.

    Attributes:
        costs: predicts the time of a job.
        states: what each slot's worker has loaded and cached.
        feature_bytes: the largest matrix of features that a recipe may make.
    """

    def __init__(
        self, workers: Workers, problem: Problem, catalog: Catalog, budget: Budget, device: str
    ) -> None:
        super().__init__(workers, budget.clock)
        self.workers, self.problem, self.budget = workers, problem, budget
        self.costs = Costs(problem, catalog, 0.0 if budget.is_repeatable else workers.start_up)
        self.states = [WorkerState()] * workers.slots
        self.feature_bytes = min(_MOST_FEATURE_BYTES, workers.memory // 8)
        cache_bytes = min(_MOST_CACHE_BYTES + problem.data.values.nbytes, workers.memory // 4)
        workers.share(Fitter(problem, catalog, cache_bytes=cache_bytes, device=device))

    @property
    def is_interrupted(self) -> bool:
        """Whether the user has asked the run to end now."""
        return self._clock.interrupted.is_set()

    def threads(self, jobs: int) -> int:
        """Return how many threads each job may use when this many run side by side."""
        return self.workers.threads(self.workers.slots if self.budget.is_repeatable else jobs)

    def reply_to(self, ended: Ended, recipe: Recipe) -> Reply:
        """Learn from the end of a trial or a refit, and return its reply or its error as one."""
        reply: Reply = ended.value or Reply(ended.outcome, error=ended.error)
        if ended.value and not self.budget.is_repeatable:
            before = self.states[ended.slot]
            self.costs.learn(reply.timings, reply.abilities, before)
            self.states[ended.slot] = WorkerState(before.loaded | recipe.names, reply.cached, True)
        return reply

    def refitting(self, recipes: Sequence[Recipe]) -> float:
        """Return the seconds until all recipes are refitted, each where it would finish soonest."""
        states, busy = list(self.states), [0.0] * len(self.states)
        for recipe in recipes:
            ends = [b + self.costs.refitting(recipe, s) for b, s in zip(busy, states, strict=True)]
            slot = ends.index(min(ends))
            busy[slot], states[slot] = ends[slot], self.costs.after(recipe, states[slot])
        return max(busy)

    def _announce(self, job: Job, ended: Ended) -> None:
        if ended.worker_lost:
            self.states[ended.slot] = WorkerState()
        super()._announce(job, ended)
