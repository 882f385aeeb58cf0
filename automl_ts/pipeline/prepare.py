"""The first stage of every pipeline: cases with gaps and unequal lengths become one array."""

from dataclasses import replace
from typing import Self

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset
from automl_ts.data.gaps import fill_gaps
from automl_ts.pipeline.recipe import Prepare

# Far beyond any standardised value, yet its square is finite in float32.
_LARGEST = 1e12


class Preparer:
    """Fills gaps, evens out lengths and removes units, as a `Prepare` says.

    Attributes:
        length_: the length of every output series: that of the longest training case.
        mean_, spread_: (channels, 1), over all training values.
        trailing_: whether a `window` keeps the last points of each case, not the middle ones.
    """

    trailing_ = False

    def __init__(
        self, length: str = "stretch", normalise: str = "channels", window: int | None = None
    ) -> None:
        self.length = length
        self.normalise = normalise
        self.window = window

    def fit(self, data: Dataset) -> Self:
        self.trailing_ = is_trailing(data)
        data = cropped(data, self.window, trailing=self.trailing_)
        self.length_ = data.length
        known = [channel[~np.isnan(channel)] for channel in data.values.swapaxes(0, 1)]
        self.mean_ = np.array([[v.mean(dtype=float) if v.size else 0.0] for v in known])
        spread = np.array([[v.std(dtype=float) if v.size else 0.0] for v in known])
        constant = spread <= 1e-14 * np.abs(self.mean_)
        self.spread_ = np.where(constant, np.abs(self.mean_) + (self.mean_ == 0), spread)
        return self

    def transform(self, data: Dataset) -> Floats:
        data = cropped(data, self.window, trailing=self.trailing_)
        values = (data.values - self.mean_) / self.spread_
        fill_gaps(values, data.lengths)
        if self.normalise == "cases":
            values -= np.nanmean(values, axis=2, keepdims=True)
            spread = np.nanstd(values, axis=2, keepdims=True)
            values /= np.where(spread > 1e-12, spread, np.inf)
        elif self.normalise == "none":
            values += self.mean_ / self.spread_
        if data.length != self.length_ or np.any(data.lengths != self.length_):
            values = np.stack(
                [self._resized(case[:, :n]) for case, n in zip(values, data.lengths, strict=True)]
            )
        return np.ascontiguousarray(values.clip(-_LARGEST, _LARGEST, out=values), dtype=np.float32)

    def _resized(self, case: Floats) -> Floats:
        length = case.shape[1]
        # A case too long to pad is squeezed, since cutting it would lose its end.
        if self.length == "pad" and length <= self.length_:
            return np.pad(case, ((0, 0), (0, self.length_ - length)))
        positions = np.linspace(0, length - 1, self.length_)
        return np.stack([np.interp(positions, np.arange(length), series) for series in case])


def is_trailing(data: Dataset) -> bool:
    """Return whether the cases end at the moment that they are labelled for, which is time 0."""
    return bool(data.axis[-1] == 0 > data.axis[0])


def cropped(windows: Dataset, length: int | None, *, trailing: bool) -> Dataset:
    """Return the last or the middle `length` points of each case. None keeps all of them."""
    if length is None:
        return windows
    first = windows.length - length if trailing else windows.length // 2 - length // 2
    kept = slice(first, first + length)
    values, lengths = windows.values[:, :, kept], np.full(len(windows), length)
    return replace(windows, values=values, lengths=lengths, axis=windows.axis[kept])


def useful_preparations(data: Dataset) -> list[Prepare]:
    """The preparations that give different arrays for this data, the default first."""
    values = data.values[:: max(1, len(data) // 200)]
    values = values[np.any(~np.isnan(values), axis=2).all(axis=1)]
    preparations = [Prepare()]
    if len(values) and data.length > 2:
        means, spreads = np.nanmean(values, axis=2), np.nanstd(values, axis=2)
        if np.any(means.std(axis=0) + spreads.std(axis=0) > 0.02 * spreads.mean(axis=0)):
            preparations.append(Prepare(normalise="cases"))
    if np.any(data.lengths != data.length):
        preparations += [Prepare("pad", p.normalise) for p in preparations]
    return preparations
