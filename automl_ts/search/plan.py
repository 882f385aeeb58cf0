"""The recipes that are tried before the sampler, in order, and cheaper forms of any recipe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from automl_ts.errors import UserError
from automl_ts.pipeline.graph import GRAM_CASES
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Branch, Prepare, Recipe, Step, parse_recipe, prepare_from
from automl_ts.plugin import Choice, Kind, Spec
from automl_ts.plugin.registry import BUILT_IN, Registry
from automl_ts.search.history import History
from automl_ts.search.space import COPIES, COVARIATE_WEIGHTS, Space
from automl_ts.search.trial import Source, Trial

CHEAP_PART = 4
"""How many of the portfolio's recipes run before third parties' components get their turn."""
STRONG_PART = 5
"""How many of the portfolio's first recipes are each strong alone."""
SCREENING_CASES = 600
_SECOND_LOOKS = 3
_SHRINK_RATIO = 0.7
_EFFORT_STEPS_FIRST = 4


@dataclass(frozen=True)
class Proposal:
    """A recipe to try, and who proposes it."""

    recipe: Recipe
    source: Source = "portfolio"


WAIT = None
"""What a plan yields when it cannot go on before the running trials have ended."""


@dataclass(frozen=True)
class Plan:
    """Yields the portfolio's proposals lazily, so that each can depend on the trials before it.

    Attributes:
        portfolio: the plugins' recipes, in order.
        is_affordable: says whether some recipes can all be validated on all the cases in good time.
    """

    history: History
    portfolio: Sequence[Recipe]
    is_affordable: Callable[[Sequence[Recipe]], bool]

    def __iter__(self) -> Iterator[Proposal | None]:
        space = self.history.space
        # The plainest recipe compiles nothing, so that a model exists almost at once.
        if first := plainest(space):
            yield Proposal(self._weighted(first))
        recipes, preparations = recipes_in(space, self.portfolio), self._preparations()
        if recipes and len(preparations) > 1:
            first = self._weighted(recipes[0])
            yield from (Proposal(replace(first, prepare=each)) for each in preparations)
            yield WAIT
        if recipes and (variants := self._reweighted(self._prepared(recipes[0]))):
            yield from map(Proposal, variants)
            yield WAIT
        if not self.is_affordable(recipes):
            yield from (Proposal(self._prepared(recipe)) for recipe in recipes[:1])
            yield from (Proposal(self._screened(recipe), "screening") for recipe in recipes)
            yield WAIT
            ranks = {t.recipe: t.rank for t in self.history.trials if t.source == "screening"}
            recipes.sort(key=lambda recipe: ranks.get(self._screened(recipe), (float("inf"), 0)))
        yield from (Proposal(self._prepared(recipe)) for recipe in recipes)
        for trial in sorted(self._unaugmented(), key=lambda t: t.rank)[:_SECOND_LOOKS]:
            for prepare in preparations:
                prepare = replace(prepare, cases=trial.recipe.prepare.cases)
                yield Proposal(replace(trial.recipe, prepare=prepare))
            yield from map(Proposal, self._reweighted(trial.recipe))
        if space.scope.max_variables:
            yield WAIT
            for trial in sorted(self.history.candidates(), key=lambda t: t.rank)[:1]:
                counts = smaller_counts(trial.variables or 1)
                yield from (Proposal(_keeping(trial.recipe, count)) for count in counts)
        if space.can_augment and "prepare" not in space.scope.params:
            for recipe in map(self._prepared, recipes[:STRONG_PART]):
                yield Proposal(replace(recipe, prepare=replace(recipe.prepare, copies=COPIES)))

    def _preparations(self) -> list[Prepare]:
        """Return the preparations to compare: those that suit the data, or the user's choices."""
        space, found = self.history.space, self.history.problem.preparations()
        for param, limit in space.scope.params.get("prepare", {}).items():
            if isinstance(limit, Choice):
                found = [replace(each, **{param: v}) for each in found for v in limit.values]
        return list(dict.fromkeys(_clipped(space, each) for each in found))

    def _unaugmented(self) -> list[Trial]:
        return [t for t in self.history.candidates() if not t.recipe.prepare.copies]

    def _best_of_rivals(self, **ignored: Any) -> Recipe | None:
        """Return the best recipe among trials that have a rival which differs only in `ignored`."""
        rivals: dict[Recipe, list[Trial]] = {}
        for trial in self._unaugmented():
            rivals.setdefault(replace(trial.recipe, **ignored), []).append(trial)
        compared = [trial for trials in rivals.values() if len(trials) > 1 for trial in trials]
        return min(compared, key=lambda trial: trial.rank).recipe if compared else None

    def _reweighted(self, recipe: Recipe) -> list[Recipe]:
        """Return a recipe with each weight of the covariates, or nothing if it can use none."""
        takes_them = self.history.problem.data.covariates and recipe.branches[0].extractor
        return [replace(recipe, covariates=w) for w in COVARIATE_WEIGHTS] if takes_them else []

    def _weighted(self, recipe: Recipe) -> Recipe:
        """Give a recipe that can use the covariates their best weight so far, or else 1."""
        if recipe.covariates or not self._reweighted(recipe):
            return recipe
        best = self._best_of_rivals(covariates=0.0)
        return replace(recipe, covariates=best.covariates if best else 1.0)

    def _prepared(self, recipe: Recipe) -> Recipe:
        """Give a recipe the best preparation so far, or only its window and target scale."""
        recipe, winner = self._weighted(recipe), self._best_of_rivals(prepare=Prepare())
        if winner is None:
            return recipe
        best = winner.prepare
        if recipe.prepare == Prepare():
            return replace(recipe, prepare=replace(best, cases=None))
        window = recipe.prepare.window or best.window
        return replace(recipe, prepare=replace(recipe.prepare, window=window, target=best.target))

    def _screened(self, recipe: Recipe) -> Recipe:
        recipe = self._prepared(recipe)
        return replace(recipe, prepare=replace(recipe.prepare, cases=SCREENING_CASES))


