"""Chooses a run's splits. `strata` are what a split keeps in proportion, such as the classes."""

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.splits.splits import Fold, Splits
from automl_ts.splits.stratified import assign_folds, hold_out

FOLDS = 5
HOLDOUT_FROM = 2000
HOLDOUT_SHARE = 0.2
HOLDOUT_CASES = 3000


def default_splits(strata: Ints, groups: Ints, seed: int) -> Splits:
    cases = len(strata)
    if cases > HOLDOUT_FROM:
        fold = Fold(*hold_out(strata, groups, min(HOLDOUT_SHARE, HOLDOUT_CASES / cases), seed))
        # A few large groups may leave the holdout without some class; folds then serve better.
        if len(np.unique(strata[fold.held_out])) > max(1, 0.9 * strata.max()):
            reason = f"Past {HOLDOUT_FROM:,} cases, one holdout is enough."
            return Splits((fold,), np.arange(cases), "holdout", reason)
    fold_of = assign_folds(strata, groups, FOLDS, seed)
    splits = Splits.of_numbers(fold_of, "folds", "Every case is held out in turn.")
    if len(np.unique(strata[splits.scored])) < 2:
        return Splits((), splits.fitted, "none", "No two classes have a case to spare.")
    return splits


def cognition_splits(fold: Fold) -> Splits:
    return Splits((fold,), fold.trained, "cognition", "A cognition set was given.")
