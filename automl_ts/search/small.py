"""Narrows a scope to models of a few variables, each of which is a band of the user's axis."""

from dataclasses import replace
from typing import Any

from automl_ts.errors import UserError
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin import Choice, Int
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.spec import TaskName
from automl_ts.search.scope import Scope


def within_max_variables(scope: Scope, catalog: Catalog, task: TaskName) -> Scope:
    """A ranker becomes mandatory, and keeps no more than that.

    Features that have no place on the axis are left out, unless the user has named them.
    """
    if (most := scope.max_variables) is None:
        return scope
    named = [catalog[name] for name in scope.only]
    rankers = [spec for spec in named if spec.kind == "ranker"] or [
        spec
        for spec in catalog.of_kind("ranker")
        if "keep" in spec.params and spec.serves(task) and spec.name not in scope.exclude
    ]
    if not rankers:
        raise UserError("--max-variables needs a ranker to choose them, but all are excluded.")
    for spec in (*named, *rankers):
        if spec.is_network or (spec.kind == "ranker" and "keep" not in spec.params):
            raise UserError(f"--max-variables cannot limit {spec.name}, which --only names.")
    params = dict(scope.params)
    for spec in rankers:
        params[spec.name] = {"keep": Int(1, most, log=True), **params.get(spec.name, {})}
        if not _is_within(params[spec.name]["keep"], most):
            raise UserError(f"{spec.name}.keep must be a count up to --max-variables, {most}.")
    placeless = [
        spec.name
        for spec in catalog.values()
        if spec.kind in ("decomposer", "extractor") and not (spec.local or spec in named)
    ]
    only = tuple(dict.fromkeys((*scope.only, *(spec.name for spec in rankers))))
    return replace(scope, only=only, exclude=(*scope.exclude, *placeless), params=params)


def keeping(recipe: Recipe, count: int) -> Recipe:
    return replace(recipe, ranker=recipe.ranker and recipe.ranker.having(keep=count))


def fewer(count: int) -> list[int]:
    """The smaller counts that trace the score against the number of variables.

    >>> fewer(20)
    [15, 11, 8, 6, 5, 4, 3, 2, 1]
    """
    smaller = max(int(0.75 * count), min(count - 1, 5))
    return [smaller, *fewer(smaller)] if smaller else []


def _is_within(keep: Any, most: int) -> bool:
    if isinstance(keep, Choice):
        return all(_is_within(value, most) for value in keep.values)
    return keep.high <= most if isinstance(keep, Int) else isinstance(keep, int) and keep <= most
