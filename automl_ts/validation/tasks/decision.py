"""All that follows the blend of a model's members."""

from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Floats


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
