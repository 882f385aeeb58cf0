"""Tests whether a difference on held-out cases is more than luck."""

import numpy as np
from scipy.special import stdtr

from automl_ts.arrays import Floats, Ints


def paired_test(rises: Floats, weights: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Return the weighted mean of each row of `rises`, and the one-sided p-value that it is > 0.

    `rises` has a row for each change under test, and a column for each case.
    """
    if (count := len(np.unique(groups))) < 2:
        return np.average(rises, axis=1, weights=weights), np.ones(len(rises))
    means, errors = mean_and_error(rises, weights, groups)
    return means, stdtr(count - 1, -means / errors.clip(1e-12))


def mean_and_error(terms: Floats, weights: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Return the weighted mean of each row of `terms`, and its standard error.

    The error is cluster-robust: a group's cases count as one observation. It needs two groups.
    """
    group_of = np.unique(groups, return_inverse=True)[1]
    count, shares = group_of.max() + 1, weights / weights.sum()
    means = terms @ shares
    totals = np.array([np.bincount(group_of, row) for row in (terms - means[:, None]) * shares])
    return means, np.sqrt((totals**2).sum(axis=1) * count / (count - 1))
