"""Finds a metric: one of a task's own, or one of scikit-learn's scorers."""

from collections.abc import Callable

from automl_ts.arrays import Array, Floats
from automl_ts.errors import UserError, unknown
from automl_ts.validation.tasks.classification import Classification
from automl_ts.validation.tasks.metric import Metric
from automl_ts.validation.tasks.regression import Regression
from automl_ts.validation.tasks.sklearn_scorers import (
    ClassScorer,
    NumberScorer,
    is_custom,
    scorer_names,
    scores_numbers,
)
from automl_ts.validation.tasks.task import Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}
METRICS = {metric.name: metric for task in TASKS.values() for metric in task.metrics}


def check_metric(name: str) -> None:
    if not (name in METRICS or is_custom(name) or name in scorer_names()):
        raise unknown("metric", name, [*METRICS, *scorer_names()])


def check_suits(task: Task, name: str) -> None:
    """A scorer of the other task may well give a number, but one that means nothing."""
    is_number = not len(task.classes)
    if not (name in METRICS or is_custom(name)) and scores_numbers(name) != is_number:
        own = ", ".join(metric.name for metric in task.metrics)
        raise UserError(f"The metric {name} is not for {task.name}. Choose one such as: {own}.")


def metric_named(name: str) -> Metric:
    """Enough of it to put a stored score into words."""
    return METRICS.get(name) or ClassScorer(name)


def metric_for(
    task: Task, choice: str | Callable[..., float] | None, y: Array, counts: Floats
) -> Metric:
    """For a run on these targets. None chooses the task's default."""
    if choice is None or (isinstance(choice, str) and choice in METRICS):
        metric = task.metric(choice)
    else:
        metric = (
            ClassScorer(choice) if len(task.classes) else NumberScorer(choice, task.predictions)
        )
    return metric.for_targets(task.classes, y, counts)
