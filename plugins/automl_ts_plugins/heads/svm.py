"""Support vector classification and regression, with six kernels."""

from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Positive
from automl_ts_plugins.heads.kernel_heads import KernelClassifier, KernelRegressor
from automl_ts_plugins.heads.solvers.svm import (
    EPSILON,
    UNTUNED_SCALE,
    Machines,
    solve_hinge,
    solve_tube,
    train,
)
from automl_ts_plugins.heads.solvers.targets import Solution, Targets, calibrate, inner_splits

INNER_FOLDS = 3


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
