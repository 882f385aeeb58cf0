"""Recordings that are much longer or shorter than the cases that a model was trained on.

Squeezing or stretching one would change its every frequency, so it keeps its own rate: a long one
is judged in windows, whose answers are pooled, and a short one is repeated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset

_BATCH_POINTS = 2**21
# How far beyond the training lengths a case is still resized: further, the more they varied.
_LEAST_MARGIN, _MOST_MARGIN = 1.05, 1.5


@dataclass(frozen=True)
class Lengths:
    """The lengths of the training cases, in points. The earliest model files lack the shortest."""

    shortest: int | None
    longest: int

    def pooled(self, data: Dataset, predict: Callable[[Dataset], Floats]) -> Floats:
        """Return each case's mean outputs over its windows, which are cut in batches."""
        cases, starts, lengths = self._windows(data.lengths)
        batch = max(1, _BATCH_POINTS // (len(data.channels) * int(lengths.max())))
        batches = (slice(first, first + batch) for first in range(0, len(cases), batch))
        outputs = np.concatenate(
            [predict(_cut(data, cases[b], starts[b], lengths[b])) for b in batches]
        )
        counts = np.bincount(cases)
        return np.asarray(np.add.reduceat(outputs, counts.cumsum() - counts) / counts[:, None])

    def cut(self, data: Dataset) -> Dataset:
        """Return the windows that `pooled` predicts, each with its recording's id and label."""
        return _cut(data, *self._windows(data.lengths))

    def _windows(self, lengths: Ints) -> tuple[Ints, Ints, Ints]:
        """Return each window's case, start and length. A case of a usual length is one window."""
        shortest = self.shortest or self.longest
        margin = np.clip(np.sqrt(self.longest / shortest), _LEAST_MARGIN, _MOST_MARGIN)
        is_long = lengths > margin * self.longest
        is_short = margin * lengths < (self.shortest or 0)
        sizes = np.select([is_long, is_short], [(shortest + self.longest) // 2, shortest], lengths)
        spare = np.maximum(lengths - sizes, 0)
        gaps = -(-2 * spare // sizes)  # Neighbours overlap by a half or more.
        cases = np.repeat(np.arange(len(lengths)), gaps + 1)
        turns = np.arange(len(cases)) - cases.searchsorted(cases)
        return cases, turns * spare[cases] // np.maximum(gaps, 1)[cases], sizes[cases]


def _cut(data: Dataset, cases: Ints, starts: Ints, lengths: Ints) -> Dataset:
    values = np.full((len(cases), len(data.channels), lengths.max()), np.nan)
    for window, case, start, length in zip(values, cases, starts, lengths, strict=True):
        part = data.values[case, :, start : min(start + length, data.lengths[case])]
        window[:, :length] = part if part.shape[1] == length else _repeated(part, length)
    # Each window has its recording's id and covariates, but needs no copy of all its values.
    windows = replace(data, values=data.values[:, :, :0]).take(cases)
    axis = np.arange(lengths.max(), dtype=float)
    return replace(windows, values=values, lengths=lengths, axis=axis)


def _repeated(series: Floats, length: int) -> Floats:
    """Lengthen (channels, time) by repeating its end, at the lag that keeps a rhythm in phase."""
    points = series.shape[1]
    scaled = np.nan_to_num(series - np.nan_to_num(series).mean(axis=1, keepdims=True))
    scaled /= scaled.std(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    lags = np.arange(-(-points // 3), points - points // 8)
    if not len(lags):
        return np.repeat(series, length, axis=1)
    products = np.fft.irfft(np.abs(np.fft.rfft(scaled, 2 * points)) ** 2).sum(axis=0)
    energies = np.r_[0, np.square(scaled).sum(axis=0).cumsum()]
    squares = energies[points - lags] + energies[-1] - energies[lags] - 2 * products[lags]
    lag = lags[np.argmin(squares / (points - lags))]
    return np.hstack([series, series[:, points - lag + np.arange(length - points) % lag]])
