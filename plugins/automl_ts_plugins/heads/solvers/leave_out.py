"""Exact ridge, tuned by leaving out each group in turn, all from one eigendecomposition.

With Z the cases' principal scores and λ their sums of squares, the fitted values are H Y, where
H = 1/n + Z diag(1 / (λ + alpha)) Z'. The 1/n is the intercept, which is refitted like the rest.
Leaving out group g turns its residuals r into (I − H_gg)⁻¹ r.
"""

from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.splits import group_numbers, has_class_elsewhere
from automl_ts_plugins.heads.solvers.targets import Likelihood, Targets

UNTUNED_ALPHA = 0.1  # in units of the Gram matrix's mean diagonal
UNTUNED_SCALE = 8.0


@dataclass(frozen=True)
class Ridge:
    """A solution: the scores of x are `x @ coef + intercept`."""

    coef: Floats
    intercept: Floats
    alpha: float
    scale: float


def spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of a Gram matrix that stand above rounding, rising, and their vectors."""
    values, vectors = np.linalg.eigh(matrix)
    first = np.searchsorted(values, 1e-13 * values[-1], side="right")
    return values[first:], vectors[:, first:]


def solve_dual(kernel: Floats, targets: Targets, groups: Ints | None) -> Ridge:
    """Ridge on a kernel matrix. It scores a case by its row of kernel values."""
    means = kernel.mean(axis=0)
    values, vectors = spectrum(kernel - means - means[:, None] + means.mean())
    alpha, scale = tune(vectors * np.sqrt(values), values, targets, groups)
    Y = targets.columns
    prior = Y.mean(axis=0)
    coef = vectors @ (vectors.T @ (Y - prior) / (values + alpha)[:, None])
    coef -= coef.mean(axis=0)
    return Ridge(coef, prior - means @ coef, alpha, scale)


def solve_primal(X: Floats, targets: Targets, groups: Ints | None) -> Ridge:
    """Ridge on features, for when they are fewer than the cases."""
    mean = X.mean(axis=0, dtype=np.float64)
    centred = X - mean
    values, vectors = spectrum(centred.T @ centred)
    Z = centred @ vectors
    alpha, scale = tune(Z, values, targets, groups)
    Y = targets.columns
    prior = Y.mean(axis=0)
    coef = vectors @ (Z.T @ (Y - prior) / (values + alpha)[:, None])
    return Ridge(coef, prior - mean @ coef, alpha, scale)


def tune(Z: Floats, values: Floats, targets: Targets, groups: Ints | None) -> tuple[float, float]:
    """The alpha that does best on left-out groups, and the softmax scale there."""
    Y = targets.columns
    unit = float(values.sum()) / len(Y) or 1.0
    group_of = group_numbers(groups, len(Y))
    judged = has_class_elsewhere(targets.classes, group_of)
    if not judged.any():
        return UNTUNED_ALPHA * unit, UNTUNED_SCALE
    alphas = targets.alphas * unit
    path = Y[judged] - left_out_residuals(Z, values, Y, group_of, alphas)[:, judged]
    likelihood = Likelihood(deviances(Z, values, Y, alphas), int(group_of.max()) + 1)
    best, scale = targets.choose(path, judged, UNTUNED_SCALE, likelihood)
    return float(alphas[best]), scale


def deviances(Z: Floats, values: Floats, Y: Floats, alphas: Floats) -> Floats:
    """−2 log of each alpha's marginal likelihood, per column and up to a constant.

    Ridge is the mean of a Gaussian process of covariance s (Z Z' / alpha + I), at the best s.
    """
    Y = Y - Y.mean(axis=0)
    along = np.sum((Z.T @ Y) ** 2, axis=1) / values
    inflation = 1 + values / alphas[:, None]
    misfit = np.sum(along / inflation, axis=1) + max(np.sum(Y**2) - along.sum(), 1e-300)
    return np.asarray((len(Y) - 1) * np.log(misfit) + np.log(inflation).sum(axis=1))


def left_out_residuals(
    Z: Floats, values: Floats, Y: Floats, group_of: Ints, alphas: Floats
) -> Floats:
    """(alphas, cases, classes): each case's residual under the fit that lacks its group."""
    cases = len(Y)
    Y = Y - Y.mean(axis=0)
    inverses = 1 / (values + alphas[:, None])
    residuals: Floats = Y - Z @ (inverses[:, :, None] * (Z.T @ Y))
    sizes = np.bincount(group_of)[group_of]
    order = np.argsort(group_of, kind="stable")
    for size in np.unique(sizes):
        rows = order[sizes[order] == size]
        if size == 1:
            residuals[:, rows] /= (1 - 1 / cases - inverses @ (Z[rows] ** 2).T)[:, :, None]
            continue
        rows = rows.reshape(-1, size)
        scores = Z[rows]
        for residual, inverse in zip(residuals, inverses, strict=True):
            hat = 1 / cases + (scores * inverse) @ scores.mT
            residual[rows] = np.linalg.solve(np.eye(size) - hat, residual[rows])
    return residuals
