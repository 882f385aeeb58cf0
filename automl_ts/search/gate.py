"""Keeps lucky sampled trials from displacing the portfolio."""

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.validation import Scorer

STANDARD_ERRORS = 2.0
"""By how many a sampled trial must beat the portfolio's best. Of dozens, some are lucky."""


class Gate:
    """A paired test of each sampled trial against the portfolio's best, by independent units.

    On a few easy cases a trial can lead on every one by mere boldness, which a standard error does
    not see. So the test imagines one more unit, on which the trial falls behind by the loss of a
    constant guess. Many units outweigh it, and a few do not.

    Args:
        losses: (trials, cases).
        units: each case's unit, counted from 0.
    """

    def __init__(self, losses: Floats, sampled: Mask, scorer: Scorer, units: Ints) -> None:
        shares = scorer.shares()
        guesses = np.tile(scorer.task.baseline(scorer.y), (1, len(units), 1))
        self._setback = float(scorer.losses(guesses).by_case[0] @ shares)
        self._sampled, self._firsts = sampled, np.unique(units, return_index=True)[1]
        self._sizes = np.bincount(units, shares)
        self._losses = np.array([np.bincount(units, shares * row) for row in losses]) / self._sizes

    def __call__(self, losses: Floats, counts: Floats) -> Floats:
        """The trials' losses, made infinite for sampled ones whose lead may be luck."""
        if self._sampled.all() or not self._sampled.any():
            return losses
        incumbent = np.where(self._sampled, np.inf, losses).argmin()
        gains = self._losses[incumbent] - self._losses
        gains = np.column_stack([gains, np.full(len(gains), -self._setback)])
        drawn = counts[self._firsts]
        sizes = np.append(self._sizes, self._sizes @ drawn / drawn.sum())
        drawn = np.append(drawn, 1)
        shares = sizes / (sizes @ drawn)
        means = gains @ (shares * drawn)
        errors = np.sqrt(np.square(gains - means[:, None]) @ (shares**2 * drawn))
        return np.where(self._sampled & (means <= STANDARD_ERRORS * errors), np.inf, losses)
