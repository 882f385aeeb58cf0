"""Linear and kernel ridge regression that tunes its own penalty, with a solver for each shape.

`solve_dual` and `solve_primal` are exact, and leave out each group in turn from one
eigendecomposition. With Z the cases' principal scores and λ their sums of squares, the fitted
values are H Y, where H = 1/n + Z diag(1 / (λ + alpha)) Z'. The 1/n is the intercept, which is
refitted like the rest. Leaving out group g turns its residuals r into (I − H_gg)⁻¹ r.

`solve_narrow` and `solve_wide` take time in proportion to the cases, and tune on one holdout.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, get_blas_funcs

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import NonNegative
from automl_ts.plugin.portable import Expression
from automl_ts.plugin.splits import group_numbers, has_class_elsewhere, quick_holdout
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.heads.kernel_heads import KernelClassifier, KernelHead, KernelRegressor
from automl_ts_plugins.heads.targets import GAIN, Classes, Likelihood, Solution, Targets
from automl_ts_plugins.kernels import Kernel, centre_and_unit, spectrum
from automl_ts_plugins.limits import EXACT_CASES

_MOST_RELEARNT_FEATURES = 2**14  # The scatter matrix of this many takes 1 GB.
UNTUNED_ALPHA = 0.1  # In units of the Gram matrix's mean diagonal.

# The settings of `solve_wide`.
SAMPLE = 1000
RANK = 800
ROUGH, FINE = 0.05, 0.01  # The relative residuals at which it stops: while tuning, and in the end.
MOST_STEPS = 50
MOST_MOVES = 4


class _Ridge(KernelHead):
    """The base of both ridge heads. The penalty is chosen on left-out groups.

    Attributes:
        support_: the cases that a kernel compares with; None for the linear kernel.
        coef_: a row for each feature or case of `support_`, and a column for each output.
        alpha_: the penalty, relative to the total variance for the linear kernel.
    """

    def coefficients(self) -> Floats | None:
        return self.coef_ if self.support_ is None else None

    def relearn(self, batches: Iterable[tuple[Floats, Array]], first_cases: int) -> int:
        """Fit a linear ridge again on many batches of cases, and return how many there were."""
        if self.support_ is not None or len(self.mean_) > _MOST_RELEARNT_FEATURES:
            return 0
        equations, classes = NormalEquations(*self.coef_.shape), getattr(self, "classes_", None)
        for X, y in batches:
            equations.add(X, y[:, None] if classes is None else y[:, None] == classes)
        # Independent cases would keep the penalty, and copies would multiply it. The windows of a
        # log lie between the two.
        growth = np.sqrt(equations.cases / first_cases)
        solution = equations.solve(self.alpha_ * self.unit_ * growth)
        self.coef_ = solution.coef.astype(self.coef_.dtype)
        self.intercept_ = solution.scores(self.mean_)
        return equations.cases

    def _solve_dual(self, matrix: Floats, targets: Targets, context: FitContext) -> Solution:
        return solve_dual(matrix, targets, context.groups)

    def _solve_large(self, features: Floats, targets: Targets, context: FitContext) -> Solution:
        solve = solve_narrow if features.shape[1] <= EXACT_CASES else solve_wide
        return solve(features, targets, context.groups, self.random_state)

    def _solve_linear(self, X: Floats, targets: Targets, context: FitContext) -> Solution:
        cases, features = X.shape
        if cases > EXACT_CASES:
            return self._solve_large(X, targets, context)
        if features < cases:
            return solve_primal(X, targets, context.groups)
        dual = self._solve_dual(self._kernel().between(X, X, self.mean_, 1), targets, context)
        parts = [(X[:, c] - self.mean_[c]).T @ dual.coef for c in product_chunks(features, cases)]
        return replace(dual, coef=np.vstack(parts))

    def _learn(self, X: Floats, targets: Targets, context: FitContext) -> Solution:
        if self.kernel != "linear":
            solution = super()._learn(X, targets, context)
            self.alpha_ = solution.alpha
            return solution
        self.mean_, self.unit_ = centre_and_unit(X, self.width)
        solution = self._solve_linear(X, targets, context)
        self.support_, self.alpha_ = None, solution.alpha / self.unit_
        self.coef_, self.intercept_ = solution.coef, targets.columns.mean(axis=0)
        if isinstance(targets, Classes):
            self.coef_ = self.coef_.astype(X.dtype)  # Features times classes can fill a model file.
        return solution

    def _design(self, X: Floats) -> Floats:
        if self.support_ is not None:
            return super()._design(X)
        # In a wider type, every call would have to convert all of the coefficients.
        return X - self.mean_.astype(self.coef_.dtype, copy=False)

    def _portable_scores(self, x: Expression) -> Any:
        if self.support_ is not None:
            return super()._portable_scores(x)
        return x @ self.coef_ + (self.intercept_ - self.mean_ @ self.coef_)


class RidgeClassifier(_Ridge, KernelClassifier):
    """Ridge regression on class indicators, with a softmax that gives probabilities.

    Args:
        kernel: "linear", "cauchy" or "gaussian".
        width: the kernel's width, relative to the features' total variance.
        random_state: seeds the holdout and the landmarks that large data needs.

    Attributes:
        scale_: what multiplies the class scores in the softmax; chosen with the penalty.

    >>> RidgeClassifier().fit([[0], [1], [4], [5]], list("aabb")).predict([[6]]).tolist()
    ['b']
    """


class RidgeRegressor(_Ridge, KernelRegressor):
    """Ridge regression for a numeric target.

    Args:
        kernel: "linear", "cauchy" or "gaussian".
        width: the kernel's width, relative to the features' total variance.
        trend: the weight of a linear kernel that is added to the other two. Without it, a case
            beyond the training range is drawn back to the mean.
        random_state: seeds the holdout and the landmarks that large data needs.

    >>> RidgeRegressor().fit([[0], [1], [2], [3]], [1, 3, 5, 7]).predict([[4]]).round(2).tolist()
    [9.0]
    """

    def __init__(
        self,
        kernel: str = "linear",
        width: float = 1.0,
        trend: NonNegative = 30.0,
        random_state: int = 0,
    ) -> None:
        super().__init__(kernel, width, random_state)
        self.trend = trend

    def _kernel(self) -> Kernel:
        kernel = super()._kernel()
        return replace(kernel, trend=self.trend) if kernel.radial else kernel


def solve_dual(kernel: Floats, targets: Targets, groups: Ints | None) -> Solution:
    """Fit on a kernel matrix. The solution scores a case by its row of kernel values."""
    means = kernel.mean(axis=0)
    values, vectors = spectrum(kernel - means - means[:, None] + means.mean())
    inner = solve_principal(vectors * np.sqrt(values), values, targets, groups)
    coef = vectors @ (inner.coef / np.sqrt(values)[:, None])
    coef -= coef.mean(axis=0)
    return replace(inner, coef=coef, intercept=inner.intercept - means @ coef)


def solve_primal(X: Floats, targets: Targets, groups: Ints | None) -> Solution:
    """Fit on the features themselves, which pays when they are fewer than the cases."""
    mean = X.mean(axis=0, dtype=np.float64)
    centred = X - mean
    values, vectors = spectrum(centred.T @ centred)
    inner = solve_principal(centred @ vectors, values, targets, groups)
    coef = vectors @ inner.coef
    return replace(inner, coef=coef, intercept=inner.intercept - mean @ coef)


def solve_principal(Z: Floats, values: Floats, targets: Targets, groups: Ints | None) -> Solution:
    """Fit on principal scores, with the alpha that does best on left-out groups."""
    Y = targets.columns
    unit = float(values.sum()) / len(Y) or 1.0
    alpha, scale = UNTUNED_ALPHA * unit, targets.untuned_scale
    group_of = group_numbers(groups, len(Y))
    judged = has_class_elsewhere(targets.classes, group_of)
    if judged.any():
        alphas = targets.alphas * unit
        path = Y[judged] - left_out_residuals(Z, values, Y, group_of, alphas)[:, judged]
        likelihood = Likelihood(deviances(Z, values, Y, alphas), int(group_of.max()) + 1)
        best, scale = targets.choose(path, judged, likelihood)
        alpha = float(alphas[best])
    prior = Y.mean(axis=0)
    return Solution(Z.T @ (Y - prior) / (values + alpha)[:, None], prior, scale, alpha)


def deviances(Z: Floats, values: Floats, Y: Floats, alphas: Floats) -> Floats:
    """Return −2 log of each alpha's marginal likelihood, per column and up to a constant.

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
    """Return each case's residual under the fit without its group: (alphas, cases, classes)."""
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


