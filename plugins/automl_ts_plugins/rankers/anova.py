"""One-way analysis of variance, feature by feature."""

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.bases import Ranker
from automl_ts.plugin.context import FitContext
from automl_ts_plugins.chunks import chunks

TALL = 64  # The fewest cases in a chunk. Each chunk has to update a sum for every class.


class Anova(Ranker):
    """Ranks by the share of a feature's variance that lies between classes.

    That is the order of the F statistic, but it stays finite with one case per class.
    """

    def order(self, X: Floats, y: Ints, context: FitContext) -> Ints:
        members = (y == np.arange(y.max() + 1)[:, None]).astype(np.float64)
        strips = chunks(X.shape[1], min(len(X), TALL))
        shares = [share_between(X[:, columns], members) for columns in strips]
        return np.argsort(-np.concatenate(shares), kind="stable")


def share_between(X: Floats, members: Floats) -> Floats:
    """Each column's share, or -1 if it is constant. `members` marks each class's cases in a row."""
    mean = X.mean(axis=0, dtype=np.float64)
    sums, total = np.zeros((len(members), len(mean))), np.zeros(len(mean))
    varies = np.zeros(len(mean), bool)
    for rows in chunks(*X.shape):
        centred = X[rows] - mean
        sums += members[:, rows] @ centred
        total += np.einsum("ij,ij->j", centred, centred)
        varies |= (X[rows] != X[0]).any(axis=0)
    between = 1 / members.sum(axis=1) @ sums**2
    return np.asarray(np.divide(between, total, out=np.full_like(total, -1), where=varies))
