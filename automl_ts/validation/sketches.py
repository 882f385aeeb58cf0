"""Short summaries of cases, by which their likeness is judged."""

from collections.abc import Iterator

import numpy as np

from automl_ts.arrays import Array, Floats, Ints

_CHANNELS = 8
_POINTS = 96
"""Of a curve, over all of its channels. Averaging down to these also removes noise."""
_TEXTURE_POINTS = 1024
_LEVELS = 8
_CHUNK = 2**18


def sketches(values: Floats, lengths: Ints, y: Array) -> list[Floats]:
    """Three (cases, features) views, since cases can be alike in three ways.

    The curve shows repeated scans. Its slope shows them through a changed baseline or gain. The
    texture shows recordings of one source, which are not aligned in time. If `y` is a numeric
    target, as floats, the views hold only what a cubic in it does not explain.
    """
    values = values[:, :: -(-values.shape[1] // _CHANNELS), : int(np.median(lengths))]
    trends = _trends(y)
    effects = np.zeros((trends.shape[1], *values.shape[1:]), np.float32)
    for rows, some in _chunks(values) if trends.size else ():
        effects += np.tensordot(trends[rows].T, some, 1)
    curves, textures = [], []
    for rows, some in _chunks(values):
        series = some - np.tensordot(trends[rows], effects, 1)
        curves.append(_block_means(series, max(_POINTS // series.shape[1], 2 * _LEVELS)))
        textures.append(_texture(series[..., :_TEXTURE_POINTS]))
    curve, texture = np.concatenate(curves), _flat(np.concatenate(textures))
    slope = _flat(np.diff(curve, prepend=curve[..., :1]))
    views = [_flat(curve), unit_rows(slope), texture / (texture.std(axis=0) + 1e-3)]
    return [view - trends @ (trends.T @ view) for view in views]


def _trends(y: Array) -> Floats:
    """(cases, up to 3): an orthonormal basis of the cubics in a numeric target, centred."""
    if y.dtype.kind != "f":
        return np.empty((len(y), 0), np.float32)
    powers = ((y - y.mean()) / (y.std() or 1))[:, None] ** np.arange(1, 4)
    basis, sizes, _ = np.linalg.svd(powers - powers.mean(axis=0), full_matrices=False)
    return np.asarray(basis[:, sizes > 1e-6], dtype=np.float32)


def _chunks(values: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Some rows at a time, with their series: without gaps, and in channels of equal spread."""
    sample = _filled(values[:: -(-len(values) // 64)])
    level, spread = sample.mean(axis=(0, 2))[:, None], sample.std(axis=(0, 2))[:, None]
    count = min(len(values), 1 + values.size // _CHUNK)
    for rows in np.array_split(np.arange(len(values)), count):
        series = (_filled(values[rows]) - level) / np.where(spread > 0, spread, 1)
        yield rows, series.astype(np.float32)


def unit_rows(rows: Floats) -> Floats:
    """Scaled to length 1 along the last axis. Zeros stay zeros."""
    norms = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return np.asarray(rows / np.where(norms > 0, norms, 1))


def _filled(values: Floats) -> Floats:
    """A gap repeats the value before it, or at the start, the first one."""
    if (gaps := np.isnan(values)).any():
        positions = np.where(gaps, gaps.argmin(axis=2)[..., None], np.arange(values.shape[2]))
        values = np.take_along_axis(values, np.maximum.accumulate(positions, axis=2), axis=2)
        values[np.isnan(values)] = 0
    return np.asarray(values, dtype=float)


def _texture(series: Floats) -> Floats:
    """Quantiles of each series, and its power in bands of frequency."""
    ranks = np.linspace(0, series.shape[2] - 1, _LEVELS).round().astype(int)
    bands = np.log(_block_means(np.abs(np.fft.rfft(series)) ** 2, _LEVELS) + 1e-6)
    return np.concatenate([np.sort(series)[..., ranks], bands], axis=2)


def _block_means(series: Floats, count: int) -> Floats:
    edges = np.unique(np.linspace(0, series.shape[2], count + 1).astype(int))
    sums = np.add.reduceat(series, edges[:-1], axis=2)
    return np.asarray(sums / np.diff(edges), dtype=np.float32)


def _flat(series: Floats) -> Floats:
    return series.reshape(len(series), -1)
