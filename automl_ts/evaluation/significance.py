"""Whether a change in the held-out loss is more than luck."""

import numpy as np
from scipy.special import stdtr

from automl_ts.arrays import Floats, Ints


def paired_test(rises: Floats, weights: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """For each row of (changes, cases), the weighted mean and the one-sided p-value that it is 0.

    Student's test with a cluster-robust error: a group's cases count as one observation.
    """
    group_of = np.unique(groups, return_inverse=True)[1]
    count, shares = group_of.max() + 1, weights / weights.sum()
    means = rises @ shares
    if count < 2:
        return means, np.ones(len(means))
    totals = np.array([np.bincount(group_of, row) for row in (rises - means[:, None]) * shares])
    errors = np.sqrt((totals**2).sum(axis=1) * count / (count - 1))
    return means, stdtr(count - 1, -means / errors.clip(1e-12))
