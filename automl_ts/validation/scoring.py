"""Finds a metric: one of a task's own, or one of scikit-learn's scorers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.errors import UserError, unknown
from automl_ts.validation.classification import Classification
from automl_ts.validation.decision import Decision
from automl_ts.validation.losses import Losses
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


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores (cases, width) outputs against `y`, after the decision that a model would make.

    `counts` is how often each case counts, which a bootstrap varies. `weights` is how much each
    counts besides, as a log's window does for the rows that it stands for.
    """

    task: Task
    metric: Metric
    y: Array
    decision: Decision = field(default_factory=Decision)
    weights: Floats | float = 1.0

    @classmethod
    def of_classes(cls, metric: str, y: Ints) -> Self:
        """For probabilities that need no decision, of classes that are counted from 0."""
        task = Classification(np.arange(max(2, y.max() + 1)))
        return cls(task, task.metric(metric), y)

    def score(self, outputs: Floats, counts: Floats | None = None) -> float:
        return self.metric.score(self.decision(outputs), self.y, self.weights * self.counts(counts))

    def loss(self, outputs: Floats, counts: Floats | None = None) -> float:
        """What trials are compared by."""
        losses = self.losses(outputs[None]).by_trial(self.shares(counts), self.counts(counts))
        return float(losses[0])

    def mean_loss(self, outputs: Floats) -> float:
        """The mean of each case's own loss. Unlike an area, it is sound on a handful of cases."""
        return float(self.losses(outputs[None]).by_case[0] @ self.shares())

    def losses(self, outputs: Floats) -> Losses:
        """The losses of (trials, cases, width) outputs."""
        return self.metric.losses(self.decision(outputs), self.task.targets(self.y))

    def shares(self, counts: Floats | None = None) -> Floats:
        """Each case's share of the loss."""
        weights = self._shares * self.counts(counts)
        return np.asarray(weights / weights.sum())

    def counts(self, counts: Floats | None = None) -> Floats:
        return np.ones(len(self.y)) if counts is None else counts

    def chance(self) -> float:
        """The score of the best constant guess."""
        counts = self.weights * self.counts()
        guess = self.metric.best_constant(self.task.targets(self.y), counts)
        return self.metric.score(np.tile(guess, (len(self.y), 1)), self.y, counts)

    @cached_property
    def _shares(self) -> Floats:
        return self.metric.weights(self.y, self.weights * self.counts())
