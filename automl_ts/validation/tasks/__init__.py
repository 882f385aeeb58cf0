"""What is predicted, and how predictions are scored. The rest of the engine knows neither."""

from automl_ts.validation.tasks.classification import Classification
from automl_ts.validation.tasks.decision import Decision
from automl_ts.validation.tasks.lookup import METRICS, TASKS
from automl_ts.validation.tasks.metric import Metric
from automl_ts.validation.tasks.regression import Regression
from automl_ts.validation.tasks.scorer import Scorer
from automl_ts.validation.tasks.task import Scores, Task

__all__ = [
    "METRICS",
    "TASKS",
    "Classification",
    "Decision",
    "Metric",
    "Regression",
    "Scorer",
    "Scores",
    "Task",
]
