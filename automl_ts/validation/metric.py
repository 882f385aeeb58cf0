"""The interface of a metric, and the losses and small formulas that metrics share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.validation.decision import Decision

Z_95 = 1.959964
SMALLEST_PROBABILITY = float(np.finfo(float).eps)  # scikit-learn's log loss clips here too.


class Loss(NamedTuple):
    """A loss that adds up over cases, so that it is cheap to repeat on every resample.

    Attributes:
        label: the loss's name in a sentence.
        of_cases: takes outputs and targets, both (cases, width), and returns each case's loss.
    """

    label: str
    of_cases: Callable[[Floats, Floats], Floats]


SQUARED_ERROR = Loss("squared error", lambda outputs, y: np.square(outputs - y).sum(axis=1))
ABSOLUTE_ERROR = Loss("absolute error", lambda outputs, y: np.abs(outputs - y).sum(axis=1))
BRIER_SCORE = Loss("Brier score", SQUARED_ERROR.of_cases)
LOG_LOSS = Loss(
    "log loss", lambda outputs, y: -np.log((outputs * y).sum(axis=1).clip(SMALLEST_PROBABILITY))
)


class Metric(ABC):
    """A score that users read, together with the smoother loss by which trials are compared.

    In every method, `counts` says how many times each case counts. It may be fractional or zero.
    Numeric targets and outputs arrive standardised.

    To add a built-in metric, subclass `class_metrics.Share` for a score from 0 to 1, or
    `regression.Error` for one in the target's units. `MeanAbsoluteError` shows all that an error
    needs. Any other score gives its own `least`, `most` and `least_interval`, as `LogLoss` does.
    List it in its task's `metrics`, and name it in `run/settings.py` and in the Auto estimators'
    docstrings. A user needs none of this, and passes a scikit-learn scorer.

    Attributes:
        name: the metric's name, as `--metric` spells it.
        label: the metric's name in a sentence.
        loss: the loss by which trials are compared.
        chance_label: the words for the best constant guess.
        higher_is_better: the direction of the score.
        is_balanced: whether every class matters equally, however rare it is.
        least, most: the lowest and the highest possible score, or infinities if they are unknown.
        most_resamples: the most resamples that the estimate's bootstrap draws.
        cost: the work of scoring, relative to accuracy. A costly metric gets fewer resamples.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    loss: ClassVar[Loss]
    chance_label: ClassVar[str] = "chance"
    higher_is_better: ClassVar[bool] = True
    is_balanced: ClassVar[bool] = False
    least: ClassVar[float] = 0.0
    most: ClassVar[float] = 1.0
    most_resamples: ClassVar[int] = 400
    cost: ClassVar[float] = 1.0

    @abstractmethod
    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        """Return the score of these outputs."""

    @abstractmethod
    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        """Return the narrowest 95% interval around `value` that this many groups can justify."""

    def test_interval(self, value: float, cases: int) -> tuple[float, float]:
        """Return the 95% interval of a score that was measured on this many independent cases."""
        return value, value

    def weights(self, y: Array, counts: Floats) -> Floats:
        """Return each case's weight in the loss."""
        return counts

    def decision(self, y: Array, counts: Floats) -> Decision:
        """Return the decision that suits this metric, for a model that was fitted on `y`."""
        return Decision()

    def tuned(self, decision: Decision, outputs: Floats, y: Array, counts: Floats) -> Decision:
        """Improve a decision on held-out outputs. Most metrics leave it as it is."""
        return decision

    def for_targets(self, classes: Array, y: Array, counts: Floats) -> Self:
        """Return the metric, set up for a run's targets, as by choosing its positive class."""
        return self

    def best_constant(self, targets: Floats, counts: Floats | None = None) -> Floats:
        """Return the one row of outputs that scores best against all of these targets."""
        return np.asarray(np.average(targets, axis=0, weights=counts))

    def text(self, score: float) -> str:
        """Format a score for the user."""
        return f"{score:.3f}"

    def guessing(self, y: Array) -> float | None:
        """Return the score of random guesses if they beat a constant guess, or else None."""
        return None

    def is_defined_on(self, y: Array) -> bool:
        """Return whether cases with these targets can be scored."""
        return True

    def merit(self, score: float) -> float:
        """Return a sort key that is higher for a better score."""
        return score if self.higher_is_better else -score


def wilson(share: float, count: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a `share` of successes in `count` independent tries."""
    centre = share * count + Z_95**2 / 2
    reach = Z_95 * (count * share * (1 - share) + Z_95**2 / 4) ** 0.5
    low, high = (centre - reach) / (count + Z_95**2), (centre + reach) / (count + Z_95**2)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def significant(value: float, digits: int = 4) -> str:
    """Format a number with this many significant digits. Only extreme ones get an exponent.

    >>> [significant(value) for value in (0.00123456, 2.5, 31550.7, 2e-9)]
    ['0.001235', '2.500', '31551', '2e-09']
    """
    if not 1e-6 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
