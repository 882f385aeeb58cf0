"""Ridge regression on class indicators, which tunes its own penalty and probabilities."""

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.bases import FeatureClassifier
from automl_ts.plugin.context import FitContext
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.classifiers.calibration import softmax
from automl_ts_plugins.classifiers.solvers.landmarks import embed
from automl_ts_plugins.classifiers.solvers.leave_out import Ridge, solve_dual, solve_primal
from automl_ts_plugins.classifiers.solvers.narrow_ridge import solve_narrow
from automl_ts_plugins.classifiers.solvers.wide_ridge import solve_wide
from automl_ts_plugins.kernels import centre_and_unit, kernel_named
from automl_ts_plugins.limits import EXACT_CASES


class RidgeClassifier(FeatureClassifier):
    """Linear or kernel ridge. The penalty and the softmax scale are chosen on left-out groups.

    Args:
        kernel: "linear", "cauchy" or "gaussian".
        width: the kernel's width, relative to the features' total variance.

    Attributes:
        support_: the cases that a kernel compares with; None for the linear kernel.
        coef_: (features, or cases of `support_`, classes).
        alpha_: the penalty, relative to the total variance for the linear kernel.
        scale_: what multiplies the class scores in the softmax.
    """

    def __init__(self, kernel: str = "linear", width: float = 1.0, random_state: int = 0) -> None:
        self.kernel = kernel
        self.width = width
        self.random_state = random_state

    def learn(self, X: Floats, y: Ints, context: FitContext) -> None:
        self.mean_, self.unit_ = centre_and_unit(X, self.width)
        self.support_: Floats | None = None
        solve = self._solve_linear if self.kernel == "linear" else self._solve_kernel
        ridge = solve(X, y, context.groups)
        self.coef_, self.intercept_ = ridge.coef, ridge.intercept
        self.alpha_, self.scale_ = ridge.alpha, ridge.scale

    def probabilities(self, X: Floats) -> Floats:
        parts = product_chunks(len(X), len(self.coef_))
        scores = [self._design(X[rows]) @ self.coef_ for rows in parts]
        return softmax(np.vstack(scores) + self.intercept_, self.scale_)

    def predict_proba_from_gram(
        self, gram: Floats, y: Ints, held_out: int, context: FitContext
    ) -> Floats:
        trained = len(gram) - held_out
        kernel = kernel_named(self.kernel).from_gram(gram, trained, self.width)
        ridge = solve_dual(kernel[:trained], np.unique(y, return_inverse=True)[1], context.groups)
        return softmax(kernel[trained:] @ ridge.coef + ridge.intercept, ridge.scale)

    def _design(self, X: Floats) -> Floats:
        if self.support_ is None:
            return X - self.mean_
        return kernel_named(self.kernel).between(X, self.support_, self.mean_, self.unit_)

    def _solve_linear(self, X: Floats, y: Ints, groups: Ints | None) -> Ridge:
        """A solution for centred features."""
        cases, features = X.shape
        if cases > EXACT_CASES:
            solve = solve_narrow if features <= EXACT_CASES else solve_wide
            ridge = solve(X, y, groups, self.random_state)
            coef, alpha = ridge.coef, ridge.alpha / self.unit_
        elif features < cases:
            ridge = solve_primal(X, y, groups)
            coef, alpha = ridge.coef, ridge.alpha / self.unit_
        else:
            ridge = solve_dual(
                kernel_named("linear").between(X, X, self.mean_, self.unit_), y, groups
            )
            columns = product_chunks(features, cases)
            parts = [(X[:, c] - self.mean_[c]).T @ ridge.coef for c in columns]
            coef, alpha = np.vstack(parts) / self.unit_, ridge.alpha
        return Ridge(coef.astype(X.dtype), np.bincount(y) / cases, alpha, ridge.scale)

    def _solve_kernel(self, X: Floats, y: Ints, groups: Ints | None) -> Ridge:
        kernel = kernel_named(self.kernel)
        if len(X) <= EXACT_CASES:
            self.support_ = X.copy()
            return solve_dual(kernel.between(X, X, self.mean_, self.unit_), y, groups)
        features, self.support_, basis = embed(X, kernel, self.mean_, self.unit_, self.random_state)
        ridge = solve_narrow(features, y, groups, self.random_state)
        return Ridge(basis @ ridge.coef, ridge.intercept, ridge.alpha, ridge.scale)
