"""All that follows the blend of a model's members."""

from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Floats, Ints

_NEAREST_END = 1e-9


@dataclass(frozen=True)
class Threshold:
    """The class `code` wins if it has this `share` of its own and its best rival's probability.

    With two classes, that is simply its probability.
    """

    code: int
    share: float

    def __post_init__(self) -> None:
        if not (self.code >= 0 and 0 < self.share < 1):
            raise ValueError("a threshold must name a class, and lie between 0 and 1")


@dataclass(frozen=True)
class Decision:
    """Turns blended outputs into the model's answer. By default it changes nothing.

    It rescales the probabilities, so that the answer is always the class with the largest.

    Attributes:
        class_weights: a factor for each class's probability, which serves a balanced metric.
        threshold: applies after those.
    """

    class_weights: tuple[float, ...] | None = None
    threshold: Threshold | None = None

    def __call__(self, outputs: Floats) -> Floats:
        """Leading axes, such as trials, are kept."""
        if self == Decision():
            return outputs
        weighed = outputs * np.array(self.class_weights or 1.0)
        if self.threshold:
            weighed[..., self.threshold.code] *= 1 / self.threshold.share - 1
        decided: Floats = (weighed / weighed.sum(axis=-1, keepdims=True)).astype(outputs.dtype)
        return decided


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
