"""What the compiled extractors share: their memory layout, channel subsets and array checks.

The loops work on a *block* of (channels, time × cases), in which point `t` of a case lies at
`t * cases + case`. A dilation of `d` points is then a distance of `d * cases` values. Results are
pooled in 16 *lanes*, by position modulo 16, so that one vector instruction serves them all.

A block holds either 16 cases, each with its own lane, or a single case, whose lanes are merged at
the end. One case therefore costs little more than its share of a batch.

numba's cache watches only the file of the cached loop: after editing this one, touch its users.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit, uintp

from automl_ts.arrays import Floats, Ints
from automl_ts_plugins.chunks import in_chunks
from automl_ts_plugins.compiling import cached_njit
from automl_ts_plugins.limits import SUBSET_CHANNELS

LANES = 16
FEW_CASES = 6  # Up to this many cases are quicker one at a time than in a block of 16.
TAPS = 9
STEPS = 8  # Values pooled into each lane per pass: few enough for the compiler to unroll.
PASS = STEPS * LANES
TILE = 512  # Values worked on at a time, so that what is derived from them stays in cache.
ZERO, ONE = np.float32(0), np.float32(1)  # A bare literal would widen a loop to float64.
FLAT = np.float32(1e-5)  # A window that deviates less holds rounding noise, and is not rescaled.

# Indices in these loops are cast to `uintp`: numba's test for negative ones stops vectorisation.
inner = njit(fastmath={"contract"}, error_model="numpy", no_cpython_wrapper=True)
compiled = partial(cached_njit, fastmath={"contract"}, error_model="numpy", nogil=True)


def aligned_zeros(count: int) -> Floats:
    """Return zeros that start on a cache line, so that no vector straddles two lines."""
    buffer = np.zeros(count + LANES, np.float32)
    skip = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[skip : skip + count]


def in_blocks(fill: Callable[[Floats, Floats], None], X: Floats, width: int, n_jobs: int) -> Floats:
    """Return `width` features per case. `fill` is given a block and its (cases, width) features."""

    def extract(chunk: Floats) -> Floats:
        count, channels, length = chunk.shape
        cases = 1 if count <= FEW_CASES else LANES
        features = np.empty((max(count, cases), width), np.float32)
        for first in range(0, count, cases):
            block = aligned_zeros(channels * length * cases).reshape(channels, length, cases)
            block[:, :, :count] = chunk[first : first + cases].transpose(1, 2, 0)
            fill(block.reshape(channels, -1), features[first : first + cases])
        return features[:count]

    return in_chunks(extract, X, n_jobs, LANES)


def with_difference(block: Floats, cases: int) -> tuple[Floats, Floats]:
    """Return a block, and the block of the differences between neighbouring points."""
    return block, block[:, cases:] - block[:, :-cases]


def draw_subsets(rng: np.random.Generator, count: int, channels: int) -> Ints:
    """Draw `count` rows of distinct channels, filled up with -1. Their sizes are log-uniform.

    A feature reads only its subset, so that its cost does not grow with the number of channels.
    """
    most = min(channels, SUBSET_CHANNELS)
    sizes = ((most + 1) ** rng.random((count, 1))).astype(int)
    subsets = rng.random((count, channels), np.float32).argsort(axis=1)[:, :most]
    return np.where(np.arange(most) < sizes, subsets, -1)


def checked_floats(array: Floats, shape: tuple[int, ...]) -> Floats:
    """Check a fitted array, which may come from a damaged file, before a compiled loop reads it."""
    if np.shape(array) != shape:
        raise ValueError(f"The model is damaged: an array is {np.shape(array)}, not {shape}.")
    return np.require(array, np.float32, ["C", "W"])


def checked_indices(array: Ints, shape: tuple[int, ...], low: int, high: int) -> Ints:
    """Check a fitted array of whole numbers from `low` to `high`, both included."""
    indices = np.require(array, np.int64, ["C", "W"])
    if indices.shape != shape or not low <= indices.min() <= indices.max() <= high:
        raise ValueError(f"The model is damaged: expected {shape} indices from {low} to {high}.")
    return indices


def checked_subsets(subsets: Ints, count: int, channels: int) -> Ints:
    """Check what `draw_subsets` gave."""
    return checked_indices(subsets, (count, min(channels, SUBSET_CHANNELS)), -1, channels - 1)


@inner
def mix(block: Floats, subset: Ints, padded: Floats, margin: int) -> None:
    """Write the sum of a subset of channels into `padded`, after its first `margin` values."""
    for i in range(block.shape[1]):
        padded[uintp(margin + i)] = block[subset[0], i]
    for place in range(1, len(subset)):
        channel = subset[place]
        if channel >= 0:
            for i in range(block.shape[1]):
                padded[uintp(margin + i)] += block[channel, i]


@inner
def convolve(
    padded: Floats, start: int, count: int, weights: Floats, distance: int, output: Floats
) -> None:
    """Compute `count` outputs of a kernel whose taps begin at `start` and are `distance` apart."""
    for i in range(count):
        total = ZERO
        for tap in range(TAPS):
            total += weights[tap] * padded[uintp(start + tap * distance + i)]
        output[i] = total


@inner
def lane_total(pooled: Floats, row: int, case: int, cases: int) -> np.float32:
    """Return a case's sum from one row of lanes: its own lane or, if it is alone, all of them."""
    total: np.float32 = pooled[uintp(row * LANES + case)]
    if cases == 1:
        for lane in range(1, LANES):
            total += pooled[uintp(row * LANES + lane)]
    return total
