"""Every way in which cases are split, from arrays alone."""

from automl_ts.validation.splits.binding import bound_together, merged
from automl_ts.validation.splits.chosen import check_cv, chosen_splits
from automl_ts.validation.splits.contiguous import ALWAYS_TRAINED, assign_folds, split
from automl_ts.validation.splits.dependence import Dependence, find_dependence, find_repeats
from automl_ts.validation.splits.schemes import cognition_splits, default_splits
from automl_ts.validation.splits.splits import Fold, Splits
from automl_ts.validation.splits.stratified import hold_out, subsample

__all__ = [
    "ALWAYS_TRAINED",
    "Dependence",
    "Fold",
    "Splits",
    "assign_folds",
    "bound_together",
    "check_cv",
    "chosen_splits",
    "cognition_splits",
    "default_splits",
    "find_dependence",
    "find_repeats",
    "hold_out",
    "merged",
    "split",
    "subsample",
]
