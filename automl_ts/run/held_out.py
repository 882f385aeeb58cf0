"""The model's answers for cases that it did not train on, and what they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.metrics import roc_curve

from automl_ts.arrays import Floats, Ints
from automl_ts.model import Model
from automl_ts.run.result import Result
from automl_ts.search.trial import Trial
from automl_ts.validation.classification import PerClass, confusion_of, per_class

# A case is suspect when another class is at least this many times as likely as its own.
_SUSPECT_ODDS = 2.0
_MOST_BINS, _LEAST_PER_BIN = 10, 30


def blended(model: Model, trials: Sequence[Trial]) -> Floats | None:
    """The held-out outputs before the model's decision; None if its members were not validated."""
    outputs = {trial.recipe: trial.outputs for trial in trials if trial.is_selectable}
    if not model.weights.keys() <= outputs.keys():
        return None
    return model.blended(np.asarray(outputs[recipe]) for recipe in model.weights)


def decided(result: Result) -> Floats | None:
    """The same, after it."""
    outputs = blended(result.model, result.trials)
    return None if outputs is None else result.model.decision(result.smoothed(outputs))


def with_intervals(result: Result) -> Result:
    """The result, with a model that knows how far its held-out answers were off."""
    if result.estimate is None or (outputs := decided(result)) is None:
        return result
    problem, model, rows = result.problem, result.model, result.problem.splits.scored
    seen = problem.metric.score(outputs, problem.y[rows], problem.weights[rows])
    # Only an error can scale the residuals. The ratio of two scores, such as R², may be anything.
    is_error = seen and not problem.metric.higher_is_better
    optimism = max(1.0, result.estimate.value / seen) if is_error else 1.0
    task = model.task.calibrated(outputs, problem.y[rows], problem.groups[rows], optimism)
    return replace(result, model=replace(model, task=task))


@dataclass(frozen=True)
class Suspect:
    """A case whose label the model doubts. Replicates share an id, but not a `number` (from 1)."""

    number: int
    case: str
    label: str
    label_probability: float
    predicted: str
    predicted_probability: float


@dataclass(frozen=True, eq=False)
class Roc:
    """One class against the rest: the `false` and `true` positive rates at each threshold."""

    false: Floats
    true: Floats
    thresholds: Floats

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.true, self.false))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The members' out-of-fold `probabilities`, blended. They chose them, so are optimistic."""

    classes: list[str]
    ids: list[str]
    rows: Ints
    y: Ints
    probabilities: Floats
    weights: Floats | float = 1.0

    @classmethod
    def of(cls, result: Result) -> Self | None:
        """None if the members were not validated."""
        if (outputs := decided(result)) is None:
            return None
        rows = result.problem.splits.scored
        return cls(
            [str(name) for name in result.model.classes.tolist()],
            result.problem.data.ids[rows].tolist(),
            rows,
            result.problem.y[rows],
            outputs,
            result.problem.weights[rows],
        )

    @cached_property
    def predicted(self) -> Ints:
        return np.asarray(self.probabilities.argmax(axis=1))

    @cached_property
    def confusion(self) -> Ints:
        """Counts by (true class, predicted class). Of a log, they are of rows."""
        weights = self.weights * np.ones(len(self.y))
        return np.rint(confusion_of(self.y, self.predicted, len(self.classes), weights)).astype(int)

    def class_scores(self) -> PerClass:
        """For each class that has a held-out case."""
        scores = per_class(self.confusion, self.classes)
        return {name: own for name, own in scores.items() if own["cases"]}

    def roc(self) -> dict[str, Roc]:
        """For each class that has held-out cases, but not all of them."""
        weights = np.broadcast_to(self.weights, self.y.shape)
        return {
            name: Roc(
                *roc_curve(self.y == code, self.probabilities[:, code], sample_weight=weights)
            )
            for code, name in enumerate(self.classes)
            if 0 < np.mean(self.y == code) < 1
        }

    def mix_ups(self, most: int) -> list[tuple[str, str, int]]:
        """The commonest errors, as (true class, predicted class, cases)."""
        errors = self.confusion - np.diag(self.confusion.diagonal())
        pairs = np.argwhere(errors)[np.argsort(-errors[errors > 0], kind="stable")[:most]]
        return [(self.classes[i], self.classes[j], int(errors[i, j])) for i, j in pairs]

    def calibration(self) -> tuple[Floats, Floats]:
        """Mean confidence, and the share that was right, in equally full bins of confidence."""
        confidence, right = self.probabilities.max(axis=1), self.predicted == self.y
        count = int(np.clip(len(right) // _LEAST_PER_BIN, 1, _MOST_BINS))
        edges = np.quantile(confidence, np.arange(1, count) / count)
        # By value, not by place: equal confidences must not be told apart by the cases' order.
        bins = np.unique(np.searchsorted(edges, confidence), return_inverse=True)[1]
        sizes = np.bincount(bins)
        return np.bincount(bins, confidence) / sizes, np.bincount(bins, right) / sizes

    def suspects(self, most: int) -> list[Suspect]:
        """The cases most likely to be mislabelled, the most doubted first."""
        own, best = self.probabilities[np.arange(len(self.y)), self.y], self.probabilities.max(1)
        doubted = np.flatnonzero(best >= _SUSPECT_ODDS * own)
        labels, answers = self.classes, self.predicted
        return [
            Suspect(
                self.rows[i] + 1,
                self.ids[i],
                labels[self.y[i]],
                own[i],
                labels[answers[i]],
                best[i],
            )
            for i in doubted[np.argsort((own - best)[doubted], kind="stable")[:most]]
        ]
