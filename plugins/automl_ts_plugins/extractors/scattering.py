"""Quantiles of wavelet bands and of their envelopes' bands, in the manner of wavelet scattering."""

from collections.abc import Iterator, Sequence

import numpy as np
import pywt

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_count
from automl_ts_plugins.chunks import in_chunks
from automl_ts_plugins.extractors.summaries import quantiles, thin
from automl_ts_plugins.limits import SCATTERING_LEVELS

QUANTILES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])


def bands(X: Floats, wavelet: str, levels: int) -> Iterator[Floats]:
    """The undecimated transform with mirrored ends: details from the finest, then what is left."""
    low, high = np.array(pywt.Wavelet(wavelet).filter_bank[2:], np.float32) * 0.5**0.5
    length = X.shape[-1]
    for level in range(levels):
        span = (len(low) - 1) * 2**level
        padded = np.pad(X, ((0, 0), (0, 0), (span // 2, span - span // 2)), "symmetric")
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
    """Seven quantiles and the mean magnitude."""
    magnitude = np.abs(values).mean(axis=-1, keepdims=True)
    return np.concatenate([quantiles(values, QUANTILES), magnitude], axis=-1)


def scatter(X: Floats, wavelet: str, depth: int) -> Iterator[Floats]:
    """Describe each band in parts, and its envelope's bands of the same and coarser levels."""
    length = X.shape[-1]
    levels = min(max(1, length.bit_length() - 3), SCATTERING_LEVELS)
    for level, band in enumerate(bands(X, wavelet, levels)):
        for halvings in range(min(depth, length.bit_length())):
            yield from map(describe, np.array_split(band, 2**halvings, axis=-1))
        if level < levels:
            yield from map(describe, list(bands(np.abs(band), "haar", levels))[level:levels])


class Scattering(SeriesTransformer):
    """Summaries of each channel's undecimated wavelet bands. Nothing is learnt.

    Args:
        wavelets: names of discrete wavelets in PyWavelets.
        depth: each band is described whole, in halves, and so on, in this many ways.
        features: the most to give; beyond it, an even sample of them is kept.
    """

    def __init__(
        self,
        wavelets: Sequence[str] = ("haar", "db2", "db4"),
        depth: int = 4,
        features: int = 20_000,
        n_jobs: int = 1,
    ) -> None:
        self.wavelets = wavelets
        self.depth = depth
        self.features = features
        self.n_jobs = n_jobs

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        check_count("depth", self.depth)
        check_count("features", self.features)
        if not self.wavelets or not set(self.wavelets) <= set(pywt.wavelist(kind="discrete")):
            raise ValueError(f"wavelets must be like ('haar', 'db4'), not {self.wavelets!r}.")

    def apply(self, X: Floats) -> Floats:
        return in_chunks(self._extract, X, self.n_jobs)

    def _extract(self, X: Floats) -> Floats:
        summaries = [part for name in self.wavelets for part in scatter(X, name, self.depth)]
        return thin(np.concatenate(summaries, axis=-1).reshape(len(X), -1), self.features)
