"""Every way in which cases are split, from arrays alone."""

from automl_ts.splits.binding import bound_together
from automl_ts.splits.schemes import cognition_splits, default_splits
from automl_ts.splits.splits import Fold, Splits
from automl_ts.splits.stratified import ALWAYS_TRAINED, assign_folds, hold_out, split, subsample

__all__ = [
    "ALWAYS_TRAINED",
    "Fold",
    "Splits",
    "assign_folds",
    "bound_together",
    "cognition_splits",
    "default_splits",
    "hold_out",
    "split",
    "subsample",
]