class NormalEquations:
    """Sums up a ridge's equations batch by batch, so that memory does not grow with the cases.

    Attributes:
        scatter, cross: the lower triangle of X'X, and X'Y, both about the means so far.
    """

    def __init__(self, features: int, outputs: int) -> None:
        self.cases, self.x_mean, self.y_mean = 0, np.zeros(features), np.zeros(outputs)
        # Ten thousand features take 400 MB in single precision, and are summed twice as fast.
        dtype = np.float32 if features > EXACT_CASES else np.float64
        self.scatter = np.zeros((features, features), dtype, order="F")
        self.cross = np.zeros((features, outputs))

    def add(self, X: Floats, Y: Floats) -> None:
        """Add the cases of one batch."""
        x_step, y_step = X.mean(axis=0, dtype=float) - self.x_mean, Y.mean(axis=0) - self.y_mean
        share = len(X) / (self.cases + len(X))
        # The gap between the old mean and the batch's adds scatter too. Centring the batch this far
        # along that gap accounts for it.
        origin = 1 - np.sqrt(1 - share)
        X = (X - (self.x_mean + origin * x_step)).astype(self.scatter.dtype, copy=False)
        Y = (Y - (self.y_mean + origin * y_step)).astype(X.dtype)
        syrk = get_blas_funcs("syrk", dtype=X.dtype)
        self.scatter = syrk(1.0, X.T, beta=1.0, c=self.scatter, lower=True, overwrite_c=True)
        self.cross += X.T @ Y
        self.cases += len(X)
        self.x_mean += share * x_step
        self.y_mean += share * y_step

    def solve(self, alpha: float) -> Solution:
        """Return the solution with this penalty. This uses up the sums."""
        scatter = self.scatter
        # A smaller penalty would be lost in the rounding of the sums.
        least = 10 * np.finfo(scatter.dtype).eps * scatter.trace()
        scatter[np.diag_indices(len(scatter))] += max(alpha, least)
        factor = cho_factor(scatter, lower=True, overwrite_a=True, check_finite=False)
        coef = cho_solve(factor, self.cross.astype(scatter.dtype), check_finite=False)
        return Solution(coef, self.y_mean - self.x_mean @ coef, alpha=alpha)


