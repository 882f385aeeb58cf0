"""Kernels, written as functions of one number per pair of cases.

That number, t, is the squared distance for a radial kernel and the inner product for the others.
It is taken between centred cases and divided by `width` times the features' total variance, so no
kernel depends on the features' origin or overall scale.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.plugin.parameters import check_choice, check_positive
from automl_ts_plugins.chunks import chunks, product_chunks


@dataclass(frozen=True)
class Kernel:
    """A kernel's `value` at t, and the `slope` of that value.

    `trend` times the linear kernel is added. Far from the training cases a radial kernel fades to
    a constant, and the trend is then what carries a prediction on.
    """

    radial: bool
    value: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    trend: float = 0.0

    def argument(self, inner: Floats, left: Floats, right: Floats) -> Floats:
        """t before its division, from inner products and each side's squared norms."""
        return np.maximum(left[:, None] + right - 2 * inner, 0) if self.radial else inner

    def from_gram(self, gram: Floats, trained: int, width: float) -> Floats:
        """Every case against the first `trained`, from the Gram matrix of uncentred features."""
        check_positive("width", width)
        to_mean = gram[:, :trained].mean(axis=1)
        offset = to_mean - to_mean[:trained].mean() / 2
        inner = gram[:, :trained] - offset[:, None] - offset[:trained]
        norms = gram.diagonal() - 2 * offset
        variance = norms[:trained].mean()
        if variance <= 1e-14 * gram.diagonal()[:trained].mean():  # only rounding is left
            return self.value(np.zeros_like(inner))
        return self._matrix(inner, norms, norms[:trained], width * variance)

    def between(self, X: Floats, Z: Floats, mean: Floats, unit: float) -> Floats:
        """Every case of X against every case of Z, where `unit` divides t."""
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

    def _matrix(self, inner: Floats, left: Floats, right: Floats, unit: float) -> Floats:
        matrix = self.value(self.argument(inner, left, right) / unit)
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


def kernel_named(name: str) -> Kernel:
    check_choice("kernel", name, KERNELS)
    return KERNELS[name]


def centre_and_unit(X: Floats, width: float = 1.0) -> tuple[Floats, float]:
    """The features' mean, and the divisor of t: `width` times their total variance."""
    check_positive("width", width)
    mean = X.mean(axis=0, dtype=np.float64)
    centred = (X[rows] - mean for rows in chunks(*X.shape))
    variance = sum(float(np.vdot(chunk, chunk)) for chunk in centred) / len(X)
    return mean, width * (variance if variance > 1e-28 * (mean @ mean) else 1.0)
