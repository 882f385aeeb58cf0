"""Recursive feature elimination under a support vector machine, and three criteria for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Positive, one_of
from automl_ts.plugin.ranker import Ranker
from automl_ts.plugin.splits import balanced_sample
from automl_ts_plugins.chunks import chunks, product_chunks
from automl_ts_plugins.heads.svm import train
from automl_ts_plugins.heads.targets import Numbers, Targets, inner_splits, targets_for
from automl_ts_plugins.kernels import KERNELS, Kernel
from automl_ts_plugins.limits import ONE_BY_ONE, RANKED_CASES

EXACT_VALUES = 1 << 24  # Above this many cases² × features, a removal's effect is approximated.
HALVED_ABOVE = 1000  # With more features than this, a round drops half of them.
INNER_FOLDS = 5

Splits = list[tuple[Ints, Ints]]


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

    def losses(self, weights: Floats, rows: Ints | slice = slice(None)) -> Iterator[Floats]:
        """Yield how far `weights[a, m] @ K[a]` falls without each feature, at a fixed kernel width.

        The cases `a` are the `rows`. The result is (rows, m, features), for one block of features
        after another. Removing a feature takes one term out of the kernel's argument. The effect is
        computed exactly or, if there are too many features for any one to matter much, to first
        order.
        """
        X, argument = self.X / np.sqrt(self.unit), self.argument[rows]
        if self.kernel is not KERNELS["linear"] and len(X) * X.size <= EXACT_VALUES:
            yield self._exact_losses(
                *(a.astype(np.float32) for a in (X[rows], X, argument, weights))
            )
            return
        pull = weights * self.kernel.slope(argument)[:, None]
        total, flat = pull.sum(axis=2, keepdims=True), pull.reshape(-1, len(X))
        for columns in product_chunks(X.shape[1], len(flat)):
            x, own = X[:, columns], X[rows, None, columns]
            shape = (len(own), -1, x.shape[1])
            cross = own * (flat @ x).reshape(shape)
            if self.kernel.radial:
                yield total * own**2 - 2 * cross + (flat @ x**2).reshape(shape)
            else:
                yield cross

    def _exact_losses(self, cases: Floats, X: Floats, argument: Floats, weights: Floats) -> Floats:
        columns = np.ascontiguousarray(X.T)
        losses = np.empty((*weights.shape[:2], X.shape[1]))
        for rows in chunks(len(cases), 2 * X.size):
            own, whole = cases[rows, :, None], argument[rows, None]
            terms = (own - columns) ** 2 if self.kernel.radial else own * columns
            change = self.kernel.value(whole) - self.kernel.value(whole - terms)
            losses[rows] = weights[rows] @ change.mT
        return losses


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
        kernel: Annotated[str, one_of(KERNELS)] = "cauchy",
        C: Positive = 1.0,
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
            subset = ActiveFeatures(X[:, active], targets, KERNELS[self.kernel], unit)
            best = np.argsort(-self.importance(subset, splits), stable=True)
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
        products = train(subset.matrix, subset.targets, self.C).products()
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
        X, machine = subset.X, train(subset.matrix, subset.targets, self.C)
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


class IcompRfe(Elimination):
    """ICOMP_PERF-RFE (Bozdogan and Baek, 2018).

    It drops the feature whose removal leaves the lowest information complexity.

    Args:
        keep, kernel, C, random_state, task: as for `Elimination`.
        mode: how the lack of fit is measured. "paper" counts the mistakes on the training cases.
            "robust" takes the mean absolute residual of held-out decision values, clipped to ±1,
            and adds the complexity only once there are fewer features than cases. For a number,
            the two modes use the plain residuals of the training or the held-out cases.
        covariance: which covariance's complexity counts, that "within" classes or the "total".
        refit: whether to train the SVM again without each feature, instead of holding its
            multipliers fixed. This is far slower.

    >>> X = np.random.default_rng(0).normal(size=(40, 5))
    >>> IcompRfe(keep=1).fit(X, X[:, 3] > 0).get_support(indices=True).tolist()
    [3]
    """

    def __init__(
        self,
        keep: float = 10,
        kernel: str = "cauchy",
        C: float = 1.0,
        mode: Annotated[str, one_of(["robust", "paper"])] = "robust",
        covariance: Annotated[str, one_of(["within", "total"])] = "within",
        refit: bool = False,
        random_state: int = 0,
        task: str | None = None,
    ) -> None:
        super().__init__(keep, kernel, C, random_state, task)
        self.mode = mode
        self.covariance = covariance
        self.refit = refit

    def splits(self, targets: Targets, context: FitContext) -> Splits:
        robust = self.mode == "robust"
        held_out = inner_splits(targets, context, INNER_FOLDS, self.random_state) if robust else []
        return held_out or super().splits(targets, context)

    def importance(self, subset: ActiveFeatures, splits: Splits) -> Floats:
        X, y = subset.X, subset.targets.classes
        margins = self._margins_without_each(subset, splits)
        if isinstance(subset.targets, Numbers):
            errors = np.maximum(np.mean(margins**2, axis=0) / (subset.targets.y.var() or 1), 1e-6)
        elif self.mode == "paper":
            errors = np.maximum(4 * np.mean(margins <= 0, axis=0), 2 / len(y))  # half a mistake
        else:
            # Squared residuals also charge a feature for spreading the decision values. Where
            # classes overlap, the true features spread them most, and so may go first.
            errors = np.maximum(np.mean(1 - margins.clip(-1, 1), axis=0) ** 2, 1e-6)
        if self.mode == "robust" and X.shape[1] >= len(y):
            # A singular covariance's complexity is mostly chance, and it would drown the fit.
            return np.asarray(errors)
        if self.covariance == "within":
            members = y == np.arange(y.max() + 1)[:, None]
            X = X - (members @ X / np.bincount(y)[:, None])[y]
        return icomp(errors, complexities_without_each(X), len(y))

    def _margins_without_each(self, subset: ActiveFeatures, splits: Splits) -> Floats:
        """Return each judged case's worst margin without each feature, as (cases, features)."""
        if self.refit:
            features = range(subset.X.shape[1])
            smaller = (replace(subset, X=np.delete(subset.X, j, axis=1)) for j in features)
            return np.column_stack([self._margins(each, splits)[0][:, 0] for each in smaller])
        margins, weights = self._margins(subset, splits)
        losses = subset.losses(weights, rows=np.concatenate([held for _, held in splits]))
        return np.hstack([(margins[:, :, None] - block).min(axis=1) for block in losses])

    def _margins(self, subset: ActiveFeatures, splits: Splits) -> tuple[Floats, Floats]:
        """Return the judged cases' margins and their weights, one split after another."""
        parts = [
            train(subset.matrix, subset.targets, self.C, rows).margins(subset.matrix, held)
            for rows, held in splits
        ]
        _, margins, weights = map(np.concatenate, zip(*parts, strict=True))
        return margins, weights


