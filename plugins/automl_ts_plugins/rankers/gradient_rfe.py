"""Gradient-based SVM-RFE, the second stage of the two-stage method (Cho et al., 2009)."""

import numpy as np

from automl_ts.arrays import Floats
from automl_ts_plugins.classifiers.solvers.pairwise import train
from automl_ts_plugins.rankers.elimination import Elimination, Splits
from automl_ts_plugins.rankers.subset import Subset, contests


class GradientRfe(Elimination):
    """Drops the feature whose axis is furthest from the decision function's gradient.

    The worth is 1 − (2 / π) × the mean angle between the two at the support vectors.
    """

    def worth(self, subset: Subset, splits: Splits) -> Floats:
        X, y = subset.X, subset.y
        machines = train(subset.matrix, y, self.C)
        rivals, _, weights = contests(machines, subset.matrix, np.arange(len(y)))
        slope = subset.kernel.slope(subset.argument)
        total, count = np.zeros(X.shape[1]), 0
        for rival, weight in zip(rivals.T, weights.swapaxes(0, 1), strict=True):
            support = machines.duals[np.arange(len(y)), rival] > 0
            pull = (weight * slope)[support]
            gradients = pull @ X
            if subset.kernel.radial:
                gradients -= pull.sum(axis=1, keepdims=True) * X[support]
            lengths = np.linalg.norm(gradients, axis=1)
            cosines = np.abs(gradients[lengths > 0]) / lengths[lengths > 0, None]
            total += np.arcsin(np.minimum(cosines, 1)).sum(axis=0)
            count += len(cosines)
        return 2 / np.pi * total / max(count, 1)
