"""Strata for a numeric target, so that every fold covers its range."""

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.validation.splits.inner import group_numbers

GROUPS_PER_STRATUM = 5
MOST_STRATA = 20


def range_strata(y: Floats, groups: Ints | None = None) -> Ints:
    """Quantiles of the groups' mean targets, numbered from 0.

    Each has several groups, since a group that held all of a stratum would never be held out.
    """
    group_of = group_numbers(groups, len(y))
    # Rounded, so that the last bits of a mean, which depend on the units, decide no tie.
    means = np.round(np.bincount(group_of, y) / np.bincount(group_of) / (np.ptp(y) or 1), 9)
    ranks = np.argsort(np.argsort(means, stable=True))
    count = min(max(len(means) // GROUPS_PER_STRATUM, 1), MOST_STRATA)
    return np.asarray(ranks * count // len(means))[group_of]
