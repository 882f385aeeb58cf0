"""All that follows the blend of a model's members."""

from dataclasses import dataclass

from automl_ts.arrays import Floats


@dataclass(frozen=True)
class Decision:
    """Turns blended outputs into the model's answer. By default it changes nothing.

    Attributes:
        class_weights: a factor for each class's probability, which serves a balanced metric.
    """

    class_weights: tuple[float, ...] | None = None

    def __call__(self, outputs: Floats) -> Floats:
        """Leading axes, such as trials, are kept."""
        if self.class_weights is None:
            return outputs
        weighed = outputs * self.class_weights
        decided: Floats = (weighed / weighed.sum(axis=-1, keepdims=True)).astype(outputs.dtype)
        return decided
