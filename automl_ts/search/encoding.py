"""A space's recipes as Optuna parameters: one function draws them, and the same one reads them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import Trial

from automl_ts.plugin import Choice, Dimension, Int, Kind
from automl_ts.recipe import Branch, Recipe, Step
from automl_ts.search.space import Space, contains

Ask: TypeAlias = Callable[[str, Dimension], Any]
NONE = "none"


def draw(space: Space, trial: Trial) -> Recipe:
    """The recipe that Optuna's sampler suggests."""

    def ask(name: str, dimension: Dimension) -> Any:
        if isinstance(dimension, Choice):
            labelled = _labelled(dimension)
            return labelled[str(trial.suggest_categorical(name, list(labelled)))]
        if isinstance(dimension, Int):
            return trial.suggest_int(name, dimension.low, dimension.high, log=dimension.log)
        value = trial.suggest_float(name, dimension.low, dimension.high, log=dimension.log)
        return min(max(float(f"{value:.3g}"), dimension.low), dimension.high)

    return _compose(space, ask)


def encode(space: Space, recipe: Recipe) -> tuple[dict[str, Any], dict[str, BaseDistribution]]:
    """Optuna's parameters and distributions for as much of the recipe as lies in the space."""
    values = _values(space, recipe)
    params: dict[str, Any] = {}
    distributions: dict[str, BaseDistribution] = {}

    def ask(name: str, dimension: Dimension) -> Any:
        if name not in values or not contains(dimension, values[name]):
            return dimension.values[0] if isinstance(dimension, Choice) else dimension.low
        params[name] = str(values[name]) if isinstance(dimension, Choice) else values[name]
        distributions[name] = _distribution(dimension)
        return values[name]

    _compose(space, ask)
    return params, distributions


def _compose(space: Space, ask: Ask) -> Recipe:
    """Build a recipe by asking for each choice, in an order that makes every answer valid."""

    def step(kind: Kind, prefix: str = "", *, optional: bool = False) -> Step | None:
        names = [spec.name for spec in space.choices[kind]]
        name = ask(prefix + kind, Choice([NONE, *names] if optional else names))
        if name == NONE:
            return None
        params, defaults = space.fixed(name), space.catalog[name].params
        for param, dimension in space.dimensions(name).items():
            if dimension.applies({**defaults, **params}):
                params[param] = ask(f"{prefix}{name}.{param}", dimension)
                # Left out, a default cannot make a tried recipe look like a new one.
                if param in defaults and params[param] == defaults[param]:
                    del params[param]
        return Step(name, params)

    def decomposers(prefix: str = "") -> tuple[Step, ...]:
        chosen = step("decomposer", prefix, optional="decomposer" not in space.mandatory)
        return (chosen,) if chosen else ()

    prepare = ask("prepare", Choice(space.preparations))
    head = step(space.head)
    assert head is not None
    if space.catalog[head.name].is_network:
        return Recipe((Branch(decomposers()),), head, prepare=prepare)
    branches = [Branch(decomposers(), step("extractor"))]
    if len(space.choices["extractor"]) > 1 and ask("branches", Choice([1, 2])) == 2:
        branches.append(Branch(decomposers("second."), step("extractor", "second.")))
    ranker = step("ranker", optional="ranker" not in space.mandatory)
    return Recipe(tuple(dict.fromkeys(branches)), head, ranker, prepare)


def _values(space: Space, recipe: Recipe) -> dict[str, Any]:
    """What `_compose` would have to be told to give this recipe's first two branches."""
    places: dict[tuple[str, Kind], Step | None] = {
        ("", space.head): recipe.head,
        ("", "ranker"): recipe.ranker,
    }
    for prefix, branch in zip(("", "second."), recipe.branches, strict=False):
        places[prefix, "decomposer"] = branch.decomposers[-1] if branch.decomposers else None
        places[prefix, "extractor"] = branch.extractor
    values: dict[str, Any] = {
        "prepare": replace(recipe.prepare, cases=None),
        "branches": min(2, len(recipe.branches)),
    }
    for (prefix, kind), step in places.items():
        values[prefix + kind] = step.name if step else NONE
        if step and step.name in space.catalog:
            values |= {f"{prefix}{step.name}.{k}": v for k, v in space.catalog.params(step).items()}
    return values


def _labelled(choice: Choice) -> Mapping[str, Any]:
    """Optuna stores sorted text, whatever the values are and whichever order plugins load in."""
    return dict(sorted(((str(value), value) for value in choice.values), key=lambda pair: pair[0]))


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(list(_labelled(dimension)))
    if isinstance(dimension, Int):
        return IntDistribution(dimension.low, dimension.high, log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
