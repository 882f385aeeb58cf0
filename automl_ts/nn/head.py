"""Finishes a briefly trained network by solving for its last linear layer.

Where cases are much alike, as spectra are, so are their features, and Adam needs thousands of
epochs to grow that layer large enough. With the features fixed the problem is convex and quick.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor, nn

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.nn.inference import in_batches

Solver: TypeAlias = Callable[[Floats, Floats, Array], Floats]
"""From a design matrix, the outputs so far and the targets, to (columns, outputs) coefficients."""


@torch.no_grad()
def finish_head(module: nn.Module, series: Tensor, y: Array, solver: Solver) -> None:
    """Correct the last linear layer, if its output is the module's. Otherwise change nothing."""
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
    """A linear model on top of `outputs`, with a unit Gaussian prior on standardised features.

    Returns weights, (features, outputs), and biases. They vanish if the outputs already fit `y`.
    """
    # The floor keeps rounding noise in a constant feature from becoming a signal.
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    design = np.column_stack([(features - centre) / spread, np.ones(len(y))])
    *slopes, intercept = solver(design, outputs, y)
    weight = np.array(slopes) / spread[:, None]
    return weight, intercept - centre @ weight


def logistic_regression(design: Floats, logits: Floats, y: Ints) -> Floats:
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
    scatter = design.T @ design + np.eye(design.shape[1])
    return np.linalg.solve(scatter, design.T @ (y[:, None] - outputs))
