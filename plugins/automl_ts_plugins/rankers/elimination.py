"""Recursive feature elimination under a support vector machine, and two criteria for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_positive
from automl_ts.plugin.ranker import Ranker
from automl_ts.plugin.splits import balanced_sample
from automl_ts_plugins.chunks import chunks, product_chunks
from automl_ts_plugins.heads.solvers.targets import Targets, targets_for
from automl_ts_plugins.kernels import KERNELS, Kernel, kernel_named
from automl_ts_plugins.limits import ONE_BY_ONE, RANKED_CASES

EXACT_VALUES = 1 << 24  # Above this many cases² × features, a removal's effect is approximated.


@dataclass(frozen=True)
class ActiveFeatures:
    """The features that are left in one round of elimination, and their kernel matrix.

    Attributes:
        X: the standardised features, as (cases, features).
        targets: the classes or numbers to predict.
        kernel: a function of one number for each pair of cases, its argument.
        unit: what that argument is divided by.
    """

    X: Floats
    targets: Targets
    kernel: Kernel
    unit: float

    @cached_property
    def argument(self) -> Floats:
        inner = self.X @ self.X.T
        return self.kernel.argument(inner, inner.diagonal(), inner.diagonal()) / self.unit

    @cached_property
    def matrix(self) -> Floats:
        return np.asarray(self.kernel.value(self.argument))

    def losses(self, weights: Floats) -> Iterator[Floats]:
        """Yield how far `weights[a, m] @ K[a]` falls without each feature, at a fixed kernel width.

        The result is (cases, m, features), for one block of features after another. Removing a
        feature takes one term out of the kernel's argument. The effect is computed exactly or, if
        there are too many features for any one to matter much, to first order.
        """
        X = self.X / np.sqrt(self.unit)
        if self.kernel is not KERNELS["linear"] and len(X) * X.size <= EXACT_VALUES:
            yield self._exact_losses(X.astype(np.float32), weights.astype(np.float32))
            return
        pull = weights * self.kernel.slope(self.argument)[:, None]
        total, flat = pull.sum(axis=2, keepdims=True), pull.reshape(-1, len(X))
        for columns in product_chunks(X.shape[1], len(flat)):
            x = X[:, columns]
            shape = (len(X), -1, x.shape[1])
            cross = x[:, None] * (flat @ x).reshape(shape)
            if self.kernel.radial:
                yield total * x[:, None] ** 2 - 2 * cross + (flat @ x**2).reshape(shape)
            else:
                yield cross

    def _exact_losses(self, X: Floats, weights: Floats) -> Floats:
        argument = self.argument.astype(np.float32)[:, None]
        columns = np.ascontiguousarray(X.T)
        losses = np.empty((*weights.shape[:2], X.shape[1]))
        for rows in chunks(len(X), 2 * X.size):
            own = X[rows, :, None]
            terms = (own - columns) ** 2 if self.kernel.radial else own * columns
            change = self.kernel.value(argument[rows]) - self.kernel.value(argument[rows] - terms)
            losses[rows] = weights[rows] @ change.mT
        return losses


HALVED_ABOVE = 1000  # With more features than this, a round drops half of them.

Splits = list[tuple[Ints, Ints]]


class Elimination(Ranker):
    """Base class for rankers that fit an SVM, drop the least important features, and repeat.

    Args:
        keep: the number of features to keep or, as a float below 1, their share.
        kernel: any kernel of `svm`.
        C: the SVM's penalty for a case inside the margin.
        random_state: the seed for subsampling large data.
        task: "classification" or "regression", for use outside a recipe. See `Ranker`.
    """

    def __init__(
        self,
        keep: float = 10,
        kernel: str = "cauchy",
        C: float = 1.0,
        random_state: int = 0,
        task: str | None = None,
    ) -> None:
        super().__init__(keep, task)
        self.kernel = kernel
        self.C = C
        self.random_state = random_state

    def importance(self, subset: ActiveFeatures, splits: Splits) -> Floats:
        """Return a number for each active feature. The lowest is dropped first."""
        raise NotImplementedError

    def splits(self, targets: Targets, context: FitContext) -> Splits:
        """Return the (training, judged) rows that `importance` receives in every round."""
        rows = np.arange(len(targets.y))
        return [(rows, rows)]

    def order(self, X: Floats, y: Array, context: FitContext) -> Ints:
        kernel = kernel_named(self.kernel)
        check_positive("C", self.C)
        if context.task == "classification" and not y.any():
            raise ValueError("A ranker needs two classes or more, but y has one class.")
        targets = targets_for(y, context)
        rows = balanced_sample(targets.classes, RANKED_CASES, self.random_state)
        X, targets = X[rows].astype(np.float64, copy=False), targets.take(rows)
        splits = self.splits(targets, context.take(rows))
        varies = np.ptp(X, axis=0) > 0
        X -= X.mean(axis=0)
        X /= np.where(varies, X.std(axis=0), 1)
        active, dropped = np.flatnonzero(varies), [np.flatnonzero(~varies)]
        while len(active) > 1:
            # A linear machine has no width to follow the features, so it keeps the textbook's C.
            unit = 1 if self.kernel == "linear" else len(active)
            best = np.argsort(
                -self.importance(ActiveFeatures(X[:, active], targets, kernel, unit), splits),
                stable=True,
            )
            left = _count_to_keep(len(active))
            dropped.append(active[best[left:]])
            active = np.sort(active[best[:left]])
        return np.concatenate([active, *reversed(dropped)])


def _count_to_keep(count: int) -> int:
    if count > HALVED_ABOVE:
        return count // 2
    return max(ONE_BY_ONE, int(0.85 * count)) if count > ONE_BY_ONE else count - 1


class SvmRfe(Elimination):
    """SVM-RFE (Guyon et al., 2002) with any kernel. It takes the arguments of `Elimination`.

    It drops the feature whose removal lowers ‖w‖² least, summed over all pairs of classes. With
    the multipliers u held fixed that fall is (u'Ku − u'K₋ⱼu) / 2, or wⱼ² / 2 if K is linear.

    >>> SvmRfe(keep=1).fit([[0, 0], [1, 0], [0, 1], [1, 1]], list("aabb")).ranking_.tolist()
    [2, 1]
    """

    def importance(self, subset: ActiveFeatures, splits: Splits) -> Floats:
        products = subset.targets.machine(subset.matrix, self.C).products()
        losses = subset.losses(products[:, None])
        return np.concatenate([block.sum(axis=(0, 1)) / 2 for block in losses])


class GradientRfe(Elimination):
    """Gradient-based SVM-RFE (Cho et al., 2009). It takes the arguments of `Elimination`.

    It drops the feature whose axis is furthest from the gradient of the decision function. The
    importance is 1 − (2 / π) × the mean angle between the two at the support vectors.

    >>> GradientRfe(keep=1).fit([[0, 0], [1, 0], [0, 1], [1, 1]], list("aabb")).ranking_.tolist()
    [2, 1]
    """

    def importance(self, subset: ActiveFeatures, splits: Splits) -> Floats:
        X, machine = subset.X, subset.targets.machine(subset.matrix, self.C)
        supports, _, weights = machine.margins(subset.matrix, np.arange(len(X)))
        slope = subset.kernel.slope(subset.argument)
        total, count = np.zeros(X.shape[1]), 0
        for support, weight in zip(supports.T, weights.swapaxes(0, 1), strict=True):
            pull = (weight * slope)[support]
            gradients = pull @ X
            if subset.kernel.radial:
                gradients -= pull.sum(axis=1, keepdims=True) * X[support]
            lengths = np.linalg.norm(gradients, axis=1)
            cosines = np.abs(gradients[lengths > 0]) / lengths[lengths > 0, None]
            total += np.arcsin(np.minimum(cosines, 1)).sum(axis=0)
            count += len(cosines)
        return 2 / np.pi * total / max(count, 1)
