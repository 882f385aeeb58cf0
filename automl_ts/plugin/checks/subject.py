"""A component under test, with made-up data of the kind that the engine would give it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.pipeline.recipe import Step
from automl_ts.plugin import Spec
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.context import FitContext, call_fit
from automl_ts.plugin.spec import TaskName

CASES, NEW_CASES, CLASSES = 18, 6, 3
_CHANNELS, _LENGTH, _FEATURES = 2, 37, 12
_METHODS = {"classifier": "predict_proba", "regressor": "predict"}


class Fault(Exception):
    """What a check found wrong, as a sentence."""


@dataclass(frozen=True)
class Check:
    """`run` raises if a subject lacks the behaviour that `promise` describes."""

    name: str
    promise: str
    remedy: str
    run: Callable[["Subject"], None]


def check(remedy: str) -> Callable[[Callable[["Subject"], None]], Check]:
    """Make a check of a function, whose docstring is the promise."""
    return lambda run: Check(run.__name__, run.__doc__ or "", remedy, run)


@dataclass(frozen=True)
class Subject:
    """A component with one sample of its parameters. Slow checks run only if it `is_default`."""

    spec: Spec
    step: Step
    is_default: bool
    task: TaskName = "classification"

    @property
    def takes_series(self) -> bool:
        return self.spec.kind in ("decomposer", "extractor") or self.spec.is_network

    @property
    def method(self) -> str:
        return _METHODS.get(self.spec.kind, "transform")

    @property
    def classes(self) -> int:
        return CLASSES if self.task == "classification" else 1

    @cached_property
    def y(self) -> Array:
        return self.targets(CASES)

    @cached_property
    def X(self) -> Floats:
        return self.cases(self.y, seed=0)

    @cached_property
    def new(self) -> Floats:
        """Cases that no fit sees."""
        return self.cases(self.targets(NEW_CASES), seed=1)

    @cached_property
    def lent(self) -> tuple[Floats, Array]:
        """The copies of `X` and `y` that `fitted` was given."""
        return self.X.copy(), self.y.copy()

    @cached_property
    def fitted(self) -> Any:
        return self._fit(*self.lent)

    @cached_property
    def output(self) -> Array:
        return self.apply(self.fitted, self.new)

    def targets(self, count: int) -> Array:
        """Classes in turn, or numbers near them, all different and about standardised."""
        classes = np.arange(count) % CLASSES
        return (
            classes if self.task == "classification" else classes + np.linspace(-1.2, -0.8, count)
        )

    def context(self, y: Array) -> FitContext:
        return FitContext(groups=np.arange(len(y)), device="cpu", task=self.task)

    def cases(self, y: Array, seed: int) -> Floats:
        """Noisy waves whose frequency gives their target away, but not beyond doubt."""
        length = max(_LENGTH, self.spec.min_length)
        shape = (_CHANNELS, length) if self.takes_series else (_FEATURES,)
        waves = np.sin(np.outer(y + 1, np.linspace(0, 9, np.prod(shape))))
        noise = np.random.default_rng(seed).normal(scale=0.7, size=waves.shape)
        return np.asarray((waves + noise).reshape(len(y), *shape), dtype=np.float32)

    def build(self) -> Any:
        return Catalog([self.spec]).build(self.step, seed=0, threads=1)

    def fit(self, X: Floats, y: Array) -> Any:
        """A new estimator, fitted as the engine would, on copies of the data."""
        return self._fit(X.copy(), y.copy())

    def _fit(self, X: Floats, y: Array) -> Any:
        estimator = self.build()
        call_fit(estimator.fit, X, y if self.spec.sees_labels else None, self.context(y))
        return estimator

    def apply(self, estimator: Any, X: Floats) -> Array:
        return np.array(getattr(estimator, self.method)(X.copy()), dtype=np.float64)


def require_same(first: Array, second: Array, when: str, tolerance: float = 1e-4) -> None:
    """Raise a fault unless the two outputs agree up to rounding."""
    if first.shape != second.shape:
        raise Fault(f"The output has the shape {second.shape}, not {first.shape}, {when}.")
    scale = np.abs(first[np.isfinite(first)]).max(initial=0)
    if not np.allclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True):
        raise Fault(f"The output differs by up to {np.abs(first - second).max():.3g} {when}.")
