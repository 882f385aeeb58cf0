"""The metrics of classification. Outputs are probabilities, and `y` counts the classes from 0."""

import math
from typing import ClassVar

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.validation.tasks.decision import Decision
from automl_ts.validation.tasks.losses import (
    SMALLEST_PROBABILITY,
    BrierScores,
    LogLosses,
    Losses,
    RankingErrors,
)
from automl_ts.validation.tasks.metric import Z_95, Metric


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` of `count` independent tries."""
    centre = share * count + Z_95**2 / 2
    reach = Z_95 * (count * share * (1 - share) + Z_95**2 / 4) ** 0.5
    low, high = (centre - reach) / (count + Z_95**2), (centre + reach) / (count + Z_95**2)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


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
