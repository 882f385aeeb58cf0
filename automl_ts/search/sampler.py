"""The engine's own samplers, for a study that the user did not make."""

import warnings
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.samplers import BaseSampler, BruteForceSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from automl_ts.errors import UserError
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin import Float
from automl_ts.search.journal import new_study
from automl_ts.search.space import Space


class Rounding(BaseSampler):
    """Rounds another sampler's real numbers to three digits, so that recipes stay readable."""

    def __init__(self, sampler: BaseSampler) -> None:
        self._sampler = sampler

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self._sampler.infer_relative_search_space(study, trial)

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        values = self._sampler.sample_relative(study, trial, search_space)
        return {name: _rounded(value, search_space[name]) for name, value in values.items()}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        value = self._sampler.sample_independent(study, trial, param_name, param_distribution)
        return _rounded(value, param_distribution)


def sampler_named(name: str, seed: int) -> BaseSampler:
    """Return a new "tpe", "gp" or "random" sampler."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        if name == "gp":
            return Rounding(GPSampler(seed=seed, warn_independent_sampling=False))
        return Rounding(TPESampler(seed=seed, group=True) if name == "tpe" else RandomSampler(seed))


def grid(space: Space, seed: int) -> Iterator[Recipe]:
    """Yield every recipe of the space once, in a random order.

    Optuna's brute-force sampler needs all of its trials to follow one tree of choices. It therefore
    works on a scratch study, and the recipes join the real one as a list would.
    """
    for name in ("prepare", *(spec.name for specs in space.choices.values() for spec in specs)):
        for param, dimension in space.dimensions(name).items():
            if isinstance(dimension, Float) and not dimension.step:
                raise UserError(
                    f"A grid cannot go through the real numbers of {name}.{param}. "
                    "Give it choices or a fixed value, or set tune = false."
                )
    scratch = new_study()
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        scratch.sampler = BruteForceSampler(seed=seed)

    def recipes() -> Iterator[Recipe]:
        while True:
            yield space.suggest(ticket := scratch.ask())
            try:
                scratch.tell(ticket, state=TrialState.PRUNED)
            except RuntimeError:  # The sampler is done, and has called `Study.stop`.
                return

    return recipes()


def _rounded(value: Any, distribution: BaseDistribution) -> Any:
    if not isinstance(distribution, FloatDistribution) or distribution.step:
        return value
    return min(max(float(f"{value:.3g}"), distribution.low), distribution.high)
