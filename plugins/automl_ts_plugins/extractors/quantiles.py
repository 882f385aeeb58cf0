"""QUANT's features: Dempster, Schmidt and Webb (2024), "QUANT: a minimalist interval method"."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter1d

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Count
from automl_ts_plugins.chunks import in_chunks
from automl_ts_plugins.extractors.summaries import (
    describe_intervals,
    quantiles,
    require_length,
    thin,
)
from automl_ts_plugins.limits import intervals


def views(X: Floats) -> Iterator[Floats]:
    """Yield the series, its smoothed and its second difference, and its Fourier magnitude."""
    yield X
    yield uniform_filter1d(np.diff(X), 5, mode="nearest")
    yield np.diff(X, 2)
    yield np.abs(np.fft.rfft(X))


def describe(values: Floats, divisor: int) -> Floats:
    """Return a quantile for every `divisor` values, or the median if there are no more than that.

    The mean is subtracted from every second quantile.
    """
    count = 1 + (values.shape[-1] - 1) // divisor
    if count == 1:
        return quantiles(values, np.array([0.5]))
    summary = quantiles(values, np.arange(count) / (count - 1))
    summary[..., 1::2] -= values.mean(axis=-1, keepdims=True)
    return summary


class Quantiles(SeriesTransformer):
    """Quantiles of dyadic intervals in four views of each channel. Nothing is learnt.

    Args:
        depth: how many sizes of interval.
        divisor: an interval's points per quantile.
        features: the most to give; beyond it, an even sample of them is kept.
        n_jobs: the threads that `transform` uses.

    >>> Quantiles(depth=1, divisor=8).fit_transform([[1, 2, 3, 4, 5]])[0, :2].tolist()
    [3.0, 1.0]
    """

    def __init__(
        self, depth: Count = 6, divisor: Count = 4, features: Count = 20_000, n_jobs: int = 1
    ) -> None:
        self.depth = depth
        self.divisor = divisor
        self.features = features
        self.n_jobs = n_jobs

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        require_length(X, 3)

    def apply(self, X: Floats) -> Floats:
        return in_chunks(self._extract, X, self.n_jobs)

    def _extract(self, X: Floats) -> Floats:
        summarise = partial(describe, divisor=self.divisor)
        summaries = [
            describe_intervals(view, tuple(intervals(view.shape[-1], self.depth)), summarise)
            for view in views(X)
        ]
        return thin(np.concatenate(summaries, axis=-1).reshape(len(X), -1), self.features)
