"""Support vector classification and regression with six kernels, stored as plain arrays.

libsvm fits them on a kernel matrix. For many cases, `solve_hinge` and `solve_tube` fit linear
machines in time proportional to the cases. The libraries that only fitting needs are imported late,
so that a saved model loads quickly.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Positive
from automl_ts.plugin.portable import Expression, constant
from automl_ts.plugin.splits import quick_holdout
from automl_ts_plugins.heads.kernel_heads import KernelClassifier, KernelRegressor
from automl_ts_plugins.heads.targets import Numbers, Solution, Targets, calibrate, inner_splits

INNER_FOLDS = 3

RIVALS = 3
EPSILON = 0.1
STEPS_PER_CASE = 200  # On collinear features with a high C, libsvm would crawl on for minutes.
MOST_STEPS = 100
UNTUNED_SCALE = 2.0


class SupportVectorMachine(KernelClassifier):
    """A support vector classifier that gives calibrated probabilities.

    libsvm fits a machine for each pair of classes. On large data, each class is instead fitted
    against the rest, on a sample of landmark cases.

    Args:
        kernel: "linear", "polynomial", "gaussian", "cauchy", "inverse_multiquadric" or "sigmoid".
        C: the price of a case inside the margin.
        width: the kernel's width, relative to the features' total variance.
        random_state: seeds the inner splits and the landmarks.

    Attributes:
        support_: the support vectors, or the landmarks.
        support_classes_: the class of each support vector; None for landmarks.
        coef_: (cases of `support_`, classes).
        scale_: what multiplies the class scores in the softmax.

    >>> SupportVectorMachine().fit([[0], [1], [4], [5]], list("aabb")).predict([[5]]).tolist()
    ['b']
    """

    def __init__(
        self, kernel: str = "cauchy", C: Positive = 1.0, width: float = 1.0, random_state: int = 0
    ) -> None:
        super().__init__(kernel, width, random_state)
        self.C = C

    def _solve_dual(self, matrix: Floats, targets: Targets, context: FitContext) -> Solution:
        machines, scale = train(matrix, targets, self.C), UNTUNED_SCALE
        if splits := inner_splits(targets, context, INNER_FOLDS, self.random_state):
            scores = [
                train(matrix, targets, self.C, rows).scores(matrix[held]) for rows, held in splits
            ]
            truth = np.concatenate([targets.classes[held] for _, held in splits])
            scale, _ = calibrate(np.vstack(scores), truth, scale)
        return replace(machines, scale=scale)

    def _solve_large(self, features: Floats, targets: Targets, context: FitContext) -> Solution:
        return solve_hinge(features, targets.classes, context.groups, self.C, self.random_state)

    def _learn(self, X: Floats, targets: Targets, context: FitContext) -> Solution:
        solution = super()._learn(X, targets, context)
        is_pairwise = isinstance(solution, Machines)
        self.support_classes_ = targets.classes[solution.coef.any(axis=1)] if is_pairwise else None
        return solution

    def _solution(self) -> Solution:
        if self.support_classes_ is None:
            return super()._solution()
        return Machines(self.coef_, self.intercept_, y=self.support_classes_)


class SupportVectorRegressor(KernelRegressor):
    """Support vector regression: libsvm's ε-SVR or, on large data, its squared form on landmarks.

    Args:
        kernel, width: as for `SupportVectorMachine`.
        C: the price of an error beyond `epsilon`.
        epsilon: the error that costs nothing, in standard deviations of the target.
        random_state: seeds the landmarks.

    Attributes:
        support_: the support vectors, or the landmarks.

    >>> SupportVectorRegressor().fit([[0], [1], [2]], [1, 3, 5]).predict([[1]]).round().tolist()
    [3.0]
    """

    def __init__(
        self,
        kernel: str = "cauchy",
        C: Positive = 10.0,
        width: float = 1.0,
        epsilon: Positive = EPSILON,
        random_state: int = 0,
    ) -> None:
        super().__init__(kernel, width, random_state)
        self.C = C
        self.epsilon = epsilon

    def _solve_dual(self, matrix: Floats, targets: Targets, context: FitContext) -> Solution:
        return train(matrix, targets, self.C, epsilon=self.epsilon)

    def _solve_large(self, features: Floats, targets: Targets, context: FitContext) -> Solution:
        return solve_tube(features, targets.columns[:, 0], self.C, self.epsilon)


@dataclass(frozen=True, kw_only=True)
class Machines(Solution):
    """A support vector machine for each pair of classes.

    Attributes:
        y: the class of each case.
        coef: (cases, classes), a case's multiplier in its own class's contest with each other.
        intercept: (classes, classes), in favour of the row's class.
    """

    y: Ints

    def decisions(self, kernel: Floats) -> Floats:
        """Return by how much each class beats each other one, as (rows, classes, classes)."""
        members = self.y == np.arange(len(self.intercept))[:, None]
        pull = np.stack([kernel[:, own] @ self.coef[own] for own in members], axis=1)
        return np.asarray(pull - pull.mT + self.intercept)

    def scores(self, design: Floats | Expression) -> Any:
        """Return each class's worst decision, which is positive only if it beats all others."""
        if isinstance(design, Expression):
            return self._portable_scores(design)
        others = ~np.eye(len(self.intercept), dtype=bool)
        return self.decisions(design).min(axis=2, where=others, initial=np.inf)

    def _portable_scores(self, kernel: Expression) -> Any:
        """Describe `scores` for one case's kernel values."""
        count = len(self.intercept)
        members = constant(np.arange(count)[:, None]) - self.y
        pull = (kernel * (abs(members) < 1)) @ self.coef
        transposed = pull.reshape(-1)[np.arange(count**2).reshape(count, count).T]
        return (pull - transposed + (self.intercept + 1e30 * np.eye(count))).min()

    def products(self) -> Floats:
        """Return the (cases, cases) weights of the kernel values in ‖w‖², over all machines."""
        y, duals = self.y, self.coef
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
        ours = (y == own[:, None, None]) * self.coef.T[rivals]
        theirs = (y == rivals[:, :, None]) * self.coef.T[own, None]
        return self.coef[rows[:, None], rivals] > 0, margins[each[:, None], rivals], ours - theirs


