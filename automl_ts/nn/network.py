"""The scikit-learn classifier and regressor that wrap a torch module."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted
from torch import nn

from automl_ts.arrays import Array, Floats
from automl_ts.nn.hardware import infer, restored, weights_of
from automl_ts.nn.objectives import CROSS_ENTROPY, SQUARED_ERROR, Objective
from automl_ts.nn.training import RATES, Schedule, train
from automl_ts.plugin.bases import as_series
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import ABOVE_ZERO, Count, at_least, check_parameters, one_of
from automl_ts.plugin.portable import Expression, softmax, through_torch
from automl_ts.plugin.protocols import JointDecomposer

if TYPE_CHECKING:
    import pandas as pd


class Trainable(BaseEstimator):
    """Base class for components that train a torch module. It takes the arguments of `Network`."""

    def __init__(
        self,
        epochs: Count = 100,
        schedule: Annotated[str, one_of(RATES)] = "one_cycle",
        batch_size: Annotated[int | None, at_least(1)] = None,
        learning_rate: Annotated[float | None, ABOVE_ZERO] = None,
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.epochs = epochs
        self.schedule = schedule
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def history_(self) -> "pd.DataFrame":
        """The course of training, with one row for each epoch.

        The columns are `epoch`, its mean `learning_rate`, its mean `loss`, and the parts that add
        up to that loss: `cross_entropy` or `squared_error`, and each penalty times its weight.
        The penalties of `lifting` are `detail_loss` and `mean_loss`.
        """
        import pandas as pd

        return pd.DataFrame({"epoch": np.arange(len(self.losses_["loss"])) + 1, **self.losses_})

    def train_module(
        self,
        build: Callable[[], nn.Sequential],
        series: Floats,
        targets: Array,
        batch_size: int | None,
        context: FitContext,
        **options: Any,
    ) -> nn.Sequential:
        """Run `train`, with these options, on this component's schedule, and keep the history."""
        check_consistent_length(series, targets)
        schedule = Schedule(self.schedule, self.epochs, batch_size, self.learning_rate)
        context = replace(context, threads=max(context.threads, self.n_jobs))
        module, self.losses_ = train(
            build, series, targets, schedule, context, self.random_state, **options
        )
        return module

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.target_tags.required = True
        return tags


class Network(Trainable):
    """Base class of `NetworkClassifier` and `NetworkRegressor`.

    Args:
        epochs: the number of passes over the training cases.
        schedule: "one_cycle" raises the learning rate and anneals it to zero. "paper" halves it
            on each plateau, and keeps the weights with the lowest training loss.
        batch_size: by default a sixteenth of the cases, from 8 to 64, or else the paper's.
        learning_rate: the highest rate; by default 0.005, or 0.001 on the paper's schedule.
        random_state: the seed of the first weights, the batches and dropout.
        n_jobs: the number of cores to use.

    Attributes:
        history_: a table with each epoch's learning rate, loss, and parts of the loss.
        shape_: the (channels, time) that the module takes.
        weights_: the module's state, as numpy arrays.
    """

    objective: ClassVar[Objective]

    def build_module(self, channels: int, length: int, classes: int) -> nn.Module:
        """Return a new module from (cases, channels, length) to (cases, classes)."""
        raise NotImplementedError

    def paper_batch_size(self, cases: int) -> int:
        """Return the default batch size under `schedule="paper"`."""
        return max(1, min(cases // 10, 16))

    def fit(self, X: ArrayLike, y: ArrayLike, context: FitContext | None = None) -> Self:
        """Train on series of (cases, time) or (cases, channels, time), and their targets."""
        self.fit_jointly(None, X, y, context)
        return self

    def fit_jointly(
        self,
        decomposer: JointDecomposer | None,
        X: ArrayLike,
        y: ArrayLike,
        context: FitContext | None = None,
    ) -> None:
        """Train a decomposer and this network together. Predict from `decomposer.transform(X)`."""
        check_parameters(self)
        series = as_series(X)
        targets, decoding = self.objective.encode(y)
        batch_size = self.batch_size
        if batch_size is None and self.schedule == "paper":
            batch_size = self.paper_batch_size(len(series))

        def build() -> nn.Sequential:
            front = decomposer.build_module(*series.shape[1:]) if decomposer else nn.Identity()
            channels, length = _output_shape(front, series)
            return nn.Sequential(front, self.build_module(channels, length, _width(decoding)))

        front, network = self.train_module(
            build,
            series,
            targets,
            batch_size,
            context or FitContext(),
            objective=self.objective,
            finish=self.schedule != "paper",
        )
        self.__dict__.update(decoding)
        self.weights_ = weights_of(network)
        self.shape_ = _output_shape(front, series)
        if decomposer:
            decomposer.adopt_module(front)

    def _outputs(self, X: ArrayLike) -> torch.Tensor:
        check_is_fitted(self)
        series = as_series(X, self.shape_)
        return torch.from_numpy(infer(self._module(), series, self.n_jobs)).double()

    def _module(self) -> nn.Module:
        channels, length = self.shape_
        width = _width(vars(self))
        return restored(lambda: self.build_module(channels, length, width), self.weights_)


class NetworkClassifier(ClassifierMixin, Network):
    """Base class for torch classifiers of series. `build_module` gives a module of logits.

    It takes the arguments of `Network`.

    >>> class Linear(NetworkClassifier):
    ...     def build_module(self, channels, length, classes):
    ...         return nn.Sequential(nn.Flatten(), nn.Linear(channels * length, classes))
    >>> list(Linear(epochs=3).fit(np.eye(4), ["a", "a", "b", "b"]).history_)
    ['epoch', 'learning_rate', 'loss', 'cross_entropy']
    """

    objective = CROSS_ENTROPY
    classes_: Array

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return (cases, classes) probabilities, in the order of `classes_`."""
        return self._outputs(X).softmax(1).numpy()

    def portable(self, x: Expression) -> Any:
        """Describe `predict_proba` for one case, so that it can be deployed as ONNX."""
        return softmax(through_torch(x, self._module()))

    def predict(self, X: ArrayLike) -> Array:
        """Return each case's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class NetworkRegressor(RegressorMixin, Network):
    """Base class for torch regressors of series. It takes the arguments of `Network`.

    `build_module` is called with `classes=1`, and its one output learns the standardised target.
    """

    objective = SQUARED_ERROR
    mean_: float
    spread_: float

    def predict(self, X: ArrayLike) -> Floats:
        """Return the predicted number for each case, in the target's own units."""
        return np.asarray(self._outputs(X)[:, 0].numpy() * self.spread_ + self.mean_)

    def portable(self, x: Expression) -> Any:
        """Describe `predict` for one case, so that it can be deployed as ONNX."""
        return through_torch(x, self._module()).reshape() * self.spread_ + self.mean_


def _width(decoding: Mapping[str, Any]) -> int:
    """Return the number of a module's outputs: one for each class, or one for a number."""
    return len(decoding["classes_"]) if "classes_" in decoding else 1


def _output_shape(module: nn.Module, series: Floats) -> tuple[int, ...]:
    return tuple(infer(module.eval(), series[:1]).shape[1:])
