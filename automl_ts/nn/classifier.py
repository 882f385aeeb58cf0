"""The scikit-learn classifier around a torch module."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d
from torch import nn

from automl_ts.arrays import Array, Floats
from automl_ts.nn.inference import infer, restored, weights_of
from automl_ts.nn.schedule import Schedule
from automl_ts.nn.training import train
from automl_ts.plugin.bases import as_series
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.protocols import JointDecomposer


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of series. Write `build_module`.

    `epochs`, `schedule`, `batch_size` and `learning_rate` are described by `Schedule`.

    Attributes:
        shape_: the (channels, time) that the module takes.
        weights_: the module's state, as numpy arrays.
    """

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
        """A new module from (cases, channels, length) to logits, (cases, classes)."""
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
        """Fit both, so that `self.predict_proba(decomposer.transform(X))` predicts."""
        self._fit(decomposer, X, y, context)

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        series = as_series(X, self.shape_)
        channels, length = self.shape_
        classes = len(self.classes_)
        module = restored(lambda: self.build_module(channels, length, classes), self.weights_)
        return torch.from_numpy(infer(module, series, self.n_jobs)).double().softmax(1).numpy()

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _fit(
        self,
        decomposer: JointDecomposer | None,
        X: ArrayLike,
        y: ArrayLike,
        context: FitContext | None,
    ) -> None:
        series = as_series(X)
        classes, codes = encode(y, series)
        batch_size = self.batch_size
        if batch_size is None and self.schedule == "paper":
            batch_size = self.paper_batch_size(len(series))
        schedule = Schedule(self.schedule, self.epochs, batch_size, self.learning_rate)
        context = context or FitContext()
        context = replace(context, threads=max(context.threads, self.n_jobs))

        def build() -> nn.Sequential:
            front = decomposer.build_module(*series.shape[1:]) if decomposer else nn.Identity()
            channels, length = _output_shape(front, series)
            return nn.Sequential(front, self.build_module(channels, length, len(classes)))

        front, network = train(
            build,
            series,
            codes,
            schedule,
            context,
            self.random_state,
            finish=self.schedule != "paper",
        )
        self.classes_, self.weights_ = classes, weights_of(network)
        self.shape_ = _output_shape(front, series)
        if decomposer:
            decomposer.adopt_module(front)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def encode(y: ArrayLike | None, series: Floats) -> tuple[Array, Array]:
    """The classes, and the position of each case's label among them."""
    labels = column_or_1d(y, warn=True)
    check_consistent_length(series, labels)
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("A network needs two classes or more, but y has one class.")
    return classes, codes


def _output_shape(module: nn.Module, series: Floats) -> tuple[int, ...]:
    return tuple(infer(module.eval(), series[:1]).shape[1:])
