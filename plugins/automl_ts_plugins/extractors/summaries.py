"""Quantiles of intervals, and a bound on how many are kept."""

from functools import lru_cache

import numpy as np

from automl_ts.arrays import Floats, Ints

GOLDEN_RATIO = (1 + 5**0.5) / 2


def quantiles(values: Floats, levels: Floats) -> Floats:
    """`np.quantile` along the last axis, from one vectorised sort, with the levels last."""
    ordered = np.sort(values)
    places = levels * (values.shape[-1] - 1)
    low = ordered.take(np.floor(places).astype(int), axis=-1)
    high = ordered.take(np.ceil(places).astype(int), axis=-1)
    between: Floats = low + (high - low) * (places % 1).astype(np.float32)
    return between


def golden_levels(count: int) -> Floats:
    """Numbers between 0 and 1, of which every run is spread evenly."""
    return np.arange(1, count + 1) * GOLDEN_RATIO**2 % 1


def thin(features: Floats, most: int) -> Floats:
    """At most `most` of the columns, spread evenly but in step with no period in their layout."""
    if features.shape[1] <= most:
        return features
    return features.take(_spread(features.shape[1], most), axis=1)


@lru_cache(maxsize=4)
def _spread(columns: int, count: int) -> Ints:
    edges = np.arange(count + 1) * columns // count
    kept: Ints = edges[:-1] + (golden_levels(count) * np.diff(edges)).astype(int)
    return kept
