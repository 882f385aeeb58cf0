"""The losses of many trials at once, in a form that is cheap to repeat on every resample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

import numpy as np

from automl_ts.arrays import Floats, Ints

SMALLEST_PROBABILITY = 1e-15


class Losses(ABC):
    """Compares (trials, cases, width) `outputs` with the (cases, width) `targets`.

    Below, `shares` is each case's share of the loss, and `counts` is how often it was drawn.

    Attributes:
        label: the loss's name, in a sentence.
        by_case: (trials, cases).
    """

    label: ClassVar[str]
    by_case: Floats

    def __init__(self, outputs: Floats, targets: Floats) -> None:
        self._outputs, self._targets = outputs, targets
        # For classes, this is the probability of the true one.
        self._along = np.einsum("tik,ik->ti", outputs, targets, dtype=np.float64)

    def by_trial(self, shares: Floats, counts: Floats) -> Floats:
        return self.by_case @ shares

    @abstractmethod
    def after_vote(self, votes: list[int], contenders: Ints, shares: Floats) -> Floats:
        """Rises with the loss of the votes' blend, were one more to go to each contender."""


class SquaredErrors(Losses):
    label = "squared error"

    def __init__(self, outputs: Floats, targets: Floats) -> None:
        super().__init__(outputs, targets)
        self._target_squares = np.square(targets).sum(axis=1)
        squares = np.einsum("tik,tik->ti", outputs, outputs, dtype=np.float64)
        self.by_case = np.maximum(squares - 2 * self._along + self._target_squares, 0)
        self._products: dict[int, Floats] = {}

    def after_vote(self, votes: list[int], contenders: Ints, shares: Floats) -> Floats:
        # With e for errors, the loss goes as |Σ e_vote + e|², of which this part varies.
        shared = sum(self._error_products(vote) @ shares for vote in votes)
        return np.asarray((2 * shared + self.by_case @ shares)[contenders])

    def _error_products(self, trial: int) -> Floats:
        """(trials, cases): the inner product of this trial's error with every trial's."""
        if trial not in self._products:
            inner = np.einsum("tik,ik->ti", self._outputs, self._outputs[trial], dtype=np.float64)
            self._products[trial] = inner - self._along - self._along[trial] + self._target_squares
        return self._products[trial]


class AbsoluteErrors(Losses):
    label = "absolute error"

    def __init__(self, outputs: Floats, targets: Floats) -> None:
        super().__init__(outputs, targets)
        self.by_case = np.abs(outputs - targets).sum(axis=2)

    def after_vote(self, votes: list[int], contenders: Ints, shares: Floats) -> Floats:
        blends = (self._outputs[votes].sum(axis=0) + self._outputs[contenders]) / (len(votes) + 1)
        return np.asarray(np.abs(blends - self._targets).sum(axis=2) @ shares)


class BrierScores(SquaredErrors):
    label = "Brier score"


class RankingErrors(BrierScores):
    """Many trials rank a small set perfectly; a trace of Brier score orders those."""

    label = "1 − ROC AUC"

    def by_trial(self, shares: Floats, counts: Floats) -> Floats:
        brier = super().by_trial(shares, counts)
        return np.asarray(np.maximum(1 - self._areas(counts), 0) + 1e-6 * brier)

    @cached_property
    def _areas(self) -> Callable[[Floats], Floats]:
        from automl_ts.validation.tasks.bootstrap_auc import (
            BootstrapAuc,  # Only this waits for SciPy.
        )

        return BootstrapAuc(self._outputs, self._targets.argmax(axis=1))


class LogLosses(Losses):
    label = "log loss"

    def __init__(self, outputs: Floats, targets: Floats) -> None:
        super().__init__(outputs, targets)
        self.by_case = -np.log(np.maximum(self._along, SMALLEST_PROBABILITY))

    def after_vote(self, votes: list[int], contenders: Ints, shares: Floats) -> Floats:
        true = self._along[votes].sum(axis=0) + self._along[contenders]
        return np.asarray(-np.log(true + np.finfo(float).tiny) @ shares)
