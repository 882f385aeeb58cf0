"""Where a run's cases are held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.validation.splits.contiguous import ALWAYS_TRAINED


class Fold(NamedTuple):
    """Sorted rows. A row may be on neither side, as in a gap of time between them."""

    trained: Ints
    held_out: Ints


@dataclass(frozen=True, eq=False)
class Splits:
    """The folds that all of a run's trials share. There are none if nothing can be held out.

    Attributes:
        fitted: the rows that the final model is fitted on.
        scheme: the kind of splits, in a word.
        reason: why that kind was chosen, in a sentence.
    """

    folds: tuple[Fold, ...]
    fitted: Ints
    scheme: str
    reason: str

    @classmethod
    def of_numbers(cls, fold_of: Ints, scheme: str, reason: str) -> Self:
        """From each case's fold, or `ALWAYS_TRAINED`. A fold trains on all the other cases."""
        folds = tuple(
            Fold(np.flatnonzero(fold_of != number), np.flatnonzero(fold_of == number))
            for number in np.unique(fold_of[fold_of != ALWAYS_TRAINED])
        )
        return cls(folds, np.arange(len(fold_of)), scheme, reason)

    def __len__(self) -> int:
        return len(self.folds)

    @cached_property
    def scored(self) -> Ints:
        """The rows that some fold holds out. Trials keep their outputs in this order."""
        return np.unique(np.concatenate([self.fitted[:0], *(f.held_out for f in self.folds)]))

    @property
    def is_cognition(self) -> bool:
        """Whether the user set cases aside to validate on, which nothing is ever fitted on."""
        return self.scheme == "cognition"

    @property
    def is_crossed(self) -> bool:
        """Whether held-out cases are predicted from each other, as in k folds."""
        first, last = self.folds[0], self.folds[-1]
        return all(np.isin(a.held_out, b.trained).any() for a, b in ((first, last), (last, first)))

    def fold_of(self, cases: int) -> Ints:
        """The last fold that holds out each of the `cases`, or `ALWAYS_TRAINED`."""
        numbers = np.full(cases, ALWAYS_TRAINED)
        for number, fold in enumerate(self.folds):
            numbers[fold.held_out] = number
        return numbers
