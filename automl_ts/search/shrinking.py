"""Cheaper forms of a recipe, for when time or memory is short."""

from collections.abc import Iterator
from dataclasses import replace

from automl_ts.pipeline.graph import GRAM_CASES
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe, Step
from automl_ts.search.space import Space

_RATIO = 0.7
_EFFORT_STEPS_FIRST = 4


def ever_cheaper(recipe: Recipe, space: Space, problem: Problem) -> Iterator[Recipe]:
    """The recipe itself, then forms with less effort and, on large data, fewer cases.

    Effort goes first, down to a quarter, since the last features add less than the last cases.
    """
    yield recipe
    for _ in range(_EFFORT_STEPS_FIRST):
        yield (recipe := with_less_effort(recipe, space))
    cases = recipe.prepare.cases or len(problem.splits.fitted)
    while cases > GRAM_CASES / 2 and len(problem.y) > GRAM_CASES:
        cases = int(round(_RATIO * cases, -2))
        yield (recipe := replace(recipe, prepare=replace(recipe.prepare, cases=cases)))
    while (cheaper := with_less_effort(recipe, space)) != recipe:
        yield (recipe := cheaper)


def with_less_effort(
    recipe: Recipe, space: Space, ratio: float = _RATIO, narrowing: float = 1.0
) -> Recipe:
    """Each step's effort times `ratio`, unless the user set it; its width times `narrowing`."""
    network = space.catalog[recipe.head.name]

    def lowered(step: Step) -> Step:
        effort = space.catalog[step.name].effort
        if effort is None or (network.is_network and network.effort and step is not recipe.head):
            return step
        params = space.catalog.params(step)
        if effort.width and narrowing < 1:
            step = step.having(**{effort.width: narrowing * params[effort.width]})
        amount = params[effort.param]
        if amount <= effort.least or effort.param in space.scope.params.get(step.name, {}):
            return step
        return step.having(**{effort.param: max(effort.least, int(ratio * amount))})

    return recipe.map_steps(lowered)
