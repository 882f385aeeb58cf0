"""The base classes of the ridge and support vector heads, which differ only in their solvers."""

from typing import Annotated, Any

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.bases import FeatureClassifier, FeatureRegressor
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Positive, check_parameters, one_of
from automl_ts.plugin.portable import Expression, softmax
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.heads.targets import Classes, Numbers, Solution, Targets
from automl_ts_plugins.kernels import KERNELS, Kernel, centre_and_unit, embed
from automl_ts_plugins.limits import EXACT_CASES


class KernelHead:
    """A head that scores a case by its kernel values with some of the training cases.

    Up to `EXACT_CASES`, it is fitted on the kernel matrix of all cases. Beyond that, it is a linear
    model of Nyström features, which compare each case with a sample of landmarks.

    Attributes:
        mean_, unit_: the centre of the features, and the divisor of the kernel's argument.
        support_: the training cases that have a coefficient, or the landmarks.
        coef_: a row for each case of `support_`, and a column for each output.
    """

    def __init__(
        self,
        kernel: Annotated[str, one_of(KERNELS)] = "linear",
        width: Positive = 1.0,
        random_state: int = 0,
    ) -> None:
        self.kernel = kernel
        self.width = width
        self.random_state = random_state

    def _solve_dual(self, matrix: Floats, targets: Targets, context: FitContext) -> Solution:
        """Return the solution for the kernel matrix of the training cases."""
        raise NotImplementedError

    def _solve_large(self, features: Floats, targets: Targets, context: FitContext) -> Solution:
        """Return the linear solution for the Nyström features of many cases."""
        raise NotImplementedError

    def _kernel(self) -> Kernel:
        return KERNELS[self.kernel]

    def _learn(self, X: Floats, targets: Targets, context: FitContext) -> Solution:
        """Set the fitted attributes, and return the solver's solution."""
        self.mean_, self.unit_ = centre_and_unit(X, self.width)
        if len(X) <= EXACT_CASES:
            matrix = self._kernel().between(X, X, self.mean_, self.unit_)
            solution = self._solve_dual(matrix, targets, context)
            used = solution.coef.any(axis=1)
            self.support_: Any = X[used]
            self.coef_ = solution.coef[used]
        else:
            features, self.support_, basis = embed(
                X, self._kernel(), self.mean_, self.unit_, self.random_state
            )
            solution = self._solve_large(features, targets, context)
            self.coef_ = basis @ solution.coef
        self.intercept_ = solution.intercept
        return solution

    def _solution(self) -> Solution:
        return Solution(self.coef_, self.intercept_)

    def _design(self, X: Floats) -> Floats:
        return self._kernel().between(X, self.support_, self.mean_, self.unit_)

    def _scores(self, X: Floats) -> Floats:
        parts = product_chunks(len(X), len(self.coef_) + np.size(self.intercept_))
        return np.concatenate([self._solution().scores(self._design(X[rows])) for rows in parts])

    def _portable_scores(self, x: Expression) -> Any:
        if not len(self.support_):
            return 0 * x.sum() + self.intercept_
        row = self._kernel().portable(x, self.support_, self.mean_, self.unit_)
        return self._solution().scores(row)

    def _scores_from_gram(self, gram: Floats, targets: Targets, context: FitContext) -> Any:
        """Fit on the cases that have targets, and return the other cases' scaled scores."""
        check_parameters(self)
        trained = len(targets.y)
        matrix = self._kernel().from_gram(gram, trained, self.width)
        solution = self._solve_dual(matrix[:trained], targets, context)
        return solution.scale * solution.scores(matrix[trained:])


class KernelClassifier(KernelHead, FeatureClassifier):
    """A kernel head whose probabilities are a softmax of its class scores, times `scale_`."""

    def learn(self, X: Floats, y: Ints, context: FitContext) -> None:
        self.scale_ = self._learn(X, Classes(y), context).scale

    def probabilities(self, X: Floats) -> Any:
        return softmax(self.scale_ * self._scores(X))

    def portable(self, x: Expression) -> Any:
        return softmax(self.scale_ * self._portable_scores(x))

    def predict_proba_from_gram(
        self, gram: Floats, y: Ints, held_out: int, context: FitContext
    ) -> Any:
        classes = Classes(np.unique(y, return_inverse=True)[1])
        return softmax(self._scores_from_gram(gram, classes, context))


class KernelRegressor(KernelHead, FeatureRegressor):
    """A kernel head whose only score is the predicted number."""

    def learn(self, X: Floats, y: Floats, context: FitContext) -> None:
        self._learn(X, Numbers(y), context)

    def predictions(self, X: Floats) -> Floats:
        return self._scores(X).ravel()

    def portable(self, x: Expression) -> Any:
        return self._portable_scores(x).reshape()

    def predict_from_gram(self, gram: Floats, y: Floats, held_out: int, context: FitContext) -> Any:
        return self._scores_from_gram(gram, Numbers(y), context).ravel()
