"""Every way in which cases are split, from arrays alone."""

from automl_ts.splits.stratified import ALWAYS_TRAINED, assign_folds, hold_out, split, subsample

__all__ = ["ALWAYS_TRAINED", "assign_folds", "hold_out", "split", "subsample"]
