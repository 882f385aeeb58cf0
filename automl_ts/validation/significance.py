"""Whether what held-out cases show is more than luck."""

import numpy as np
from scipy.special import stdtr

from automl_ts.arrays import Floats, Ints


def paired_test(rises: Floats, weights: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """For each row of (changes, cases), the weighted mean and Student's one-sided p-value."""
    if (count := len(np.unique(groups))) < 2:
        return np.average(rises, axis=1, weights=weights), np.ones(len(rises))
    means, errors = mean_and_error(rises, weights, groups)
    return means, stdtr(count - 1, -means / errors.clip(1e-12))


def mean_and_error(terms: Floats, weights: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """For each row of (quantities, cases), the weighted mean and its standard error.

    The error is cluster-robust: a group's cases count as one observation. It needs two groups.
    """
    group_of = np.unique(groups, return_inverse=True)[1]
    count, shares = group_of.max() + 1, weights / weights.sum()
    means = terms @ shares
    totals = np.array([np.bincount(group_of, row) for row in (terms - means[:, None]) * shares])
    return means, np.sqrt((totals**2).sum(axis=1) * count / (count - 1))
