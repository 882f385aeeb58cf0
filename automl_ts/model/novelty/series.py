"""The profile of series that are not aligned in time, such as a sensor's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.data import Dataset
from automl_ts.model.novelty.cloud import class_means
from automl_ts.model.novelty.profile import Invariance, Measures, Profile, in_channels

_LAGS = (1, 3, 9)
# A channel's features: level, skew and trend, which a flip negates; spread; roughness at each lag.
_LEVEL, _SHAPE, _VARIATION = slice(0, 1), slice(1, 3), slice(3, None)
_ODD, _SPREAD, _ALL = slice(0, 3), slice(3, 4), slice(None)
# No feature is taken to be steadier than this. All are logarithms, or relative to a spread.
_RESOLUTION = 0.01
_CASES_PER_CLUSTER, _CLUSTERS_PER_CLASS, _AMPLE_CLUSTERS = 15, 4, 16
# Channels are suspected of being swapped with those this near, as the axes of one sensor are.
_SWAP_REACH = 2
_KINDS = (
    "an unusual level",
    "unusual variation",
    "an unfamiliar shape",
    "what may be a flipped sign",
)


@dataclass(frozen=True, eq=False)
class SeriesProfile(Profile):
    """A few clusters in each class, each a Gaussian with independent features.

    It measures the distance to the nearest cluster; how much likelier a case would be with one
    channel flipped, or two swapped; and how near it is to white noise.

    Attributes:
        means, variances: (channels, features, clusters).
        sizes: the cases in each cluster.
    """

    means: Floats
    variances: Floats
    sizes: Ints

    @staticmethod
    def features(data: Dataset, units: Floats, ignored: Invariance) -> Floats:
        values = data.values / units
        known = ~np.isnan(values)
        counts = known.sum(axis=2).clip(1)
        level = _centre(values, known, counts)
        time = np.where(known, np.arange(data.length, dtype=float), 0)
        _centre(time, known, counts)
        duration = np.sqrt(_dot(time, time) / counts).clip(1)
        trend = _dot(values, time) / counts / duration
        if ignored.slope:
            values -= (trend / duration)[:, :, None] * time
            trend[:] = 0
        spread = np.sqrt(_dot(values, values) / counts)
        size = np.hypot(spread, 0 if ignored.offset else level) if ignored.gain else 1.0
        size = np.where(size > 0, size, 1)
        spread = np.hypot(spread, _RESOLUTION * size)
        values /= spread[:, :, None]
        skew = np.tanh(_dot(values * values, values) / counts)
        level = 0 * level if ignored.offset else level / size
        roughness = (_roughness(values, known, lag) for lag in _LAGS)
        return np.stack([level, skew, trend / spread, np.log(spread / size), *roughness], axis=2)

    @classmethod
    def of(cls, features: Floats, classes: Ints, ignored: Invariance) -> Self:
        X = features.reshape(len(features), -1)
        clusters = _clusters(X / (X.std(axis=0) + _RESOLUTION), classes)
        means, sizes = class_means(X, clusters), np.bincount(clusters)
        squares = np.square(X - means[clusters])
        # Two made-up cases of the usual scatter keep a small cluster from being too narrow.
        usual = squares.mean(axis=0) + 0.02 * X.var(axis=0) + _RESOLUTION**2
        own = sizes[:, None] * class_means(squares, clusters)
        variances = (own + 2 * usual) / (sizes[:, None] + 2)
        shape = (*features.shape[1:], -1)
        return cls(means.T.reshape(shape), variances.T.reshape(shape), sizes)

    def measures(self, features: Floats, units: Floats, ignored: Invariance) -> Measures:
        X, count, cases = features.swapaxes(0, 1), features.shape[1], np.arange(len(features))
        parts = [self._squares(X, slice(None), kinds) for kinds in (_LEVEL, _VARIATION, _SHAPE)]
        squares = parts[0] + parts[1] + parts[2]
        values, causes = [], []
        for first, end in ((0, 1), (1, 2), (0, 3)):
            some = parts[first:end]
            totals = np.sum([part.sum(axis=0) for part in some], axis=0)
            nearest = np.concatenate([part[:, cases, totals.argmin(axis=1)] for part in some])
            values.append(np.sqrt(totals.min(axis=1).clip(0)))
            causes.append(1 + first * count + nearest.argmax(axis=0))
        gains = self._gains_if_mended(X, squares, np.ones_like(units) if ignored.gain else units)
        # A fault is named only if mending it removes most of what is unusual, and leaves an
        # ordinary case. The squared distance of one of those is about its number of features.
        gain, ordinary = gains.max(axis=0), features[0].size
        is_mended = values[-1] ** 2 - gain < ordinary + np.minimum(gain, ordinary)
        fault = np.where(is_mended, 1 + 3 * count + gains.argmax(axis=0), causes[-1])
        # White noise can lie amid the clusters, so it needs a measure of its own.
        correlations = 1 - np.exp(2 * features[:, :, -len(_LAGS) :]) / 2
        whiteness = -np.log(np.square(correlations).mean(axis=(1, 2)) + _RESOLUTION**2)
        return Measures(
            np.column_stack([*values, gain, whiteness]),
            np.column_stack([*causes, fault, np.zeros_like(fault)]),
        )

    def reasons(self, channels: Sequence[str]) -> list[str]:
        pairs = (f"{channels[i]!r} and {channels[j]!r}" for i, j in _pairs(len(channels)).T)
        swaps = [f"what may be a swap of {pair}" for pair in pairs]
        located = [reason for kind in _KINDS for reason in in_channels(kind, channels)]
        return ["little but noise", *located, *swaps]

    def _gains_if_mended(self, X: Floats, squares: Floats, units: Floats) -> Floats:
        """(faults, cases): twice the log likelihood ratio of each flip, then of each swap."""
        costs = squares.sum(axis=0) + np.log(self.variances).sum(axis=(0, 1))
        costs -= 2 * np.log(self.sizes)
        flips = self._squares(-X, slice(None), _ODD) - self._squares(X, slice(None), _ODD)
        one, other = _pairs(len(X))
        swaps = self._squares(_rescaled(X[one], units[one] / units[other]), other, _ALL)
        swaps += self._squares(_rescaled(X[other], units[other] / units[one]), one, _ALL)
        changes = np.concatenate([flips, swaps - squares[one] - squares[other]])
        return np.asarray(costs.min(axis=1) - (costs + changes).min(axis=2))

    def _squares(self, X: Floats, channels: Ints | slice, kinds: slice) -> Floats:
        """(channels, cases, clusters): squared distances, were `X` to be in these channels."""
        means, weights = self.means[channels, kinds], 1 / self.variances[channels, kinds]
        X, constant = X[:, :, kinds], (means**2 * weights).sum(axis=1, keepdims=True)
        return np.asarray(X**2 @ weights - 2 * X @ (means * weights) + constant)


def _rescaled(X: Floats, ratios: Floats) -> Floats:
    """The features, as (channels, cases, features), of series that are `ratios` times as large."""
    X, ratios = X.copy(), ratios[:, :, None]
    X[:, :, _LEVEL] *= ratios
    X[:, :, _SPREAD] += np.log(ratios)
    return X


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ict,ict->ic", a, b))


def _centre(values: Floats, known: Mask, counts: Ints) -> Floats:
    """Subtract each series' mean in place, with 0 in its gaps, and return the means."""
    np.copyto(values, 0, where=~known)
    means = values.sum(axis=2) / counts
    np.subtract(values, means[:, :, None], out=values, where=known)
    return np.asarray(means)


