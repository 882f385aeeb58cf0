"""Stratified splits that keep every group whole."""

import numpy as np

from automl_ts.arrays import Array, Ints

ALWAYS_TRAINED = -1


def assign_folds(y: Array, groups: Array | None, count: int, seed: int) -> Ints:
    """Give each case a fold below `count`; some folds stay empty when groups are few.

    A group that holds all of a class is `ALWAYS_TRAINED`: held out, it could only be wrong.
    """
    group_of, members = _class_counts(y, groups)
    shares = members / members.sum(axis=0)
    order = np.random.default_rng(seed).permutation(len(members))
    order = order[np.argsort(-members.sum(axis=1)[order], kind="stable")]
    fold_of = np.full(len(members), ALWAYS_TRAINED)
    filled = np.zeros((count, members.shape[1]))
    tie_break = np.zeros(count)
    for group in order[shares.max(axis=1)[order] < 1]:
        fold = fold_of[group] = np.argmin(filled @ members[group] + tie_break)
        filled[fold] += shares[group]
        tie_break[fold] += 1e-12 * members[group].sum()
    return fold_of[group_of]


def split(y: Array, groups: Array | None, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Up to `count` pairs of (training rows, held-out rows); none if nothing can be held out."""
    folds = assign_folds(y, groups, count, seed)
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds != ALWAYS_TRAINED])
    ]


def hold_out(y: Array, groups: Array | None, share: float, seed: int) -> tuple[Ints, Ints]:
    """(training rows, held-out rows), with about `share` of each class held out."""
    group_of, members = _class_counts(y, groups)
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


def _class_counts(y: Array, groups: Array | None) -> tuple[Ints, Array]:
    """Each case's group number, and the (groups, classes) table of counts."""
    codes = np.unique(y, return_inverse=True)[1]
    group_of = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    members = np.zeros((group_of.max() + 1, codes.max() + 1))
    np.add.at(members, (group_of, codes), 1)
    return group_of, members
