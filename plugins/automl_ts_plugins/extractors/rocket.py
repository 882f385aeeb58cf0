"""MiniRocket (Dempster, Schmidt and Webb 2021), with MultiRocket's poolings (Tan et al. 2022)."""

from itertools import combinations

import numpy as np
from numba import uintp

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_choice, check_count
from automl_ts_plugins.extractors.channels import draw_subsets, stored_subsets, sum_subsets
from automl_ts_plugins.extractors.checks import stored_floats, stored_indices
from automl_ts_plugins.extractors.lanes import (
    LANES,
    ONE,
    STEPS,
    TAPS,
    ZERO,
    compiled,
    convolve,
    in_blocks,
    inner,
    mix,
    rows,
)
from automl_ts_plugins.extractors.summaries import golden_levels
from automl_ts_plugins.limits import ROCKET_DILATIONS

KERNELS = np.array(
    [[2 if tap in high else -1 for tap in range(TAPS)] for high in combinations(range(TAPS), 3)],
    np.float32,
)
POOLINGS = {"ppv": 1, "all": 4}
STRETCH = 256  # Points convolved at a time, so that they stay in cache on long series.
BIAS_POINTS = 2048  # Enough of a long output to place its quantiles.


def plan_dilations(length: int, biases: int) -> tuple[Ints, Ints]:
    """Dilations evenly spaced in the exponent, and each one's share of a kernel's `biases`."""
    slots = min(biases, ROCKET_DILATIONS)
    widest = max(1, (length - 1) / (TAPS - 1))
    dilations, repeats = np.unique(np.geomspace(1, widest, slots).astype(int), return_counts=True)
    counts = repeats * biases // slots
    counts[: biases - counts.sum()] += 1
    return dilations, counts


def draw_biases(series: Floats, dilation: int, levels: Floats) -> Floats:
    """Quantiles of each kernel's output on its own row of `series`, at its row of `levels`."""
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
    return biases


@inner
def _pool_share(output: Floats, points: int, bias: np.float32, pooled: Floats) -> None:
    """Add to the count of outputs above the bias."""
    for start in range(0, points, STEPS):
        for lane in range(LANES):
            count = ZERO
            for step in range(STEPS):
                count += ONE if output[uintp((start + step) * LANES + lane)] > bias else ZERO
            pooled[lane] += count


@inner
def _pool_all(output: Floats, first: int, points: int, bias: np.float32, pooled: Floats) -> None:
    """Add to the count, excess, position, longest run and current run of outputs above the bias."""
    for start in range(0, points, STEPS):
        for lane in range(LANES):
            count = excess = position = ZERO
            longest, run = pooled[3 * LANES + lane], pooled[4 * LANES + lane]
            for step in range(STEPS):
                gap = output[uintp((start + step) * LANES + lane)] - bias
                above = ONE if gap > ZERO else ZERO
                count += above
                excess += gap if gap > ZERO else ZERO
                position += above * np.float32(step)
                run = run + ONE if gap > ZERO else ZERO
                longest = run if run > longest else longest
            pooled[lane] += count
            pooled[LANES + lane] += excess
            pooled[2 * LANES + lane] += position + count * np.float32(first + start)
            pooled[3 * LANES + lane], pooled[4 * LANES + lane] = longest, run


@inner
def _finish(pooled: Floats, points: int, poolings: int) -> None:
    """Turn the count into a share, and the excess and the position into means."""
    if poolings > 1:
        for lane in range(LANES):
            count = pooled[lane]
            pooled[LANES + lane] = pooled[LANES + lane] / count if count else ZERO
            pooled[2 * LANES + lane] = pooled[2 * LANES + lane] / count if count else -ONE
    for lane in range(LANES):
        pooled[lane] /= np.float32(points)


@compiled("void(f4[:,::1], i8[::1], i8[::1], i8[:,::1], f4[::1], i8, f4[::1], f4[::1], f4[:,::1])")
def _transform(
    block: Floats,
    dilations: Ints,
    counts: Ints,
    subsets: Ints,
    biases: Floats,
    poolings: int,
    padded: Floats,
    output: Floats,
    pooled: Floats,
) -> None:
    length = block.shape[1] // LANES
    margin = (len(padded) // LANES - length) // 2
    done = 0
    for level in range(len(dilations)):
        reach = TAPS // 2 * dilations[level]
        for kernel in range(len(KERNELS)):
            if len(block) > 1 or done == 0:
                mix(block, subsets[level * len(KERNELS) + kernel], padded, margin)
            # Alternate kernels ignore the padding, if the series is long enough to allow it.
            trim = reach if (level + kernel) % 2 and length > 2 * reach else 0
            points = length - 2 * trim
            for first in range(0, points, STRETCH):
                start, size = margin - reach + trim + first, min(STRETCH, points - first)
                convolve(padded, start, size, KERNELS[kernel], dilations[level], output)
                for i in range(STEPS * LANES):
                    output[uintp(size * LANES + i)] = -np.inf
                for bias in range(done, done + counts[level]):
                    sums = pooled[bias]
                    if poolings == 1:
                        _pool_share(output, size, biases[bias], sums)
                    else:
                        _pool_all(output, first, size, biases[bias], sums)
                    if first + size == points:
                        _finish(sums, points, poolings)
            done += counts[level]


class Rocket(SeriesTransformer):
    """How the outputs of 84 fixed kernels, at many dilations, exceed biases drawn from the data.

    Args:
        features: how many to give, rounded down to a multiple of 84 per pooling.
        poolings: "ppv" for the share of outputs above each bias, or "all" for MultiRocket's four.

    Attributes:
        dilations_: (dilations,).
        counts_: the biases that each kernel has at each dilation.
        subsets_: the channels that are summed, for each dilation and kernel.
        biases_: in order of dilation, then kernel.
    """

    def __init__(
        self,
        features: int = 10_000,
        poolings: str = "ppv",
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.features = features
        self.poolings = poolings
        self.random_state = random_state
        self.n_jobs = n_jobs

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        check_count("features", self.features)
        check_choice("poolings", self.poolings, POOLINGS)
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
        dilations = stored_indices(self.dilations_, (levels,), 1, length)
        counts = stored_indices(self.counts_, (levels,), 1, len(self.biases_))
        subsets = stored_subsets(self.subsets_, levels * len(KERNELS), channels)
        biases = stored_floats(self.biases_, (len(KERNELS) * int(counts.sum()),))

        def extract(block: Floats) -> Floats:
            padded, output = rows(length + (TAPS - 1) * dilations.max()), rows(STRETCH + STEPS)
            # The longest run needs a row for the current one.
            pooled = rows(len(biases) * (poolings + (poolings > 1))).reshape(len(biases), -1)
            _transform(block, dilations, counts, subsets, biases, poolings, padded, output, pooled)
            return pooled[:, : poolings * LANES]

        return in_blocks(extract, X, self.n_jobs)
