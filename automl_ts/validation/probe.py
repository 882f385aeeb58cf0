"""A quick model that stands in for the search when the data itself is under test.

It is a kernel ridge on short summaries of the cases. Its answers for any held-out groups follow in
closed form from one fit, so hundreds of splits cost less than one trial.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset

_CHANNELS, _CURVE_POINTS, _TEXTURE_POINTS, _LEVELS = 8, 96, 1024, 8
_CHUNK_VALUES = 2**18
_PENALTIES, _FOLDS = np.logspace(-7, 1, 6), 20


def summaries(data: Dataset) -> list[Floats]:
    """Return three views of shape (cases, features), since cases can be alike in three ways.

    The curve shows repeated scans. Its slope shows them through a changed baseline or gain. The
    texture shows recordings of one source, which are not aligned in time.
    """
    values = data.values[:, :: -(-len(data.channels) // _CHANNELS), : int(np.median(data.lengths))]
    sample = _without_gaps(values[:: -(-len(values) // 64)])
    level, spread = sample.mean(axis=(0, 2))[:, None], sample.std(axis=(0, 2))[:, None]
    curves, textures = [], []
    for chunk in np.array_split(values, min(len(values), 1 + values.size // _CHUNK_VALUES)):
        series = (_without_gaps(chunk) - level) / np.where(spread > 0, spread, 1)
        curves.append(_block_means(series, max(_CURVE_POINTS // series.shape[1], 2 * _LEVELS)))
        textures.append(_texture(series[..., :_TEXTURE_POINTS].astype(np.float32)))
    curve, texture = np.concatenate(curves), np.concatenate(textures)
    views = curve, np.diff(curve, prepend=curve[..., :1]), texture / (texture.std(axis=0) + 1e-3)
    curve, slope, texture = (view.reshape(len(values), -1) for view in views)
    return [curve, unit_rows(slope), texture]


def unit_rows(rows: Floats) -> Floats:
    """Scale vectors along the last axis to length 1. Vectors of zeros stay as they are."""
    norms = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return np.asarray(rows / np.where(norms > 0, norms, 1))


@dataclass(frozen=True, eq=False)
class Probe:
    """A fitted kernel ridge.

    Attributes:
        targets: what it predicts, with the shape (cases, width).
        inverse: the inverse of the kernel matrix, with the penalty added to its diagonal.
    """

    targets: Floats
    inverse: Floats

    @classmethod
    def fit(cls, views: list[Floats], targets: Floats, groups: Ints) -> Self:
        """Return the probe whose kernel and penalty do best in random folds of whole groups.

        It is linear in the first view, or has a Gaussian kernel on any one of them.
        """
        probes = []
        for place, view in enumerate([views[0], *views]):
            centred = view - view.mean(axis=0, dtype=float)
            gram = centred @ centred.T
            gram /= np.median(gram.diagonal()) or 1.0
            halved = gram.diagonal() / 2
            kernel = np.exp(gram - halved - halved[:, None]) if place else gram
            sizes, axes = np.linalg.eigh(kernel + 10)  # The constant acts as an intercept.
            for penalty in _PENALTIES[3:] if place else _PENALTIES:
                scaled = axes / np.sqrt(np.abs(sizes) + penalty)
                probes.append(cls(targets, scaled @ scaled.T))
        # Leaving out single cases can favour, by luck, a fit that collapses when several are gone.
        folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _FOLDS
        return min(probes, key=lambda probe: probe.loss(folds))

    def residuals(self, groups: Ints) -> Floats:
        """Return each case's target minus its prediction when its whole group is held out."""
        residuals, sizes = self.inverse @ self.targets, np.bincount(groups)[groups]
        order = np.argsort(groups, stable=True)
        for size in np.unique(sizes):
            rows = order[sizes[order] == size].reshape(-1, size)
            blocks = self.inverse[rows[:, :, None], rows[:, None, :]]
            residuals[rows] = np.linalg.solve(blocks, residuals[rows])
        return residuals

    def loss(self, groups: Ints) -> float:
        """Return the held-out squared error, as a share of that of a constant guess."""
        errors = np.square(self.residuals(groups)).sum(axis=1)
        # The cap keeps one wild answer from deciding a comparison.
        return float(np.minimum(errors / (self.targets.var(axis=0).sum() or 1), 4).mean())


def _without_gaps(values: Floats) -> Floats:
    """Fill each gap with the value before it, or at the start, with the first value."""
    if (gaps := np.isnan(values)).any():
        positions = np.where(gaps, gaps.argmin(axis=2)[..., None], np.arange(values.shape[2]))
        values = np.take_along_axis(values, np.maximum.accumulate(positions, axis=2), axis=2)
        values[np.isnan(values)] = 0
    return np.asarray(values, dtype=float)


def _texture(series: Floats) -> Floats:
    """Return some quantiles of each series, and its power in bands of frequency."""
    ranks = np.linspace(0, series.shape[2] - 1, _LEVELS).round().astype(int)
    bands = np.log(_block_means(np.abs(np.fft.rfft(series)) ** 2, _LEVELS) + 1e-6)
    return np.concatenate([np.sort(series)[..., ranks], bands], axis=2)


def _block_means(series: Floats, count: int) -> Floats:
    """Average each series down to at most `count` points, which also removes noise."""
    edges = np.unique(np.linspace(0, series.shape[2], count + 1).astype(int))
    sums = np.add.reduceat(series, edges[:-1], axis=2)
    return np.asarray(sums / np.diff(edges), dtype=np.float32)
