"""Classes as Gaussians that share one covariance, by probabilistic PCA (Tipping, Bishop 1999)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from automl_ts.arrays import Floats, Ints

_MOST_AXES = 20
_CASES_PER_AXIS = 3
# Of the features' mean square. Below it lie the rounding of a file's digits and of float32.
_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Cloud:
    """Cases scatter about their class's centre: widely along a few axes, and evenly elsewhere.

    Attributes:
        centres: (classes, features).
        axes: (features, axes), orthonormal.
        variances: along each axis.
        noise: the variance in every other direction.
    """

    centres: Floats
    axes: Floats
    variances: Floats
    noise: float

    @classmethod
    def of(cls, X: Floats, classes: Ints) -> Self:
        centres = class_means(X, classes)
        residuals = X - centres[classes]
        count = min(_MOST_AXES, (len(X) - len(centres)) // _CASES_PER_AXIS, X.shape[1] // 2)
        axes, variances = _principal_axes(residuals, count)
        rest = np.square(residuals).sum() / len(X) - variances.sum()
        least = _LEAST_VARIANCE * (np.square(X).mean() or 1.0)
        noise = float(max(rest / (min(X.shape) - count), least))
        return cls(centres, axes, np.maximum(variances, noise), noise)

    def residuals(self, X: Floats) -> Floats:
        """Each case less the centre that is nearest to it."""
        weights, offsets = self._discriminant
        return np.asarray(X - self.centres[(X @ weights.T - offsets).argmax(axis=1)])

    def distances(self, residuals: Floats) -> Floats:
        """Mahalanobis's: Hotelling's T² and the PCA residual in one."""
        along = np.square(residuals @ self.axes)
        rest = np.einsum("ij,ij->i", residuals, residuals) - along.sum(axis=1)
        return np.asarray(np.sqrt(along @ (1 / self.variances) + rest.clip(0) / self.noise))

    def amounts(self, residuals: Floats, directions: Floats) -> Floats:
        """(cases, directions): how much of each was added, in standard deviations.

        This matched filter finds a known change long before the distance, which adds up the noise
        of all directions, does.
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


def class_means(X: Floats, classes: Ints) -> Floats:
    """(classes, features)."""
    members = classes == np.arange(classes.max() + 1)[:, None]
    return np.asarray(members @ X / members.sum(axis=1, keepdims=True))


def _principal_axes(X: Floats, count: int) -> tuple[Floats, Floats]:
    """By subspace iteration (Halko, Martinsson and Tropp, 2011), which is linear in the data."""
    basis = np.random.default_rng(0).normal(size=(X.shape[1], min(count + 8, *X.shape)))
    for _ in range(2):
        basis = np.linalg.qr(X.T @ (X @ basis)).Q
    scores = X @ basis
    variances, turns = np.linalg.eigh(scores.T @ scores / len(X))
    return basis @ turns[:, ::-1][:, :count], variances[::-1][:count]
