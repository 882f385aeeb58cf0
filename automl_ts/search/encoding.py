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

from automl_ts.pipeline.recipe import Branch, Recipe, Step
from automl_ts.plugin import Choice, Dimension, Float, Int, Kind, Params
from automl_ts.search.space import Space, contains

Ask: TypeAlias = Callable[[str, Dimension], Any]
NONE = "none"
_SECOND = "second."


def draw(space: Space, trial: Trial) -> Recipe:
    """The recipe that Optuna's sampler suggests."""

    def ask(name: str, dimension: Dimension) -> Any:
        if isinstance(dimension, Choice):
            labelled = _labelled(dimension)
            return labelled[trial.suggest_categorical(name, list(labelled))]
        if isinstance(dimension, Int):
            return trial.suggest_int(name, dimension.low, dimension.high, log=dimension.log)
        value = trial.suggest_float(name, dimension.low, dimension.high, log=dimension.log)
        return min(max(float(f"{value:.3g}"), dimension.low), dimension.high)

    return _compose(space, ask)


def encode(
    space: Space, recipe: Recipe, defaults: Mapping[str, Any] | None = None, *, widen: bool = True
) -> tuple[dict[str, Any], dict[str, BaseDistribution]]:
    """Optuna's parameters and distributions for as much of the recipe as lies in the space.

    Args:
        defaults: by their names in the study, parameters that neither it nor the specs give.
        widen: whether a range stretches to take in a number, which is otherwise left out.
    """
    values = {**(defaults or {}), **_values(space, recipe)}
    params: dict[str, Any] = {}
    distributions: dict[str, BaseDistribution] = {}

    def ask(name: str, dimension: Dimension) -> Any:
        if widen and not isinstance(dimension, Choice):
            dimension = _widened(dimension, values.get(name))
        if name not in values or not contains(dimension, values[name]):
            return dimension.values[0] if isinstance(dimension, Choice) else dimension.low
        params[name], distributions[name] = values[name], _distribution(dimension)
        if isinstance(dimension, Choice):
            labels = {str(value): label for label, value in _labelled(dimension).items()}
            params[name] = labels[str(values[name])]
        return values[name]

    _compose(space, ask)
    return params, distributions


def params_of(space: Space, recipe: Recipe, defaults: Mapping[str, Params]) -> dict[str, Any]:
    """The recipe's parameters in the study, given the `defaults` of each component's class."""
    named = {
        f"{prefix}{name}.{param}": value
        for prefix in ("", _SECOND)
        for name in recipe.names
        for param, value in defaults.get(name, {}).items()
    }
    return encode(space, recipe, named)[0]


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
        branches.append(Branch(decomposers(_SECOND), step("extractor", _SECOND)))
    ranker = step("ranker", optional="ranker" not in space.mandatory)
    return Recipe(tuple(dict.fromkeys(branches)), head, ranker, prepare)


def _values(space: Space, recipe: Recipe) -> dict[str, Any]:
    """What `_compose` would have to be told to give this recipe's first two branches."""
    places: dict[tuple[str, Kind], Step | None] = {
        ("", space.head): recipe.head,
        ("", "ranker"): recipe.ranker,
    }
    for prefix, branch in zip(("", _SECOND), recipe.branches, strict=False):
        places[prefix, "decomposer"] = branch.decomposers[-1] if branch.decomposers else None
        places[prefix, "extractor"] = branch.extractor
    values: dict[str, Any] = {
        "prepare": replace(recipe.prepare, cases=None, copies=None),
        "branches": min(2, len(recipe.branches)),
    }
    for (prefix, kind), step in places.items():
        values[prefix + kind] = step.name if step else NONE
        if step and step.name in space.catalog:
            values |= {f"{prefix}{step.name}.{k}": v for k, v in space.catalog.params(step).items()}
    return values


def _labelled(choice: Choice) -> dict[Any, Any]:
    """Each value by what Optuna stores: a number or flag as it is, and anything else as text.

    They are sorted, since the order in which plugins load must not change the study.
    """
    plain = [value for value in choice.values if isinstance(value, int | float)]
    # To Optuna, True is 1.
    numbers = sorted(plain) if len(set(plain)) == len(plain) else []
    others = {str(value): value for value in choice.values if value not in numbers}
    return {number: number for number in numbers} | dict(sorted(others.items()))


def _widened(span: Float | Int, value: Any) -> Float | Int:
    is_number = isinstance(value, int if isinstance(span, Int) else int | float)
    if not is_number or (span.log and value <= 0):
        return span
    bounds: dict[str, Any] = {"low": min(span.low, value), "high": max(span.high, value)}
    return replace(span, **bounds)


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(list(_labelled(dimension)))
    if isinstance(dimension, Int):
        return IntDistribution(dimension.low, dimension.high, log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
