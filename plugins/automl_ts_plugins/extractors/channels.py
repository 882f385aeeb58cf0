"""Random subsets of channels, so that a feature's cost does not grow with their number."""

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts_plugins.extractors.checks import stored_indices
from automl_ts_plugins.limits import SUBSET_CHANNELS


def draw_subsets(rng: np.random.Generator, count: int, channels: int) -> Ints:
    """`count` rows of distinct channels, filled up with -1. Their sizes are log-uniform."""
    most = min(channels, SUBSET_CHANNELS)
    sizes = ((most + 1) ** rng.random((count, 1))).astype(int)
    subsets = rng.random((count, channels), np.float32).argsort(axis=1)[:, :most]
    return np.where(np.arange(most) < sizes, subsets, -1)


def stored_subsets(subsets: Ints, count: int, channels: int) -> Ints:
    return stored_indices(subsets, (count, min(channels, SUBSET_CHANNELS)), -1, channels - 1)


def sum_subsets(X: Floats, cases: Ints, subsets: Ints) -> Floats:
    """One series for each of `cases`: the sum of the channels in its row of `subsets`."""
    series = X[cases, subsets[:, 0]]
    for channel in subsets.T[1:]:
        used = channel >= 0
        series[used] += X[cases[used], channel[used]]
    return series
