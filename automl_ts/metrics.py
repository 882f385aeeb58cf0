"""The metrics that users read, and the smoother losses that trials are compared by."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl_ts.arrays import Floats, Ints

# How far each metric moves the decision from the training shares toward equal ones.
_BALANCE = {"balanced_accuracy": 1.0, "f1_macro": 0.5}
_SMALLEST_PROBABILITY = 1e-15


def roc_loss(area: Floats | float, brier: Floats | float) -> Floats:
    """Many trials rank a small set perfectly; a trace of Brier score orders those."""
    return np.asarray(np.maximum(1 - area, 0) + 1e-6 * brier)


def tilt_for(metric: str, y: Ints) -> Floats:
    """A factor for each class's probability, so that the largest one serves the metric."""
    tilt: Floats = np.bincount(y).astype(float) ** -_BALANCE.get(metric, 0.0)
    return tilt


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores (cases, classes) probabilities against the classes `y`.

    Every method takes `counts`, how often each case counts, which a bootstrap varies.
    """

    metric: str
    y: Ints

    def score(self, probabilities: Floats, counts: Floats | None = None) -> float:
        """The metric itself."""
        counts = np.ones(len(self.y)) if counts is None else counts
        if self.metric == "log_loss":
            return float(np.average(self.case_losses(probabilities), weights=counts))
        if self.metric == "roc_auc":
            return _roc_auc(probabilities, self.y, counts)
        predicted, classes = probabilities.argmax(axis=1), probabilities.shape[1]
        truly = np.bincount(self.y, counts, classes)
        right = np.bincount(self.y, counts * (predicted == self.y), classes)
        present = truly > 0
        if self.metric == "accuracy":
            return float(right.sum() / truly.sum())
        if self.metric == "balanced_accuracy":
            return float(np.mean(right[present] / truly[present]))
        named = np.bincount(predicted, counts, classes)
        return float(np.mean(2 * right[present] / (truly + named)[present]))

    def loss(self, probabilities: Floats, counts: Floats | None = None) -> float:
        """What selection minimises: the Brier score, unless the metric is smooth itself."""
        brier_or_log = np.average(self.case_losses(probabilities), weights=self.weights(counts))
        if self.metric == "roc_auc":
            return float(roc_loss(self.score(probabilities, counts), float(brier_or_log)))
        return float(brier_or_log)

    def case_losses(self, probabilities: Floats) -> Floats:
        """Each case's log loss or Brier score. Leading axes, such as trials, are kept."""
        true = probabilities[..., np.arange(len(self.y)), self.y].astype(np.float64)
        if self.metric == "log_loss":
            return np.asarray(-np.log(np.maximum(true, _SMALLEST_PROBABILITY)))
        squares = np.einsum("...k,...k->...", probabilities, probabilities, dtype=np.float64)
        losses: Floats = np.maximum(squares - 2 * true + 1, 0)
        return losses

    def weights(self, counts: Floats | None = None) -> Floats:
        """Each case's share of the loss. Under a balanced metric every class has the same."""
        weights = self._class_weights if counts is None else self._class_weights * counts
        return np.asarray(weights / weights.sum())

    @property
    def higher_is_better(self) -> bool:
        return self.metric != "log_loss"

    def chance(self) -> float:
        """The score of the best constant guess."""
        shares = np.bincount(self.y) / len(self.y)
        return self.score(np.tile(shares, (len(self.y), 1)))

    @cached_property
    def _class_weights(self) -> Floats:
        if self.metric in _BALANCE:
            return 1.0 / np.bincount(self.y)[self.y]
        return np.ones(len(self.y))


def _roc_auc(probabilities: Floats, y: Ints, counts: Floats) -> float:
    """The mean, over the classes present, of the area for that class against the rest."""
    rows = np.flatnonzero(counts)
    columns = np.ascontiguousarray(probabilities[rows].T)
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
