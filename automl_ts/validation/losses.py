"""The losses of many trials at once, in a form that is cheap to repeat on every resample."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from automl_ts.arrays import Floats, Ints

SMALLEST_PROBABILITY = float(np.finfo(float).eps)  # scikit-learn's log loss clips here too.


class Losses(ABC):
    """Compares `outputs` of shape (trials, cases, width) with `targets` of shape (cases, width).

    Attributes:
        label: the loss's name in a sentence.
        by_case: each trial's loss on each case.
    """

    label: ClassVar[str]

    def __init__(self, outputs: Floats, targets: Floats) -> None:
        self._outputs, self._targets = outputs, targets
        self.by_case = np.array([self._of_cases(own, targets) for own in outputs])

    def by_trial(self, shares: Floats, counts: Floats) -> Floats:
        """Return each trial's loss, given each case's share of it and how often it was drawn."""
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


class RankingErrors(BrierScores):
    """One minus the ROC AUC. A trace of Brier score orders the trials that rank perfectly."""

    label = "1 − ROC AUC"

    def by_trial(self, shares: Floats, counts: Floats) -> Floats:
        brier = super().by_trial(shares, counts)
        return np.asarray(np.maximum(1 - self._areas(counts), 0) + 1e-6 * brier)

    @cached_property
    def _areas(self) -> "BootstrapAuc":
        return BootstrapAuc(self._outputs, self._targets.argmax(axis=1))


class BootstrapAuc:
    """Computes every trial's ROC AUC for any resampling of the cases, with only one sort.

    For each trial, the cases are sorted by class, and within a class by their probability of it.
    A case of another class that outranks one place in that order outranks all of the class's
    earlier places too, so the lost pairs are a cumulative sum of the counts.

    Args:
        probabilities: of shape (trials, cases, classes).
        y: each case's class, counted from 0.
    """

    def __init__(self, probabilities: Floats, y: Ints) -> None:
        from scipy import sparse

        self._y, self._classes = y, probabilities.shape[2]
        own = probabilities[:, np.arange(len(y)), y]
        self._order = np.lexsort((own, np.broadcast_to(y, own.shape)))
        starts = np.searchsorted(np.sort(y), np.arange(self._classes + 1))
        self._firsts = starts[np.sort(y)]
        ranked = np.take_along_axis(own, self._order, axis=1)
        blocks = [_rivals(p, row, y, starts) for p, row in zip(probabilities, ranked, strict=True)]
        self._rivals = sparse.vstack(blocks, format="csr")

    def __call__(self, counts: Floats) -> Floats:
        """Return each trial's mean AUC over the classes, when the cases count so often."""
        sizes = np.bincount(self._y, counts, self._classes)
        pairs = sizes * (counts.sum() - sizes)
        if not pairs.any():
            return np.full(len(self._order), 0.5)
        shares = counts / np.where(pairs > 0, pairs, np.inf)[self._y] / np.count_nonzero(pairs)
        totals = np.pad(shares[self._order].cumsum(axis=1), ((0, 0), (1, 0)))
        outranked = totals[:, 1:] - totals[:, self._firsts]
        rivals = (self._rivals @ counts).reshape(outranked.shape)
        return np.asarray(1 - (rivals * outranked).sum(axis=1))


def _rivals(probabilities: Floats, ranked: Floats, y: Ints, starts: Ints) -> Any:
    """Return a sparse matrix that marks the last place of each other class that a case outranks.

    It has a row for each place and a column for each case. A tie counts as half.
    """
    from scipy import sparse

    places, cases = [], []
    for label, column in enumerate(probabilities.T):
        own = ranked[starts[label] : starts[label + 1]]
        for side in ("left", "right"):
            below = np.searchsorted(own, column, side)
            cases.append(np.flatnonzero((below > 0) & (y != label)))
            places.append(starts[label] + below[cases[-1]] - 1)
    cells = np.concatenate(places), np.concatenate(cases)
    return sparse.csr_array((np.full(len(cells[0]), 0.5), cells), shape=(len(y), len(y)))
