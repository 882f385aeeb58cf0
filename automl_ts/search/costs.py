"""Predicts a recipe's time and memory from its specs, and from the speed seen so far."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from automl_ts.pipeline.graph import Ability, Node, StageGraph, cache_key, output_of
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe, Step
from automl_ts.pipeline.timing import Timing
from automl_ts.plugin import Shape
from automl_ts.plugin.catalog import Catalog

# For a component that declares no cost: per input value, and at the least.
_UNDECLARED_SECONDS = 2e-7
_LEAST_SECONDS = 0.002
# The engine's own copying, checking and scaling, per value that a step takes or gives.
_HANDLING_SECONDS = 5e-9
# A declared cost counts as much as this many seconds of measurements.
_PRIOR_SECONDS = 1.0
_TRAINED_SHARE = 0.8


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
            from_gram = node.fitting == "gram" and (node.step.name, True) in self._speeds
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

    def learn(
        self,
        timings: Iterable[Timing],
        abilities: Mapping[str, frozenset[Ability]],
        worker: WorkerState,
    ) -> None:
        """Update the speeds from the timings of a job, which a worker in this state began."""
        self._abilities |= abilities
        loaded = set(worker.loaded)
        for timing in timings:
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
        if head.spec.is_network and effort and head.spec.effort and node.key != head.key:
            # A decomposer that is trained with a network runs for as long as the network.
            amounts = {
                head.spec.effort.param: self.catalog.params(head.step)[head.spec.effort.param]
            }
            step = step.having(**amounts) if effort.param in amounts else step
        speed = self._speeds.get((step.name, from_gram), _Speed())
        return self._declared(step, node.shape, node.output) * speed.ratio(self._machine.ratio(1.0))

    def _declared(self, step: Step, shape: Shape, output: Shape | None = None) -> float:
        cost, params = self.catalog[step.name].cost, self.catalog.params(step)
        seconds = cost(shape, params) if cost else _UNDECLARED_SECONDS * shape.size
        output = output or output_of(step, shape, self.catalog)
        return _LEAST_SECONDS + seconds + _HANDLING_SECONDS * output.size
