"""Folds that keep neighbours together: each stratum is cut into consecutive blocks."""

import numpy as np

from automl_ts.arrays import Array, Floats, Ints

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
