"""Finds a task or a metric by its name, and applies a metric to one set of cases."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.errors import UserError, unknown
from automl_ts.validation.classification import Classification
from automl_ts.validation.decision import Decision
from automl_ts.validation.metric import Metric
from automl_ts.validation.regression import Regression
from automl_ts.validation.sklearn_scorers import (
    ClassScorer,
    NumberScorer,
    is_custom,
    scorer_names,
    scores_numbers,
)
from automl_ts.validation.task import Task

TASK_TYPES: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}
METRICS = {metric.name: metric for task in TASK_TYPES.values() for metric in task.metrics}


def check_metric(name: str) -> None:
    """Raise a `UserError` unless the name is that of a built-in metric or of a scorer."""
    if not (name in METRICS or is_custom(name) or name in scorer_names()):
        raise unknown("metric", name, [*METRICS, *scorer_names()])


def check_suits(task: Task, name: str) -> None:
    """Refuse a scorer of the other task, which might well give a number, but a meaningless one."""
    if not (name in METRICS or is_custom(name)) and scores_numbers(name) == task.has_classes:
        own = ", ".join(metric.name for metric in task.metrics)
        raise UserError(f"The metric {name} is not for {task.name}. Choose one such as: {own}.")


def metric_named(name: str) -> Metric:
    """Return a metric that can describe and format a stored score, though not compute one."""
    if name in METRICS:
        return METRICS[name]
    return NumberScorer(name) if scores_numbers(name) else ClassScorer(name)


def metric_for(
    task: Task, choice: str | Callable[..., float] | None, y: Array, counts: Floats
) -> Metric:
    """Return the metric for a run on these targets. None chooses the task's default."""
    if choice is None or (isinstance(choice, str) and choice in METRICS):
        metric = task.metric(choice)
    else:
        metric = ClassScorer(choice) if task.has_classes else NumberScorer(choice, task.predictions)
    return metric.for_targets(task.classes, y, counts)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores outputs of shape (cases, width) against the targets of one set of cases.

    The methods take optional `counts`, which say how often a bootstrap drew each case.

    Attributes:
        task: the kind of target.
        metric: what to compute.
        y: the cases' targets, as the task encodes them.
        decision: what a model would do to its outputs. It is applied before scoring.
        weights: each case's fixed weight, such as the number of rows that a window stands for.
    """

    task: Task
    metric: Metric
    y: Array
    decision: Decision = field(default_factory=Decision)
    weights: Floats | float = 1.0

    def score(self, outputs: Floats, counts: Floats | None = None) -> float:
        """Return the metric's value."""
        return self.metric.score(self.decision(outputs), self.y, self.weights * self.counts(counts))

    def loss(self, outputs: Floats, counts: Floats | None = None) -> float:
        """Return the loss by which trials are compared."""
        return float(self.losses(outputs[None])[0] @ self.shares(counts))

    def losses(self, outputs: Floats) -> Floats:
        """Return each trial's loss on each case, from outputs of shape (trials, cases, width)."""
        targets = self.task.targets(self.y)
        return np.array([self.metric.loss.of_cases(own, targets) for own in self.decision(outputs)])

    def shares(self, counts: Floats | None = None) -> Floats:
        """Return each case's share of the loss. The shares sum to 1."""
        weights = self._loss_weights * self.counts(counts)
        return np.asarray(weights / weights.sum())

    def counts(self, counts: Floats | None = None) -> Floats:
        """Return the counts that were given, or else a count of 1 for every case."""
        return np.ones(len(self.y)) if counts is None else counts

    def chance(self) -> float:
        """Return the score of the best constant guess."""
        counts = self.weights * self.counts()
        guess = self.metric.best_constant(self.task.targets(self.y), counts)
        return self.metric.score(np.tile(guess, (len(self.y), 1)), self.y, counts)

    @cached_property
    def _loss_weights(self) -> Floats:
        return self.metric.weights(self.y, self.weights * self.counts())
