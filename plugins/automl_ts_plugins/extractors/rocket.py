"""MiniRocket (Dempster, Schmidt and Webb 2021), with MultiRocket's poolings (Tan et al. 2022)."""

from itertools import combinations
from typing import Annotated, Any

import numpy as np
from numba import uintp

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin import portable
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Count, one_of
from automl_ts.plugin.portable import Expression, NotPortable
from automl_ts_plugins.extractors.lanes import (
    LANES,
    ONE,
    PASS,
    STEPS,
    TAPS,
    ZERO,
    aligned_zeros,
    checked_floats,
    checked_indices,
    checked_subsets,
    compiled,
    convolve,
    draw_subsets,
    in_blocks,
    inner,
    lane_total,
    mix,
)
from automl_ts_plugins.extractors.summaries import golden_levels
from automl_ts_plugins.limits import ROCKET_DILATIONS

KERNELS = np.array(
    [[2 if tap in high else -1 for tap in range(TAPS)] for high in combinations(range(TAPS), 3)],
    np.float32,
)
POOLINGS = {"ppv": 1, "all": 4}
STRETCH = 4096  # Values convolved at a time, so that they stay in cache on long series.
BIAS_POINTS = 2048  # Enough of a long output to place its quantiles.
ROUNDING = np.float32(4e-6)  # Bounds the error of an output, as a share of the largest input.


def plan_dilations(length: int, biases: int) -> tuple[Ints, Ints]:
    """Return dilations in geometric steps, and each one's share of a kernel's `biases`."""
    slots = min(biases, ROCKET_DILATIONS)
    widest = max(1, (length - 1) / (TAPS - 1))
    dilations, repeats = np.unique(np.geomspace(1, widest, slots).astype(int), return_counts=True)
    counts = repeats * biases // slots
    counts[: biases - counts.sum()] += 1
    return dilations, counts


