"""The losses of many trials at once, in a form that is cheap to repeat on every resample."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from automl_ts.arrays import Floats

SMALLEST_PROBABILITY = float(np.finfo(float).eps)  # scikit-learn's log loss clips here too.


class Losses(ABC):
    """Compares `outputs` of shape (trials, cases, width) with `targets` of shape (cases, width).

    Attributes:
        label: the loss's name in a sentence.
        by_case: each trial's loss on each case.
    """

    label: ClassVar[str]

    def __init__(self, outputs: Floats, targets: Floats) -> None:
        self.by_case = np.array([self._of_cases(own, targets) for own in outputs])

    def by_trial(self, shares: Floats) -> Floats:
        """Return each trial's loss, given each case's share of it."""
        return np.asarray(self.by_case @ shares)

    @abstractmethod
    def _of_cases(self, outputs: Floats, targets: Floats) -> Any:
        """Return one trial's loss on each case."""


class SquaredErrors(Losses):
    """The squared distance from the target."""

    label = "squared error"

    def _of_cases(self, outputs: Floats, targets: Floats) -> Any:
        return np.square(outputs - targets).sum(axis=1)


class AbsoluteErrors(Losses):
    """The absolute distance from the target."""

    label = "absolute error"

    def _of_cases(self, outputs: Floats, targets: Floats) -> Any:
        return np.abs(outputs - targets).sum(axis=1)


class LogLosses(Losses):
    """The negative logarithm of the true class's probability."""

    label = "log loss"

    def _of_cases(self, outputs: Floats, targets: Floats) -> Any:
        return -np.log(np.maximum((outputs * targets).sum(axis=1), SMALLEST_PROBABILITY))


class BrierScores(SquaredErrors):
    """The squared error of probabilities."""

    label = "Brier score"