def solve_narrow(X: Floats, targets: Targets, groups: Ints | None, seed: int) -> Solution:
    """Fit many cases of few features exactly, from the features' scatter matrix."""
    Y = targets.columns
    _, unit = centre_and_unit(X)
    equations = NormalEquations(X.shape[1], Y.shape[1])

    def add(rows: Ints) -> None:
        for part in product_chunks(len(rows), X.shape[1]):
            equations.add(X[rows[part]], Y[rows[part]])

    trained, judged = quick_holdout(targets.classes, groups, seed)
    add(np.flatnonzero(trained))
    alpha, scale = UNTUNED_ALPHA * unit, targets.untuned_scale
    if len(judged):
        values, vectors = spectrum(equations.scatter)
        coefs = vectors.T @ equations.cross / (values + unit * targets.alphas[:, None])[:, :, None]
        path = equations.y_mean + (X[judged] - equations.x_mean) @ vectors @ coefs
        best, scale = targets.choose(path, judged)
        alpha = float(unit * targets.alphas[best])
    add(np.flatnonzero(~trained))
    return replace(equations.solve(alpha), scale=scale)


def solve_wide(X: Floats, targets: Targets, groups: Ints | None, seed: int) -> Solution:
    """Fit many cases of many features, by preconditioned conjugate gradients.

    Each step reads X twice, in its own precision. A sample of the cases gives a first alpha, which
    is then moved for as long as that helps on a holdout.
    """
    Y = targets.columns
    directions, first, least = _sketch(X, targets, groups, seed)
    mean = X.mean(axis=0, dtype=np.float64)
    whole = DualSystem(X, *_project(X, mean, directions), np.ones(len(X), dtype=bool))
    trained, judged = quick_holdout(targets.classes, groups, seed)
    system = replace(whole, rows=trained)

    def attempt(alpha: float, guess: Floats) -> tuple[Solution, float]:
        """Return the dual solution for one penalty, and its loss on the holdout."""
        dual = system.solve(Y, alpha, guess, ROUGH)
        scores = X @ system.weights(dual)
        intercept = (Y - scores)[trained].mean(axis=0)
        scale, loss = targets.judge(scores[judged] + intercept, judged)
        return Solution(dual, intercept, scale, alpha), loss

    best, least_loss = attempt(first, np.zeros_like(Y))
    for factor in (1 / 3, 3):
        for _ in range(MOST_MOVES):
            moved, loss = attempt(max(best.alpha * factor, least), best.coef)
            if loss >= GAIN * least_loss:
                break
            best, least_loss = moved, loss
        if best.alpha != first:
            break
    coef = whole.weights(whole.solve(Y, best.alpha, best.coef, FINE))
    return replace(best, coef=coef, intercept=Y.mean(axis=0) - mean @ coef)


