"""Stores the values of a space's dimensions as the parameters of Optuna trials.

Optuna is stricter than a recipe in two ways, and each has one general answer here.

- A value must lie in its parameter's distribution. One that does not, such as C=5000 in a recipe
  that the user names, is stored as a flag of its own, "svm.C=5000". No sampler then mistakes the
  trial for another.
- A parameter's choices cannot change within a study. If they have, as when a plugin was added or
  someone else used the name, the parameter is stored as "extractor#2".
"""

import ast
import itertools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
    check_distribution_compatibility,
)

from automl_ts.plugin import Choice, Dimension, Int

Draw: TypeAlias = Callable[[str, Dimension | None], Any]
"""Returns the value of a parameter. The dimension is None if the space does not search it."""


class Suggester:
    """Draws values from an Optuna trial.

    Attributes:
        given: the values that were enqueued for the trial.
    """

    def __init__(self, trial: optuna.trial.BaseTrial) -> None:
        self._trial, self._known = trial, dict[str, BaseDistribution]()
        self._enqueued = getattr(trial, "_params", {})  # A FixedTrial has no public form of them.
        if isinstance(trial, optuna.Trial):
            self._known = known_distributions(trial.study)
            self._enqueued = enqueued_params(trial) or {}
        self.given: dict[str, Any] = {}
        for key, value in self._enqueued.items():  # They may be another trial's stored parameters.
            name, is_flag, text = key.partition("=")
            self.given[name.partition("#")[0]] = ast.literal_eval(text) if is_flag else value

    def __call__(self, name: str, dimension: Dimension | None) -> Any:
        labels = _labels(dimension)
        if dimension is not None:
            stored = _free_name(name, dimension, self._known)
            # Optuna itself hands back an enqueued value, but only one that it can store.
            is_storable = stored in self._enqueued and _holds(dimension, self._enqueued[stored])
            if is_storable or name not in self.given:
                value = self._suggest(stored, dimension)
                return labels.get(value, value)
        value = self.given[name]
        self._trial.suggest_categorical(f"{name}={value!r}", [True])
        return labels.get(value, value) if isinstance(value, str) else value

    def _suggest(self, name: str, dimension: Dimension) -> Any:
        if isinstance(dimension, Choice):
            return self._trial.suggest_categorical(name, list(_labels(dimension)))
        options: dict[str, Any] = vars(_distribution(dimension))
        suggest = (
            self._trial.suggest_int if isinstance(dimension, Int) else self._trial.suggest_float
        )
        return suggest(name, **options)


class Recorder:
    """Draws the values of one recipe, and notes which of them were asked for.

    Attributes:
        given: the recipe's values.
        params: the values that were drawn, as they would be enqueued.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given
        self.params: dict[str, Any] = {}
        self._dimensions: dict[str, Dimension | None] = {}

    def __call__(self, name: str, dimension: Dimension | None) -> Any:
        if name not in self.given:  # Neither the recipe nor the component gives a default.
            return dimension and dimension.nearest(None)
        value = self.given[name]
        matches = (label for label, choice in _labels(dimension).items() if choice == value)
        self.params[name], self._dimensions[name] = next(matches, value), dimension
        return value

    def for_study(self, study: optuna.Study) -> dict[str, Any]:
        """Return the `params` and `distributions` of the recipe's trial in this study."""
        known, params, distributions = known_distributions(study), {}, {}
        for name, value in self.params.items():
            dimension = self._dimensions[name]
            if dimension is None or not _holds(dimension, value):
                name, value, dimension = f"{name}={value!r}", True, Choice([True])
            name = _free_name(name, dimension, known)
            params[name], distributions[name] = value, _distribution(dimension)
        return {"params": params, "distributions": distributions}


def enqueued_params(trial: optuna.Trial) -> Mapping[str, Any] | None:
    """Return the parameters with which a trial was enqueued, or None if it was not."""
    frozen = trial.study.get_trials(deepcopy=False)[trial.number]
    return frozen.system_attrs.get("fixed_params")


def known_distributions(study: optuna.Study) -> dict[str, BaseDistribution]:
    """Return a distribution for each parameter name that the study has used."""
    trials = study.get_trials(deepcopy=False)
    return dict(item for trial in trials for item in trial.distributions.items())


def _free_name(name: str, dimension: Dimension, known: Mapping[str, BaseDistribution]) -> str:
    """Return the first form of the name under which the study can store this dimension."""
    distribution = _distribution(dimension)
    for number in itertools.count(1):
        candidate = name if number == 1 else f"{name}#{number}"
        with suppress(ValueError):
            check_distribution_compatibility(known.get(candidate, distribution), distribution)
            break
    return candidate


def _labels(dimension: Dimension | None) -> dict[Any, Any]:
    """Return each choice under the label that Optuna stores, which is a number or else text.

    They are sorted, since the order in which plugins load must not change the study.
    """
    choices = dimension.values if isinstance(dimension, Choice) else ()
    labels = {value if isinstance(value, int | float) else str(value): value for value in choices}
    return {key: labels[key] for key in sorted(labels, key=lambda k: (isinstance(k, str), k))}


def _holds(dimension: Dimension, label: Any) -> bool:
    return label in (list(_labels(dimension)) if isinstance(dimension, Choice) else dimension)


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(list(_labels(dimension)))
    if isinstance(dimension, Int):
        step = int(dimension.step or 1)
        return IntDistribution(dimension.low, dimension.high, dimension.log, step)
    return FloatDistribution(dimension.low, dimension.high, dimension.log, dimension.step)
