"""The scikit-learn classifier and regressor around a torch module."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted
from torch import nn

from automl_ts.arrays import Array, Floats
from automl_ts.nn.inference import infer, restored, weights_of
from automl_ts.nn.objectives import CROSS_ENTROPY, SQUARED_ERROR, Objective, encode, standardise
from automl_ts.nn.schedule import Schedule
from automl_ts.nn.training import train
from automl_ts.plugin.bases import as_series
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.protocols import JointDecomposer


class Network(BaseEstimator):
    """What the classifier and the regressor share.

    `epochs`, `schedule`, `batch_size` and `learning_rate` are described by `Schedule`.

    Attributes:
        shape_: the (channels, time) that the module takes.
        weights_: the module's state, as numpy arrays.
    """

    objective: ClassVar[Objective]

    def __init__(
        self,
        epochs: int = 100,
        schedule: str = "one_cycle",
        batch_size: int | None = None,
        learning_rate: float | None = None,
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.epochs = epochs
        self.schedule = schedule
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def build_module(self, channels: int, length: int, classes: int) -> nn.Module:
        """A new module from (cases, channels, length) to (cases, classes). A number has one."""
        raise NotImplementedError

    def paper_batch_size(self, cases: int) -> int:
        """The default batch size under `schedule="paper"`."""
        return max(1, min(cases // 10, 16))

    def fit(self, X: ArrayLike, y: ArrayLike, context: FitContext | None = None) -> Self:
        self._fit(None, X, y, context)
        return self

    def fit_jointly(
        self,
        decomposer: JointDecomposer,
        X: ArrayLike,
        y: ArrayLike,
        context: FitContext | None = None,
    ) -> None:
        """Fit both, so that it predicts from `decomposer.transform(X)`."""
        self._fit(decomposer, X, y, context)

    def _encode(self, y: ArrayLike, series: Floats) -> tuple[Array, dict[str, Any]]:
        """The targets as the objective takes them, and the attributes that decode the outputs."""
        raise NotImplementedError

    def _outputs(self, X: ArrayLike) -> torch.Tensor:
        check_is_fitted(self)
        series = as_series(X, self.shape_)
        channels, length = self.shape_
        width = _width(vars(self))
        module = restored(lambda: self.build_module(channels, length, width), self.weights_)
        return torch.from_numpy(infer(module, series, self.n_jobs)).double()

    def _fit(
        self,
        decomposer: JointDecomposer | None,
        X: ArrayLike,
        y: ArrayLike,
        context: FitContext | None,
    ) -> None:
        series = as_series(X)
        targets, decoding = self._encode(y, series)
        batch_size = self.batch_size
        if batch_size is None and self.schedule == "paper":
            batch_size = self.paper_batch_size(len(series))
        schedule = Schedule(self.schedule, self.epochs, batch_size, self.learning_rate)
        context = context or FitContext()
        context = replace(context, threads=max(context.threads, self.n_jobs))

        def build() -> nn.Sequential:
            front = decomposer.build_module(*series.shape[1:]) if decomposer else nn.Identity()
            channels, length = _output_shape(front, series)
            return nn.Sequential(front, self.build_module(channels, length, _width(decoding)))

        front, network = train(
            build,
            series,
            targets,
            schedule,
            context,
            self.random_state,
            objective=self.objective,
            finish=self.schedule != "paper",
        )
        for name, value in decoding.items():
            setattr(self, name, value)
        self.weights_ = weights_of(network)
        self.shape_ = _output_shape(front, series)
        if decomposer:
            decomposer.adopt_module(front)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class NetworkClassifier(ClassifierMixin, Network):
    """A classifier of series. Write `build_module`, whose outputs are logits."""

    objective = CROSS_ENTROPY
    classes_: Array

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._outputs(X).softmax(1).numpy()

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _encode(self, y: ArrayLike, series: Floats) -> tuple[Array, dict[str, Any]]:
        classes, codes = encode(y, series)
        return codes, {"classes_": classes}


class NetworkRegressor(RegressorMixin, Network):
    """A regressor of series. Write `build_module`, whose one output is the standardised target."""

    objective = SQUARED_ERROR
    mean_: float
    spread_: float

    def predict(self, X: ArrayLike) -> Floats:
        return np.asarray(self._outputs(X)[:, 0].numpy() * self.spread_ + self.mean_)

    def _encode(self, y: ArrayLike, series: Floats) -> tuple[Array, dict[str, Any]]:
        mean, spread, targets = standardise(y, series)
        return targets, {"mean_": mean, "spread_": spread}


def _width(decoding: Mapping[str, Any]) -> int:
    """The module's outputs: one per class, or one number."""
    return len(decoding["classes_"]) if "classes_" in decoding else 1


def _output_shape(module: nn.Module, series: Floats) -> tuple[int, ...]:
    return tuple(infer(module.eval(), series[:1]).shape[1:])
