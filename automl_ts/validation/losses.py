"""The losses of many trials at once, in a form that is cheap to repeat on every resample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from automl_ts.arrays import Floats, Ints

SMALLEST_PROBABILITY = float(np.finfo(float).eps)  # scikit-learn's log loss clips here too.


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

        return BootstrapAuc(self._outputs, self._targets.argmax(axis=1))


class LogLosses(Losses):
    label = "log loss"

    def __init__(self, outputs: Floats, targets: Floats) -> None:
        super().__init__(outputs, targets)
        self.by_case = -np.log(np.maximum(self._along, SMALLEST_PROBABILITY))

    def after_vote(self, votes: list[int], contenders: Ints, shares: Floats) -> Floats:
        true = self._along[votes].sum(axis=0) + self._along[contenders]
        return np.asarray(-np.log(true + np.finfo(float).tiny) @ shares)


class BootstrapAuc:
    """Ranks (trials, cases, classes) probabilities once, since no resampling changes the ranks.

    Each trial puts the cases in places: class by class, and within one by its own probability. A
    case of another class that outranks a place also outranks those of that class before it.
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
        """The mean over classes, when each case counts `counts` times."""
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
    """(places, cases): the last place of each other class that a case outranks. A tie is half."""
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
