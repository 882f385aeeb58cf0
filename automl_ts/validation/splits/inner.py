"""The splits that a component makes within its own training cases, to tune itself.

`classes` counts from 0. Where the target is a number, all cases are of one class.
"""

from collections.abc import Iterable

import numpy as np

from automl_ts.arrays import Ints, Mask
from automl_ts.validation.splits.contiguous import assign_folds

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
