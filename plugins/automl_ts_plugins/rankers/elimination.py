"""Recursive feature elimination under a support vector machine."""

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.bases import Ranker
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_positive
from automl_ts.plugin.splits import balanced_sample
from automl_ts_plugins.heads.solvers.targets import Targets, targets_for
from automl_ts_plugins.kernels import kernel_named
from automl_ts_plugins.limits import ONE_BY_ONE, RANKED_CASES
from automl_ts_plugins.rankers.subset import Subset

HALVED_ABOVE = 1000

Splits = list[tuple[Ints, Ints]]


class Elimination(Ranker):
    """Fit, drop the features of least `worth`, and repeat.

    Args:
        keep: how many features to pass on, or with a float below 1, what share of them.
        kernel: any of `svm`'s kernels.
        C: the price of a case inside the margin.
    """

    def __init__(
        self, keep: float = 10, kernel: str = "cauchy", C: float = 1.0, random_state: int = 0
    ) -> None:
        self.keep = keep
        self.kernel = kernel
        self.C = C
        self.random_state = random_state

    def worth(self, subset: Subset, splits: Splits) -> Floats:
        """One number per feature of the subset. The lowest goes first."""
        raise NotImplementedError

    def splits(self, targets: Targets, context: FitContext) -> Splits:
        """The (training, judged) rows that every round's `worth` receives."""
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
                -self.worth(Subset(X[:, active], targets, kernel, unit), splits), stable=True
            )
            left = _survivors(len(active))
            dropped.append(active[best[left:]])
            active = np.sort(active[best[:left]])
        return np.concatenate([active, *reversed(dropped)])


def _survivors(count: int) -> int:
    if count > HALVED_ABOVE:
        return count // 2
    return max(ONE_BY_ONE, int(0.85 * count)) if count > ONE_BY_ONE else count - 1
