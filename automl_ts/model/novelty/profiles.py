"""Profiles: what one kind of training data looks like, and how far a new case is from it.

There is one for spectra, in which a position means the same in every case, and one for series that
are not aligned in time, such as a sensor's. Both have the same methods. They turn cases into
features of the shape (cases, channels, features), which the model's `ignored` changes do not
affect, and measure in several ways how far those are from the training cases'. Throughout, `units`
is each channel's spread in training, as (channels, 1), and `classes` are counted from 0 with none
left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.data import Dataset
from automl_ts.data.dataset import fill_gaps
from automl_ts.pipeline.perturbations import OF_SPECTRA

_MOST_AXES, _CASES_PER_AXIS = 20, 3
# As a share of the features' mean square. Below it lies the rounding of a file's digits.
_LEAST_VARIANCE = 1e-10
# Longer spectra are averaged down to this many points, which bounds the cost and the model file.
_MOST_POINTS = 768
# The name of each perturbation in OF_SPECTRA when its amount is negative, and when it is positive.
_CHANGES = (
    *("a lower baseline", "a higher baseline"),
    *("a tilted baseline", "a tilted baseline"),
    *("a weaker signal", "a stronger signal"),
    *("a shifted axis", "a shifted axis"),
)

# A sensor channel's features are its level, skew and trend, which a flipped sign negates; then its
# spread, and its roughness at each lag.
_LAGS = (1, 3, 9)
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


@dataclass(frozen=True)
class Invariance:
    """The changes to a series that a model ignores, and for which no case is marked."""

    offset: bool = False
    slope: bool = False
    gain: bool = False


class Measures(NamedTuple):
    """Several distances of each case from the training data.

    Attributes:
        values: (cases, measures). Each rises with novelty, on a scale of its own.
        causes: (cases, measures): the reason for each, as an index into the profile's `reasons`.
    """

    values: Floats
    causes: Ints


def in_channels(reason: str, channels: Sequence[str]) -> list[str]:
    """Repeat a reason for each channel, naming the channel if there are several."""
    return [f"{reason} in {name!r}" for name in channels] if len(channels) > 1 else [reason]


@dataclass(frozen=True, eq=False)
class ProbabilisticPCA:
    """Classes as Gaussians that share one covariance (Tipping and Bishop, 1999).

    Cases scatter about their class's centre: widely along a few axes, and evenly elsewhere.

    Attributes:
        centres: (classes, features).
        axes: (features, axes), orthonormal.
        variances: the variance along each axis.
        noise: the variance in every other direction.
    """

    centres: Floats
    axes: Floats
    variances: Floats
    noise: float

    @classmethod
    def fit(cls, X: Floats, classes: Ints) -> Self:
        """Fit the centres and the covariance to (cases, features)."""
        from sklearn.utils.extmath import randomized_svd  # Predicting must not wait for it.

        centres = _class_means(X, classes)
        residuals = X - centres[classes]
        count = min(_MOST_AXES, (len(X) - len(centres)) // _CASES_PER_AXIS, X.shape[1] // 2)
        _, sizes, axes = randomized_svd(residuals, max(count, 1), n_iter=2, random_state=0)
        variances = sizes[:count] ** 2 / len(X)
        rest = np.square(residuals).sum() / len(X) - variances.sum()
        least = _LEAST_VARIANCE * (np.square(X).mean() or 1.0)
        # The divisor must not grow with the cases, or limits set on folds would be too tight.
        noise = float(max(rest / (X.shape[1] - count), least))
        return cls(centres, axes[:count].T, np.maximum(variances, noise), noise)

    def residuals(self, X: Floats) -> Floats:
        """Return each case minus the centre that is nearest to it."""
        weights, offsets = self._discriminant
        return np.asarray(X - self.centres[(X @ weights.T - offsets).argmax(axis=1)])

    def distances(self, residuals: Floats) -> Floats:
        """Return the Mahalanobis distances, which join Hotelling's T² and the Q residual."""
        along = np.square(residuals @ self.axes)
        rest = np.einsum("ij,ij->i", residuals, residuals) - along.sum(axis=1)
        return np.asarray(np.sqrt(along @ (1 / self.variances) + rest.clip(0) / self.noise))

    def amounts(self, residuals: Floats, directions: Floats) -> Floats:
        """Return (cases, directions): how much of each was added, in standard deviations.

        This matched filter finds a known change long before the distance does, since the distance
        adds up the noise of all directions.
        """
        filters = self._times_precision(directions)
        sizes = np.sqrt((filters * directions).sum(axis=1).clip(0))
        return np.asarray(residuals @ filters.T / np.where(sizes > 0, sizes, np.inf))

    @cached_property
    def _discriminant(self) -> tuple[Floats, Floats]:
        middle = self.centres.mean(axis=0)
        weights = self._times_precision(self.centres - middle)
        return weights, (weights * (self.centres + middle)).sum(axis=1) / 2

    def _times_precision(self, rows: Floats) -> Floats:
        along = rows @ self.axes * (1 / self.variances - 1 / self.noise)
        return np.asarray(rows / self.noise + along @ self.axes.T)


