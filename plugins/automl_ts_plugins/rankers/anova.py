"""One-way analysis of variance, feature by feature."""

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.ranker import Ranker
from automl_ts_plugins.chunks import chunks
from automl_ts_plugins.heads.targets import targets_for

LEAST_CHUNK_CASES = 64  # Each chunk updates a sum for every class, so tiny ones are slow.


class Anova(Ranker):
    """Ranks features by the share of their variance that the target explains.

    For classes this gives the order of the F statistic, but stays finite with one case in each
    class. For a number, the share is the squared correlation. It takes the arguments of `Ranker`.

    >>> Anova(keep=1, task="regression").fit([[5, 1], [0, 2], [4, 3]], [10, 20, 30]).ranking_
    array([2, 1])
    """

    def order(self, X: Floats, y: Array, context: FitContext) -> Ints:
        columns = targets_for(y, context).columns
        # A number is one contrast. Indicators need no centring, since the features are centred.
        contrasts = (columns - columns.mean() if context.task == "regression" else columns).T.copy()
        strips = chunks(X.shape[1], min(len(X), LEAST_CHUNK_CASES))
        shares = [share_explained(X[:, strip], contrasts) for strip in strips]
        return np.argsort(-np.concatenate(shares), kind="stable")


def share_explained(X: Floats, contrasts: Floats) -> Floats:
    """Return the share of each column's variance along orthogonal contrasts, or -1 if constant."""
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
