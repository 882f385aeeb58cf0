"""Linear support vector machines in time linear in the cases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.plugin.splits import quick_holdout
from automl_ts_plugins.heads.solvers.calibration import calibrate

MOST_STEPS = 100


def solve_hinge(
    X: Floats, y: Ints, groups: Ints | None, C: float, seed: int, untuned_scale: float
) -> tuple[Floats, Floats, float]:
    """(coef, intercept, softmax scale) for each class against the rest, under the squared hinge.

    X is centred in place.
    """
    mean = _centre(X)
    signs = np.where(y[:, None] == np.arange(y.max() + 1), 1, -1).astype(X.dtype)
    primal = _Primal(X, C, lambda scores: signs * np.maximum(1 - signs * scores, 0))
    trained, judged = quick_holdout(y, groups, seed)
    point = primal.descend(np.zeros((X.shape[1] + 1) * signs.shape[1]), trained)
    coef, intercept = primal.unpack(point)
    scale, _ = calibrate((X @ coef + intercept)[judged], y[judged], untuned_scale)
    coef, intercept = primal.unpack(primal.descend(point, np.ones(len(X), dtype=bool)))
    return coef, intercept - mean @ coef, scale


def solve_tube(X: Floats, y: Floats, C: float, epsilon: float) -> tuple[Floats, float]:
    """(coef, intercept) under the squared error beyond `epsilon` deviations of y.

    X is centred in place.
    """
    mean, spread = _centre(X), y.std() or 1.0
    standard = ((y - y.mean()) / spread).astype(X.dtype)[:, None]

    def shortfall(scores: Floats) -> Floats:
        residuals = standard - scores
        return np.asarray(residuals - residuals.clip(-epsilon, epsilon))

    primal = _Primal(X, C, shortfall)
    point = primal.descend(np.zeros(X.shape[1] + 1), np.ones(len(X), dtype=bool))
    coef, intercept = (spread * part.astype(np.float64) for part in primal.unpack(point))
    return coef[:, 0], float(y.mean() + (intercept - mean @ coef)[0])


def _centre(X: Floats) -> Floats:
    mean: Floats = X.mean(axis=0, dtype=np.float64)
    X -= mean.astype(X.dtype)
    return mean


@dataclass(frozen=True)
class _Primal:
    """‖coef‖² / 2 + C ‖shortfall‖², where `shortfall` says how far scores should still rise.

    The columns of X should be nearly uncorrelated, as Nyström's are: scaling each by its curvature
    then leaves L-BFGS a well-conditioned problem.
    """

    X: Floats
    C: float
    shortfall: Callable[[Floats], Floats]

    @cached_property
    def stretch(self) -> Floats:
        X, C = self.X, self.C
        curvature = np.append(1 + 2 * C * np.einsum("ij,ij->j", X, X), 2 * C * len(X))
        return np.asarray(curvature[:, None] ** -0.5)

    def unpack(self, point: Floats) -> tuple[Floats, Floats]:
        weights = (point.reshape(len(self.stretch), -1) * self.stretch).astype(self.X.dtype)
        return weights[:-1], weights[-1]

    def descend(self, point: Floats, rows: Mask) -> Floats:
        options = {"maxiter": MOST_STEPS, "ftol": 1e-4}
        return np.asarray(minimize(self._loss, point, (rows,), "L-BFGS-B", True, options=options).x)

    def _loss(self, point: Floats, rows: Mask) -> tuple[float, Floats]:
        coef, intercept = self.unpack(point)
        slack = self.shortfall(self.X @ coef + intercept) * rows[:, None]
        push = -2 * self.C * slack
        gradient = np.vstack([coef + (push.T @ self.X).T, push.sum(axis=0)]) * self.stretch
        value = np.sum(coef**2, dtype=np.float64) / 2 + self.C * np.sum(slack**2, dtype=np.float64)
        return float(value), gradient.ravel()
