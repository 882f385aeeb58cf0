"""Ridge in time linear in the cases, tuned on one grouped holdout. X is never copied whole."""

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts_plugins.classifiers.calibration import fit_scale, holdout
from automl_ts_plugins.classifiers.solvers.leave_out import (
    ALPHAS,
    UNTUNED_ALPHA,
    UNTUNED_SCALE,
    Ridge,
    one_hot,
    spectrum,
    tune,
)
from automl_ts_plugins.kernels import KERNELS, blocks

SAMPLE = 1500
RANK = 800
TOLERANCE = 0.01
MOST_STEPS = 60


def solve_narrow(X: Floats, y: Ints, groups: Ints | None, seed: int) -> Ridge:
    """The exact solution, from the features' scatter matrix."""
    Y = one_hot(y)
    mean, prior = X.mean(axis=0, dtype=np.float64), Y.mean(axis=0)
    trained, judged = holdout(y, groups, seed)
    scatter, cross = _moments(X, Y - prior, mean, np.flatnonzero(trained))
    held_scatter, held_cross = _moments(X, Y - prior, mean, np.flatnonzero(~trained))
    unit = float(scatter.trace() + held_scatter.trace()) / len(X) or 1.0
    alpha, scale = UNTUNED_ALPHA * unit, UNTUNED_SCALE
    if judged.any():
        count, base = trained.sum(), Y[trained].mean(axis=0)
        shift = X.mean(axis=0, dtype=np.float64, where=trained[:, None]) - mean
        values, vectors = spectrum(scatter - count * np.outer(shift, shift))
        fitted = vectors.T @ (cross - count * np.outer(shift, base - prior))
        rows = np.flatnonzero(judged)[:: -(-judged.sum() // 4000)]
        Z = (X[rows] - mean - shift) @ vectors
        scores = base + Z @ (fitted / (values + unit * ALPHAS[:, None])[:, :, None])
        best = np.argmin(((scores - Y[rows]) ** 2).sum(axis=(1, 2)))
        alpha, scale = float(unit * ALPHAS[best]), fit_scale(scores[best], y[rows], scale)
    coef = np.linalg.solve(scatter + held_scatter + alpha * np.eye(len(mean)), cross + held_cross)
    return Ridge(coef, prior - mean @ coef, alpha, scale)


def solve_wide(X: Floats, y: Ints, groups: Ints | None, seed: int) -> Ridge:
    """Conjugate gradients on the dual problem, in the precision of X.

    A sample of the cases gives alpha, and the principal directions that precondition the steps.
    """
    sample = np.sort(np.random.default_rng(seed).permutation(len(X))[:SAMPLE])
    cases = X[sample]
    cases -= cases.mean(axis=0, dtype=np.float64).astype(X.dtype)
    values, vectors = spectrum(KERNELS["linear"].between(cases, cases, np.zeros(X.shape[1]), 1))
    alpha, _ = tune(
        vectors * np.sqrt(values), values, y[sample], None if groups is None else groups[sample]
    )
    # Below this, rounding in the largest direction would swamp the penalty.
    largest = values.max(initial=0) * len(X) / len(sample)
    alpha = max(alpha, float(10 * np.finfo(X.dtype).eps * largest))
    leading = np.flatnonzero(values > 1e-6 * values.max(initial=0))[-RANK:]
    Z = X @ (cases.T @ (vectors[:, leading] / np.sqrt(values[leading])).astype(X.dtype))

    Y = one_hot(y)
    trained, judged = holdout(y, groups, seed)
    dual, coef = _descend(X, Z, Y, trained, alpha, np.zeros_like(Y))
    scores = X @ coef
    scores = scores[judged] + (Y - scores)[trained].mean(axis=0)
    scale = fit_scale(scores, y[judged], UNTUNED_SCALE)
    _, coef = _descend(X, Z, Y, np.ones(len(X), dtype=bool), alpha, dual)
    return Ridge(coef, Y.mean(axis=0) - X.mean(axis=0, dtype=np.float64) @ coef, alpha, scale)


def _moments(X: Floats, Y: Floats, mean: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """X'X and X'Y over `rows`, about `mean`."""
    scatter, cross = np.zeros((len(mean), len(mean))), np.zeros((len(mean), Y.shape[1]))
    for block in blocks(len(rows), len(mean)):
        centred = X[rows[block]] - mean
        scatter += centred.T @ centred
        cross += centred.T @ Y[rows[block]]
    return scatter, cross


def _descend(
    X: Floats, Z: Floats, Y: Floats, rows: Mask, alpha: float, dual: Floats
) -> tuple[Floats, Floats]:
    """Solve (X X' + alpha) dual = Y on `rows`, centred, from a first guess: (dual, X' dual).

    Z Z' approximates X X', and its inverse comes cheaply from Woodbury's identity.
    """

    def centre(A: Floats) -> Floats:
        return np.asarray((A - A[rows].mean(axis=0, dtype=np.float64)) * rows[:, None])

    def weights(A: Floats) -> Floats:
        return (A.T.astype(X.dtype) @ X).T

    def system(A: Floats) -> Floats:
        return centre(X @ weights(A)) + alpha * A

    Z = centre(Z)
    core = np.linalg.inv(Z.T @ Z + alpha * np.eye(Z.shape[1]))
    target = centre(Y)
    residual = target - system(dual) if dual.any() else target
    direction, previous = np.zeros_like(Y), np.ones(Y.shape[1])
    for _ in range(MOST_STEPS):
        if np.linalg.norm(residual) <= TOLERANCE * np.linalg.norm(target):
            break
        guess = residual - Z @ (core @ (Z.T @ residual))
        current = (residual * guess).sum(axis=0) + 1e-300
        direction = guess + current / previous * direction
        image = system(direction)
        step = current / ((direction * image).sum(axis=0) + 1e-300)
        dual, residual, previous = dual + step * direction, residual - step * image, current
    return dual, weights(dual)
