"""Among the trials that are level on clean cases, prefers those that survive a perturbation."""

import numpy as np

from automl_ts.arrays import Floats

LEVEL = 1.0
"""Within how many standard errors of the least clean loss a trial is level with the best."""
TRIFLE = 0.002
"""A gap in loss that is always level: a Brier score's for one wrong answer in a thousand."""
CLEARLY = 2.0
"""By how many standard errors a trial must lose on the perturbed cases to be ruled out."""


def without_fragile(
    losses: Floats, clean: Floats, perturbed: Floats, shares: Floats, counts: Floats
) -> Floats:
    """The trials' `losses`, made infinite for those that a perturbation harms clearly more.

    The sturdiest of the level trials sets the standard. No trial is clearly better than it on clean
    cases, so where a spectrum's level carries the class, the trials that use it are kept.

    Args:
        clean, perturbed: (trials, cases) losses.
        shares, counts: each case's share of the loss, and how often it was drawn.
    """
    weights = shares**2 / np.where(counts > 0, counts, np.inf)

    def lags(by_case: Floats, leader: int) -> tuple[Floats, Floats]:
        gaps = by_case - by_case[leader]
        means = gaps @ shares
        return means, np.sqrt(np.square(gaps - means[:, None]) @ weights)

    lag, error = lags(clean, int(losses.argmin()))
    is_level = (lag <= LEVEL * error + TRIFLE) & np.isfinite(losses)
    lag, error = lags(perturbed, int(np.where(is_level, perturbed @ shares, np.inf).argmin()))
    return np.where(lag > CLEARLY * error, np.inf, losses)
