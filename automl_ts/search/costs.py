"""Predicts a recipe's time and memory from its specs, and from the speed seen so far."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from automl_ts.pipeline.fitter import GRAM_CASES
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.timing import Timing
from automl_ts.plugin import Shape, Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.recipe import Recipe, Step

# For a component that declares no cost: per input value, and at the least.
_UNDECLARED_SECONDS = 2e-7
_LEAST_SECONDS = 0.002
# The engine's own copying, checking and scaling, per value that a step takes or gives.
_HANDLING_SECONDS = 5e-9
# A declared cost counts as much as this many seconds of measurements.
_PRIOR_SECONDS = 1.0


@dataclass(frozen=True)
class Planned:
    """A step in its place in a recipe.

    Attributes:
        shape, output: what it takes and gives.
        key: its cache key in the final fit.
        shared: whether one fit serves all folds.
    """

    step: Step
    shape: Shape
    output: Shape
    key: str
    shared: bool


@dataclass(frozen=True)
class Warmth:
    """What a worker already has: the components that it has run, and its cache's keys."""

    names: frozenset[str] = frozenset()
    keys: frozenset[str] = frozenset()
    started: bool = False


@dataclass
class _Speed:
    measured: float = 0.0
    declared: float = 0.0

    def ratio(self, prior: float) -> float:
        return (self.measured + _PRIOR_SECONDS * prior) / (self.declared + _PRIOR_SECONDS)


def stages_of(recipe: Recipe, catalog: Catalog, shape: Shape) -> Iterator[Planned]:
    """Each step of the recipe, with the shapes that pass through it."""
    outputs = []
    for branch in recipe.branches:
        current, key, shared = shape, str(recipe.prepare), True
        for step in branch.steps:
            spec = catalog[step.name]
            key, shared = f"{key} → {step}", shared and spec.shareable
            output = _output(spec, step, current, catalog)
            yield Planned(step, current, output, key, shared)
            current = output
        outputs.append(current)
    if recipe.branches[0].extractor:
        current = replace(shape, channels=1, length=sum(output.width for output in outputs))
    for step in filter(None, (recipe.ranker, recipe.classifier)):
        output = _output(catalog[step.name], step, current, catalog)
        yield Planned(step, current, output, f"{recipe} {step.name}", shared=False)
        current = output


def _output(spec: Spec, step: Step, shape: Shape, catalog: Catalog) -> Shape:
    if spec.output:
        return spec.output(shape, catalog.params(step))
    return replace(shape, channels=1, length=shape.width) if spec.kind == "extractor" else shape


@dataclass
class Costs:
    """Predicted seconds on one core.

    Attributes:
        start_up: the seconds that a new worker takes to begin.
    """

    problem: Problem
    catalog: Catalog
    start_up: float = 0.0
    _machine: _Speed = field(default_factory=_Speed)
    _speeds: dict[tuple[str, bool], _Speed] = field(default_factory=lambda: defaultdict(_Speed))
    _once: set[str] = field(default_factory=set)

    def validating(self, recipe: Recipe, warmth: Warmth, *, screening: bool = False) -> float:
        folds, shape = len(self.problem.folds), self._shape(recipe, screening)
        seconds = self._warming(recipe, warmth)
        for stage in self._stages(recipe, shape):
            if stage.shared or stage.step.name in self._once:
                seconds += 0 if stage.key in warmth.keys else self._seconds(stage)
            elif stage.step is recipe.classifier:
                trained = replace(stage.shape, cases=round(0.8 * shape.cases))
                from_gram = not recipe.ranker and shape.cases <= GRAM_CASES
                from_gram &= (stage.step.name, True) in self._speeds
                seconds += folds * self._seconds(replace(stage, shape=trained), from_gram)
            else:
                seconds += folds * self._seconds(stage)
        return seconds

    def refitting(self, recipe: Recipe, warmth: Warmth) -> float:
        stages = self._stages(recipe, self._shape(recipe))
        missing = (stage for stage in stages if stage.key not in warmth.keys)
        return self._warming(recipe, warmth) + sum(map(self._seconds, missing))

    def after(self, recipe: Recipe, warmth: Warmth) -> Warmth:
        """A worker's warmth once it has fitted the recipe."""
        keys = {stage.key for stage in stages_of(recipe, self.catalog, self._shape(recipe))}
        return Warmth(warmth.names | recipe.names, warmth.keys | keys, started=True)

    def feature_bytes(self, recipe: Recipe) -> int:
        """The size of the recipe's largest matrix of features."""
        stages = stages_of(recipe, self.catalog, self._shape(recipe))
        return max(4 * s.shape.size if s.shape.channels == 1 else 0 for s in stages)

    def learn(self, timings: Iterable[Timing], warmth: Warmth, *, validating: bool) -> None:
        """Take in what a worker with this `warmth` measured."""
        timings = list(timings)
        warm = set(warmth.names)
        for timing in timings:
            step, spec = timing.step, self.catalog[timing.step.name]
            output = _output(spec, step, timing.shape, self.catalog)
            declared = self._declared(Planned(step, timing.shape, output, "", False))
            measured = timing.seconds
            if step.name not in warm:
                measured = max(min(measured, declared), measured - spec.warm_up)
                warm.add(step.name)
            speeds = [self._speeds[step.name, timing.from_gram]]
            if spec.cost and not timing.from_gram:
                speeds.append(self._machine)
            for speed in speeds:
                speed.measured += measured
                speed.declared += declared
            # Only a worker can tell that an extractor is traceable: it is then fitted once.
            alone = sum(other.step == step for other in timings) == 1
            if validating and spec.kind == "extractor" and not spec.shareable and alone:
                self._once.add(step.name)

    def _shape(self, recipe: Recipe, screening: bool = False) -> Shape:
        shape, cases = self.problem.shape, recipe.prepare.cases
        if cases is None:
            return shape
        scored = len(self.problem.folds.scored)
        return replace(
            shape, cases=min(shape.cases, cases + min(scored, cases if screening else scored))
        )

    def _stages(self, recipe: Recipe, shape: Shape) -> Iterator[Planned]:
        network = self.catalog[recipe.classifier.name]
        for stage in stages_of(recipe, self.catalog, shape):
            effort = self.catalog[stage.step.name].effort
            if network.is_network and effort and network.effort:
                # A decomposer that is trained with a network runs for as long as the network.
                amount = self.catalog.params(recipe.classifier)[network.effort.param]
                if effort.param == network.effort.param and stage.step is not recipe.classifier:
                    stage = replace(stage, step=stage.step.having(**{effort.param: amount}))
            yield stage

    def _warming(self, recipe: Recipe, warmth: Warmth) -> float:
        # Components that are slow to load mostly wait for the same library.
        cold = (self.catalog[name].warm_up for name in recipe.names - warmth.names)
        return max(cold, default=0.0) + (0.0 if warmth.started else self.start_up)

    def _seconds(self, stage: Planned, from_gram: bool = False) -> float:
        speed = self._speeds.get((stage.step.name, from_gram), _Speed())
        return self._declared(stage) * speed.ratio(self._machine.ratio(1.0))

    def _declared(self, stage: Planned) -> float:
        cost, params = self.catalog[stage.step.name].cost, self.catalog.params(stage.step)
        seconds = cost(stage.shape, params) if cost else _UNDECLARED_SECONDS * stage.shape.size
        return _LEAST_SECONDS + seconds + _HANDLING_SECONDS * stage.output.size
