"""Random dilated shapelets (RDST): Guillaume, Vrain and Elloumi (2022)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import numpy as np
from numba import uintp
from numpy.lib.stride_tricks import sliding_window_view

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Constraint, Count
from automl_ts_plugins.extractors.lanes import (
    FLAT,
    LANES,
    ONE,
    PASS,
    STEPS,
    TILE,
    ZERO,
    aligned_zeros,
    checked_floats,
    checked_indices,
    checked_subsets,
    compiled,
    draw_subsets,
    in_blocks,
    inner,
    lane_total,
)
from automl_ts_plugins.extractors.summaries import quantiles, require_length

POINTS = 11
DILATIONS_PER_OCTAVE = 8  # Few enough that many shapelets share each set of windows.
THRESHOLD_WINDOWS = 128  # Enough to place a percentile that is itself random.
BATCH = 256  # Shapelets cut at a time.


def windows(X: Floats, dilation: int) -> Floats:
    """Return a view of every dilated window, as (cases, channels, POINTS, starts)."""
    starts = X.shape[2] - (POINTS - 1) * dilation
    return sliding_window_view(X, starts, axis=2)[:, :, ::dilation]


def standardise(values: Floats) -> Floats:
    """Z-normalise along the second axis."""
    centred = values - values.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.square(centred).mean(axis=1, keepdims=True))
    standard: Floats = centred / np.where(deviation > FLAT, deviation, ONE)
    return standard


def draw_partners(rng: np.random.Generator, sources: Ints, y: Array) -> Ints:
    """Draw another case of each source's class, or the source itself if it is the only one."""
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    by_class = np.argsort(codes, kind="stable")
    first, size = (sizes.cumsum() - sizes)[codes[sources]], sizes[codes[sources]]
    place = np.argsort(by_class)[sources] - first + rng.integers(1, np.maximum(size, 2))
    partners: Ints = by_class[first + place % size]
    return partners


@inner
def _prepare(
    series: Floats, start: int, count: int, distance: int, normalise: bool, tile: Floats
) -> None:
    """Lay out `count` windows from `start` as (POINTS, TILE), z-normalised if asked."""
    for point in range(POINTS):
        for i in range(count):
            tile[point * TILE + i] = series[uintp(start + point * distance + i)]
    if normalise:
        for i in range(count):
            mean = variance = ZERO
            for point in range(POINTS):
                mean += tile[point * TILE + i]
            mean /= np.float32(POINTS)
            for point in range(POINTS):
                centred = tile[point * TILE + i] - mean
                variance += centred * centred
            deviation = np.sqrt(variance / np.float32(POINTS))
            factor = ONE / deviation if deviation > FLAT else ONE
            for point in range(POINTS):
                tile[point * TILE + i] = (tile[point * TILE + i] - mean) * factor


@inner
def _add_distances(tile: Floats, count: int, shapelet: Floats, distances: Floats) -> None:
    for i in range(count):
        total = distances[i]
        for point in range(POINTS):
            total += abs(tile[point * TILE + i] - shapelet[point])
        distances[i] = total


