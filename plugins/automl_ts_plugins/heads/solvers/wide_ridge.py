"""Ridge for many cases of many features, by preconditioned conjugate gradients.

Each step reads X twice, in its own precision, so the time is linear in the cases.
"""

from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.plugin.splits import quick_holdout
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.heads.solvers.calibration import GAIN
from automl_ts_plugins.heads.solvers.leave_out import (
    UNTUNED_SCALE,
    Ridge,
    spectrum,
    tune,
)
from automl_ts_plugins.heads.solvers.targets import Targets

SAMPLE = 1000
RANK = 800
ROUGH, FINE = 0.05, 0.01  # relative residuals at which to stop: while tuning, and in the end
MOST_STEPS = 50
MOST_MOVES = 4


@dataclass(frozen=True)
class Attempt:
    alpha: float
    dual: Floats
    scale: float
    loss: float


def solve_wide(X: Floats, targets: Targets, groups: Ints | None, seed: int) -> Ridge:
    """A sample of the cases gives a first alpha, which moves while that helps on a holdout."""
    Y = targets.columns
    directions, first, least = _sketch(X, targets, groups, seed)
    mean = X.mean(axis=0, dtype=np.float64)
    whole = DualSystem(X, *_project(X, mean, directions), np.ones(len(X), dtype=bool))
    trained, judged = quick_holdout(targets.classes, groups, seed)
    system = replace(whole, rows=trained)

    def attempt(alpha: float, guess: Floats) -> Attempt:
        dual = system.solve(Y, alpha, guess, ROUGH)
        scores = X @ system.weights(dual)
        scores = scores[judged] + (Y - scores)[trained].mean(axis=0)
        return Attempt(alpha, dual, *targets.judge(scores, judged, UNTUNED_SCALE))

    best = attempt(first, np.zeros_like(Y))
    for factor in (1 / 3, 3):
        for _ in range(MOST_MOVES):
            moved = attempt(max(best.alpha * factor, least), best.dual)
            if moved.loss >= GAIN * best.loss:
                break
            best = moved
        if best.alpha != first:
            break
    coef = whole.weights(whole.solve(Y, best.alpha, best.dual, FINE))
    return Ridge(coef, Y.mean(axis=0) - mean @ coef, best.alpha, best.scale)


def _sketch(
    X: Floats, targets: Targets, groups: Ints | None, seed: int
) -> tuple[Floats, float, float]:
    """From a sample: (its leading directions, its best alpha, the least safe alpha)."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(X))[:SAMPLE])
    sample = X[rows]
    sample -= sample.mean(axis=0, dtype=np.float64).astype(X.dtype)
    values, vectors = spectrum((sample @ sample.T).astype(np.float64))
    groups = None if groups is None else groups[rows]
    alpha, _ = tune(vectors * np.sqrt(values), values, targets.take(rows), groups)
    largest = values.max(initial=0)
    leading = np.flatnonzero(values > 1e-6 * largest)[-RANK:]
    directions = sample.T @ (vectors[:, leading] / np.sqrt(values[leading])).astype(X.dtype)
    # Below this, rounding in the largest direction would swamp the penalty.
    least = float(10 * np.finfo(X.dtype).eps * largest * len(X) / len(rows))
    return directions, max(alpha, least), least


def _project(X: Floats, mean: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """The centred cases along `directions`, and the squared length that those miss."""
    Z, lengths = np.empty((len(X), directions.shape[1]), X.dtype), np.empty(len(X))
    for rows in product_chunks(*X.shape):
        centred = X[rows] - mean.astype(X.dtype)
        Z[rows], lengths[rows] = centred @ directions, np.einsum("ij,ij->i", centred, centred)
    return Z, np.maximum(lengths - np.einsum("ij,ij->i", Z, Z), 0)


@dataclass(frozen=True)
class DualSystem:
    """(X X' + alpha) dual = Y, on some `rows` of X and about their mean.

    The preconditioner is Z Z' + diag(missed + alpha), which Woodbury's identity inverts cheaply.
    Z holds the centred cases along a few directions, and `missed` their squared length elsewhere.
    """

    X: Floats
    Z: Floats
    missed: Floats
    rows: Mask

    def weights(self, dual: Floats) -> Floats:
        """X' dual: the coefficients of the features."""
        return (dual.T.astype(self.X.dtype) @ self.X).T

    def solve(self, Y: Floats, alpha: float, guess: Floats, tolerance: float) -> Floats:
        """All columns at once, starting along `guess`."""
        damping = (self.rows / np.sqrt(self.missed + alpha))[:, None]
        Z = self.Z * damping
        core = np.linalg.inv(Z.T @ Z + np.eye(Z.shape[1]))
        residual = self._centre(Y)
        goal = tolerance * np.linalg.norm(residual)
        dual = np.zeros_like(residual)
        if guess.any():
            image = self._apply(guess, alpha)
            step = _dot(guess, residual) / _dot(guess, image)
            dual, residual = step * guess, residual - step * image
        direction, previous = np.zeros_like(dual), np.ones_like(dual[0])
        for _ in range(MOST_STEPS):
            if np.linalg.norm(residual) <= goal:
                break
            damped = damping * residual
            descent = self._centre(damping * (damped - Z @ (core @ (Z.T @ damped))))
            current = _dot(residual, descent)
            direction = descent + current / previous * direction
            image = self._apply(direction, alpha)
            step = current / _dot(direction, image)
            dual, residual, previous = dual + step * direction, residual - step * image, current
        return dual

    def _apply(self, dual: Floats, alpha: float) -> Floats:
        return self._centre(self.X @ self.weights(dual)) + alpha * dual

    def _centre(self, values: Floats) -> Floats:
        centred: Floats = values - values.mean(axis=0, dtype=np.float64, where=self.rows[:, None])
        centred[~self.rows] = 0
        return centred


def _dot(A: Floats, B: Floats) -> Floats:
    """Column by column, and never zero: a class with no case in the rows has nothing to solve."""
    return np.asarray(np.einsum("ij,ij->j", A, B) + 1e-300)
