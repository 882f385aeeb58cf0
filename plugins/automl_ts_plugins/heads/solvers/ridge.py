"""Ridge regression that tunes its own penalty, with a solver for each shape of data.

`solve_dual` and `solve_primal` are exact, and leave out each group in turn from one
eigendecomposition. With Z the cases' principal scores and λ their sums of squares, the fitted
values are H Y, where H = 1/n + Z diag(1 / (λ + alpha)) Z'. The 1/n is the intercept, which is
refitted like the rest. Leaving out group g turns its residuals r into (I − H_gg)⁻¹ r.

`solve_narrow` and `solve_wide` take time in proportion to the cases, and tune on one holdout.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, get_blas_funcs

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.plugin.splits import group_numbers, has_class_elsewhere, quick_holdout
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.heads.solvers.targets import GAIN, Likelihood, Solution, Targets
from automl_ts_plugins.kernels import centre_and_unit
from automl_ts_plugins.limits import EXACT_CASES

UNTUNED_ALPHA = 0.1  # In units of the Gram matrix's mean diagonal.

# The settings of `solve_wide`.
SAMPLE = 1000
RANK = 800
ROUGH, FINE = 0.05, 0.01  # The relative residuals at which it stops: while tuning, and in the end.
MOST_STEPS = 50
MOST_MOVES = 4


def spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """Return a Gram matrix's eigenvalues that exceed rounding, ascending, with their vectors.

    Only the matrix's lower triangle is read.
    """
    values, vectors = np.linalg.eigh(matrix)
    first = np.searchsorted(values, 1e-13 * values[-1], side="right")
    return values[first:], vectors[:, first:]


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
        """Add one batch, by the update of Chan, Golub and LeVeque (1979)."""
        x_step, y_step = X.mean(axis=0, dtype=float) - self.x_mean, Y.mean(axis=0) - self.y_mean
        share = len(X) / (self.cases + len(X))
        # About this point, the batch's scatter includes what the move of the mean adds.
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
