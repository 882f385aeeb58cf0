"""Elimination by information complexity, ICOMP_PERF-RFE (Bozdogan and Baek, 2018)."""

from dataclasses import replace

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_choice
from automl_ts_plugins.heads.solvers.targets import Numbers, Targets, inner_splits
from automl_ts_plugins.limits import ONE_BY_ONE
from automl_ts_plugins.rankers.elimination import ActiveFeatures, Elimination, Splits

INNER_FOLDS = 5


class IcompRfe(Elimination):
    """Drops the feature whose removal leaves the lowest information complexity, ICOMP_PERF.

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
        mode: str = "robust",
        covariance: str = "within",
        refit: bool = False,
        random_state: int = 0,
        task: str | None = None,
    ) -> None:
        super().__init__(keep, kernel, C, random_state, task)
        self.mode = mode
        self.covariance = covariance
        self.refit = refit

    def order(self, X: Floats, y: Array, context: FitContext) -> Ints:
        check_choice("mode", self.mode, ("robust", "paper"))
        check_choice("covariance", self.covariance, ("within", "total"))
        return super().order(X, y, context)

    def splits(self, targets: Targets, context: FitContext) -> Splits:
        robust = self.mode == "robust"
        held_out = inner_splits(targets, context, INNER_FOLDS, self.random_state) if robust else []
        return held_out or super().splits(targets, context)

    def importance(self, subset: ActiveFeatures, splits: Splits) -> Floats:
        X, y = subset.X, subset.targets.classes
        margins = (self._margins_by_refit if self.refit else self._margins_by_update)(
            subset, splits
        )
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

    def _margins_by_update(self, subset: ActiveFeatures, splits: Splits) -> Floats:
        """Return each judged case's worst margin without each feature, as (cases, features)."""
        margins, weights = self._held_out_margins(subset, splits)
        judged = np.concatenate([held for _, held in splits])
        losses = subset.losses(weights)
        return np.hstack([(margins[:, :, None] - b)[judged].min(axis=1) for b in losses])

    def _margins_by_refit(self, subset: ActiveFeatures, splits: Splits) -> Floats:
        judged = np.concatenate([held for _, held in splits])
        features = range(subset.X.shape[1])
        smaller = (replace(subset, X=np.delete(subset.X, j, axis=1)) for j in features)
        return np.column_stack([self._held_out_margins(s, splits)[0][judged, 0] for s in smaller])

    def _held_out_margins(self, subset: ActiveFeatures, splits: Splits) -> tuple[Floats, Floats]:
        """Return each case's margins and their weights, from the split that holds it out."""
        parts = [
            subset.targets.machine(subset.matrix, self.C, rows).margins(subset.matrix, held)
            for rows, held in splits
        ]
        weights = np.zeros((len(subset.X), *parts[0][2].shape[1:]))
        margins = np.zeros(weights.shape[:2])
        for (_, held), (_, margin, weight) in zip(splits, parts, strict=True):
            margins[held], weights[held] = margin, weight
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
