"""Groups and folds, from arrays alone. Components use them to tune themselves without a leak.

The engine cuts a run's folds with the same functions. Each stratum is cut into consecutive blocks,
because neighbouring cases tend to share a sample, a day or a drift. Wherever `classes` is an
argument, it counts from 0, and a numeric target counts as one class.
"""

from collections.abc import Iterable

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask

ALWAYS_TRAINED = -1
REACH = 0.25
"""A cut may move by up to this share of a fold, to fall where neighbours differ most."""


def assign_folds(
    strata: Array, groups: Array | None, count: int, seed: int, jumps: Floats | None = None
) -> Ints:
    """Return each case's fold. Some folds stay empty if there are few groups.

    A group that holds all of a stratum gets `ALWAYS_TRAINED`, since nothing could predict it.

    Args:
        strata: what every fold keeps in proportion, such as the classes.
        groups: what is kept whole, numbered in the order of acquisition. None makes each case its
            own group.
        count: the number of folds.
        seed: deals out the groups that span several strata, and those of small strata.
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


def split(strata: Array, groups: Array | None, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Return the training and held-out rows of each fold that `assign_folds` fills."""
    folds = assign_folds(strata, groups, count, seed)
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds != ALWAYS_TRAINED])
    ]


def blocks(sizes: Array, jumps: Floats, count: int, phase: int = 0) -> Ints:
    """Cut `count` or more items into `count` consecutive blocks of about equal total size.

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
    """Return each case's group number, and a table that counts the cases by group and stratum."""
    codes = np.unique(strata, return_inverse=True)[1]
    group_of = group_numbers(groups, len(codes))
    members = np.zeros((group_of.max() + 1, codes.max() + 1))
    np.add.at(members, (group_of, codes), 1)
    return group_of, members


def merge_groups(*groupings: Array) -> Ints:
    """Return groups in which cases are together if any of the groupings has them together.

    The groups are numbered in order of their first case.

    >>> merge_groups(np.array(["b", "b", "a", "c"]), np.array([1, 2, 3, 2])).tolist()
    [0, 0, 1, 0]
    """
    leaders = []
    for groups in groupings:
        _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
        leaders.append(first[group_of])
    if len(leaders) == 1:
        return np.unique(leaders[0], return_inverse=True)[1]
    from scipy.sparse import coo_array, csgraph  # Predicting should not wait for SciPy.

    count = len(groupings[0])
    pairs = np.tile(np.arange(count), len(leaders)), np.concatenate(leaders)
    links = coo_array((np.ones(len(pairs[0]), bool), pairs), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], dtype=np.int64)


def largest_share(groups: Ints, strata: Ints) -> Array:
    """Return, for each case, the largest share of any one stratum that its group holds."""
    pairs, counts = np.unique(groups * (strata.max() + 1) + strata, return_counts=True)
    group, stratum = np.divmod(pairs, strata.max() + 1)
    shares = np.zeros(groups.max() + 1)
    np.maximum.at(shares, group, counts / np.bincount(strata)[stratum])
    return np.asarray(shares[groups])


GROUPS_PER_STRATUM = 5
MOST_STRATA = 20


def range_strata(y: Floats, groups: Ints | None = None) -> Ints:
    """Return strata for a numeric target: quantiles of the groups' means, numbered from 0.

    Each has several groups, since a group that held all of a stratum would never be held out.
    """
    group_of = group_numbers(groups, len(y))
    # Rounded, so that the last bits of a mean, which depend on the units, decide no tie.
    means = np.round(np.bincount(group_of, y) / np.bincount(group_of) / (np.ptp(y) or 1), 9)
    ranks = np.argsort(np.argsort(means, stable=True))
    count = min(max(len(means) // GROUPS_PER_STRATUM, 1), MOST_STRATA)
    return np.asarray(ranks * count // len(means))[group_of]


ENOUGH_HELD_OUT = 2000


def group_numbers(groups: Array | None, cases: int = 0) -> Ints:
    """Return each case's group, counted from 0. Without groups, each of the `cases` is its own."""
    return np.arange(cases) if groups is None else np.unique(groups, return_inverse=True)[1]


def complete_splits(splits: Iterable[tuple[Ints, Ints]], classes: Ints) -> list[tuple[Ints, Ints]]:
    """Return the splits that train on every class, until enough cases have been held out."""
    chosen, held_out = [], 0
    for trained, held in splits:
        is_complete = np.bincount(classes[trained], minlength=classes.max() + 1).all()
        if held_out < ENOUGH_HELD_OUT and is_complete:
            chosen.append((trained, _thinned(held)))
            held_out += len(held)
    return chosen


def quick_holdout(classes: Ints, groups: Ints | None, seed: int) -> tuple[Mask, Ints]:
    """Split large data once. Return a mask of the training cases, and the rows to score.

    The last groups of each class are held out. A case is not scored if its whole class is held out.
    """
    fold_of = assign_folds(classes, groups, max(5, len(classes) // ENOUGH_HELD_OUT), seed)
    trained = fold_of != max(fold_of.max(), 0)
    return trained, _thinned(np.flatnonzero(~trained & np.isin(classes, classes[trained])))


def has_class_elsewhere(classes: Ints, group_of: Ints) -> Mask:
    """Return whether each case's class occurs in another group too."""
    count = classes.max() + 1
    pairs = np.unique(group_of * count + classes)
    return np.asarray(np.bincount(pairs % count)[classes] > 1)


def balanced_sample(classes: Ints, size: int, seed: int) -> Ints:
    """Return `size` sorted rows, taken from the classes in turn, with one or more of each."""
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], stable=True)]
    turn = np.arange(len(classes)) - np.searchsorted(classes[by_class], classes[by_class])
    return np.sort(by_class[np.argsort(turn, stable=True)[: max(size, classes.max() + 1)]])


def _thinned(rows: Ints) -> Ints:
    """Return evenly spaced rows, if there are over twice as many as are needed."""
    return rows[:: max(1, len(rows) // ENOUGH_HELD_OUT)]
