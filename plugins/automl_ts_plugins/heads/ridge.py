"""Linear and kernel ridge regression, which tunes its own penalty."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin import portable
from automl_ts.plugin.bases import FeatureClassifier, FeatureRegressor
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.portable import Expression
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.heads.solvers.calibration import softmax
from automl_ts_plugins.heads.solvers.ridge import (
    NormalEquations,
    Ridge,
    solve_dual,
    solve_narrow,
    solve_primal,
    solve_wide,
)
from automl_ts_plugins.heads.solvers.targets import Classes, Numbers, Targets
from automl_ts_plugins.kernels import Kernel, centre_and_unit, embed, kernel_named
from automl_ts_plugins.limits import EXACT_CASES

# The scatter matrix of this many features takes 1 GB.
_MOST_RELEARNT_FEATURES = 2**14


class _Ridge:
    """The base of both ridge heads. The penalty is chosen on left-out groups.

    Attributes:
        support_: the cases that a kernel compares with; None for the linear kernel.
        coef_: a row for each feature or case of `support_`, and a column for each output.
        alpha_: the penalty, relative to the total variance for the linear kernel.
    """

    kernel: str
    width: float
    random_state: int
    coef_: Floats
    alpha_: float

    def coefficients(self) -> Floats | None:
        return self.coef_ if self.support_ is None else None

    def relearn(self, batches: Iterable[tuple[Floats, Array]], first_cases: int) -> int:
        """Fit a linear ridge again on many batches of cases, and return how many there were."""
        if self.support_ is not None or len(self.mean_) > _MOST_RELEARNT_FEATURES:
            return 0
        equations, classes = (
            NormalEquations(self.mean_, self.coef_.shape[1]),
            getattr(self, "classes_", None),
        )
        for X, y in batches:
            equations.add(X, y[:, None] if classes is None else y[:, None] == classes)
        # Independent cases would keep the penalty, and copies would multiply it. The windows of a
        # log lie between the two.
        growth = np.sqrt(equations.cases / first_cases)
        coef, self.intercept_ = equations.solve(self.alpha_ * self.unit_ * growth)
        self.coef_ = coef.astype(self.coef_.dtype)
        return equations.cases

    def _kernel(self) -> Kernel:
        return kernel_named(self.kernel)

    def _learn(self, X: Floats, targets: Targets, groups: Ints | None) -> Ridge:
        self.mean_, self.unit_ = centre_and_unit(X, self.width)
        self.support_: Floats | None = None
        solve = self._solve_linear if self.kernel == "linear" else self._solve_kernel
        ridge = solve(X, targets, groups)
        self.coef_, self.intercept_, self.alpha_ = ridge.coef, ridge.intercept, ridge.alpha
        return ridge

    def _scores(self, X: Floats) -> Floats:
        parts = product_chunks(len(X), len(self.coef_))
        return np.vstack([self._design(X[rows]) @ self.coef_ for rows in parts]) + self.intercept_

    def _portable_scores(self, x: Expression) -> Any:
        if self.support_ is None:
            return x @ self.coef_ + (self.intercept_ - self.mean_ @ self.coef_)
        similarities = self._kernel().portable(x, self.support_, self.mean_, self.unit_)
        return similarities @ self.coef_ + self.intercept_

    def _scores_from_gram(
        self, gram: Floats, targets: Targets, groups: Ints | None
    ) -> tuple[Floats, float]:
        """Fit on the cases that have targets, and return the other cases' scores and scale."""
        trained = len(targets.y)
        kernel = self._kernel().from_gram(gram, trained, self.width)
        ridge = solve_dual(kernel[:trained], targets, groups)
        return kernel[trained:] @ ridge.coef + ridge.intercept, ridge.scale

    def _design(self, X: Floats) -> Floats:
        if self.support_ is None:
            # In a wider type, every call would have to convert all of the coefficients.
            return X - self.mean_.astype(self.coef_.dtype, copy=False)
        return self._kernel().between(X, self.support_, self.mean_, self.unit_)

    def _solve_linear(self, X: Floats, targets: Targets, groups: Ints | None) -> Ridge:
        """Return a solution that applies to centred features."""
        cases, features = X.shape
        if cases > EXACT_CASES:
            solve = solve_narrow if features <= EXACT_CASES else solve_wide
            ridge = solve(X, targets, groups, self.random_state)
            coef, alpha = ridge.coef, ridge.alpha / self.unit_
        elif features < cases:
            ridge = solve_primal(X, targets, groups)
            coef, alpha = ridge.coef, ridge.alpha / self.unit_
        else:
            ridge = solve_dual(
                self._kernel().between(X, X, self.mean_, self.unit_), targets, groups
            )
            columns = product_chunks(features, cases)
            parts = [(X[:, c] - self.mean_[c]).T @ ridge.coef for c in columns]
            coef, alpha = np.vstack(parts) / self.unit_, ridge.alpha
        return Ridge(coef, targets.columns.mean(axis=0), alpha, ridge.scale)

    def _solve_kernel(self, X: Floats, targets: Targets, groups: Ints | None) -> Ridge:
        kernel = self._kernel()
        if len(X) <= EXACT_CASES:
            self.support_ = X.copy()
            return solve_dual(kernel.between(X, X, self.mean_, self.unit_), targets, groups)
        features, self.support_, basis = embed(X, kernel, self.mean_, self.unit_, self.random_state)
        ridge = solve_narrow(features, targets, groups, self.random_state)
        return replace(ridge, coef=basis @ ridge.coef)


class RidgeClassifier(_Ridge, FeatureClassifier):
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

    def __init__(self, kernel: str = "linear", width: float = 1.0, random_state: int = 0) -> None:
        self.kernel = kernel
        self.width = width
        self.random_state = random_state

    def learn(self, X: Floats, y: Ints, context: FitContext) -> None:
        self.scale_ = self._learn(X, Classes(y), context.groups).scale
        if self.support_ is None:
            self.coef_ = self.coef_.astype(X.dtype)  # Features times classes can fill a model file.

    def probabilities(self, X: Floats) -> Floats:
        return softmax(self._scores(X), self.scale_)

    def portable(self, x: Expression) -> Any:
        return portable.softmax(self.scale_ * self._portable_scores(x))

    def predict_proba_from_gram(
        self, gram: Floats, y: Ints, held_out: int, context: FitContext
    ) -> Floats:
        classes = Classes(np.unique(y, return_inverse=True)[1])
        return softmax(*self._scores_from_gram(gram, classes, context.groups))


class RidgeRegressor(_Ridge, FeatureRegressor):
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
        self, kernel: str = "linear", width: float = 1.0, trend: float = 30.0, random_state: int = 0
    ) -> None:
        self.kernel = kernel
        self.width = width
        self.trend = trend
        self.random_state = random_state

    def learn(self, X: Floats, y: Floats, context: FitContext) -> None:
        self._learn(X, Numbers(y), context.groups)

    def predictions(self, X: Floats) -> Floats:
        return self._scores(X)[:, 0]

    def portable(self, x: Expression) -> Any:
        return self._portable_scores(x).reshape()

    def predict_from_gram(
        self, gram: Floats, y: Floats, held_out: int, context: FitContext
    ) -> Floats:
        return self._scores_from_gram(gram, Numbers(y), context.groups)[0][:, 0]

    def _kernel(self) -> Kernel:
        if not 0 <= self.trend < np.inf:
            raise ValueError(f"trend must be 0 or more, not {self.trend!r}.")
        kernel = super()._kernel()
        return replace(kernel, trend=self.trend) if kernel.radial else kernel
