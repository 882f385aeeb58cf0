"""The splits that a user asks for with `cv`."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.errors import UserError
from automl_ts.validation.splits.binding import largest_share
from automl_ts.validation.splits.contiguous import ALWAYS_TRAINED, blocks
from automl_ts.validation.splits.dependence import Dependence, classes_of
from automl_ts.validation.splits.schemes import FOLDS, in_folds
from automl_ts.validation.splits.splits import Fold, Splits

MOST_FOLDS = 500


def check_cv(cv: Any) -> None:
    if isinstance(cv, str):
        is_known = cv in ("groups", "time")
    elif isinstance(cv, Integral):
        is_known = 2 <= int(cv) <= MOST_FOLDS
    else:
        is_known = cv is None or hasattr(cv, "split") or isinstance(cv, Iterable)
    if not is_known:
        raise UserError(
            f"cv must be a number of folds from 2 to {MOST_FOLDS}, groups or time, or in Python a "
            f"scikit-learn splitter, not {cv!r}."
        )


def chosen_splits(
    cv: Any,
    y: Array,
    strata: Ints,
    dependence: Dependence,
    order: Ints,
    declared: Array | None,
    seed: int,
) -> Splits:
    """`order` has the rows in the order of acquisition, and `declared` the user's own groups."""
    if isinstance(cv, Integral):
        return in_folds(int(cv), y, strata, dependence, seed)
    classes, groups = classes_of(y), dependence.groups
    if not isinstance(cv, str):
        scheme, reason = "splitter", "The folds were given."
        folds = _from_splitter(cv, y, groups if declared is None else declared)
    elif cv == "groups":
        scheme, reason, folds = cv, "Each group is held out in turn.", _by_group(classes, groups)
    else:
        scheme, reason = cv, "Each fold trains only on earlier cases."
        folds = _by_time(classes, groups, order)
    purged = tuple(dependence.purged(fold, classes) for fold in folds)
    if not all(_can_train(fold, classes) for fold in purged):
        raise UserError(
            "A fold of this cv has too little to train on: one class at most, once the cases that "
            "depend on its held-out ones are left out. Use a cv that keeps groups whole, such as "
            "--cv 5 or, if the cases really are independent, pass --group none."
        )
    if any(len(kept.trained) < len(fold.trained) for kept, fold in zip(purged, folds, strict=True)):
        reason += " Cases that depend on held-out ones were left out of training."
    return Splits(purged, np.arange(len(y)), scheme, reason)


def _by_group(classes: Ints, groups: Ints) -> tuple[Fold, ...]:
    if groups.max() + 1 == len(groups):
        raise UserError("--cv groups needs groups. Name their column with --group.")
    if groups.max() >= MOST_FOLDS:
        raise UserError(
            f"--cv groups would make {groups.max() + 1:,} folds, and {MOST_FOLDS} is the most. "
            "--cv 10 keeps groups whole too."
        )
    fold_of = np.where(largest_share(groups, classes) < 1, groups, ALWAYS_TRAINED)
    return Splits.of_numbers(fold_of, "", "").folds


def _by_time(classes: Ints, groups: Ints, order: Ints) -> tuple[Fold, ...]:
    """Each block but the first is predicted from those before it. Cuts fall between groups."""
    changes = np.diff(groups[order], prepend=-1) != 0
    block = blocks(np.ones(len(order), int), 1.0 * changes, min(FOLDS + 1, len(order)))
    folds = [
        Fold(np.sort(order[block < number]), np.sort(order[block == number]))
        for number in range(1, block.max() + 1)
    ]
    folds = [fold for fold in folds if _can_train(fold, classes)]
    known = sum(np.isin(classes[fold.held_out], classes[fold.trained]).sum() for fold in folds)
    is_sorted = classes.max() > 0 and np.count_nonzero(np.diff(classes[order])) == classes.max()
    if is_sorted or not known:
        raise UserError(
            "--cv time trains on earlier cases, but here one class comes after another. Put the "
            "cases in the order of time, or leave --cv out: the default folds follow the order "
            "within each class."
        )
    return tuple(folds)


def _from_splitter(cv: Any, y: Array, groups: Array) -> tuple[Fold, ...]:
    rows = np.arange(len(y))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs: Iterator[Any] = (
                cv.split(rows[:, None], y, groups) if hasattr(cv, "split") else cv
            )
            folds = [
                Fold(np.unique(rows[trained]), np.unique(rows[held_out]))
                for trained, held_out in islice(pairs, MOST_FOLDS + 1)
            ]
    except (ValueError, TypeError, IndexError) as error:
        raise UserError(f"cv could not split these {len(y):,} cases: {error}") from error
    if not 0 < len(folds) <= MOST_FOLDS or not all(len(fold.held_out) for fold in folds):
        raise UserError(f"cv must give from 1 to {MOST_FOLDS} folds that each hold out a case.")
    return tuple(folds)


def _can_train(fold: Fold, classes: Ints) -> bool:
    return len(fold.trained) > 1 and bool(np.ptp(classes[fold.trained]) or not classes.any())