@dataclass(frozen=True, kw_only=True)
class Tube(Solution):
    """A regression that ignores errors within a tube. It has the methods of `Machines`.

    Attributes:
        y: the target of each case.
        coef: (cases, 1), each case's multiplier; zero inside the tube.
    """

    y: Floats

    def products(self) -> Floats:
        return self.coef @ self.coef.T

    def margins(self, kernel: Floats, rows: Ints) -> tuple[Mask, Floats, Floats]:
        """Return what `Machines.margins` does, where a case's only margin is its residual."""
        weights = np.broadcast_to(self.coef.T, (len(rows), 1, len(self.coef)))
        return self.coef[rows] != 0, self.scores(kernel[rows]) - self.y[rows, None], weights


def train(
    kernel: Floats, targets: Targets, C: float, rows: Ints | None = None, epsilon: float = EPSILON
) -> Machines | Tube:
    """Fit on `rows` of a kernel matrix, which must hold every class. Other cases get no multiplier.

    For a number, C and epsilon apply to the standardised target, so its units do not matter.
    """
    rows = np.arange(len(kernel)) if rows is None else rows
    matrix = kernel[rows][:, rows]
    with config_context(assume_finite=True, skip_parameter_validation=True):
        if isinstance(targets, Numbers):
            return _train_tube(matrix, targets.y, C, rows, epsilon)
        return _train_pairs(matrix, targets.y, C, rows)


def _train_pairs(matrix: Floats, y: Ints, C: float, rows: Ints) -> Machines:
    from sklearn.svm import SVC

    svc = SVC(kernel="precomputed", C=C, random_state=0).fit(matrix, y[rows])
    classes = np.arange(len(svc.classes_))
    support = rows[svc.support_, None]
    duals = np.zeros((len(y), len(classes)))
    duals[support, classes[:-1] + (classes[:-1] >= y[support])] = np.abs(svc.dual_coef_.T)
    bias = np.zeros((len(classes), len(classes)))
    # scikit-learn favours the first class of each pair, except when there is only one pair.
    bias[classes[:, None] < classes] = svc.intercept_ if len(classes) > 2 else -svc.intercept_
    return Machines(duals, bias - bias.T, y=y)


