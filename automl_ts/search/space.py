"""The recipes that one run may try: the catalog, narrowed by the user's scope and the data."""

from dataclasses import asdict, replace
from typing import Any

from automl_ts.errors import UserError
from automl_ts.pipeline.graph import StageGraph
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Branch, Prepare, Recipe, Step, prepare_from
from automl_ts.plugin import KINDS, Choice, Dimension, Float, Int, Kind, Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.spec import HEADS
from automl_ts.search.scope import Scope
from automl_ts.search.small import keeping, within_max_variables


class Space:
    """Says which recipes are in scope, and brings others into it.

    Attributes:
        head: the kind of component that ends a recipe.
        choices: for each kind, the specs that may be drawn, in the order of their registration,
            which puts the plainest first.
        mandatory: the kinds that every recipe must have, wherever its head allows.
        preparations: the ways to prepare the data that are worth comparing.
        skipped: components that cannot take this data, with the reason.
    """

    def __init__(self, catalog: Catalog, scope: Scope, problem: Problem) -> None:
        scope.check(catalog)
        scope = within_max_variables(scope, catalog, problem.task.name)
        self.catalog, self.scope, self.shape = catalog, scope, problem.shape
        self.head, self._task = HEADS[problem.task.name], problem.task.name
        self._check_task()
        self._longest_window = max(problem.windows, default=0)
        self.mandatory = {catalog[name].kind for name in scope.only}
        self.skipped: dict[str, str] = {}
        self.choices: dict[Kind, list[Spec]] = {}
        for kind in KINDS:
            self.choices[kind] = self._choices(kind)
        self.preparations = self._narrowed(problem.preparations())
        self._check()

    def dimensions(self, name: str) -> dict[str, Dimension]:
        """The parameters of a component that are searched."""
        declared = self.catalog[name].space if self.scope.tune else {}
        merged = {**declared, **self.scope.params.get(name, {})}
        return {param: value for param, value in merged.items() if isinstance(value, Dimension)}

    def fixed(self, name: str) -> dict[str, Any]:
        """The parameters of a component that the scope sets."""
        params = self.scope.params.get(name, {})
        return {param: value for param, value in params.items() if not isinstance(value, Dimension)}

    def allows(self, recipe: Recipe) -> bool:
        """Whether the recipe's components are known, in scope, and given series long enough."""
        if not all(self._in_scope(name) for name in recipe.names):
            return False
        if not self._obeys_params(recipe) or (recipe.prepare.window or 0) > self._longest_window:
            return False
        if "decomposer" in self.mandatory and not all(b.decomposers for b in recipe.branches):
            return False
        if "ranker" in self.mandatory and recipe.branches[0].extractor and not recipe.ranker:
            return False
        graph = StageGraph.of(recipe, self.catalog, self.shape)
        return all(node.shape.length >= node.spec.min_length for node in graph)

    def adapted(self, recipe: Recipe) -> Recipe | None:
        """The nearest recipe that is in scope, if there is one."""
        if not self.catalog[recipe.head.name].serves(self._task):
            return None
        branches = []
        for branch in recipe.branches:
            wanted = bool(branch.decomposers) and all(
                self._in_scope(step.name) for step in branch.decomposers
            )
            if "decomposer" in self.mandatory and not wanted:
                branch = replace(branch, decomposers=(self._plainest_step("decomposer"),))
            if all(self._in_scope(step.name) for step in branch.steps) and branch not in branches:
                branches.append(branch)
        if not branches:
            return None
        recipe = replace(recipe, branches=tuple(branches))
        if branches[0].extractor:
            if "ranker" in self.mandatory and not (
                recipe.ranker and self._in_scope(recipe.ranker.name)
            ):
                recipe = replace(recipe, ranker=self._plainest_step("ranker"))
            if self.head in self.mandatory and not self._in_scope(recipe.head.name):
                recipe = replace(recipe, head=self._feature_head() or recipe.head)
        if self.scope.max_variables:
            recipe = keeping(recipe, self.scope.max_variables)
        recipe = recipe.map_steps(self._within_ranges)
        if "prepare" in self.scope.params:
            recipe = replace(recipe, prepare=self.preparations[0])
        return recipe if self.allows(recipe) else None

    def plainest(self) -> Recipe | None:
        """The simplest recipe in scope."""
        return self.plainest_with(self.choices[self.head][0])

    def plainest_with(self, spec: Spec) -> Recipe | None:
        """The simplest recipe in scope that uses this component."""
        steps = {kind: self._plainest_step(kind) for kind in self.mandatory}
        steps[spec.kind] = Step(spec.name)
        head = steps[self.head] if spec.kind == self.head else self._feature_head()
        if head is None:
            head = self._plainest_step(self.head)
        decomposers = (steps["decomposer"],) if "decomposer" in steps else ()
        if self.catalog[head.name].is_network:
            recipe = Recipe((Branch(decomposers),), head)
        else:
            branch = Branch(decomposers, steps.get("extractor") or self._plainest_step("extractor"))
            recipe = Recipe((branch,), head, steps.get("ranker"))
        return self.adapted(recipe) if spec.name in recipe.names else None

    def _in_scope(self, name: str) -> bool:
        if name not in self.catalog or name in self.scope.exclude or name in self.skipped:
            return False
        spec = self.catalog[name]
        if not spec.serves(self._task):
            return False
        if spec.kind in self.mandatory:
            return name in self.scope.only
        return not (spec.is_network and self.mandatory & {"extractor", "ranker"})

    def _obeys_params(self, recipe: Recipe) -> bool:
        params, prepare = self.catalog.params, recipe.prepare
        steps = (step for step in recipe.steps() if step.name in self.scope.params)
        return all(params(step) == params(self._within_ranges(step)) for step in steps) and all(
            any(getattr(prepare, param) == getattr(other, param) for other in self.preparations)
            for param in self.scope.params.get("prepare", {}).keys() - {"cases"}
        )

    def _choices(self, kind: Kind) -> list[Spec]:
        specs = [spec for spec in self.catalog.of_kind(kind) if self._in_scope(spec.name)]
        for spec in specs:
            if spec.min_length > self.shape.length:
                reason = f"needs {spec.min_length} points, and the data has {self.shape.length}"
                self.skipped[spec.name] = reason
        if kind == self.head and not self.choices["extractor"]:
            specs = [spec for spec in specs if spec.is_network]
        usable = [s for s in specs if s.name not in self.skipped]
        drawn = [s for s in usable if not s.preset or s.name in self.scope.only]
        return sorted(drawn, key=lambda spec: spec.is_network)

    def _plainest_step(self, kind: Kind) -> Step:
        return Step(self.choices[kind][0].name)

    def _feature_head(self) -> Step | None:
        """The plainest head that takes features."""
        first = self.choices[self.head][0]
        return None if first.is_network else Step(first.name)

    def _within_ranges(self, step: Step) -> Step:
        current = self.catalog.params(step)
        moved = {
            param: _nearest(dimension, current.get(param))
            for param, dimension in self.scope.params.get(step.name, {}).items()
            if isinstance(dimension, Dimension)
        }
        return step.having(**moved, **self.fixed(step.name))

    def _narrowed(self, preparations: list[Prepare]) -> list[Prepare]:
        for param, given in self.scope.params.get("prepare", {}).items():
            values = given.values if isinstance(given, Choice) else [given]
            changed = [{**asdict(p), param: value} for p in preparations for value in values]
            preparations = list(dict.fromkeys(prepare_from(params) for params in changed))
        return preparations

    def _check_task(self) -> None:
        catalog, task = self.catalog, self._task
        started = (name for text in self.scope.start for name in sorted(catalog.recipe(text).names))
        for spec in (catalog[name] for name in (*self.scope.only, *started)):
            if not spec.serves(task):
                kind = self.head if spec.is_head else spec.kind
                others = [s.name for s in catalog.of_kind(kind) if s.serves(task) and not s.preset]
                raise UserError(
                    f"This is {task}, which {spec.name} does not serve. "
                    f"The {kind}s that do are {', '.join(others)}."
                )

    def _check(self) -> None:
        for kind in KINDS:
            if not self.choices[kind] and (kind in self.mandatory or kind == self.head):
                reasons = "".join(f" {name} {why}." for name, why in self.skipped.items())
                raise UserError(f"No {kind} is left that can be used on this data.{reasons}")
        for spec in (spec for specs in self.choices.values() for spec in specs):
            for param, dimension in self.dimensions(spec.name).items():
                if self.scope.sampler == "grid" and isinstance(dimension, Float):
                    raise UserError(
                        f"A grid cannot go through the real numbers of {spec.name}.{param}. "
                        "Give it choices or a fixed value, or set tune = false."
                    )
        if self.mandatory & {"extractor", "ranker"} and not self._feature_head():
            raise UserError(
                "A network takes series, so it cannot follow the extractor or ranker that "
                f"--only names. Name a {self.head} of features as well."
            )


def contains(dimension: Dimension, value: Any) -> bool:
    if isinstance(dimension, Choice):
        return str(value) in map(str, dimension.values)
    numbers = int if isinstance(dimension, Int) else int | float
    return isinstance(value, numbers) and dimension.low <= value <= dimension.high


def _nearest(dimension: Dimension, value: Any) -> Any:
    if contains(dimension, value):
        return value
    if isinstance(dimension, Choice):
        return dimension.values[0]
    above = isinstance(value, int | float) and value > dimension.high
    return dimension.high if above else dimension.low
