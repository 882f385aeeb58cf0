"""Metrics and thresholds for one class that matters more than its share suggests."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.validation.tasks.classification_metrics import MeanOverClasses, Share, wilson
from automl_ts.validation.tasks.decision import Threshold

_NEAREST_END = 1e-9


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


def threshold_for(recall: float, code: int, outputs: Floats, y: Ints, counts: Floats) -> Threshold:
    """The threshold with the fewest false alarms, among those that a new case passes so often."""
    own, rival = outputs[:, code].astype(float), np.delete(outputs, code, axis=1).max(axis=1)
    shares = own / (own + rival)
    rows = np.flatnonzero((y == code) & (counts > 0))
    if not len(rows):
        return Threshold(code, 0.5)
    rows = rows[np.argsort(shares[rows])]
    # As in conformal prediction, the new case counts as one more that might be missed.
    missed = np.cumsum(counts[rows]) / (counts[rows].sum() + counts[rows].mean())
    last = shares[rows[max(0, int(np.searchsorted(missed, 1 - recall + 1e-9)) - 1)]]
    # Down to the next case of another class, a lower threshold costs nothing.
    below = shares[(y != code) & (counts > 0) & (shares < last)].max(initial=0.0)
    return Threshold(code, float(np.clip((last + below) / 2, _NEAREST_END, 1 - _NEAREST_END)))