def portfolio_for(problem: Problem, registry: Registry) -> list[Recipe]:
    """Return the plugins' recipes, led by those for spectra if the cases are spectra."""
    spectra = read_portfolio(registry, "spectra_portfolio") if problem.are_spectra else []
    return spectra + read_portfolio(registry)


def read_portfolio(registry: Registry, name: str = "portfolio") -> list[Recipe]:
    """Return the recipes of a portfolio. One that cannot be read is skipped with a warning."""
    recipes = []
    for text, author in registry.portfolios[name].items():
        try:
            recipes.append(parse_recipe(text, registry.offered))
        except UserError as error:
            registry.skip(f"A portfolio recipe from {author} is skipped. {error}")
    # A component that a wrapper filtered out takes its recipes with it, and that is no fault.
    return [recipe for recipe in recipes if recipe.names <= registry.catalog.keys()]


def recipes_in(space: Space, portfolio: Sequence[Recipe]) -> list[Recipe]:
    """Return the portfolio within a space, and a recipe for each third-party or named component."""

    def introductions(specs: Sequence[Spec], present: Sequence[Recipe]) -> list[Recipe]:
        absent = (s for s in specs if not any(s.name in recipe.names for recipe in present))
        return list(filter(None, (plainest(space, spec) for spec in absent)))

    recipes = list(filter(None, (adapted(space, recipe) for recipe in portfolio)))
    specs = [spec for choices in space.choices.values() for spec in choices]
    newcomers = [spec for spec in specs if spec.plugin != BUILT_IN]
    recipes[CHEAP_PART:CHEAP_PART] = introductions(newcomers, recipes[:CHEAP_PART])
    named = [spec for spec in specs if spec.name in space.scope.only]
    return list(dict.fromkeys(recipes + introductions(named, recipes)))


def unreached(history: History, portfolio: Sequence[Recipe]) -> list[Recipe]:
    """Return the portfolio's strong recipes that had no trial in any form, if most had none."""
    if not any(trial.source == "portfolio" for trial in history.candidates()):
        return []
    strong = recipes_in(history.space, portfolio)[:STRONG_PART]
    tried = [t.recipe.names for t in history.trials if t.is_selectable or t.outcome == "failed"]
    missing = [recipe for recipe in strong if recipe.names not in tried]
    return missing if 2 * len(missing) > len(strong) else []