@inner
def _pool(distances: Floats, start: int, count: int, threshold: np.float32, pooled: Floats) -> None:
    """Update each lane's least distance, where it falls, and how many lie under the threshold."""
    for done in range(0, count, PASS):
        first = np.float32((start + done) // LANES)
        for lane in range(LANES):
            least, place, matches = pooled[lane], pooled[LANES + lane], ZERO
            for step in range(STEPS):
                distance = distances[uintp(done + step * LANES + lane)]
                place = first + np.float32(step) if distance < least else place
                least = distance if distance < least else least
                matches += ONE if distance < threshold else ZERO
            pooled[lane], pooled[LANES + lane] = least, place
            pooled[2 * LANES + lane] += matches


@inner
def _finish(pooled: Floats, features: Floats, column: int) -> None:
    """Write one shapelet's three features. Of equal distances, the earliest counts."""
    cases = len(features)
    for case in range(cases):
        least, place = pooled[case], pooled[LANES + case]
        if cases == 1:
            for lane in range(LANES):
                least = min(least, pooled[lane])
            place = np.float32(np.inf)
            for lane in range(LANES):
                own = np.float32(LANES) * pooled[LANES + lane] + np.float32(lane)
                place = min(place, own if pooled[lane] == least else place)
        features[case, uintp(column)], features[case, uintp(column + 1)] = least, place
        features[case, uintp(column + 2)] = lane_total(pooled, 2, case, cases)


@compiled(
    "void(f4[:,::1], i8, b1, i8[:,::1], f4[:,:,::1], f4[::1], "
    "f4[:,::1], f4[::1], f4[:,::1], f4[:,:])"
)
def _match(
    block: Floats,
    dilation: int,
    normalise: bool,
    subsets: Ints,
    values: Floats,
    thresholds: Floats,
    tiles: Floats,
    distances: Floats,
    pooled: Floats,
    features: Floats,
) -> None:
    distance = dilation * len(features)
    starts = block.shape[1] - (POINTS - 1) * distance
    for start in range(0, starts, TILE):
        count = min(TILE, starts - start)
        whole = count + -count % LANES  # Whole vectors are quicker than a scalar remainder.
        for channel in range(len(block)):
            _prepare(block[channel], start, count, distance, normalise, tiles[channel])
        for i in range(count, TILE):
            distances[uintp(i)] = np.inf
        for shapelet in range(len(values)):
            own = pooled[shapelet]
            if start == 0:
                for lane in range(LANES):
                    own[lane], own[LANES + lane], own[2 * LANES + lane] = np.inf, ZERO, ZERO
            for i in range(count):
                distances[i] = ZERO
            for place in range(subsets.shape[1]):
                channel = subsets[shapelet, place]
                if channel >= 0:
                    _add_distances(tiles[channel], whole, values[shapelet, place], distances)
            _pool(distances, start, count, thresholds[shapelet], own)
            if start + count == starts:
                _finish(own, features, 3 * shapelet)


class Shapelets(SeriesTransformer):
    """Measures how well, where and how often a series matches windows of the training cases.

    Each shapelet gives three features: its least Manhattan distance, the position of that, and the
    number of distances under a threshold, which is tuned on another case of the same class,
    or on any other if the target is a number.

    Args:
        count: how many shapelets.
        normalised: the share that compare z-normalised windows.
        random_state: seeds the choice of windows.
        n_jobs: the threads that `transform` uses.

    Attributes:
        values_: (shapelets, places in the subset, points).
        subsets_: the channels that each shapelet spans.
        dilations_, normalise_, thresholds_: one per shapelet.
        sources_, partners_: the training rows that each was cut from, and tuned on.

    >>> Shapelets(count=5, random_state=0).fit_transform(np.eye(20)).shape
    (20, 15)
    """

    def __init__(
        self,
        count: Count = 10_000,
        normalised: Annotated[
            float, Constraint("a share from 0 to 1", lambda v: 0 <= v <= 1)
        ] = 0.8,
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.count = count
        self.normalised = normalised
        self.random_state = random_state
        self.n_jobs = n_jobs

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        require_length(X, POINTS)
        cases, channels, length = X.shape
        if y is not None and y.shape != (cases,):
            raise ValueError(f"Expected {cases} labels, one per case, not an array of {y.shape}.")
        rng = np.random.default_rng(self.random_state)
        grades = rng.uniform(0, np.log2(length / POINTS), self.count) * DILATIONS_PER_OCTAVE
        dilations = (2 ** (np.floor(grades) / DILATIONS_PER_OCTAVE)).astype(int)
        normalise = rng.random(self.count) < self.normalised
        order = np.lexsort((normalise, dilations))
        self.dilations_, self.normalise_ = dilations[order], normalise[order]
        self.subsets_ = draw_subsets(rng, self.count, channels)
        self.sources_ = rng.integers(cases, size=self.count)
        classes = np.zeros(cases) if y is None or context.task == "regression" else y
        self.partners_ = draw_partners(rng, self.sources_, classes)
        self.values_ = np.zeros((*self.subsets_.shape, POINTS), np.float32)
        self.thresholds_ = np.zeros(self.count, np.float32)
        for family in _families(self.dilations_, self.normalise_):
            for first in range(family.start, family.stop, BATCH):
                self._cut(rng, X, np.arange(first, min(first + BATCH, family.stop)))

    def _cut(self, rng: np.random.Generator, X: Floats, batch: Ints) -> None:
        """Set the values and thresholds of some shapelets that share their dilation and scaling."""
        every = windows(X, self.dilations_[batch[0]])
        sample = every[..., :: -(-every.shape[3] // THRESHOLD_WINDOWS)]
        prepare = standardise if self.normalise_[batch[0]] else np.asarray
        starts = rng.integers(every.shape[3], size=len(batch))
        distances = np.zeros((len(batch), sample.shape[3]), np.float32)
        for place, channels in enumerate(self.subsets_[batch].T):
            used = channels >= 0
            shapelets, channels = batch[used], channels[used]
            values = prepare(every[self.sources_[shapelets], channels, :, starts[used]])
            others = prepare(sample[self.partners_[shapelets], channels])
            distances[used] += np.abs(others - values[:, :, None]).sum(axis=1)
            self.values_[shapelets, place] = values
        low, high = quantiles(distances, np.array([0.05, 0.1])).T
        self.thresholds_[batch] = low + rng.random(len(batch)) * (high - low)

    def apply(self, X: Floats) -> Floats:
        _, channels, length = X.shape
        count = len(self.dilations_)
        dilations = checked_indices(self.dilations_, (count,), 1, (length - 1) // (POINTS - 1))
        normalise = checked_indices(self.normalise_, (count,), 0, 1)
        subsets = checked_subsets(self.subsets_, count, channels)
        values = checked_floats(self.values_, (*subsets.shape, POINTS))
        thresholds = checked_floats(self.thresholds_, (count,))
        families = list(_families(dilations, normalise))
        largest = max(family.stop - family.start for family in families)

        def fill(block: Floats, features: Floats) -> None:
            tiles = aligned_zeros(channels * POINTS * TILE).reshape(channels, -1)
            pooled = aligned_zeros(largest * 3 * LANES).reshape(largest, -1)
            scratch = tiles, aligned_zeros(TILE), pooled
            for family in families:
                form = dilations[family.start], bool(normalise[family.start])
                shapelets = subsets[family], values[family], thresholds[family]
                columns = features[:, 3 * family.start : 3 * family.stop]
                _match(block, *form, *shapelets, *scratch, columns)

        return in_blocks(fill, X, 3 * count, self.n_jobs)

    def features_without(self, cases: Ints) -> Mask:
        """Shapelets cut from `cases` lose all three features; those tuned on them, the count."""
        uncut, untuned = ~np.isin(self.sources_, cases), ~np.isin(self.partners_, cases)
        return np.column_stack([uncut, uncut, uncut & untuned]).ravel()


def _families(dilations: Ints, normalise: Array) -> Iterator[slice]:
    """Yield the runs of shapelets that are compared with the same windows."""
    changes = np.flatnonzero(np.diff(2 * dilations + normalise)) + 1
    return (slice(*edges) for edges in pairwise([0, *changes.tolist(), len(dilations)]))
