"""The metrics of classification. Outputs are probabilities, and `y` counts the classes from 0."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.validation.decision import Decision
from automl_ts.validation.losses import (
    SMALLEST_PROBABILITY,
    BrierScores,
    LogLosses,
    Losses,
    RankingErrors,
)
from automl_ts.validation.metric import Metric, wilson


class Share(Metric):
    """A score from 0 to 1."""

    losses: ClassVar[type[Losses]] = BrierScores

    def test_interval(self, value: float, cases: int) -> tuple[float, float]:
        return wilson(value, cases)


class Accuracy(Share):
    name = label = "accuracy"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return float(np.average(outputs.argmax(axis=1) == y, weights=counts))

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        return wilson(value, len(np.unique(groups)))


class MeanOverClasses(Share):
    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        """It is as uncertain as its small classes make it."""
        sizes = np.unique(np.unique([y, groups], axis=1)[0], return_counts=True)[1]
        return wilson(value, min(len(np.unique(groups)), len(sizes) ** 2 / np.sum(1 / sizes)))


class _Balanced(MeanOverClasses):
    """Every class has the same share of the loss.

    Attributes:
        balance: how far the decision moves from the training shares toward equal ones.
    """

    balance: ClassVar[float]
    is_balanced = True

    def weights(self, y: Array, counts: Floats) -> Floats:
        return np.asarray(counts / np.bincount(y, counts)[y])

    def decision(self, y: Array) -> Decision:
        return Decision(tuple((np.bincount(y).astype(float) ** -self.balance).tolist()))


class BalancedAccuracy(_Balanced):
    name, label, balance = "balanced_accuracy", "balanced accuracy", 1.0

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        right, truly, _ = _tallies(outputs, y, counts)
        return float(np.mean(right / truly))


class MacroF1(_Balanced):
    name, label, balance = "f1_macro", "macro F1", 0.5

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        right, truly, named = _tallies(outputs, y, counts)
        return float(np.mean(2 * right / (truly + named)))

    def guessing(self, y: Array) -> float:
        """Guessing each class as often as it occurs gives it an F1 equal to its share."""
        return 1 / len(np.unique(y))


def _tallies(outputs: Floats, y: Array, counts: Floats) -> Floats:
    """For each class that is present: its cases that were right, its cases, and its predictions."""
    predicted, classes = outputs.argmax(axis=1), outputs.shape[1]
    right = np.bincount(y, counts * (predicted == y), classes)
    truly, named = np.bincount(y, counts, classes), np.bincount(predicted, counts, classes)
    return np.asarray(np.stack([right, truly, named])[:, truly > 0])


class RocAuc(MeanOverClasses):
    """The mean, over the classes present, of the area for that class against the rest."""

    name, label, losses, cost = "roc_auc", "ROC AUC", RankingErrors, 15

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        rows = np.flatnonzero(counts)
        columns = np.ascontiguousarray(outputs[rows].T)
        order = columns.argsort(axis=1)
        weights = counts[rows][order]
        inside = weights * (y[rows][order] == np.arange(len(columns))[:, None])
        outside = weights - inside
        others = outside.sum(axis=1)
        pairs = inside.sum(axis=1) * others
        if not pairs.any():
            return 0.5
        # Equal probabilities share a level. The levels count on through all of the classes.
        levels = np.cumsum(np.diff(np.take_along_axis(columns, order, axis=1), prepend=-np.inf) > 0)
        tied = np.bincount(levels, outside.ravel())
        beaten = (tied.cumsum() - tied / 2)[levels].reshape(columns.shape)
        won = (inside * (beaten - (others.cumsum() - others)[:, None])).sum(axis=1)
        return float(np.mean(won[pairs > 0] / pairs[pairs > 0]))

    def is_defined_on(self, y: Array) -> bool:
        return bool(np.ptp(y))


class LogLoss(Metric):
    name, label, losses = "log_loss", "log loss", LogLosses
    higher_is_better, most = False, math.inf

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        true = outputs[np.arange(len(y)), y].astype(np.float64)
        return float(np.average(-np.log(np.maximum(true, SMALLEST_PROBABILITY)), weights=counts))

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        """Some share of new groups may be unlike any seen, with a loss from 0 to twice chance's."""
        unseen = wilson(0, len(np.unique(groups)))[1]
        return (1 - unseen) * value, (1 - unseen) * value + unseen * max(value, 2 * chance)


def positive_class(classes: Array, y: Ints, counts: Floats) -> int:
    """Of two classes, the one named 1, as in scikit-learn; failing that, the rarer."""
    names = [str(name) for name in classes.tolist()]
    if "1" in names:
        return names.index("1")
    sizes = np.bincount(y, counts, 2)
    return int(sizes[1] <= sizes[0])


@dataclass(frozen=True)
class AveragePrecision(MeanOverClasses):
    """The area under the precision-recall curve of the `positive` class, or the mean of all."""

    name, label, cost = "average_precision", "average precision", 15
    positive: int | None = None

    def for_targets(self, classes: Array, y: Array, counts: Floats) -> Self:
        is_binary = len(classes) == 2
        return replace(self, positive=positive_class(classes, y, counts) if is_binary else None)

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        outputs, y, counts = outputs[counts > 0], y[counts > 0], counts[counts > 0]
        codes = [code for code in np.unique(y) if self.positive in (None, code)]
        return float(np.mean([_area(outputs[:, c], y == c, counts) for c in codes] or [0.0]))

    def is_defined_on(self, y: Array) -> bool:
        return bool(np.ptp(y))


def _area(probabilities: Floats, is_positive: Array, counts: Floats) -> float:
    levels = np.unique(-probabilities, return_inverse=True)[1]
    found, named = np.bincount(levels, counts * is_positive), np.bincount(levels, counts)
    return float(found @ (found.cumsum() / named.cumsum()) / found.sum())


@dataclass(frozen=True)
class _OfOneClass(Share):
    code: int = 0

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        return wilson(value, len(np.unique(groups[y == self.code])))

    def is_defined_on(self, y: Array) -> bool:
        return self.code in y

    def best_constant(self, targets: Floats, counts: Floats | None = None) -> Floats:
        """Always this class."""
        return np.asarray(np.arange(targets.shape[1]) == self.code, dtype=float)

    def _share(self, found: Array, among: Array, counts: Floats) -> float:
        total = counts @ among
        return float(counts @ (found & among) / total) if total else 0.0


class Recall(_OfOneClass):
    name = label = "recall"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return self._share(outputs.argmax(axis=1) == self.code, y == self.code, counts)


class Precision(_OfOneClass):
    name = label = "precision"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return self._share(y == self.code, outputs.argmax(axis=1) == self.code, counts)
