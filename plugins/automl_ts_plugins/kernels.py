"""Kernels, written as functions of one number per pair of cases.

That number, t, is the squared distance for a radial kernel and the inner product for the others.
It is taken between centred cases and divided by `width` times the features' total variance, so no
kernel depends on the features' origin or overall scale.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.plugin.portable import Expression
from automl_ts_plugins.chunks import chunks, product_chunks
from automl_ts_plugins.limits import LANDMARKS


@dataclass(frozen=True)
class Kernel:
    """A kernel's `value` at t, and the `slope` of that value.

    `trend` times the linear kernel is added. Far from the training cases a radial kernel fades to
    a constant, and the trend is then what carries a prediction on.
    """

    radial: bool
    value: Callable[[Any], Any]
    slope: Callable[[Floats], Floats]
    trend: float = 0.0

    def argument(self, inner: Floats, left: Floats, right: Floats) -> Floats:
        """Return t before its division, from inner products and each side's squared norms."""
        return np.maximum(left[..., None] + right - 2 * inner, 0) if self.radial else inner

    def from_gram(self, gram: Floats, trained: int, width: float) -> Floats:
        """Compare every case with the first `trained`, from a Gram matrix of raw features."""
        to_mean = gram[:, :trained].mean(axis=1)
        offset = to_mean - to_mean[:trained].mean() / 2
        inner = gram[:, :trained] - offset[:, None] - offset[:trained]
        norms = gram.diagonal() - 2 * offset
        variance = norms[:trained].mean()
        if variance <= 1e-14 * gram.diagonal()[:trained].mean():  # only rounding is left
            return np.asarray(self.value(np.zeros_like(inner)))
        return self._matrix(inner, norms, norms[:trained], width * variance)

    def between(self, X: Floats, Z: Floats, mean: Floats, unit: float) -> Floats:
        """Compare every case of X with every case of Z. `unit` divides t."""
        inner = np.zeros((len(X), len(Z)))
        left, right = np.zeros(len(X)), np.zeros(len(Z))
        # Double precision halves the speed, so only small products get it.
        dtype = np.float64 if X.size * len(Z) < 1e10 else X.dtype
        centre = mean.astype(dtype)
        for columns in product_chunks(X.shape[1], max(len(X), len(Z))):
            a = X[:, columns] - centre[columns]
            b = a if Z is X else Z[:, columns] - centre[columns]
            inner += a @ b.T
            left += np.einsum("ij,ij->i", a, a)
            right += np.einsum("ij,ij->i", b, b)
        return self._matrix(inner, left, right, unit)

    def portable(self, x: Expression, Z: Floats, mean: Floats, unit: float) -> Any:
        """Describe `between` for one case."""
        left, right = (x - mean).reshape(1, -1), Z - mean
        return self._matrix(left @ right.T, (left**2).sum(), (right**2).sum(1), unit).reshape(-1)

    def _matrix(self, inner: Any, left: Any, right: Floats, unit: float) -> Floats:
        matrix: Floats = self.value(self.argument(inner, left, right) / unit)
        return matrix + self.trend / unit * inner if self.trend else matrix


KERNELS = {
    "linear": Kernel(False, lambda t: t, np.ones_like),
    "polynomial": Kernel(False, lambda t: (1 + t) ** 2, lambda t: 2 * (1 + t)),
    "sigmoid": Kernel(False, lambda t: np.tanh(t - 1), lambda t: 1 - np.tanh(t - 1) ** 2),
    "gaussian": Kernel(True, lambda t: np.exp(-t), lambda t: -np.exp(-t)),
    "cauchy": Kernel(True, lambda t: 1 / (1 + t), lambda t: -1 / (1 + t) ** 2),
    "inverse_multiquadric": Kernel(
        True, lambda t: 1 / np.sqrt(1 + t), lambda t: -0.5 / (1 + t) ** 1.5
    ),
}


def centre_and_unit(X: Floats, width: float = 1.0) -> tuple[Floats, float]:
    """Return the features' mean, and the divisor of t: `width` times their total variance."""
    mean = X.mean(axis=0, dtype=np.float64)
    centred = (X[rows] - mean for rows in chunks(*X.shape))
    variance = sum(float(np.vdot(chunk, chunk)) for chunk in centred) / len(X)
    return mean, width * (variance if variance > 1e-28 * (mean @ mean) else 1.0)


def spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """Return a Gram matrix's eigenvalues that exceed rounding, ascending, with their vectors.

    Only the matrix's lower triangle is read.
    """
    values, vectors = np.linalg.eigh(matrix)
    first = np.searchsorted(values, 1e-13 * values[-1], side="right")
    return values[first:], vectors[:, first:]


def embed(
    X: Floats, kernel: Kernel, mean: Floats, unit: float, seed: int
) -> tuple[Floats, Floats, Floats]:
    """Compute Nyström features, whose inner products approximate the kernel.

    Returns the features, the landmarks and a basis. The features are the kernel values between X
    and the landmarks, times the basis, in float32.
    """
    landmarks = X[np.sort(np.random.default_rng(seed).permutation(len(X))[:LANDMARKS])]
    values, vectors = np.linalg.eigh(kernel.between(landmarks, landmarks, mean, unit))
    # This also drops the negative directions of a kernel that is not positive definite.
    kept = values > 1e-8 * np.abs(values).max()
    basis = vectors[:, kept] / np.sqrt(values[kept])
    features = np.empty((len(X), basis.shape[1]), dtype=np.float32)
    for rows in product_chunks(len(X), len(landmarks)):
        features[rows] = kernel.between(X[rows], landmarks, mean, unit) @ basis
    return features, landmarks, basis
