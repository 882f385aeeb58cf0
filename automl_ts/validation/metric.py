"""The interface of a metric."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.validation.decision import Decision
from automl_ts.validation.losses import Losses

Z_95 = 1.959964


class Metric(ABC):
    """A score that users read, with the smoother loss that trials are compared by.

    Attributes:
        name: as `--metric` spells it.
        label: the same, in a sentence.
        chance_label: what the best constant guess is called.
        losses: compares trials.
        higher_is_better: the score's direction.
        is_balanced: whether every class matters alike, however rare.
        least, most: the lowest and the highest score that there can be.
        cost: the relative work of scoring, by which the bootstrap is sized.
        most_resamples: bounds the bootstrap, however small the data.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    losses: ClassVar[type[Losses]]
    chance_label: ClassVar[str] = "chance"
    higher_is_better: ClassVar[bool] = True
    is_balanced: ClassVar[bool] = False
    least: ClassVar[float] = 0.0
    most: ClassVar[float] = 1.0
    most_resamples: ClassVar[int] = 400
    cost: ClassVar[float] = 1.0

    @abstractmethod
    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        """The metric itself, when each case counts `counts` times."""

    @abstractmethod
    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        """The narrowest 95% interval around `value` that this many groups allow."""

    def test_interval(self, value: float, cases: int) -> tuple[float, float]:
        """How far a score on this many independent cases may be from the truth."""
        return value, value

    def weights(self, y: Array, counts: Floats) -> Floats:
        """How much each case matters to the loss, when it counts `counts` times in the score."""
        return counts

    def decision(self, y: Array) -> Decision:
        """What makes the outputs of a model that was fitted on `y` serve this metric."""
        return Decision()

    def tuned(self, decision: Decision, outputs: Floats, y: Array, counts: Floats) -> Decision:
        """That decision, unless only held-out outputs can tell which one serves this metric."""
        return decision

    def for_targets(self, classes: Array, y: Array, counts: Floats) -> Self:
        """The metric, with what it must know of a run's targets."""
        return self

    def best_constant(self, targets: Floats, counts: Floats | None = None) -> Floats:
        """The one row of outputs that serves all of these targets best."""
        return np.asarray(np.average(targets, axis=0, weights=counts))

    def text(self, score: float) -> str:
        return f"{score:.3f}"

    def guessing(self, y: Array) -> float | None:
        """What random guesses score, if they beat a constant one."""
        return None

    def is_defined_on(self, y: Array) -> bool:
        return True

    def merit(self, score: float) -> float:
        """A sort key that is higher for a better score."""
        return score if self.higher_is_better else -score


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` of `count` independent tries."""
    centre = share * count + Z_95**2 / 2
    reach = Z_95 * (count * share * (1 - share) + Z_95**2 / 4) ** 0.5
    low, high = (centre - reach) / (count + Z_95**2), (centre + reach) / (count + Z_95**2)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def significant(value: float, digits: int = 4) -> str:
    """A quantity of any size, without an exponent unless it is extreme.

    >>> [significant(value) for value in (0.00123456, 2.5, 31550.7, 2e-9)]
    ['0.001235', '2.500', '31551', '2e-09']
    """
    if not 1e-6 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
