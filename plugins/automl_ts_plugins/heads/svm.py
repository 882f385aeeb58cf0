"""Support vector classification and regression, with six kernels."""

from typing import Any

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin import portable
from automl_ts.plugin.bases import FeatureClassifier, FeatureRegressor
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_positive
from automl_ts.plugin.portable import Expression
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.heads.solvers.calibration import calibrate, softmax
from automl_ts_plugins.heads.solvers.svm import (
    EPSILON,
    Machines,
    solve_hinge,
    solve_tube,
    train,
    train_tube,
)
from automl_ts_plugins.heads.solvers.targets import Classes, inner_splits
from automl_ts_plugins.kernels import Kernel, centre_and_unit, embed, kernel_named
from automl_ts_plugins.limits import EXACT_CASES

INNER_FOLDS = 3
UNTUNED_SCALE = 2.0


class SupportVectorMachine(FeatureClassifier):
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
        self, kernel: str = "cauchy", C: float = 1.0, width: float = 1.0, random_state: int = 0
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.width = width
        self.random_state = random_state

    def learn(self, X: Floats, y: Ints, context: FitContext) -> None:
        kernel = kernel_named(self.kernel)
        check_positive("C", self.C)
        self.mean_, self.unit_ = centre_and_unit(X, self.width)
        self.support_classes_: Ints | None = None
        if len(X) <= EXACT_CASES:
            matrix = kernel.between(X, X, self.mean_, self.unit_)
            machines, self.scale_ = self._solve(matrix, y, context)
            used = machines.duals.any(axis=1)
            self.support_, self.support_classes_ = X[used], y[used]
            self.coef_, self.intercept_ = machines.duals[used], machines.bias
            return
        features, self.support_, basis = embed(X, kernel, self.mean_, self.unit_, self.random_state)
        coef, self.intercept_, self.scale_ = solve_hinge(
            features, y, context.groups, self.C, self.random_state, UNTUNED_SCALE
        )
        self.coef_ = basis @ coef

    def probabilities(self, X: Floats) -> Floats:
        size = len(self.support_) + self.intercept_.size
        scores = [self._scores(X[rows]) for rows in product_chunks(len(X), size)]
        return softmax(np.vstack(scores), self.scale_)

    def portable(self, x: Expression) -> Any:
        row = kernel_named(self.kernel).portable(x, self.support_, self.mean_, self.unit_)
        if self.support_classes_ is None:
            return portable.softmax(self.scale_ * (row @ self.coef_ + self.intercept_))
        machines = Machines(self.support_classes_, self.coef_, self.intercept_)
        return portable.softmax(self.scale_ * machines.portable_scores(row))

    def predict_proba_from_gram(
        self, gram: Floats, y: Ints, held_out: int, context: FitContext
    ) -> Floats:
        check_positive("C", self.C)
        trained = len(gram) - held_out
        matrix = kernel_named(self.kernel).from_gram(gram, trained, self.width)
        machines, scale = self._solve(
            matrix[:trained], np.unique(y, return_inverse=True)[1], context
        )
        return softmax(machines.scores(matrix[trained:]), scale)

    def _solve(self, matrix: Floats, y: Ints, context: FitContext) -> tuple[Machines, float]:
        """Return the machines for a kernel matrix, and the softmax scale from inner splits."""
        machines = train(matrix, y, self.C)
        splits = inner_splits(Classes(y), context, INNER_FOLDS, self.random_state)
        if not splits:
            return machines, UNTUNED_SCALE
        scores = [train(matrix, y, self.C, rows).scores(matrix[held]) for rows, held in splits]
        truth = np.concatenate([y[held] for _, held in splits])
        return machines, calibrate(np.vstack(scores), truth, UNTUNED_SCALE)[0]

    def _scores(self, X: Floats) -> Floats:
        matrix = kernel_named(self.kernel).between(X, self.support_, self.mean_, self.unit_)
        if self.support_classes_ is None:
            return matrix @ self.coef_ + self.intercept_
        return Machines(self.support_classes_, self.coef_, self.intercept_).scores(matrix)


class SupportVectorRegressor(FeatureRegressor):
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
        C: float = 10.0,
        width: float = 1.0,
        epsilon: float = EPSILON,
        random_state: int = 0,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.width = width
        self.epsilon = epsilon
        self.random_state = random_state

    def learn(self, X: Floats, y: Floats, context: FitContext) -> None:
        kernel = self._checked_kernel()
        self.mean_, self.unit_ = centre_and_unit(X, self.width)
        if len(X) <= EXACT_CASES:
            tube = train_tube(kernel.between(X, X, self.mean_, self.unit_), y, self.C, self.epsilon)
            used = tube.duals != 0
            self.support_, self.coef_, self.intercept_ = X[used], tube.duals[used], tube.bias
            return
        features, self.support_, basis = embed(X, kernel, self.mean_, self.unit_, self.random_state)
        coef, self.intercept_ = solve_tube(features, y, self.C, self.epsilon)
        self.coef_ = basis @ coef

    def predictions(self, X: Floats) -> Floats:
        between, parts = kernel_named(self.kernel).between, product_chunks(len(X), len(self.coef_))
        matrices = (between(X[rows], self.support_, self.mean_, self.unit_) for rows in parts)
        return np.concatenate([matrix @ self.coef_ + self.intercept_ for matrix in matrices])

    def portable(self, x: Expression) -> Any:
        if not len(self.support_):
            return 0 * x.sum() + self.intercept_
        row = kernel_named(self.kernel).portable(x, self.support_, self.mean_, self.unit_)
        return row @ self.coef_ + self.intercept_

    def predict_from_gram(
        self, gram: Floats, y: Floats, held_out: int, context: FitContext
    ) -> Floats:
        matrix = self._checked_kernel().from_gram(gram, len(y), self.width)
        return train_tube(matrix[: len(y)], y, self.C, self.epsilon).scores(matrix[len(y) :])

    def _checked_kernel(self) -> Kernel:
        check_positive("C", self.C)
        check_positive("epsilon", self.epsilon)
        return kernel_named(self.kernel)