@dataclass(frozen=True, eq=False)
class SpectraProfile:
    """Measures the distance of a spectrum and of its derivative, and each common change.

    Attributes:
        curves, derivatives: the scatter of the training spectra, and of their first differences.
        changes: (4, features): what an offset, a slope, a gain and an axis shift each add.
        noise: (channels, features - 1): what each first difference is divided by, so that a noisy
            end of the spectrum does not hide a spike in a quiet part.
    """

    curves: ProbabilisticPCA
    derivatives: ProbabilisticPCA
    changes: Floats
    noise: Floats | float = 1.0

    @staticmethod
    def features(data: Dataset, units: Floats, ignored: Invariance) -> Floats:
        """Return the spectra themselves, without gaps and without the `ignored` changes."""
        values = data.values / units
        fill_gaps(values, data.lengths)
        if (width := math.ceil(data.length / _MOST_POINTS)) > 1:
            whole = values[:, :, : data.length // width * width]
            values = whole.reshape(*values.shape[:2], -1, width).mean(axis=3)
        if ignored.offset:
            values -= values.mean(axis=2, keepdims=True)
        if ignored.slope:
            ramp = np.linspace(-1, 1, values.shape[2])
            values -= (values @ ramp / (ramp @ ramp))[:, :, None] * ramp
        if ignored.gain:
            size = np.sqrt(np.einsum("ict,ict->ic", values, values) / values.shape[2])
            values /= np.where(size > 0, size, 1)[:, :, None]
        return np.asarray(values)

    @classmethod
    def fit(cls, features: Floats, classes: Ints, ignored: Invariance) -> Self:
        """Learn the scatter of the training spectra about the mean of their class."""
        mean, one = features.mean(axis=0, keepdims=True), np.ones(1)
        changes = np.array(
            [p.change(mean, one, one) - p.change(mean, -one, one) for p in OF_SPECTRA]
        )
        changes = _flat(changes)
        # What the features have lost is lost from each change too, or the filter would look for it.
        is_lost = np.array([ignored.offset, ignored.slope, ignored.gain, False])
        changes -= changes @ np.linalg.pinv(changes[is_lost]) @ changes[is_lost]
        changes[is_lost] = 0
        curves = ProbabilisticPCA.fit(_flat(features), classes)
        noise = np.gradient(np.diff(features, prepend=features[..., :1]), axis=2).std(axis=0)[:, 1:]
        noise = np.hypot(noise, np.median(noise) or 1.0)
        derivatives = ProbabilisticPCA.fit(_flat(np.diff(features) / noise), classes)
        return cls(curves, derivatives, changes, noise)

    def residuals(self, features: Floats) -> Floats:
        """Return each case's features minus those of the nearest class."""
        return self.curves.residuals(_flat(features)).reshape(features.shape)

    def measures(self, features: Floats, units: Floats, ignored: Invariance) -> Measures:
        """Measure how far each case is from the training cases."""
        residuals = self.curves.residuals(_flat(features))
        distance = self.curves.distances(residuals)
        steps = _flat(np.diff(features) / self.noise)
        rough = self.derivatives.distances(self.derivatives.residuals(steps))
        amounts = self.curves.amounts(residuals, self.changes)
        # A change is named if it explains much of the distance, whichever measure noticed it.
        largest = np.abs(amounts).argmax(axis=1)
        amount = amounts[np.arange(len(amounts)), largest]
        change = 1 + 2 * largest + (amount > 0)
        shape = np.where(np.abs(amount) > 0.8 * distance, change, 0)
        named = np.where(np.abs(amount) > 0.4 * distance, change, 0)
        return Measures(
            np.column_stack([distance, rough, np.abs(amounts)]),
            np.column_stack([shape, shape, *[named] * len(self.changes)]),
        )

    def reasons(self, channels: Sequence[str]) -> list[str]:
        """List what a case may be said to have, in the order in which `measures` numbers it."""
        return ["an unfamiliar shape", *_CHANGES]


@dataclass(frozen=True, eq=False)
class SeriesProfile:
    """Models each class as a few clusters, each a Gaussian with independent features.

    It measures the distance to the nearest cluster; how much likelier a case would be with one
    channel flipped, or two swapped; and how near it is to white noise.

    Attributes:
        means, variances: (channels, features, clusters).
        sizes: the number of cases in each cluster.
    """

    means: Floats
    variances: Floats
    sizes: Ints

    @staticmethod
    def features(data: Dataset, units: Floats, ignored: Invariance) -> Floats:
        """Return each channel's level, skew, trend, spread and roughness."""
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
    def fit(cls, features: Floats, classes: Ints, ignored: Invariance) -> Self:
        """Learn the clusters of the training cases."""
        X = _flat(features)
        clusters = _clusters(X / (X.std(axis=0) + _RESOLUTION), classes)
        means, sizes = _class_means(X, clusters), np.bincount(clusters)
        squares = np.square(X - means[clusters])
        # Two made-up cases of the usual scatter keep a small cluster from being too narrow.
        usual = squares.mean(axis=0) + 0.02 * X.var(axis=0) + _RESOLUTION**2
        own = sizes[:, None] * _class_means(squares, clusters)
        variances = (own + 2 * usual) / (sizes[:, None] + 2)
        shape = (*features.shape[1:], -1)
        return cls(means.T.reshape(shape), variances.T.reshape(shape), sizes)

    def residuals(self, features: Floats) -> Floats:
        """Return each case's features minus those of the nearest cluster."""
        nearest = self._squares(features.swapaxes(0, 1), _ALL, _ALL).sum(axis=0).argmin(axis=1)
        return np.asarray(features - np.moveaxis(self.means, 2, 0)[nearest])

    def measures(self, features: Floats, units: Floats, ignored: Invariance) -> Measures:
        """Measure how far each case is from the training cases."""
        X, count, cases = features.swapaxes(0, 1), features.shape[1], np.arange(len(features))
        parts = [self._squares(X, _ALL, kinds) for kinds in (_LEVEL, _VARIATION, _SHAPE)]
        squares = parts[0] + parts[1] + parts[2]
        values, causes = [], []
        for first, end in ((0, 1), (1, 2), (0, 3)):
            some = parts[first:end]
            totals = np.sum([part.sum(axis=0) for part in some], axis=0)
            nearest = np.concatenate([part[:, cases, totals.argmin(axis=1)] for part in some])
            values.append(np.sqrt(totals.min(axis=1).clip(0)))
            causes.append(1 + first * count + nearest.argmax(axis=0))
        gains = self._fault_likelihoods(X, squares, np.ones_like(units) if ignored.gain else units)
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
        """List what a case may be said to have, in the order in which `measures` numbers it."""
        pairs = (f"{channels[i]!r} and {channels[j]!r}" for i, j in _pairs(len(channels)).T)
        swaps = [f"what may be a swap of {pair}" for pair in pairs]
        located = [reason for kind in _KINDS for reason in in_channels(kind, channels)]
        return ["little but noise", *located, *swaps]

    def _fault_likelihoods(self, X: Floats, squares: Floats, units: Floats) -> Floats:
        """Return (faults, cases): twice the log likelihood ratio of each flip and swap."""
        costs = squares.sum(axis=0) + np.log(self.variances).sum(axis=(0, 1))
        costs -= 2 * np.log(self.sizes)
        flips = self._squares(-X, _ALL, _ODD) - self._squares(X, _ALL, _ODD)
        one, other = _pairs(len(X))
        swaps = self._squares(_rescaled(X[one], units[one] / units[other]), other, _ALL)
        swaps += self._squares(_rescaled(X[other], units[other] / units[one]), one, _ALL)
        changes = np.concatenate([flips, swaps - squares[one] - squares[other]])
        return np.asarray(costs.min(axis=1) - (costs + changes).min(axis=2))

    def _squares(self, X: Floats, channels: Ints | slice, kinds: slice) -> Floats:
        """Return (channels, cases, clusters): squared distances if `X` is in these channels."""
        means, weights = self.means[channels, kinds], 1 / self.variances[channels, kinds]
        X, constant = X[:, :, kinds], (means**2 * weights).sum(axis=1, keepdims=True)
        return np.asarray(X**2 @ weights - 2 * X @ (means * weights) + constant)


Profile: TypeAlias = SpectraProfile | SeriesProfile


def _rescaled(X: Floats, ratios: Floats) -> Floats:
    """Return the (channels, cases, features) of series that are `ratios` times as large."""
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
    """Return the logarithm of the typical change over `lag` steps."""
    both = known[:, :, lag:] & known[:, :, :-lag]
    steps = (values[:, :, lag:] - values[:, :, :-lag]) * both
    return np.asarray(np.log(_dot(steps, steps) / both.sum(axis=2).clip(1) + _RESOLUTION**2) / 2)


def _pairs(channels: int) -> Ints:
    """Return (2, pairs): the pairs of channels that are checked for a swap."""
    pairs = [(i, j) for j in range(channels) for i in range(max(0, j - _SWAP_REACH), j)]
    return np.array(pairs, dtype=int).reshape(-1, 2).T


def _clusters(X: Floats, classes: Ints) -> Ints:
    """Number each case's cluster, by k-means within each class."""
    from scipy.cluster.vq import kmeans, vq  # Predicting must not wait for it.

    most = max(_CLUSTERS_PER_CLASS, _AMPLE_CLUSTERS // (classes.max() + 1))
    parts = np.zeros(len(X), dtype=int)
    for rows in (np.flatnonzero(classes == code) for code in range(classes.max() + 1)):
        if (count := min(most, len(rows) // _CASES_PER_CLUSTER)) > 1:
            starts = X[rows[np.linspace(0, len(rows) - 1, count, dtype=int)]]
            parts[rows] = vq(X[rows], kmeans(X[rows], starts, thresh=0.01)[0])[0]
    return np.asarray(np.unique(classes * most + parts, return_inverse=True)[1])


def _class_means(X: Floats, classes: Ints) -> Floats:
    members = classes == np.arange(classes.max() + 1)[:, None]
    return np.asarray(members @ X / members.sum(axis=1, keepdims=True))


def _flat(features: Floats) -> Floats:
    return features.reshape(len(features), -1)
