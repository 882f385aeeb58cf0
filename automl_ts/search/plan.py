"""The recipes that are tried before the sampler, in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Prepare, Recipe
from automl_ts.plugin import Spec
from automl_ts.plugin.registry import BUILT_IN, Registry
from automl_ts.search.history import History
from automl_ts.search.small import fewer, keeping
from automl_ts.search.space import Space
from automl_ts.search.trial import Source, Trial

CHEAP_PART = 4
"""How many of the portfolio's recipes run before third parties' components get their turn."""
STRONG_PART = 5
"""How many of the portfolio's first recipes are each strong alone."""
SCREENING_CASES = 600
_SECOND_LOOKS = 3
_COPIES, _FEW_CASES = 3, 110


@dataclass(frozen=True)
class Proposal:
    recipe: Recipe
    source: Source = "portfolio"


WAIT = None
"""What the plan yields when it cannot go on before the running trials have ended."""


@dataclass(frozen=True)
class Plan:
    """Yields proposals lazily, so that each can depend on the trials that have ended by then.

    Attributes:
        portfolio: the plugins' recipes, in order.
        is_affordable: whether some recipes can all be validated on the whole data in good time.
    """

    history: History
    portfolio: Sequence[Recipe]
    is_affordable: Callable[[Sequence[Recipe]], bool]

    def __iter__(self) -> Iterator[Proposal | None]:
        space, scope = self.history.space, self.history.space.scope
        yield from (Proposal(trial.recipe, trial.source) for trial in self.history.redo)
        yield from (Proposal(space.catalog.recipe(text), "start") for text in scope.start)
        if not scope.portfolio:
            return
        # The plainest recipe compiles nothing, so that a model exists almost at once.
        if plainest := space.plainest():
            yield Proposal(plainest)
        recipes = recipes_in(space, self.portfolio)
        if recipes and len(space.preparations) > 1:
            for prepare in space.preparations:
                yield Proposal(replace(recipes[0], prepare=prepare))
            yield WAIT
        if not self.is_affordable(recipes):
            yield from (Proposal(self._prepared(recipe)) for recipe in recipes[:1])
            yield from (Proposal(self._screened(recipe), "screening") for recipe in recipes)
            yield WAIT
            ranks = {t.recipe: t.rank for t in self.history.trials if t.source == "screening"}
            recipes.sort(key=lambda recipe: ranks.get(self._screened(recipe), (float("inf"), 0)))
        yield from (Proposal(self._prepared(recipe)) for recipe in recipes)
        for trial in sorted(self._comparable(), key=lambda t: t.rank)[:_SECOND_LOOKS]:
            for prepare in space.preparations:
                prepare = replace(prepare, cases=trial.recipe.prepare.cases)
                yield Proposal(replace(trial.recipe, prepare=prepare))
        if scope.max_variables:
            yield WAIT
            for trial in sorted(self.history.candidates(), key=lambda t: t.rank)[:1]:
                yield from (Proposal(keeping(trial.recipe, n)) for n in fewer(trial.variables or 1))
        elif "prepare" not in scope.params:
            yield from map(Proposal, augmented(map(self._prepared, recipes), self.history.problem))

    def _comparable(self) -> list[Trial]:
        """The trials that say which preparation is best."""
        return [t for t in self.history.trials if t.is_selectable and not t.recipe.prepare.copies]

    def _prepared(self, recipe: Recipe) -> Recipe:
        """The recipe with the best preparation so far, or if it has its own, the best window."""
        # Only trials that differ in nothing else say which preparation is better.
        rivals: dict[Recipe, list[Trial]] = {}
        for trial in self._comparable():
            rivals.setdefault(replace(trial.recipe, prepare=Prepare()), []).append(trial)
        compared = [trial for trials in rivals.values() if len(trials) > 1 for trial in trials]
        if not compared:
            return recipe
        best = min(compared, key=lambda trial: trial.rank).recipe.prepare
        if recipe.prepare == Prepare():
            return replace(recipe, prepare=replace(best, cases=None))
        return replace(
            recipe, prepare=replace(recipe.prepare, window=recipe.prepare.window or best.window)
        )

    def _screened(self, recipe: Recipe) -> Recipe:
        recipe = self._prepared(recipe)
        return replace(recipe, prepare=replace(recipe.prepare, cases=SCREENING_CASES))


def portfolio_for(problem: Problem, registry: Registry) -> list[Recipe]:
    return [*(registry.spectra_portfolio if problem.are_spectra else ()), *registry.portfolio]


def augmented(recipes: Iterable[Recipe], problem: Problem) -> list[Recipe]:
    """Where classes have few whole cases, the strong recipes with warped copies to train on."""
    if problem.windows or not len(problem.task.classes) or len(problem.y) > _FEW_CASES:
        return []
    strong = islice(recipes, STRONG_PART)
    return [replace(each, prepare=replace(each.prepare, copies=_COPIES)) for each in strong]


def recipes_in(space: Space, portfolio: Sequence[Recipe]) -> list[Recipe]:
    """The portfolio in scope, and a recipe for each third party's or named component."""

    def introductions(specs: Sequence[Spec], present: Sequence[Recipe]) -> list[Recipe]:
        absent = (s for s in specs if not any(s.name in recipe.names for recipe in present))
        return list(filter(None, map(space.plainest_with, absent)))

    recipes = list(filter(None, map(space.adapted, portfolio)))
    specs = [spec for choices in space.choices.values() for spec in choices]
    newcomers = [spec for spec in specs if spec.plugin != BUILT_IN]
    recipes[CHEAP_PART:CHEAP_PART] = introductions(newcomers, recipes[:CHEAP_PART])
    named = [spec for spec in specs if spec.name in space.scope.only]
    return list(dict.fromkeys(recipes + introductions(named, recipes)))


def unreached(history: History, portfolio: Sequence[Recipe]) -> list[Recipe]:
    """The portfolio's strong recipes that have had no trial in any form, if that is most."""
    strong = recipes_in(history.space, portfolio)[:STRONG_PART]
    tried = [t.recipe.names for t in history.trials if t.is_selectable or t.outcome == "failed"]
    missing = [recipe for recipe in strong if recipe.names not in tried]
    return missing if history.space.scope.portfolio and 2 * len(missing) > len(strong) else []
