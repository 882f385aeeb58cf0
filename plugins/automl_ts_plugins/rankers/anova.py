"""One-way analysis of variance, feature by feature."""

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.bases import Ranker
from automl_ts.plugin.context import FitContext
from automl_ts_plugins.chunks import chunks
from automl_ts_plugins.heads.solvers.targets import targets_for

TALL = 64  # The fewest cases in a chunk. Each chunk has to update a sum for every class.


class Anova(Ranker):
    """Ranks by the share of a feature's variance that lies between classes.

    That is the order of the F statistic, but it stays finite with one case per class. For a
    number, the share is the squared correlation.
    """

    def order(self, X: Floats, y: Array, context: FitContext) -> Ints:
        columns = targets_for(y, context).columns
        # A number is one contrast. Indicators need no centring, since the features are centred.
        contrasts = (columns - columns.mean() if context.task == "regression" else columns).T.copy()
        strips = chunks(X.shape[1], min(len(X), TALL))
        shares = [share_explained(X[:, strip], contrasts) for strip in strips]
        return np.argsort(-np.concatenate(shares), kind="stable")


def share_explained(X: Floats, contrasts: Floats) -> Floats:
    """The share of each column's variance along orthogonal rows; -1 if the column is constant."""
    mean = X.mean(axis=0, dtype=np.float64)
    sums, total = np.zeros((len(contrasts), len(mean))), np.zeros(len(mean))
    varies = np.zeros(len(mean), bool)
    for rows in chunks(*X.shape):
        centred = X[rows] - mean
        sums += contrasts[:, rows] @ centred
        total += np.einsum("ij,ij->j", centred, centred)
        varies |= (X[rows] != X[0]).any(axis=0)
    explained = 1 / np.maximum(np.sum(contrasts**2, axis=1), 1e-300) @ sums**2
    return np.asarray(np.divide(explained, total, out=np.full_like(total, -1), where=varies))
