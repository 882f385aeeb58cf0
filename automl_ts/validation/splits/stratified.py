"""Random draws that keep the strata in proportion."""

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.validation.splits.contiguous import stratum_counts


def hold_out(y: Array, groups: Array | None, share: float, seed: int) -> tuple[Ints, Ints]:
    """(training rows, held-out rows), with about `share` of each stratum, in whole groups."""
    group_of, members = stratum_counts(y, groups)
    total = members.sum(axis=0)
    wanted = np.floor(total * share)
    shortfall = round(total.sum() * share - wanted.sum())
    wanted[np.argsort(wanted - total * share, kind="stable")[:shortfall]] += 1
    taken = np.zeros_like(total)
    held = np.zeros(len(members), dtype=bool)
    for group in np.random.default_rng(seed).permutation(len(members)):
        counts = members[group]
        comes_closer = counts @ counts < 2 * counts @ (wanted - taken)
        if comes_closer and np.all(taken + counts < total):
            held[group] = True
            taken += counts
    return np.flatnonzero(~held[group_of]), np.flatnonzero(held[group_of])


def subsample(y: Array, size: int, seed: int) -> Ints:
    """Sorted rows: `size` of them in the classes' proportions, and one or more of each class."""
    order = np.random.default_rng(seed).permutation(len(y))
    turn = np.empty(len(y))
    classes = np.unique(y)
    for label in classes:
        rows = order[y[order] == label]
        turn[rows] = np.arange(len(rows)) / len(rows)
    return np.sort(np.argsort(turn, kind="stable")[: max(size, len(classes))])
