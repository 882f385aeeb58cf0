"""Folds that keep neighbours together: each stratum is cut into consecutive blocks."""

from collections.abc import Iterable

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask

ALWAYS_TRAINED = -1
REACH = 0.25
"""A cut moves by less than this share of a fold, to where neighbours differ most."""


def assign_folds(
    strata: Array, groups: Array | None, count: int, seed: int, jumps: Floats | None = None
) -> Ints:
    """Give each case a fold below `count`; some folds stay empty when groups are few.

    A group that holds all of a stratum is `ALWAYS_TRAINED`: held out, it could only be wrong.

    Args:
        groups: kept whole, and sorted in the order of acquisition. None makes each row a group.
        seed: deals the groups that form no blocks: those of several strata, or of a small one.
        jumps: for each case, how much its group differs from the one before in its stratum.
    """
    group_of, members = stratum_counts(strata, groups)
    shares, sizes = members / members.sum(axis=0), members.sum(axis=1)
    group_jumps = np.zeros(len(members))
    group_jumps[group_of] = 0 if jumps is None else jumps
    fold_of = np.full(len(members), ALWAYS_TRAINED)
    filled, tie_break = np.zeros((count, members.shape[1])), np.zeros(count)

    placed = 0
    for stratum, column in enumerate(members.T):
        if len(own := np.flatnonzero(column == sizes)) >= count:
            fold_of[own] = blocks(sizes[own], group_jumps[own], count, placed % count)
            filled[:, stratum] = np.bincount(fold_of[own], shares[own, stratum])
            placed += int(sizes[own].sum())

    rest = np.random.default_rng(seed).permutation(np.flatnonzero(fold_of == ALWAYS_TRAINED))
    rest = rest[np.argsort(-sizes[rest], kind="stable")]
    for group in rest[shares[rest].max(axis=1) < 1]:
        fold = fold_of[group] = np.argmin(filled @ members[group] + tie_break)
        filled[fold] += shares[group]
        tie_break[fold] += 1e-12 * sizes[group]
    return fold_of[group_of]


def split(
    strata: Array, groups: Array | None, count: int, seed: int, jumps: Floats | None = None
) -> list[tuple[Ints, Ints]]:
    """Up to `count` pairs of (training rows, held-out rows); none if nothing can be held out."""
    folds = assign_folds(strata, groups, count, seed, jumps)
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds != ALWAYS_TRAINED])
    ]


