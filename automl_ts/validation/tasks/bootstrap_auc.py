"""Every trial's area under the ROC curve, for any resampling of the cases."""

import numpy as np
from scipy import sparse

from automl_ts.arrays import Floats, Ints


class BootstrapAuc:
    """Ranks (trials, cases, classes) probabilities once, since no resampling changes the ranks.

    Each trial puts the cases in places: class by class, and within one by its own probability. A
    case of another class that outranks a place also outranks those of that class before it.
    """

    def __init__(self, probabilities: Floats, y: Ints) -> None:
        self._y, self._classes = y, probabilities.shape[2]
        own = probabilities[:, np.arange(len(y)), y]
        self._order = np.lexsort((own, np.broadcast_to(y, own.shape)))
        starts = np.searchsorted(np.sort(y), np.arange(self._classes + 1))
        self._firsts = starts[np.sort(y)]
        ranked = np.take_along_axis(own, self._order, axis=1)
        blocks = [_rivals(p, row, y, starts) for p, row in zip(probabilities, ranked, strict=True)]
        self._rivals = sparse.vstack(blocks, format="csr")

    def __call__(self, counts: Floats) -> Floats:
        """The mean over classes, when each case counts `counts` times."""
        sizes = np.bincount(self._y, counts, self._classes)
        pairs = sizes * (counts.sum() - sizes)
        if not pairs.any():
            return np.full(len(self._order), 0.5)
        shares = counts / np.where(pairs > 0, pairs, np.inf)[self._y] / np.count_nonzero(pairs)
        totals = np.pad(shares[self._order].cumsum(axis=1), ((0, 0), (1, 0)))
        outranked = totals[:, 1:] - totals[:, self._firsts]
        rivals = (self._rivals @ counts).reshape(outranked.shape)
        return np.asarray(1 - (rivals * outranked).sum(axis=1))


def _rivals(probabilities: Floats, ranked: Floats, y: Ints, starts: Ints) -> sparse.csr_array:
    """(places, cases): the last place of each other class that a case outranks. A tie is half."""
    places, cases = [], []
    for label, column in enumerate(probabilities.T):
        own = ranked[starts[label] : starts[label + 1]]
        for side in ("left", "right"):
            below = np.searchsorted(own, column, side)
            cases.append(np.flatnonzero((below > 0) & (y != label)))
            places.append(starts[label] + below[cases[-1]] - 1)
    cells = np.concatenate(places), np.concatenate(cases)
    return sparse.csr_array((np.full(len(cells[0]), 0.5), cells), shape=(len(y), len(y)))
