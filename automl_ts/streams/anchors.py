"""Chooses the labelled rows whose windows are the cases of a search."""

import numpy as np

from automl_ts.arrays import Floats, Ints

MOST = 1800
"""Windows overlap, so more of them add little, and up to here all folds share one Gram matrix."""
LEAST_PER_CLASS = 100
BURST = 8
"""On a long log, anchors come in bursts of this many, within which smoothing can be judged."""


def choose_anchors(
    strata: Ints, closest: int, furthest: int, *, balanced: bool = False
) -> tuple[Ints, Floats]:
    """Sorted rows, and how many labelled rows each of them stands for.

    A rare class gets more than its share, so that short events are both learnt and scored.

    Args:
        strata: each row's class, or -1 where it is unlabelled.
        closest, furthest: the limits on the rows between neighbouring anchors.
        balanced: whether every class matters alike, which lifts the limit on a rare one's anchors.
    """
    sizes = np.bincount(strata + 1)[1:]
    total = min(MOST, sizes.sum() / closest)
    least = int(
        np.clip(total / (2 * np.count_nonzero(sizes)), 2, MOST if balanced else LEAST_PER_CLASS)
    )
    is_rare = sizes * total < least * sizes.sum()
    parts = [
        _evenly(np.flatnonzero(strata == code), least) for code in np.flatnonzero(is_rare * sizes)
    ]
    common = np.flatnonzero(np.r_[~is_rare, False][strata])
    count = int(min(MOST - sum(map(len, parts)), len(common) / closest))
    if count * furthest >= len(common):
        parts.append(_evenly(common, count))
    else:
        offsets = furthest * (np.arange(BURST) - BURST // 2)
        middles = _evenly(np.arange(len(common)), max(1, count // BURST))
        parts.append(common[np.clip(middles[:, None] + offsets, 0, len(common) - 1).ravel()])
    rows = np.unique(np.concatenate(parts))
    # Even spacing can fall in step with the labels, and pass over a whole class.
    for code in np.setdiff1d(np.flatnonzero(sizes), strata[rows]):
        rows = np.union1d(rows, _evenly(np.flatnonzero(strata == code), least))
    return rows, sizes[strata[rows]] / np.bincount(strata[rows])[strata[rows]]


def _evenly(rows: Ints, count: int) -> Ints:
    count = min(count, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)] if count else rows[:0]
