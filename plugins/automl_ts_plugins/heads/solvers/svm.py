"""Support vector machines as plain arrays.

libsvm fits them on a kernel matrix. For many cases, `solve_hinge` and `solve_tube` fit linear
machines in time proportional to the cases. The libraries that only fitting needs are imported late,
so that a saved model loads quickly.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.plugin.portable import Expression, constant
from automl_ts.plugin.splits import quick_holdout
from automl_ts_plugins.heads.solvers.calibration import calibrate

RIVALS = 3
EPSILON = 0.1
STEPS_PER_CASE = 200  # On collinear features with a high C, libsvm would crawl on for minutes.
MOST_STEPS = 100


@dataclass(frozen=True)
class Machines:
    """A support vector machine for each pair of classes.

    Attributes:
        y: the class of each case.
        duals: (cases, classes), a case's multiplier in its own class's contest with each other.
        bias: (classes, classes), in favour of the row's class.
    """

    y: Ints
    duals: Floats
    bias: Floats

    def decisions(self, kernel: Floats) -> Floats:
        """Return by how much each class beats each other one, as (rows, classes, classes)."""
        members = self.y == np.arange(len(self.bias))[:, None]
        pull = np.stack([kernel[:, own] @ self.duals[own] for own in members], axis=1)
        return np.asarray(pull - pull.mT + self.bias)

    def scores(self, kernel: Floats) -> Floats:
        """Return each class's worst decision, which is positive only if it beats all others."""
        others = ~np.eye(len(self.bias), dtype=bool)
        return np.asarray(self.decisions(kernel).min(axis=2, where=others, initial=np.inf))

    def portable_scores(self, kernel: Expression) -> Expression:
        """Describe `scores` for one case's kernel values."""
        count = len(self.bias)
        members = constant(np.arange(count)[:, None]) - self.y
        pull = (kernel * (abs(members) < 1)) @ self.duals
        transposed = pull.reshape(-1)[np.arange(count**2).reshape(count, count).T]
        scores: Expression = (pull - transposed + (self.bias + 1e30 * np.eye(count))).min()
        return scores

    def products(self) -> Floats:
        """Return the (cases, cases) weights of the kernel values in ‖w‖², over all machines."""
        y, duals = self.y, self.duals
        return np.where(y[:, None] == y, duals @ duals.T, -duals[:, y] * duals[:, y].T)

    def margins(self, kernel: Floats, rows: Ints) -> tuple[Mask, Floats, Floats]:
        """Describe the contests of each of `rows` with the classes that come nearest to winning.

        Returns:
            Whether the case is a support vector there, and its margin, both (rows, rivals); and the
            weight of each kernel value in each margin, (rows, rivals, cases).
        """
        y, each = self.y, np.arange(len(rows))
        own = y[rows]
        margins = self.decisions(kernel[rows])[each, own]
        margins[each, own] = np.inf
        rivals = np.argsort(margins, axis=1)[:, : min(RIVALS, margins.shape[1] - 1)]
        ours = (y == own[:, None, None]) * self.duals.T[rivals]
        theirs = (y == rivals[:, :, None]) * self.duals.T[own, None]
        return self.duals[rows[:, None], rivals] > 0, margins[each[:, None], rivals], ours - theirs


def train(kernel: Floats, y: Ints, C: float, rows: Ints | None = None) -> Machines:
    """Fit on `rows`, which must hold every class. The other cases get multipliers of zero."""
    from sklearn.svm import SVC

    rows = np.arange(len(y)) if rows is None else rows
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svc = SVC(kernel="precomputed", C=C, random_state=0).fit(kernel[rows][:, rows], y[rows])
    classes = np.arange(len(svc.classes_))
    support = rows[svc.support_, None]
    duals = np.zeros((len(y), len(classes)))
    duals[support, classes[:-1] + (classes[:-1] >= y[support])] = np.abs(svc.dual_coef_.T)
    bias = np.zeros((len(classes), len(classes)))
    # scikit-learn favours the first class of each pair, except when there is only one pair.
    bias[classes[:, None] < classes] = svc.intercept_ if len(classes) > 2 else -svc.intercept_
    return Machines(y, duals, bias - bias.T)


@dataclass(frozen=True)
class Tube:
    """A regression that ignores errors within a tube. It has the methods of `Machines`.

    Attributes:
        y: the target of each case.
        duals: each case's multiplier; zero inside the tube.
    """

    y: Floats
    duals: Floats
    bias: float

    def scores(self, kernel: Floats) -> Floats:
        return np.asarray(kernel @ self.duals + self.bias)

    def products(self) -> Floats:
        return np.outer(self.duals, self.duals)

    def margins(self, kernel: Floats, rows: Ints) -> tuple[Mask, Floats, Floats]:
        """Return what `Machines.margins` does, where a case's only margin is its residual."""
        residuals = self.scores(kernel[rows]) - self.y[rows]
        weights = np.broadcast_to(self.duals, (len(rows), 1, len(self.duals)))
        return self.duals[rows, None] != 0, residuals[:, None], weights


def train_tube(
    kernel: Floats, y: Floats, C: float, epsilon: float, rows: Ints | None = None
) -> Tube:
    """Fit on `rows`. C and epsilon apply to the standardised target, so units do not matter."""
    from sklearn.svm import SVR

    rows = np.arange(len(y)) if rows is None else rows
    mean, spread = y[rows].mean(), y[rows].std() or 1.0
    svr = SVR(kernel="precomputed", C=C, epsilon=epsilon, max_iter=STEPS_PER_CASE * len(rows))
    with (
        config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        svr.fit(kernel[rows][:, rows], (y[rows] - mean) / spread)
    duals = np.zeros(len(y))
    duals[rows[svr.support_]] = spread * svr.dual_coef_[0]
    return Tube(y, duals, float(mean + spread * svr.intercept_[0]))


def solve_hinge(
    X: Floats, y: Ints, groups: Ints | None, C: float, seed: int, untuned_scale: float
) -> tuple[Floats, Floats, float]:
    """Fit each class against the rest, under the squared hinge loss.

    Returns the coefficients, the intercepts and the softmax scale. X is centred in place.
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
    """Fit a number, under the squared error beyond `epsilon` standard deviations of y.

    Returns the coefficients and the intercept. X is centred in place.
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
    """The objective ‖coef‖² / 2 + C ‖shortfall‖².

    `shortfall` says how far the scores should still rise.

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
        from scipy.optimize import minimize

        options = {"maxiter": MOST_STEPS, "ftol": 1e-4}
        return np.asarray(minimize(self._loss, point, (rows,), "L-BFGS-B", True, options=options).x)

    def _loss(self, point: Floats, rows: Mask) -> tuple[float, Floats]:
        coef, intercept = self.unpack(point)
        slack = self.shortfall(self.X @ coef + intercept) * rows[:, None]
        push = -2 * self.C * slack
        gradient = np.vstack([coef + (push.T @ self.X).T, push.sum(axis=0)]) * self.stretch
        value = np.sum(coef**2, dtype=np.float64) / 2 + self.C * np.sum(slack**2, dtype=np.float64)
        return float(value), gradient.ravel()
