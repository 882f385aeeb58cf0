"""Tasks, metrics, groups, splits and the estimate of performance on new cases."""

from automl_ts.validation.classification import Classification
from automl_ts.validation.decision import Decision
from automl_ts.validation.groups import Dependence, known_groups
from automl_ts.validation.metric import Metric
from automl_ts.validation.regression import Regression
from automl_ts.validation.scoring import METRICS, TASK_TYPES, Scorer, metric_for
from automl_ts.validation.splits import Fold, Splits, hold_out, subsample
from automl_ts.validation.task import Scores, Task

__all__ = [
    "METRICS",
    "TASK_TYPES",
    "Classification",
    "Decision",
    "Dependence",
    "Fold",
    "Metric",
    "Regression",
    "Scorer",
    "Scores",
    "Splits",
    "Task",
    "hold_out",
    "known_groups",
    "metric_for",
    "subsample",
]