def _roughness(values: Floats, known: Mask, lag: int) -> Floats:
    """The logarithm of the typical change over `lag` steps."""
    both = known[:, :, lag:] & known[:, :, :-lag]
    steps = (values[:, :, lag:] - values[:, :, :-lag]) * both
    return np.asarray(np.log(_dot(steps, steps) / both.sum(axis=2).clip(1) + _RESOLUTION**2) / 2)


def _pairs(channels: int) -> Ints:
    """(2, pairs)."""
    pairs = [(i, j) for j in range(channels) for i in range(max(0, j - _SWAP_REACH), j)]
    return np.array(pairs, dtype=int).reshape(-1, 2).T


def _clusters(X: Floats, classes: Ints) -> Ints:
    """A few rounds of k-means within each class."""
    most = max(_CLUSTERS_PER_CLASS, _AMPLE_CLUSTERS // (classes.max() + 1))
    parts = np.zeros(len(X), dtype=int)
    for rows in (np.flatnonzero(classes == code) for code in range(classes.max() + 1)):
        own, count = X[rows], min(most, len(rows) // _CASES_PER_CLUSTER)
        centres = own[np.linspace(0, len(own) - 1, count, dtype=int)]
        for _ in range(5 if count > 1 else 0):
            nearest = (np.square(centres).sum(axis=1) - 2 * own @ centres.T).argmin(axis=1)
            parts[rows] = np.unique(nearest, return_inverse=True)[1]
            centres = class_means(own, parts[rows])
    return np.asarray(np.unique(classes * most + parts, return_inverse=True)[1])
