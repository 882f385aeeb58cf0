"""The workers of one run, and the cost model that predicts how long each job takes on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.graph import Ability, Node, StageGraph, cache_key, output_of
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe, Step
from automl_ts.plugin import Shape
from automl_ts.plugin.catalog import Catalog
from automl_ts.search.budget import Budget
from automl_ts.search.jobs import Reply
from automl_ts.search.workers import Workers
from automl_ts.search.workers.runner import Ended, JobRunner

# For a component that declares no cost: per input value, and at the least.
_UNDECLARED_SECONDS = 2e-7
_LEAST_SECONDS = 0.002
# The engine's own copying, checking and scaling, per value that a step takes or gives.
_HANDLING_SECONDS = 5e-9
# A declared cost counts as much as this many seconds of measurements.
_PRIOR_SECONDS = 1.0
_TRAINED_SHARE = 0.8
# Larger matrices gain little, and would make a run a poor neighbour on a laptop.
_MOST_FEATURE_BYTES = 320 * 2**20
_MOST_CACHE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class WorkerState:
    """What a worker already has.

    Attributes:
        loaded: the components that it has imported and compiled.
        cached: the keys of its cache.
        started: whether its process has run a job.
    """

    loaded: frozenset[str] = frozenset()
    cached: frozenset[str] = frozenset()
    started: bool = False


@dataclass
class _Speed:
    measured: float = 0.0
    declared: float = 0.0

    def ratio(self, prior: float) -> float:
        return (self.measured + _PRIOR_SECONDS * prior) / (self.declared + _PRIOR_SECONDS)


@dataclass
class Costs:
    """Predicts the seconds that jobs take on one core, and learns from those that have run.

    Attributes:
        start_up: the seconds that a new worker takes to begin.
    """

    problem: Problem
    catalog: Catalog
    start_up: float = 0.0
    _machine: _Speed = field(default_factory=_Speed)
    _speeds: dict[tuple[str, bool], _Speed] = field(default_factory=lambda: defaultdict(_Speed))
    _abilities: dict[str, frozenset[Ability]] = field(default_factory=dict)

    def graph(self, recipe: Recipe, *, screening: bool = False) -> StageGraph:
        """Return a recipe's graph, with the abilities that workers have reported so far."""
        known, problem = self._abilities, self.problem
        return StageGraph.for_problem(
            recipe, self.catalog, problem, lambda s: known.get(s.name, ()), screening=screening
        )

    def validating(self, recipe: Recipe, worker: WorkerState, *, screening: bool = False) -> float:
        """Return the seconds to validate a recipe on every fold, in a worker in this state."""
        graph, seconds = self.graph(recipe, screening=screening), self.loading(recipe, worker)
        for node, fits in graph.pending(worker.cached, range(len(self.problem.splits))):
            # A head's cost goes by its training cases, while an earlier step transforms all.
            cases = round(node.shape.cases * (_TRAINED_SHARE if node is graph.head else 1))
            from_gram = graph.from_gram and (node.step.name, True) in self._speeds
            node = replace(node, shape=replace(node.shape, cases=cases))
            seconds += fits * self._seconds(node, graph, from_gram)
        return seconds

    def refitting(self, recipe: Recipe, worker: WorkerState) -> float:
        """Return the seconds to fit a recipe on all the training cases."""
        graph = self.graph(recipe)
        seconds = (
            n * self._seconds(node, graph) for node, n in graph.pending(worker.cached, [None])
        )
        return self.loading(recipe, worker) + sum(seconds)

    def after(self, recipe: Recipe, worker: WorkerState) -> WorkerState:
        """Return the state that a worker will have once it has refitted a recipe."""
        keys = {cache_key(node.key, None) for node in self.graph(recipe)}
        return WorkerState(worker.loaded | recipe.names, worker.cached | keys, started=True)

    def feature_bytes(self, recipe: Recipe) -> int:
        """Return the size of a recipe's largest matrix of features."""
        return max(4 * n.shape.size if n.shape.channels == 1 else 0 for n in self.graph(recipe))

    def learn(self, reply: Reply, worker: WorkerState) -> None:
        """Update the speeds from the reply to a job, which a worker in this state began."""
        self._abilities |= reply.abilities
        loaded = set(worker.loaded)
        for timing in reply.timings:
            step, spec = timing.step, self.catalog[timing.step.name]
            declared, measured = self._declared(step, timing.shape), timing.seconds
            if step.name not in loaded:
                measured = max(min(measured, declared), measured - spec.warm_up)
                loaded.add(step.name)
            speeds = [self._speeds[step.name, timing.from_gram]]
            if spec.cost and not timing.from_gram:
                speeds.append(self._machine)
            for speed in speeds:
                speed.measured += measured
                speed.declared += declared

    def loading(self, recipe: Recipe, worker: WorkerState) -> float:
        """Return the seconds until a worker has started, and loaded a recipe's components."""
        # Components that are slow to load mostly wait for the same library.
        cold = (self.catalog[name].warm_up for name in recipe.names - worker.loaded)
        return max(cold, default=0.0) + (0.0 if worker.started else self.start_up)

    def _seconds(self, node: Node, graph: StageGraph, from_gram: bool = False) -> float:
        step, effort, head = node.step, node.spec.effort, graph.head
        network_effort = head.spec.effort if head.spec.is_network else None
        if effort and network_effort and effort.param == network_effort.param:
            # A decomposer that is trained with a network runs for as long as the network.
            step = step.having(**{effort.param: self.catalog.params(head.step)[effort.param]})
        speed = self._speeds.get((step.name, from_gram), _Speed())
        return self._declared(step, node.shape, node.output) * speed.ratio(self._machine.ratio(1.0))

    def _declared(self, step: Step, shape: Shape, output: Shape | None = None) -> float:
        cost, params = self.catalog[step.name].cost, self.catalog.params(step)
        seconds = cost(shape, params) if cost else _UNDECLARED_SECONDS * shape.size
        output = output or output_of(step, shape, self.catalog)
        return _LEAST_SECONDS + seconds + _HANDLING_SECONDS * output.size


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
        self.budget = budget
        self.costs = Costs(problem, catalog, 0.0 if budget.is_repeatable else workers.start_up)
        self.states = [WorkerState()] * workers.slots
        self.feature_bytes = min(_MOST_FEATURE_BYTES, workers.memory // 8)
        cache_bytes = min(_MOST_CACHE_BYTES + problem.data.values.nbytes, workers.memory // 4)
        workers.share(Fitter(problem, catalog, cache_bytes=cache_bytes, device=device))

    @property
    def is_interrupted(self) -> bool:
        """Whether the user has asked the run to end now."""
        return self.clock.interrupted.is_set()

    def threads(self, jobs: int) -> int:
        """Return how many threads each job may use when this many run side by side."""
        return self.workers.threads(self.workers.slots if self.budget.is_repeatable else jobs)

    def reply_to(self, ended: Ended, recipe: Recipe) -> Reply:
        """Return the reply of a trial or a refit that has ended, and learn from its timings.

        If the job crashed or was stopped, the reply holds only that error.
        """
        reply: Reply = ended.value or Reply(ended.outcome, error=ended.error)
        if ended.worker_lost:
            self.states[ended.slot] = WorkerState()
        elif ended.value and not self.budget.is_repeatable:
            before = self.states[ended.slot]
            self.costs.learn(reply, before)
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
