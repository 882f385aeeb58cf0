"""Linear and kernel ridge regression, which tunes its own penalty."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import NonNegative
from automl_ts.plugin.portable import Expression
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.heads.kernel_heads import KernelClassifier, KernelHead, KernelRegressor
from automl_ts_plugins.heads.solvers.ridge import (
    NormalEquations,
    solve_dual,
    solve_narrow,
    solve_primal,
    solve_wide,
)
from automl_ts_plugins.heads.solvers.targets import Classes, Solution, Targets
from automl_ts_plugins.kernels import Kernel, centre_and_unit
from automl_ts_plugins.limits import EXACT_CASES

# The scatter matrix of this many features takes 1 GB.
_MOST_RELEARNT_FEATURES = 2**14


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
