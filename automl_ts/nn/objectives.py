"""What a network learns to predict, classes or a number, and how its last layer is solved for.

Where cases are much alike, as spectra are, so are their features, and Adam needs thousands of
epochs to grow the last layer large enough. With the features fixed, that problem is convex and
quick to solve directly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.nn.hardware import in_batches

Solver: TypeAlias = Callable[[Floats, Floats, Array], Floats]
"""Takes a design matrix, the outputs so far and the targets. Gives (columns, outputs) weights."""


@torch.no_grad()
def finish_head(module: nn.Module, series: Tensor, y: Array, solver: Solver) -> None:
    """Solve for the last linear layer, if that layer gives the module's output."""
    head = next((m for m in reversed([*module.modules()]) if isinstance(m, nn.Linear)), None)
    if head is None or head.bias is None:
        return
    seen: list[Tensor] = []
    with head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        outputs = [module(batch) for batch in in_batches(series)]
    if len(seen) != len(outputs) or not torch.equal(head(seen[0]), outputs[0]):
        return
    features, logits = (torch.cat(parts).cpu().double().numpy() for parts in (seen, outputs))
    weight, bias = correction(features, logits, y, solver)
    head.weight.add_(head.weight.new_tensor(weight.T))
    head.bias.add_(head.bias.new_tensor(bias))


def correction(
    features: Floats, outputs: Floats, y: Array, solver: Solver
) -> tuple[Floats, Floats]:
    """Fit a linear model on top of `outputs`, with a unit Gaussian prior on standardised features.

    Returns the (features, outputs) weights and the biases. Both are 0 if the outputs fit `y`.
    """
    # The floor keeps rounding noise in a constant feature from becoming a signal.
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    design = np.column_stack([(features - centre) / spread, np.ones(len(y))])
    *slopes, intercept = solver(design, outputs, y)
    weight = np.array(slopes) / spread[:, None]
    return weight, intercept - centre @ weight


def logistic_regression(design: Floats, logits: Floats, y: Ints) -> Floats:
    """Return the ridge-penalised weights that best correct `logits` for the classes `y`."""
    targets = np.eye(logits.shape[1])[y]
    shape = design.shape[1], logits.shape[1]

    def objective(flat: Floats) -> tuple[float, Floats]:
        logs = log_softmax(logits + design @ flat.reshape(shape), axis=1)
        gradient = design.T @ (np.exp(logs) - targets)
        return float(flat @ flat / 2 - (targets * logs).sum()), flat + gradient.ravel()

    start = np.zeros(shape).ravel()
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    return np.asarray(best.reshape(shape))


def least_squares(design: Floats, outputs: Floats, y: Floats) -> Floats:
    """Return the ridge-penalised weights that best correct `outputs` for the numbers `y`."""
    scatter = design.T @ design + np.eye(design.shape[1])
    return np.linalg.solve(scatter, design.T @ (y[:, None] - outputs))


def encode_classes(y: ArrayLike | None) -> tuple[Array, dict[str, Any]]:
    """Return the position of each label among the sorted classes, and those as `classes_`."""
    labels = column_or_1d(y, warn=True)
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("A network needs two classes or more, but y has one class.")
    return codes, {"classes_": classes}


def encode_numbers(y: ArrayLike | None) -> tuple[Array, dict[str, Any]]:
    """Return the standardised numbers, and their `mean_` and `spread_`."""
    numbers = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64)
    mean, spread = float(numbers.mean()), float(numbers.std()) or 1.0
    return ((numbers - mean) / spread).astype(np.float32), {"mean_": mean, "spread_": spread}


@dataclass(frozen=True)
class Objective:
    """What a network is trained to minimise.

    Attributes:
        name: the column of `history_` that holds this loss.
        encode: gives the targets for the loss, and the fitted attributes that decode the outputs.
        loss: gives the mean loss of a batch from its outputs and targets.
        solver: fits the linear model that finishes the last layer.
    """

    name: str
    encode: Callable[[ArrayLike | None], tuple[Array, dict[str, Any]]]
    loss: Callable[[Tensor, Tensor], Tensor]
    solver: Solver


CROSS_ENTROPY = Objective(
    "cross_entropy",
    encode_classes,
    lambda logits, y: cross_entropy(logits, y.long()),
    logistic_regression,
)
SQUARED_ERROR = Objective(
    "squared_error", encode_numbers, lambda outputs, y: mse_loss(outputs[:, 0], y), least_squares
)
