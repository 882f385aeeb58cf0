"""Gradient-based SVM-RFE, the second stage of the two-stage method (Cho et al., 2009)."""

import numpy as np

from automl_ts.arrays import Floats
from automl_ts_plugins.rankers.elimination import Elimination, Splits
from automl_ts_plugins.rankers.subset import Subset


class GradientRfe(Elimination):
    """Drops the feature whose axis is furthest from the decision function's gradient.

    The worth is 1 − (2 / π) × the mean angle between the two at the support vectors.
    """

    def worth(self, subset: Subset, splits: Splits) -> Floats:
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
