"""Summaries of intervals of a series, and a bound on how many are kept."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from automl_ts.arrays import Floats, Ints

GOLDEN_RATIO = (1 + 5**0.5) / 2


def require_length(X: Floats, least: int) -> None:
    """Refuse series of fewer than `least` points."""
    if X.shape[2] < least:
        raise ValueError(f"Series must have {least} points or more, not {X.shape[2]}.")


def describe_intervals(
    X: Floats, intervals: tuple[tuple[int, int], ...], describe: Callable[[Floats], Floats]
) -> Floats:
    """Return `describe` of each (start, stop) interval of the last axis, end to end.

    Intervals of equal width are described in one call, since on a single case the calls would take
    far longer than the arithmetic.
    """
    groups = _by_width(intervals)
    parts = [describe(X.take(positions, axis=-1)) for _, positions in groups]
    owners = [own.repeat(part.shape[-1]) for (own, _), part in zip(groups, parts, strict=True)]
    joined = np.concatenate([part.reshape(*X.shape[:-1], -1) for part in parts], axis=-1)
    return joined.take(np.concatenate(owners).argsort(kind="stable"), axis=-1)


@lru_cache(maxsize=16)
def _by_width(intervals: tuple[tuple[int, int], ...]) -> list[tuple[Ints, Ints]]:
    """For each width, return the numbers of its intervals and their (intervals, width) points."""
    starts, stops = np.array(intervals).T
    groups = {width: np.flatnonzero(stops - starts == width) for width in np.unique(stops - starts)}
    return [(own, starts[own, None] + np.arange(width)) for width, own in groups.items()]


def quantiles(values: Floats, levels: Floats) -> Floats:
    """Return `np.quantile` along the last axis, from one vectorised sort, with the levels last."""
    ordered = np.sort(values)
    places = levels * (values.shape[-1] - 1)
    low = ordered.take(np.floor(places).astype(int), axis=-1)
    high = ordered.take(np.ceil(places).astype(int), axis=-1)
    between: Floats = low + (high - low) * (places % 1).astype(np.float32)
    return between


def golden_levels(count: int) -> Floats:
    """Return numbers between 0 and 1, such that any consecutive ones are spread evenly."""
    return np.arange(1, count + 1) * GOLDEN_RATIO**2 % 1


def thin(features: Floats, most: int) -> Floats:
    """Keep at most `most` columns, spread evenly but irregularly, so no kind is left out."""
    if features.shape[1] <= most:
        return features
    return features.take(_spread(features.shape[1], most), axis=1)


@lru_cache(maxsize=4)
def _spread(columns: int, count: int) -> Ints:
    edges = np.arange(count + 1) * columns // count
    kept: Ints = edges[:-1] + (golden_levels(count) * np.diff(edges)).astype(int)
    return kept
