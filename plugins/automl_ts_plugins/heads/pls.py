"""Partial least squares, by the algorithm of Dayal and MacGregor (1997)."""

from typing import Annotated, Any

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.bases import FeatureClassifier, FeatureRegressor
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import at_least
from automl_ts.plugin.portable import Expression, softmax
from automl_ts_plugins.heads.targets import Classes, Numbers, Targets, inner_splits
from automl_ts_plugins.kernels import KERNELS, spectrum

INNER_FOLDS = 5
MOST_COMPONENTS = 25  # This many are tried beyond one for each class.
FEW_CASES = 500  # Up to here, a Gram matrix costs less than the inner splits' passes over X.


class _PartialLeastSquares:
    """Regression on the few directions that covary most with the targets.

    Args:
        components: how many directions. None takes the number that does best on inner splits.
        random_state: seeds the inner splits.

    Attributes:
        components_: how many were used; fewer than asked for if the features ran out.
    """

    def __init__(
        self, components: Annotated[int | None, at_least(1)] = None, random_state: int = 0
    ) -> None:
        self.components = components
        self.random_state = random_state

    def coefficients(self) -> Floats:
        return np.asarray(self.coef_)

    def _learn(self, X: Floats, targets: Targets, context: FitContext) -> float:
        """Set the fitted attributes, and return the scale of the scores."""
        Y = targets.columns
        count = min(self.components or MOST_COMPONENTS + Y.shape[1], *X.shape)
        scale = targets.untuned_scale
        if splits := inner_splits(targets, context, INNER_FOLDS, self.random_state):
            Z = _principal_scores(X) if len(X) <= min(FEW_CASES, X.shape[1] // 2) else X
            paths = np.hstack([_path(Z, Y, rows, held, count) for rows, held in splits])
            judged = np.concatenate([held for _, held in splits])
            skipped = 0 if self.components is None else count - 1
            best, scale = targets.choose(paths[skipped:], judged)
            count = skipped + best + 1
        self.mean_, rotations, loadings = regress(X, Y, np.arange(len(X)), count)
        self.coef_, self.intercept_ = rotations.T @ loadings, Y.mean(axis=0)
        self.components_ = int(rotations.any(axis=1).sum())
        return scale

    def _scores(self, X: Floats | Expression) -> Any:
        return (X - self.mean_) @ self.coef_ + self.intercept_


class PlsClassifier(_PartialLeastSquares, FeatureClassifier):
    """PLS discriminant analysis (PLS-DA), which regresses on class indicators.

    Attributes:
        scale_: what multiplies the class scores in the softmax.

    >>> PlsClassifier(1).fit([[0], [1], [4], [5]], list("aabb")).predict([[6]]).tolist()
    ['b']
    """

    def learn(self, X: Floats, y: Ints, context: FitContext) -> None:
        self.scale_ = self._learn(X, Classes(y), context)

    def probabilities(self, X: Floats | Expression) -> Any:
        return softmax(self.scale_ * self._scores(X))

    portable = probabilities


class PlsRegressor(_PartialLeastSquares, FeatureRegressor):
    """PLS regression for a numeric target.

    >>> PlsRegressor(1).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).predict([[4]]).round(2).tolist()
    [9.0]
    """

    def learn(self, X: Floats, y: Floats, context: FitContext) -> None:
        # Standardised, since `regress` takes a tiny covariance for none.
        mean, spread = y.mean(), y.std() or 1.0
        self._learn(X, Numbers((y - mean) / spread), context)
        self.coef_, self.intercept_ = spread * self.coef_, spread * self.intercept_ + mean

    def predictions(self, X: Floats | Expression) -> Any:
        return self._scores(X).reshape(*X.shape[:-1])

    portable = predictions


def regress(X: Floats, Y: Floats, rows: Ints, count: int) -> tuple[Floats, Floats, Floats]:
    """Fit on `rows`, and return the mean, and each component's rotation and loading.

    Y about its mean is `(X - mean) @ rotations.T @ loadings`. Once X or Y is used up, the
    remaining components are zero.
    """
    # Each component reads X twice, so large data keeps its own precision.
    X = X[rows].astype(np.float64 if X.size < 1 << 22 else X.dtype, copy=False)
    mean = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
    X -= mean
    cross = ((Y[rows] - Y[rows].mean(axis=0)).T.astype(X.dtype) @ X).astype(np.float64)
    floor = 1e-12 * np.einsum("ij,ij->i", X, X).sum(dtype=np.float64)
    rotations, patterns = np.zeros((2, count, X.shape[1]))
    loadings = np.zeros((count, Y.shape[1]))
    for index in range(count):
        strengths, mixtures = np.linalg.eigh(cross @ cross.T)
        if strengths[-1] <= 1e-6 * floor:
            break
        weight = mixtures[:, -1] @ cross / np.sqrt(strengths[-1])
        rotation = weight - patterns[:index] @ weight @ rotations[:index]
        score = X @ rotation.astype(X.dtype)
        energy = float(score @ score)
        if energy <= floor:
            break
        rotations[index], patterns[index] = rotation, score @ X / energy
        loadings[index] = cross @ rotation / energy
        cross -= energy * np.outer(loadings[index], patterns[index])
    return mean, rotations, loadings


def _principal_scores(X: Floats) -> Floats:
    """Centre X and rotate it into fewer columns than cases, which changes no prediction."""
    values, vectors = spectrum(KERNELS["linear"].between(X, X, X.mean(axis=0, dtype=np.float64), 1))
    return np.asarray(vectors * np.sqrt(values))


def _path(X: Floats, Y: Floats, rows: Ints, held: Ints, count: int) -> Floats:
    """Return the held-out scores with 1 to `count` components: (count, cases, columns of Y)."""
    mean, rotations, loadings = regress(X, Y, rows, count)
    scores = rotations @ (X[held] - mean).T
    return np.asarray(Y[rows].mean(axis=0) + np.cumsum(scores[:, :, None] * loadings[:, None], 0))