def adapted(space: Space, recipe: Recipe) -> Recipe | None:
    """Return the nearest recipe that the space allows, or None if there is none."""
    if not space.catalog[recipe.head.name].serves(space.task):
        return None

    def is_offered(steps: Sequence[Step | None]) -> bool:
        return bool(steps) and all(step and space.offers(step.name) for step in steps)

    branches = []
    for branch in recipe.branches:
        if "decomposer" in space.required and not is_offered(branch.decomposers):
            branch = replace(branch, decomposers=(_first(space, "decomposer"),))
        if (not branch.steps or is_offered(branch.steps)) and branch not in branches:
            branches.append(branch)
    if not branches:
        return None
    recipe = replace(recipe, branches=tuple(branches), prepare=_clipped(space, recipe.prepare))
    if branches[0].extractor and "ranker" in space.required and not is_offered([recipe.ranker]):
        recipe = replace(recipe, ranker=_first(space, "ranker"))
    if branches[0].extractor and space.head in space.required and not is_offered([recipe.head]):
        head = _first(space, space.head)
        recipe = recipe if space.catalog[head.name].is_network else replace(recipe, head=head)
    if space.scope.max_variables:
        recipe = _keeping(recipe, space.scope.max_variables)
    recipe = recipe.map_steps(space.clipped)
    return recipe if space.allows(recipe) else None


def plainest(space: Space, spec: Spec | None = None) -> Recipe | None:
    """Return the simplest recipe of a space, or the simplest that uses this component."""
    spec = spec or space.choices[space.head][0]
    steps = {kind: _first(space, kind) for kind in {*space.required, space.head}}
    steps[spec.kind] = Step(spec.name)
    head, decomposers = steps[space.head], (steps["decomposer"],) if "decomposer" in steps else ()
    if space.catalog[head.name].is_network:
        recipe = Recipe((Branch(decomposers),), head)
    else:
        branch = Branch(decomposers, steps.get("extractor") or _first(space, "extractor"))
        recipe = Recipe((branch,), head, steps.get("ranker"))
    return adapted(space, recipe) if spec.name in recipe.names else None


def cheaper_forms(recipe: Recipe, space: Space, problem: Problem) -> Iterator[Recipe]:
    """Yield the recipe, then forms of it with ever less effort and, on large data, fewer cases.

    Effort goes first, down to a quarter, since the last features add less than the last cases.
    A parameter that the user has fixed or given a range is never lowered.
    """
    yield recipe
    for _ in range(_EFFORT_STEPS_FIRST):
        yield (recipe := _with_less_effort(recipe, space))
    cases = recipe.prepare.cases or len(problem.splits.fitted)
    may_subsample = len(problem.y) > GRAM_CASES and "cases" not in space.fixed("prepare")
    while may_subsample and cases > GRAM_CASES / 2:
        cases = int(round(_SHRINK_RATIO * cases, -2))
        yield (recipe := replace(recipe, prepare=replace(recipe.prepare, cases=cases)))
    while (cheaper := _with_less_effort(recipe, space)) != recipe:
        yield (recipe := cheaper)


def smaller_counts(count: int) -> list[int]:
    """Return the smaller counts that trace the score against the number of variables.

    >>> smaller_counts(20)
    [15, 11, 8, 6, 5, 4, 3, 2, 1]
    """
    smaller = max(int(0.75 * count), min(count - 1, 5))
    return [smaller, *smaller_counts(smaller)] if smaller else []


def _with_less_effort(recipe: Recipe, space: Space) -> Recipe:
    head = space.catalog[recipe.head.name]

    def lowered(step: Step) -> Step:
        effort = space.catalog[step.name].effort
        # A decomposer that is trained with a network runs for as long as the network does.
        if effort is None or (head.is_network and head.effort and step is not recipe.head):
            return step
        amount = space.catalog.params(step)[effort.param]
        if amount <= effort.least or effort.param in space.scope.params.get(step.name, {}):
            return step
        return step.having(**{effort.param: max(effort.least, int(_SHRINK_RATIO * amount))})

    return recipe.map_steps(lowered)


def _first(space: Space, kind: Kind) -> Step:
    """Return the plainest component of a kind, which is the first that was registered."""
    return Step(space.choices[kind][0].name)


def _clipped(space: Space, prepare: Prepare) -> Prepare:
    return prepare_from(space.clipped(Step("prepare", vars(prepare))).params)


def _keeping(recipe: Recipe, count: int) -> Recipe:
    return replace(recipe, ranker=recipe.ranker and recipe.ranker.having(keep=count))
