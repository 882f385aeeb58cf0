"""Exact ridge for many cases of few features, tuned on one grouped holdout."""

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.splits import quick_holdout
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.heads.solvers.leave_out import (
    UNTUNED_ALPHA,
    UNTUNED_SCALE,
    Ridge,
    spectrum,
)
from automl_ts_plugins.heads.solvers.targets import Targets


def solve_narrow(X: Floats, targets: Targets, groups: Ints | None, seed: int) -> Ridge:
    """From the features' scatter matrix, which is summed chunk by chunk."""
    Y = targets.columns
    mean, prior = X.mean(axis=0, dtype=np.float64), Y.mean(axis=0)
    trained, judged = quick_holdout(targets.classes, groups, seed)
    scatter, cross = _moments(X, Y - prior, mean, np.flatnonzero(trained))
    held_scatter, held_cross = _moments(X, Y - prior, mean, np.flatnonzero(~trained))
    unit = float(scatter.trace() + held_scatter.trace()) / len(X) or 1.0
    alpha, scale = UNTUNED_ALPHA * unit, UNTUNED_SCALE
    if len(judged):
        count, base = trained.sum(), Y[trained].mean(axis=0)
        shift = X.mean(axis=0, dtype=np.float64, where=trained[:, None]) - mean
        values, vectors = spectrum(scatter - count * np.outer(shift, shift))
        fitted = vectors.T @ (cross - count * np.outer(shift, base - prior))
        Z = (X[judged] - mean - shift) @ vectors
        scores = base + Z @ (fitted / (values + unit * targets.alphas[:, None])[:, :, None])
        best, scale = targets.choose(scores, judged, scale)
        alpha = float(unit * targets.alphas[best])
    coef = np.linalg.solve(scatter + held_scatter + alpha * np.eye(len(mean)), cross + held_cross)
    return Ridge(coef, prior - mean @ coef, alpha, scale)


def _moments(X: Floats, Y: Floats, mean: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """X'X and X'Y over `rows`, about `mean`."""
    scatter, cross = np.zeros((len(mean), len(mean))), np.zeros((len(mean), Y.shape[1]))
    for part in product_chunks(len(rows), len(mean)):
        centred = X[rows[part]] - mean
        scatter += centred.T @ centred
        cross += centred.T @ Y[rows[part]]
    return scatter, cross
