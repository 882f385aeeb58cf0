"""The features still in play in one round of elimination, and what each adds to the kernel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl_ts.arrays import Floats
from automl_ts_plugins.chunks import chunks, product_chunks
from automl_ts_plugins.heads.solvers.targets import Targets
from automl_ts_plugins.kernels import KERNELS, Kernel

EXACT_VALUES = 1 << 24  # cases² × features


@dataclass(frozen=True)
class Subset:
    """Standardised features under a kernel, whose argument t is divided by `unit`."""

    X: Floats
    targets: Targets
    kernel: Kernel
    unit: float

    @cached_property
    def argument(self) -> Floats:
        inner = self.X @ self.X.T
        return self.kernel.argument(inner, inner.diagonal(), inner.diagonal()) / self.unit

    @cached_property
    def matrix(self) -> Floats:
        return self.kernel.value(self.argument)

    def losses(self, weights: Floats) -> Iterator[Floats]:
        """How far `weights[a, m] @ K[a]` falls without each feature, at the same kernel width.

        It yields (cases, m, features) for one block of features after another. Removing a feature
        takes one term from t. That is done exactly or, where there are too many features for any
        one to matter much, to first order, which needs only matrix products.
        """
        X = self.X / np.sqrt(self.unit)
        if self.kernel is not KERNELS["linear"] and len(X) * X.size <= EXACT_VALUES:
            yield self._exact_losses(X.astype(np.float32), weights.astype(np.float32))
            return
        pull = weights * self.kernel.slope(self.argument)[:, None]
        total, flat = pull.sum(axis=2, keepdims=True), pull.reshape(-1, len(X))
        for columns in product_chunks(X.shape[1], len(flat)):
            x = X[:, columns]
            shape = (len(X), -1, x.shape[1])
            cross = x[:, None] * (flat @ x).reshape(shape)
            if self.kernel.radial:
                yield total * x[:, None] ** 2 - 2 * cross + (flat @ x**2).reshape(shape)
            else:
                yield cross

    def _exact_losses(self, X: Floats, weights: Floats) -> Floats:
        argument = self.argument.astype(np.float32)[:, None]
        columns = np.ascontiguousarray(X.T)
        losses = np.empty((*weights.shape[:2], X.shape[1]))
        for rows in chunks(len(X), 2 * X.size):
            own = X[rows, :, None]
            terms = (own - columns) ** 2 if self.kernel.radial else own * columns
            change = self.kernel.value(argument[rows]) - self.kernel.value(argument[rows] - terms)
            losses[rows] = weights[rows] @ change.mT
        return losses