def _sketch(
    X: Floats, targets: Targets, groups: Ints | None, seed: int
) -> tuple[Floats, float, float]:
    """Return a sample's leading directions, its best alpha, and the least alpha that is safe."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(X))[:SAMPLE])
    sample = X[rows]
    sample -= sample.mean(axis=0, dtype=np.float64).astype(X.dtype)
    values, vectors = spectrum((sample @ sample.T).astype(np.float64))
    groups = None if groups is None else groups[rows]
    alpha = solve_principal(vectors * np.sqrt(values), values, targets.take(rows), groups).alpha
    largest = values.max(initial=0)
    leading = np.flatnonzero(values > 1e-6 * largest)[-RANK:]
    directions = sample.T @ (vectors[:, leading] / np.sqrt(values[leading])).astype(X.dtype)
    # Below this, rounding in the largest direction would swamp the penalty.
    least = float(10 * np.finfo(X.dtype).eps * largest * len(X) / len(rows))
    return directions, max(alpha, least), least


def _project(X: Floats, mean: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Return the centred cases along `directions`, and each one's squared length outside them."""
    Z, lengths = np.empty((len(X), directions.shape[1]), X.dtype), np.empty(len(X))
    for rows in product_chunks(*X.shape):
        centred = X[rows] - mean.astype(X.dtype)
        Z[rows], lengths[rows] = centred @ directions, np.einsum("ij,ij->i", centred, centred)
    return Z, np.maximum(lengths - np.einsum("ij,ij->i", Z, Z), 0)


@dataclass(frozen=True)
class DualSystem:
    """The equations (X X' + alpha) dual = Y, on some `rows` of X and about their mean.

    The preconditioner is Z Z' + diag(missed + alpha), which Woodbury's identity inverts cheaply.
    Z holds the centred cases along a few directions, and `missed` their squared length elsewhere.
    """

    X: Floats
    Z: Floats
    missed: Floats
    rows: Mask

    def weights(self, dual: Floats) -> Floats:
        """Return the coefficients of the features, X' dual."""
        return (dual.T.astype(self.X.dtype) @ self.X).T

    def solve(self, Y: Floats, alpha: float, guess: Floats, tolerance: float) -> Floats:
        """Solve for all columns of Y at once, starting from the best multiple of `guess`."""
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
    """Return each column's inner product. It is kept above zero, since a class may be absent."""
    return np.asarray(np.einsum("ij,ij->j", A, B) + 1e-300)