def icomp(mean_squared_error: Floats, complexity: Floats, cases: int) -> Floats:
    """Return ICOMP_PERF: the lack of fit of Gaussian residuals, plus twice the complexity."""
    return np.asarray(cases * (np.log(2 * np.pi * mean_squared_error) + 1) + 2 * complexity)


def complexity(eigenvalues: Floats, h: int, cases: int) -> Floats:
    """Return the complexity C1F of an h × h covariance matrix, from its eigenvalues.

    Thomaz's stabilisation and the convex-sum estimator are applied first. The eigenvalues lie
    along the last axis, and any that are zero may be left out.
    """
    mean = eigenvalues.sum(axis=-1, keepdims=True) / h
    # Stabilisation raises every eigenvalue to the mean, so each becomes mean × (1 + excess).
    excess = np.maximum(eigenvalues / np.maximum(mean, 1e-12) - 1, 0)
    trace = h + excess.sum(axis=-1)
    beta = trace**2 / (h + (2 * excess + excess**2).sum(axis=-1))
    # rho = n / (n + k), with k = (h (1 + beta) − 2) / (h − beta) in the middle of its range.
    spread = cases * (h - beta)
    rho = spread / np.maximum(spread + h * (1 + beta) - 2, 1e-12)
    return np.asarray(rho**2 * h / 4 * (h / beta - 1))


def complexities_without_each(X: Floats) -> Floats:
    """Return the complexity of the covariance of centred features, leaving out each in turn."""
    cases, h = X.shape
    if h <= ONE_BY_ONE:
        others = np.nonzero(~np.eye(h, dtype=bool))[1].reshape(h, h - 1)
        minors = (X.T @ X)[others[:, :, None], others[:, None, :]]
        return complexity(np.linalg.eigvalsh(minors), h - 1, cases)
    # To first order, leaving out column x lowers the eigenvalue of X X' along u by (u · x)².
    if h < cases:
        values, vectors = np.linalg.eigh(X.T @ X)
        return complexity(values * (1 - vectors**2), h - 1, cases)
    values, vectors = np.linalg.eigh(X @ X.T)
    return complexity(values - (X.T @ vectors) ** 2, h - 1, cases)
