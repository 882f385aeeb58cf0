"""A metric, applied to one set of cases."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.validation.tasks.classification import Classification
from automl_ts.validation.tasks.decision import Decision
from automl_ts.validation.tasks.losses import Losses
from automl_ts.validation.tasks.metric import Metric
from automl_ts.validation.tasks.task import Task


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
