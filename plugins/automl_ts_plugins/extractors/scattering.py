"""Quantiles of wavelet bands and of their envelopes' bands, in the manner of wavelet scattering."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Annotated

import numpy as np
import pywt

from automl_ts.arrays import Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.parameters import Constraint, Count
from automl_ts_plugins.chunks import CHUNK_VALUES, in_chunks
from automl_ts_plugins.extractors.summaries import describe_intervals, quantiles, thin
from automl_ts_plugins.limits import scattering_levels

QUANTILES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
DISCRETE = Constraint(
    "like ('haar', 'db4')",
    lambda names: names and set(names) <= set(pywt.wavelist(kind="discrete")),
)


def bands(X: Floats, wavelet: str, levels: int) -> Iterator[Floats]:
    """Yield the undecimated transform's details, finest first, then the rest. Ends are mirrored."""
    low, high = np.array(pywt.Wavelet(wavelet).filter_bank[2:], np.float32) * 0.5**0.5
    length = X.shape[-1]
    for level in range(levels):
        span = (len(low) - 1) * 2**level
        times = (np.arange(length + span) - span // 2) % (2 * length)
        padded = X.take(np.minimum(times, 2 * length - 1 - times), axis=-1)
        taps = [padded[..., start : start + length] for start in range(0, span + 1, 2**level)]
        yield _weighted_sum(high, taps)
        X = _weighted_sum(low, taps)
    yield X


def _weighted_sum(weights: Floats, taps: list[Floats]) -> Floats:
    total: Floats = weights[0] * taps[0]
    for weight, tap in zip(weights[1:], taps[1:], strict=True):
        total += weight * tap
    return total


def describe(values: Floats) -> Floats:
    """Return seven quantiles and the mean magnitude."""
    magnitude = np.abs(values).mean(axis=-1, keepdims=True)
    return np.concatenate([quantiles(values, QUANTILES), magnitude], axis=-1)


def scatter(X: Floats, wavelets: Sequence[str], depth: int) -> Iterator[Floats]:
    """Describe each band in parts, and its envelope's bands of the same and coarser levels.

    It yields (cases, channels, wavelets, features) arrays, one band after another.
    """
    length = X.shape[-1]
    levels = scattering_levels(length)
    every = np.stack([np.stack(list(bands(X, name, levels)), axis=2) for name in wavelets], axis=2)
    in_parts = describe_intervals(every, _parts(length, depth), describe)
    envelopes = islice(bands(np.abs(every[..., :levels, :]), "haar", levels), levels)
    second_order = [describe(band[..., : level + 1, :]) for level, band in enumerate(envelopes)]
    for level in range(levels + 1):
        yield in_parts[..., level, :]
        yield from (summary[..., level, :] for summary in second_order[level:])


@lru_cache(maxsize=4)
def _parts(length: int, depth: int) -> tuple[tuple[int, int], ...]:
    cuts = (np.array_split(range(length), 2**n) for n in range(min(depth, length.bit_length())))
    return tuple((int(part[0]), int(part[-1]) + 1) for parts in cuts for part in parts)


class Scattering(SeriesTransformer):
    """Summaries of each channel's undecimated wavelet bands. Nothing is learnt.

    Args:
        wavelets: names of discrete wavelets in PyWavelets.
        depth: each band is described whole, in halves, and so on, in this many ways.
        features: the most to give; beyond it, an even sample of them is kept.
        n_jobs: the threads that `transform` uses.

    >>> Scattering(wavelets=["haar"], depth=1).fit_transform(np.eye(16)).shape
    (16, 48)
    """

    def __init__(
        self,
        wavelets: Annotated[Sequence[str], DISCRETE] = ("haar", "db2", "db4"),
        depth: Count = 4,
        features: Count = 20_000,
        n_jobs: int = 1,
    ) -> None:
        self.wavelets = wavelets
        self.depth = depth
        self.features = features
        self.n_jobs = n_jobs

    def apply(self, X: Floats) -> Floats:
        per_case = X[0].size * len(self.wavelets) * scattering_levels(X.shape[2])
        return in_chunks(self._extract, X, self.n_jobs, max(1, CHUNK_VALUES // per_case))

    def _extract(self, X: Floats) -> Floats:
        summaries = np.concatenate(list(scatter(X, self.wavelets, self.depth)), axis=-1)
        return thin(summaries.reshape(len(X), -1), self.features)