def _train_tube(matrix: Floats, y: Floats, C: float, rows: Ints, epsilon: float) -> Tube:
    from sklearn.svm import SVR

    mean, spread = y[rows].mean(), y[rows].std() or 1.0
    svr = SVR(kernel="precomputed", C=C, epsilon=epsilon, max_iter=STEPS_PER_CASE * len(rows))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svr.fit(matrix, (y[rows] - mean) / spread)
    duals = np.zeros((len(y), 1))
    duals[rows[svr.support_]] = spread * svr.dual_coef_.T
    return Tube(duals, mean + spread * svr.intercept_, y=y)


def solve_hinge(X: Floats, y: Ints, groups: Ints | None, C: float, seed: int) -> Solution:
    """Fit each class against the rest, under the squared hinge loss. X is centred in place."""
    mean = _centre(X)
    signs = np.where(y[:, None] == np.arange(y.max() + 1), 1, -1).astype(X.dtype)

    def shortfall(scores: Floats) -> Floats:
        return np.asarray(signs * np.maximum(1 - signs * scores, 0))

    trained, judged = quick_holdout(y, groups, seed)
    start = np.zeros((X.shape[1] + 1, signs.shape[1]))
    weights = _descend(X, C, lambda scores: shortfall(scores) * trained[:, None], start)
    scale, _ = calibrate(X[judged] @ weights[:-1] + weights[-1], y[judged], UNTUNED_SCALE)
    weights = _descend(X, C, shortfall, weights)
    return Solution(weights[:-1], weights[-1] - mean @ weights[:-1], scale)


def solve_tube(X: Floats, y: Floats, C: float, epsilon: float) -> Solution:
    """Fit a number, under the squared error beyond `epsilon` standard deviations of y.

    X is centred in place.
    """
    mean, spread = _centre(X), y.std() or 1.0
    standard = ((y - y.mean()) / spread).astype(X.dtype)[:, None]

    def shortfall(scores: Floats) -> Floats:
        residuals = standard - scores
        return np.asarray(residuals - residuals.clip(-epsilon, epsilon))

    weights = spread * _descend(X, C, shortfall, np.zeros((X.shape[1] + 1, 1)))
    return Solution(weights[:-1], y.mean() + weights[-1] - mean @ weights[:-1])


def _centre(X: Floats) -> Floats:
    mean: Floats = X.mean(axis=0, dtype=np.float64)
    X -= mean.astype(X.dtype)
    return mean


def _descend(X: Floats, C: float, shortfall: Callable[[Floats], Floats], start: Floats) -> Floats:
    """Minimise ‖coef‖² / 2 + C ‖shortfall‖², where that says how far the scores should still rise.

    `start` and the result hold the coefficients, and the intercepts as their last row. The columns
    of X should be nearly uncorrelated, as Nyström's are: scaling each by its curvature then leaves
    L-BFGS a well-conditioned problem.
    """
    from scipy.optimize import minimize

    curvature = np.append(1 + 2 * C * np.einsum("ij,ij->j", X, X), 2 * C * len(X))
    stretch = curvature[:, None] ** -0.5

    def loss(point: Floats) -> tuple[float, Floats]:
        weights = (point.reshape(start.shape) * stretch).astype(X.dtype)
        coef, intercept = weights[:-1], weights[-1]
        slack = shortfall(X @ coef + intercept)
        push = -2 * C * slack
        gradient = np.vstack([coef + (push.T @ X).T, push.sum(axis=0)]) * stretch
        value = np.sum(coef**2, dtype=np.float64) / 2 + C * np.sum(slack**2, dtype=np.float64)
        return float(value), gradient.ravel()

    options = {"maxiter": MOST_STEPS, "ftol": 1e-4}
    best = minimize(loss, (start / stretch).ravel(), method="L-BFGS-B", jac=True, options=options)
    return np.asarray(best.x.reshape(start.shape) * stretch)
