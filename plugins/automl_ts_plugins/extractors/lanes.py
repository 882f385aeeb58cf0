"""Sixteen cases side by side, so that one vector instruction serves them all.

A *block* is (channels, time × LANES): point `t` of case `lane` lies at `t * LANES + lane`. A loop
over lanes then vectorises even where each step in time depends on the last. No lane reads another,
so a case's features are the same to the bit in any batch.

numba's cache watches only the file of the cached loop: after editing this one, touch its users.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit, uintp

from automl_ts.arrays import Floats, Ints
from automl_ts_plugins.chunks import in_chunks
from automl_ts_plugins.compiling import cached_njit

LANES = 16
TAPS = 9
STEPS = 8  # Points pooled per pass over the lanes: few enough for the compiler to unroll.
TILE = 32  # Points worked on at a time, so that what is derived from them stays in cache.
SLAB = 512  # Features transposed at a time, likewise.
ROW = TILE * LANES
ZERO, ONE = np.float32(0), np.float32(1)  # A bare literal would widen a loop to float64.
FLAT = np.float32(1e-5)  # A window that deviates less holds rounding noise, and is not rescaled.

# Indices in these loops are cast to `uintp`: numba's test for negative ones stops vectorisation.
inner = njit(fastmath={"contract"}, error_model="numpy", no_cpython_wrapper=True)
compiled = partial(cached_njit, fastmath={"contract"}, error_model="numpy", nogil=True)


def rows(count: int) -> Floats:
    """`count * LANES` zeros that start on a cache line, so that no vector straddles two."""
    buffer = np.zeros((count + 1) * LANES, np.float32)
    skip = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[skip : skip + count * LANES]


def in_blocks(extract: Callable[[Floats], Floats], X: Floats, n_jobs: int) -> Floats:
    """(cases, features), where `extract` takes a block and gives (features × LANES)."""

    def extract_chunk(chunk: Floats) -> Floats:
        cases, channels, length = chunk.shape
        block = rows(channels * length).reshape(channels, length, LANES)
        block[:, :, :cases] = chunk.transpose(1, 2, 0)
        lanes = extract(block.reshape(channels, -1)).reshape(-1, LANES)[:, :cases]
        features = np.empty((cases, len(lanes)), np.float32)
        for start in range(0, len(lanes), SLAB):
            features[:, start : start + SLAB] = lanes[start : start + SLAB].T
        return features

    return in_chunks(extract_chunk, X, n_jobs, LANES)


def difference(block: Floats) -> Floats:
    return block[:, LANES:] - block[:, :-LANES]


@inner
def mix(block: Floats, subset: Ints, padded: Floats, margin: int) -> None:
    """Write the sum of a subset of channels into `padded`, after its first `margin` points."""
    start = margin * LANES
    for i in range(block.shape[1]):
        padded[uintp(start + i)] = block[subset[0], i]
    for place in range(1, len(subset)):
        channel = subset[place]
        if channel >= 0:
            for i in range(block.shape[1]):
                padded[uintp(start + i)] += block[channel, i]


@inner
def convolve(
    padded: Floats, start: int, points: int, weights: Floats, dilation: int, output: Floats
) -> None:
    """A dilated kernel's output at `points` places, its first tap beginning at `start`."""
    for i in range(points * LANES):
        total = ZERO
        for tap in range(TAPS):
            total += weights[tap] * padded[uintp((start + tap * dilation) * LANES + i)]
        output[i] = total
