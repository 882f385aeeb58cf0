"""Class weights and thresholds, which turn a model's blended probabilities into its answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats, Ints

# The grid is coarse so that it cannot fit the luck of single cases. A tie goes to the mildest.
_THRESHOLDS = (0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9, 0.03, 0.97)
_NEAREST_END = 1e-9


@dataclass(frozen=True)
class Threshold:
    """The probability that one class needs in order to be the answer.

    Attributes:
        code: the class, counted from 0.
        share: with two classes, the probability that it needs. With more, the share that it needs
            of its own and its strongest rival's probability together.
    """

    code: int
    share: float

    def __post_init__(self) -> None:
        if not (self.code >= 0 and 0 < self.share < 1):
            raise ValueError("a threshold must name a class, and lie between 0 and 1")


@dataclass(frozen=True)
class Decision:
    """Rescales probabilities so that the model's answer is always the class with the largest.

    The default decision changes nothing.

    Attributes:
        class_weights: a factor for each class's probability, as a balanced metric needs.
        threshold: a threshold for one class, which is applied after the class weights.
    """

    class_weights: tuple[float, ...] | None = None
    threshold: Threshold | None = None

    def __call__(self, outputs: Floats) -> Floats:
        """Rescale outputs along their last axis, which holds the classes."""
        if self == Decision():
            return outputs
        weighed = outputs * np.array(self.class_weights or 1.0)
        if self.threshold:
            weighed[..., self.threshold.code] *= 1 / self.threshold.share - 1
        decided: Floats = (weighed / weighed.sum(axis=-1, keepdims=True)).astype(outputs.dtype)
        return decided


def with_best_threshold(
    decision: Decision, code: int, outputs: Floats, score: Callable[[Floats], float]
) -> Decision:
    """Add the threshold for the class `code` that gives the highest score, if any improves it."""
    others = (replace(decision, threshold=Threshold(code, share)) for share in _THRESHOLDS)
    return max([decision, *others], key=lambda one: round(score(one(outputs)), 12))


def threshold_for(recall: float, code: int, outputs: Floats, y: Ints, counts: Floats) -> Threshold:
    """Return the threshold with the fewest false alarms that gives new cases this `recall`."""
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
