"""Chooses a run's splits. `strata` are what a split keeps in proportion, such as the classes."""

from dataclasses import replace

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.validation.splits.contiguous import assign_folds
from automl_ts.validation.splits.dependence import Dependence, classes_of
from automl_ts.validation.splits.splits import Fold, Splits

FOLDS = 5
HOLDOUT_FROM, HOLDOUT_CASES = 2000, 3000
"""Past the first number of cases, folds are slow. A holdout needs no more than the second."""
HOLDOUT_UNITS = 300
"""The fewest in a holdout. They give an accuracy to within 6 points."""


def default_splits(y: Array, strata: Ints, dependence: Dependence, seed: int) -> Splits:
    """Five folds; or the last of five or more alone, if that has units enough and every class."""
    cases, groups = len(y), dependence.groups
    splits = in_folds(FOLDS, y, strata, dependence, seed)
    parts = min(cases / HOLDOUT_CASES, (groups.max() + 1) / (1.5 * HOLDOUT_UNITS))
    if cases <= HOLDOUT_FROM or not splits.folds:
        return splits
    finer = in_folds(int(np.ceil(parts)), y, strata, dependence, seed) if parts > FOLDS else splits
    last = finer.folds[-1]
    units = len(np.unique(groups[last.held_out]))
    if units < HOLDOUT_UNITS:
        return replace(splits, reason="One holdout would have too few independent units.")
    if not np.isin(strata[splits.scored], strata[last.held_out]).all():
        return replace(splits, reason="One holdout would leave a class unscored.")
    reason = f"One holdout of {units:,} independent units is enough."
    return Splits((last,), splits.fitted, "holdout", reason)


def in_folds(count: int, y: Array, strata: Ints, dependence: Dependence, seed: int) -> Splits:
    fold_of = assign_folds(strata, dependence.groups, count, seed, dependence.jumps)
    splits = Splits.of_numbers(fold_of, "folds", "Every case is held out in turn.")
    classes = classes_of(y)
    if len(np.unique(classes[splits.scored])) < min(2, classes.max() + 1):
        return Splits((), splits.fitted, "none", "No two classes have a case to spare.")
    return replace(splits, folds=tuple(dependence.purged(fold, classes) for fold in splits.folds))


def cognition_splits(fold: Fold) -> Splits:
    return Splits((fold,), fold.trained, "cognition", "A cognition set was given.")
