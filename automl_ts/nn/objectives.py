"""What a network learns to give: logits of classes, or a number."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from automl_ts.arrays import Array, Floats
from automl_ts.nn.head import Solver, least_squares, logistic_regression


@dataclass(frozen=True)
class Objective:
    """The mean `loss` of outputs for targets, and the linear model that finishes the head."""

    loss: Callable[[Tensor, Tensor], Tensor]
    solver: Solver


CROSS_ENTROPY = Objective(lambda logits, y: cross_entropy(logits, y.long()), logistic_regression)
SQUARED_ERROR = Objective(lambda outputs, y: mse_loss(outputs[:, 0], y), least_squares)


def encode(y: ArrayLike | None, series: Floats) -> tuple[Array, Array]:
    """The classes, and the position of each case's label among them."""
    labels = column_or_1d(y, warn=True)
    check_consistent_length(series, labels)
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("A network needs two classes or more, but y has one class.")
    return classes, codes


def standardise(y: ArrayLike | None, series: Floats) -> tuple[float, float, Floats]:
    """The mean and the spread of the targets, and the targets in those terms, as float32."""
    numbers = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64)
    check_consistent_length(series, numbers)
    mean, spread = float(numbers.mean()), float(numbers.std()) or 1.0
    return mean, spread, ((numbers - mean) / spread).astype(np.float32)
