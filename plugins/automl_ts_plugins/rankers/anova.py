"""One-way analysis of variance, feature by feature."""

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.bases import Ranker
from automl_ts.plugin.context import FitContext
from automl_ts_plugins.kernels import blocks


class Anova(Ranker):
    """Ranks by the share of a feature's variance that lies between classes.

    That is the order of the F statistic, but it stays finite with one case per class.
    """

    def order(self, X: Floats, y: Ints, context: FitContext) -> Ints:
        members = (y == np.arange(y.max() + 1)[:, None]).astype(np.float64)
        mean = X.mean(axis=0, dtype=np.float64)
        sums, total = np.zeros((len(members), len(mean))), np.zeros(len(mean))
        for rows in blocks(*X.shape):
            centred = X[rows] - mean
            sums += members[:, rows] @ centred
            total += np.einsum("ij,ij->j", centred, centred)
        between = 1 / np.bincount(y) @ sums**2
        share = np.divide(between, total, out=np.full_like(total, -1), where=np.ptp(X, axis=0) > 0)
        return np.argsort(-share, kind="stable")
