"""A linear support vector machine in time linear in the cases."""

import numpy as np
from scipy.optimize import minimize

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.splits.inner import quick_holdout
from automl_ts_plugins.classifiers.calibration import calibrate

MOST_STEPS = 100


def solve_hinge(
    X: Floats, y: Ints, groups: Ints | None, C: float, seed: int, untuned_scale: float
) -> tuple[Floats, Floats, float]:
    """(coef, intercept, softmax scale) for each class against the rest, under the squared hinge.

    X is centred in place. Its columns should be nearly uncorrelated, as Nyström's are: scaling
    each by its curvature then leaves L-BFGS a well-conditioned problem.
    """
    mean = X.mean(axis=0, dtype=np.float64)
    X -= mean.astype(X.dtype)
    signs = np.where(y[:, None] == np.arange(y.max() + 1), 1, -1).astype(X.dtype)
    curvature = np.append(1 + 2 * C * np.einsum("ij,ij->j", X, X), 2 * C * len(X))
    stretch = curvature[:, None] ** -0.5

    def unpack(point: Floats) -> tuple[Floats, Floats]:
        weights = (point.reshape(len(stretch), -1) * stretch).astype(X.dtype)
        return weights[:-1], weights[-1]

    def loss(point: Floats, rows: Mask) -> tuple[float, Floats]:
        coef, intercept = unpack(point)
        slack = np.maximum(1 - signs * (X @ coef + intercept), 0) * rows[:, None]
        push = -2 * C * signs * slack
        gradient = np.vstack([coef + (push.T @ X).T, push.sum(axis=0)]) * stretch
        value = np.sum(coef**2, dtype=np.float64) / 2 + C * np.sum(slack**2, dtype=np.float64)
        return float(value), gradient.ravel()

    def descend(point: Floats, rows: Mask) -> Floats:
        options = {"maxiter": MOST_STEPS, "ftol": 1e-4}
        return np.asarray(minimize(loss, point, (rows,), "L-BFGS-B", True, options=options).x)

    trained, judged = quick_holdout(y, groups, seed)
    point = descend(np.zeros(len(stretch) * signs.shape[1]), trained)
    coef, intercept = unpack(point)
    scale, _ = calibrate((X @ coef + intercept)[judged], y[judged], untuned_scale)
    coef, intercept = unpack(descend(point, np.ones(len(X), dtype=bool)))
    return coef, intercept - mean @ coef, scale
