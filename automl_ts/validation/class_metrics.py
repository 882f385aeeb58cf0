"""The metrics of classification. Outputs are probabilities, and `y` counts the classes from 0."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.validation.decision import Decision, with_best_threshold
from automl_ts.validation.metric import BRIER_SCORE, LOG_LOSS, SMALLEST_PROBABILITY, Metric, wilson


class Share(Metric):
    """A score from 0 to 1, whose trials are compared by the Brier score."""

    loss = BRIER_SCORE

    def test_interval(self, value: float, cases: int) -> tuple[float, float]:
        return wilson(value, cases)

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        return wilson(value, len(np.unique(groups)))


class Accuracy(Share):
    """The share of the cases whose class is predicted correctly."""

    name = label = "accuracy"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return float(np.average(outputs.argmax(axis=1) == y, weights=counts))


class MeanOverClasses(Share):
    """A score that gives every class the same weight."""

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        # A mean over classes is as uncertain as its smallest classes make it.
        sizes = np.unique(np.unique([y, groups], axis=1)[0], return_counts=True)[1]
        return wilson(value, min(len(np.unique(groups)), len(sizes) ** 2 / np.sum(1 / sizes)))


class _Balanced(MeanOverClasses):
    """A score under which every class has the same share of the loss.

    Attributes:
        balance: how far the decision moves from the training shares (0) toward equal ones (1).
    """

    balance: ClassVar[float]
    is_balanced = True

    def weights(self, y: Array, counts: Floats) -> Floats:
        return np.asarray(counts / class_sizes(y, counts)[y])

    def decision(self, y: Array, counts: Floats) -> Decision:
        return Decision(tuple((class_sizes(y, counts) ** -self.balance).tolist()))


def class_sizes(y: Array, counts: Floats, classes: int = 0) -> Floats:
    """Count the cases of each class, to divide by. An empty class counts as the largest does."""
    sizes = np.bincount(y, counts, classes)
    return np.where(sizes > 0, sizes, sizes.max())


class BalancedAccuracy(_Balanced):
    """The mean recall of the classes that are present."""

    name, label, balance = "balanced_accuracy", "balanced accuracy", 1.0

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        right, truly, _ = _tallies(outputs, y, counts)
        return float(np.mean(right[truly > 0] / truly[truly > 0]))


class MacroF1(_Balanced):
    """The mean F1 of the classes that are present or predicted."""

    name, label, balance = "f1_macro", "macro F1", 0.5

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        right, truly, named = _tallies(outputs, y, counts)
        return float(np.mean(2 * right / (truly + named)))

    def tuned(self, decision: Decision, outputs: Floats, y: Array, counts: Floats) -> Decision:
        """Choose the threshold, if there are two classes."""
        if outputs.shape[1] != 2:
            return decision
        return with_best_threshold(decision, 1, outputs, partial(self.score, y=y, counts=counts))

    def guessing(self, y: Array) -> float:
        # Guessing each class as often as it occurs gives it an F1 equal to its share.
        return 1 / len(np.unique(y))


def _tallies(outputs: Floats, y: Array, counts: Floats) -> Floats:
    """Count the correct answers, the cases and the predictions of each class that has any."""
    predicted, classes = outputs.argmax(axis=1), outputs.shape[1]
    right = np.bincount(y, counts * (predicted == y), classes)
    truly, named = np.bincount(y, counts, classes), np.bincount(predicted, counts, classes)
    return np.asarray(np.stack([right, truly, named])[:, truly + named > 0])


class _Area(MeanOverClasses):
    """The area under a curve that a threshold traces. It needs cases of two classes."""

    cost = 15

    def is_defined_on(self, y: Array) -> bool:
        return bool(np.ptp(y))


class RocAuc(_Area):
    """The area under the ROC curve of each class against the rest, averaged over the classes."""

    name, label = "roc_auc", "ROC AUC"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        areas = [
            found @ (others.sum() - others.cumsum() + others / 2) / (found.sum() * others.sum())
            for found, others in _ranked(outputs, y, counts)
            if others.any()
        ]
        return float(np.mean(areas or [0.5]))


def _ranked(
    outputs: Floats, y: Array, counts: Floats, only: int | None = None
) -> Iterator[tuple[Array, Array]]:
    """For each class that is present, count its cases and the others' by falling probability."""
    outputs, y, counts = outputs[counts > 0], y[counts > 0], counts[counts > 0]
    for code in np.unique(y if only is None else y[y == only]):
        levels = np.unique(-outputs[:, code], return_inverse=True)[1]
        yield np.bincount(levels, counts * (y == code)), np.bincount(levels, counts * (y != code))


class LogLoss(Metric):
    """The mean negative logarithm of the probability that was given to the true class."""

    name, label, loss = "log_loss", "log loss", LOG_LOSS
    higher_is_better, most = False, math.inf

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        true = outputs[np.arange(len(y)), y].astype(np.float64)
        return float(np.average(-np.log(np.maximum(true, SMALLEST_PROBABILITY)), weights=counts))

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        # Some share of new groups may be unlike any seen, with a loss from 0 to twice chance's.
        unseen = wilson(0, len(np.unique(groups)))[1]
        return (1 - unseen) * value, (1 - unseen) * value + unseen * max(value, 2 * chance)


def positive_class(classes: Array, y: Ints, counts: Floats) -> int:
    """Return which of two classes is positive: 1 or True, as in scikit-learn, or else the rarer."""
    for code, label in enumerate(classes.tolist()):
        if re.fullmatch(r"\+?1(\.0*)?|true", str(label), re.IGNORECASE):
            return code
    sizes = np.bincount(y, counts, 2)
    return int(sizes[1] <= sizes[0])


@dataclass(frozen=True)
class AveragePrecision(_Area):
    """The area under the `positive` class's precision-recall curve, or the mean over classes."""

    name, label = "average_precision", "average precision"
    positive: int | None = None

    def for_targets(self, classes: Array, y: Array, counts: Floats) -> Self:
        is_binary = len(classes) == 2
        return replace(self, positive=positive_class(classes, y, counts) if is_binary else None)

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        areas = [
            found @ (found.cumsum() / (found + others).cumsum()) / found.sum()
            for found, others in _ranked(outputs, y, counts, self.positive)
        ]
        return float(np.mean(areas or [0.0]))


@dataclass(frozen=True)
class _OfOneClass(Share):
    """A score that concerns only the class `code`."""

    code: int = 0

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        return wilson(value, len(np.unique(groups[y == self.code])))

    def is_defined_on(self, y: Array) -> bool:
        return self.code in y

    def best_constant(self, targets: Floats, counts: Floats | None = None) -> Floats:
        """Return the outputs that always answer with this class."""
        return np.asarray(np.arange(targets.shape[1]) == self.code, dtype=float)

    def _share(self, found: Array, among: Array, counts: Floats) -> float:
        total = counts @ among
        return float(counts @ (found & among) / total) if total else 0.0


class Recall(_OfOneClass):
    """The share of a class's cases that are found."""

    name = label = "recall"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return self._share(outputs.argmax(axis=1) == self.code, y == self.code, counts)


class Precision(_OfOneClass):
    """The share of the answers that name a class which are correct."""

    name = label = "precision"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return self._share(y == self.code, outputs.argmax(axis=1) == self.code, counts)