def draw_biases(series: Floats, dilation: int, levels: Floats) -> Floats:
    """Return quantiles of each kernel's output on its own row of `series`, at its `levels`.

    Each is raised just clear of rounding. On a flat or coarsely quantised signal, many outputs
    equal the quantile, and the order of summation would otherwise decide if they count.
    """
    length = series.shape[1]
    padded = np.pad(series, ((0, 0), (TAPS // 2 * dilation,) * 2))
    stride = -(-length // BIAS_POINTS)
    output = np.zeros_like(series[:, ::stride])
    for tap in range(TAPS):
        output += KERNELS[:, [tap]] * padded[:, tap * dilation : tap * dilation + length : stride]
    output.sort()
    places = levels * (output.shape[1] - 1)
    low = np.take_along_axis(output, np.floor(places).astype(int), axis=1)
    high = np.take_along_axis(output, np.ceil(places).astype(int), axis=1)
    biases: Floats = low + (high - low) * (places % 1).astype(np.float32)
    biases += ROUNDING * np.abs(series).max(axis=1, keepdims=True)
    return biases


def sum_subsets(X: Floats, cases: Ints, subsets: Ints) -> Floats:
    """Return a series for each of `cases`: the sum of the channels in its row of `subsets`."""
    series = X[cases, subsets[:, 0]]
    for channel in subsets.T[1:]:
        used = channel >= 0
        series[used] += X[cases[used], channel[used]]
    return series


@inner
def _pool_share(output: Floats, size: int, bias: np.float32, pooled: Floats) -> None:
    """Add to the count of outputs above the bias."""
    for start in range(0, size, PASS):
        for lane in range(LANES):
            count = ZERO
            for step in range(STEPS):
                count += ONE if output[uintp(start + step * LANES + lane)] > bias else ZERO
            pooled[lane] += count


@inner
def _pool_all(output: Floats, first: int, size: int, bias: np.float32, pooled: Floats) -> None:
    """Add to the count, excess, position, longest run and current run of outputs above the bias."""
    for start in range(0, size, PASS):
        for lane in range(LANES):
            count = excess = position = ZERO
            longest, run = pooled[3 * LANES + lane], pooled[4 * LANES + lane]
            for step in range(STEPS):
                gap = output[uintp(start + step * LANES + lane)] - bias
                above = ONE if gap > ZERO else ZERO
                count += above
                excess += gap if gap > ZERO else ZERO
                position += above * np.float32(step)
                run = run + ONE if gap > ZERO else ZERO
                longest = run if run > longest else longest
            pooled[lane] += count
            pooled[LANES + lane] += excess
            pooled[2 * LANES + lane] += position + count * np.float32((first + start) // LANES)
            pooled[3 * LANES + lane], pooled[4 * LANES + lane] = longest, run


@inner
def _pool_lone_run(output: Floats, size: int, bias: np.float32, pooled: Floats) -> None:
    """Track the longest run of a case that is alone in its block, since runs cross its lanes."""
    longest, run = np.int64(pooled[5 * LANES]), np.int64(pooled[5 * LANES + 1])
    for i in range(size):
        run = (run + 1) & -np.int64(output[i] > bias)
        longest = max(longest, run)
    pooled[5 * LANES], pooled[5 * LANES + 1] = longest, run


@inner
def _finish(pooled: Floats, points: int, poolings: int, features: Floats, column: int) -> None:
    """Write one bias's features: the share, and perhaps the mean excess, position and run."""
    cases = len(features)
    for case in range(cases):
        count = lane_total(pooled, 0, case, cases)
        features[case, uintp(column)] = count / np.float32(points)
        if poolings > 1:
            position, longest = pooled[2 * LANES + case], pooled[3 * LANES + case]
            if cases == 1:
                position, longest = ZERO, pooled[5 * LANES]
                for lane in range(LANES):
                    rounds = pooled[2 * LANES + lane]
                    position += np.float32(LANES) * rounds + np.float32(lane) * pooled[lane]
            excess = lane_total(pooled, 1, case, cases)
            features[case, uintp(column + 1)] = excess / count if count else ZERO
            features[case, uintp(column + 2)] = position / count if count else -ONE
            features[case, uintp(column + 3)] = longest


@compiled(
    "void(f4[:,::1], i8[::1], i8[::1], i8[:,::1], f4[::1], f4[::1], f4[::1], f4[:,::1], f4[:,::1])"
)
def _transform(
    block: Floats,
    dilations: Ints,
    counts: Ints,
    subsets: Ints,
    biases: Floats,
    padded: Floats,
    output: Floats,
    pooled: Floats,
    features: Floats,
) -> None:
    cases, poolings = len(features), features.shape[1] // len(biases)
    length = block.shape[1]
    margin = (len(padded) - length) // 2
    done = 0
    for level in range(len(dilations)):
        distance = dilations[level] * cases
        reach = TAPS // 2 * distance
        for kernel in range(len(KERNELS)):
            if len(block) > 1 or done == 0:
                mix(block, subsets[level * len(KERNELS) + kernel], padded, margin)
            # Alternate kernels ignore the padding, if the series is long enough to allow it.
            trim = reach if (level + kernel) % 2 and length > 2 * reach else 0
            total = length - 2 * trim
            for first in range(0, total, STRETCH):
                start, size = margin - reach + trim + first, min(STRETCH, total - first)
                convolve(padded, start, size, KERNELS[kernel], distance, output)
                for i in range(PASS):
                    output[uintp(size + i)] = -np.inf
                for own in range(counts[level]):
                    sums, bias = pooled[own], biases[done + own]
                    if first == 0:
                        for i in range(len(sums)):
                            sums[i] = ZERO
                    if poolings == 1:
                        _pool_share(output, size, bias, sums)
                    else:
                        _pool_all(output, first, size, bias, sums)
                        if cases == 1:
                            _pool_lone_run(output, size, bias, sums)
                    if first + size == total:
                        _finish(sums, total // cases, poolings, features, (done + own) * poolings)
            done += counts[level]


class Rocket(SeriesTransformer):
    """MiniRocket: how often the outputs of 84 fixed kernels exceed biases drawn from the data.

    Every kernel is applied at many dilations.

    Args:
        features: how many to give, rounded down to a multiple of 84 per pooling.
        poolings: "ppv" for the share of outputs above each bias, or "all" for MultiRocket's four.
        random_state: seeds the choice of cases and channels.
        n_jobs: the threads that `transform` uses.

    Attributes:
        dilations_: the distances between taps, in ascending order.
        counts_: the biases that each kernel has at each dilation.
        subsets_: the channels that are summed, for each dilation and kernel.
        biases_: in order of dilation, then kernel.

    >>> Rocket(features=168, random_state=0).fit_transform(np.eye(20)).shape
    (20, 168)
    """

    def __init__(
        self,
        features: Count = 10_000,
        poolings: Annotated[str, one_of(POOLINGS)] = "ppv",
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.features = features
        self.poolings = poolings
        self.random_state = random_state
        self.n_jobs = n_jobs

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        rng = np.random.default_rng(self.random_state)
        cases, channels, length = X.shape
        kernels = len(KERNELS)
        per_kernel = max(1, self.features // (kernels * POOLINGS[self.poolings]))
        self.dilations_, self.counts_ = plan_dilations(length, per_kernel)
        self.subsets_ = draw_subsets(rng, len(self.dilations_) * kernels, channels)
        levels = np.split(golden_levels(kernels * per_kernel), kernels * self.counts_.cumsum())
        biases = []
        for i, subsets in enumerate(np.split(self.subsets_, len(self.dilations_))):
            series = sum_subsets(X, rng.integers(cases, size=kernels), subsets)
            biases.append(draw_biases(series, self.dilations_[i], levels[i].reshape(kernels, -1)))
        self.biases_ = np.concatenate(biases, axis=None)

    def apply(self, X: Floats) -> Floats:
        _, channels, length = X.shape
        levels, poolings = len(self.dilations_), POOLINGS[self.poolings]
        dilations = checked_indices(self.dilations_, (levels,), 1, length)
        counts = checked_indices(self.counts_, (levels,), 1, len(self.biases_))
        subsets = checked_subsets(self.subsets_, levels * len(KERNELS), channels)
        biases = checked_floats(self.biases_, (len(KERNELS) * int(counts.sum()),))

        def fill(block: Floats, features: Floats) -> None:
            padded = aligned_zeros((length + (TAPS - 1) * dilations.max()) * len(features))
            width = LANES * (1 if poolings == 1 else 6)
            pooled = aligned_zeros(counts.max() * width).reshape(-1, width)
            scratch = padded, aligned_zeros(STRETCH + PASS), pooled
            _transform(block, dilations, counts, subsets, biases, *scratch, features)

        return in_blocks(fill, X, poolings * len(biases), self.n_jobs)

    def portable(self, x: Expression) -> Any:
        if self.poolings != "ppv":
            raise NotPortable("only poolings='ppv' can be deployed")
        channels, length = x.shape
        pairs = np.arange(len(self.subsets_))
        pairs = pairs.repeat(self.counts_.repeat(len(KERNELS)))
        levels, kernels = np.divmod(pairs, len(KERNELS))
        dilations = self.dilations_[levels]
        mixing = (self.subsets_[:, :, None] == np.arange(channels)).any(axis=1)[pairs]
        outputs = portable.convolve(x, KERNELS[kernels], dilations, mixing)
        reach = TAPS // 2 * dilations
        trims = portable.constant(reach * ((levels + kernels) % 2) * (length > 2 * reach))
        times = portable.constant(np.arange(length))
        is_trimmed = np.minimum(times, length - 1 - times) < trims[..., None]
        counts = (outputs > self.biases_[:, None] + 1e30 * is_trimmed).sum()
        return counts / (length - 2 * trims)
