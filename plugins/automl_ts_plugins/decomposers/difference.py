"""Differences of neighbouring points, which remove level and stress local change."""

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_count
from automl_ts.plugin.protocols import Origin


class Difference(SeriesTransformer):
    """x[t + 1] - x[t], taken `order` times. Each time shortens the series by one point."""

    def __init__(self, order: int = 1) -> None:
        self.order = order

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        check_count("order", self.order, least=1)
        if X.shape[2] <= self.order:
            raise ValueError(f"order={self.order} leaves nothing of series of length {X.shape[2]}.")

    def apply(self, X: Floats) -> Floats:
        return np.diff(X, n=self.order)

    def origins(self) -> list[Origin]:
        band = "difference" if self.order == 1 else f"difference {self.order}"
        return [Origin(t, t + self.order + 1, band) for t in range(self.shape_[1] - self.order)]