def blocks(sizes: Array, jumps: Floats, count: int, phase: int = 0) -> Ints:
    """Number at least `count` items into `count` consecutive blocks of about equal total size.

    `phase` shifts the rounding, so that the odd cases of many strata go to different blocks.
    """
    starts, total = np.cumsum(sizes) - sizes, sizes.sum()
    cuts = [0]
    for block in range(1, count):
        choices = np.arange(cuts[-1] + 1, len(sizes) - count + block + 1)
        offsets = np.abs(starts[choices] - (block * total + phase) // count)
        near = (offsets < REACH * total / count) | (offsets == offsets.min())
        cuts.append(choices[near][np.lexsort((offsets[near], -jumps[choices[near]]))[0]])
    return np.searchsorted(cuts, np.arange(len(sizes)), side="right") - 1


def stratum_counts(strata: Array, groups: Array | None) -> tuple[Ints, Array]:
    """Each case's group number, and the (groups, strata) table of counts."""
    codes = np.unique(strata, return_inverse=True)[1]
    groups = np.arange(len(codes)) if groups is None else groups
    group_of = np.unique(groups, return_inverse=True)[1]
    members = np.zeros((group_of.max() + 1, codes.max() + 1))
    np.add.at(members, (group_of, codes), 1)
    return group_of, members


def connected_groups(count: int, first: Ints, second: Ints) -> Ints:
    """A number per case, shared by all that the pairs join, and rising with their first case."""
    root = np.arange(count)
    while (apart := root[first] != root[second]).any():
        one, other = root[first[apart]], root[second[apart]]
        np.minimum.at(root, np.maximum(one, other), np.minimum(one, other))
        while (root[root] != root).any():
            root = root[root]
    return np.unique(root, return_inverse=True)[1]


def merge_groups(*groupings: Array) -> Ints:
    """The groups in which cases are together if any of the groupings has them together."""
    leaders = []
    for groups in groupings:
        _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
        leaders.append(first[group_of])
    cases = np.arange(len(groupings[0]))
    return connected_groups(len(cases), np.tile(cases, len(leaders)), np.concatenate(leaders))


def largest_share(groups: Ints, strata: Ints) -> Array:
    """For each case, the largest share of any one stratum that its group holds."""
    pairs, counts = np.unique(groups * (strata.max() + 1) + strata, return_counts=True)
    group, stratum = np.divmod(pairs, strata.max() + 1)
    shares = np.zeros(groups.max() + 1)
    np.maximum.at(shares, group, counts / np.bincount(strata)[stratum])
    return np.asarray(shares[groups])


GROUPS_PER_STRATUM = 5
MOST_STRATA = 20


def range_strata(y: Floats, groups: Ints | None = None) -> Ints:
    """Quantiles of the groups' mean targets, numbered from 0.

    Each has several groups, since a group that held all of a stratum would never be held out.
    """
    group_of = group_numbers(groups, len(y))
    # Rounded, so that the last bits of a mean, which depend on the units, decide no tie.
    means = np.round(np.bincount(group_of, y) / np.bincount(group_of) / (np.ptp(y) or 1), 9)
    ranks = np.argsort(np.argsort(means, stable=True))
    count = min(max(len(means) // GROUPS_PER_STRATUM, 1), MOST_STRATA)
    return np.asarray(ranks * count // len(means))[group_of]


ENOUGH_HELD_OUT = 2000


def group_numbers(groups: Ints | None, cases: int) -> Ints:
    """Each case's group, counted from 0. Without groups, each case is its own."""
    return np.arange(cases) if groups is None else np.unique(groups, return_inverse=True)[1]


def complete_splits(splits: Iterable[tuple[Ints, Ints]], classes: Ints) -> list[tuple[Ints, Ints]]:
    """The splits that train on every class, until enough cases have been held out."""
    chosen, held_out = [], 0
    for trained, held in splits:
        is_complete = np.bincount(classes[trained], minlength=classes.max() + 1).all()
        if held_out < ENOUGH_HELD_OUT and is_complete:
            chosen.append((trained, _thinned(held)))
            held_out += len(held)
    return chosen


def quick_holdout(classes: Ints, groups: Ints | None, seed: int) -> tuple[Mask, Ints]:
    """One split of large data: (which cases to train on, the rows to judge by).

    The last groups of each class are held out. A case is not judged if its class went with them.
    """
    fold_of = assign_folds(classes, groups, max(5, len(classes) // ENOUGH_HELD_OUT), seed)
    trained = fold_of != max(fold_of.max(), 0)
    return trained, _thinned(np.flatnonzero(~trained & np.isin(classes, classes[trained])))


def has_class_elsewhere(classes: Ints, group_of: Ints) -> Mask:
    """The cases whose class occurs in another group. Left out, the rest could only be wrong."""
    count = classes.max() + 1
    pairs = np.unique(group_of * count + classes)
    return np.asarray(np.bincount(pairs % count)[classes] > 1)


def balanced_sample(classes: Ints, size: int, seed: int) -> Ints:
    """Sorted rows: `size` of them, taken from the classes in turn, and one or more of each."""
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], stable=True)]
    turn = np.arange(len(classes)) - np.searchsorted(classes[by_class], classes[by_class])
    return np.sort(by_class[np.argsort(turn, stable=True)[: max(size, classes.max() + 1)]])


def _thinned(rows: Ints) -> Ints:
    """Evenly spaced rows, where there are over twice as many as are needed."""
    return rows[:: max(1, len(rows) // ENOUGH_HELD_OUT)]
