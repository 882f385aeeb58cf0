"""Nyström's method: features whose inner products approximate a kernel."""

import numpy as np

from automl_ts.arrays import Floats
from automl_ts_plugins.chunks import product_chunks
from automl_ts_plugins.kernels import Kernel
from automl_ts_plugins.limits import LANDMARKS


def embed(
    X: Floats, kernel: Kernel, mean: Floats, unit: float, seed: int
) -> tuple[Floats, Floats, Floats]:
    """(features, landmarks, basis): the features are `kernel(X, landmarks) @ basis`, in float32."""
    landmarks = X[np.sort(np.random.default_rng(seed).permutation(len(X))[:LANDMARKS])]
    values, vectors = np.linalg.eigh(kernel.between(landmarks, landmarks, mean, unit))
    # This also drops the negative directions of a kernel that is not positive definite.
    kept = values > 1e-8 * np.abs(values).max()
    basis = vectors[:, kept] / np.sqrt(values[kept])
    features = np.empty((len(X), basis.shape[1]), dtype=np.float32)
    for rows in product_chunks(len(X), len(landmarks)):
        features[rows] = kernel.between(X[rows], landmarks, mean, unit) @ basis
    return features, landmarks, basis
