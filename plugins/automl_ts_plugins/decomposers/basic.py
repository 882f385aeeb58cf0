"""Decomposers that learn nothing: the series itself, its differences, and its Fourier spectrum."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Count, one_of
from automl_ts.plugin.portable import Expression, NotPortable
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.chunks import in_chunks


class Identity(SeriesTransformer):
    """Passes the series on unchanged. It is the control that other decomposers have to beat.

    >>> Identity().fit_transform([[1, 2, 3]]).tolist()
    [[[1.0, 2.0, 3.0]]]
    """

    def apply(self, X: Floats) -> Floats:
        return X.copy()

    def portable(self, x: Expression) -> Expression:
        return x

    def origins(self) -> list[Origin]:
        return [Origin(t, t + 1) for t in range(self.shape_[1])]


class Difference(SeriesTransformer):
    """Takes differences of neighbouring points, which removes the level and stresses local change.

    Args:
        order: how many times to take x[t + 1] - x[t]. Each time shortens the series by a point.

    >>> Difference().fit_transform([[1, 4, 9]]).tolist()
    [[[3.0, 5.0]]]
    """

    def __init__(self, order: Count = 1) -> None:
        self.order = order

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        if X.shape[2] <= self.order:
            raise ValueError(f"order={self.order} leaves nothing of series of length {X.shape[2]}.")

    def apply(self, X: Floats | Expression) -> Any:
        for _ in range(self.order):
            X = X[..., 1:] - X[..., :-1]
        return X

    portable = apply

    def origins(self) -> list[Origin]:
        band = "difference" if self.order == 1 else f"difference {self.order}"
        return [Origin(t, t + self.order + 1, band) for t in range(self.shape_[1] - self.order)]


SCALES: dict[str, Callable[[Any], Any]] = {
    "linear": lambda magnitudes: magnitudes,
    "root": np.sqrt,
    "log": np.log1p,
}


class Spectrum(SeriesTransformer):
    """Gives the Fourier magnitudes, which show a series' rhythms wherever in it they start.

    The transform is orthonormal, and the frequencies are 0 to length // 2 cycles per series.

    Args:
        scale: "linear" keeps the magnitudes. "root" and "log", which is log(1 + magnitude), make
            weak frequencies count for more.

    >>> Spectrum().fit_transform([[1, -1, 1, -1]]).tolist()
    [[[0.0, 0.0, 2.0]]]
    """

    def __init__(self, scale: Annotated[str, one_of(SCALES)] = "linear") -> None:
        self.scale = scale

    def apply(self, X: Floats) -> Floats:
        scale = SCALES[self.scale]
        return in_chunks(lambda chunk: scale(np.abs(np.fft.rfft(chunk, norm="ortho"))), X)

    def portable(self, x: Expression) -> Any:
        if self.shape_[1] > 4096:
            raise NotPortable("the table of waves would be too large beyond 4,096 points")
        waves = np.fft.rfft(np.eye(self.shape_[1]), norm="ortho")
        return SCALES[self.scale](np.sqrt((x @ waves.real) ** 2 + (x @ waves.imag) ** 2))

    def bands(self, X: ArrayLike) -> dict[str, Floats]:
        """Return the whole spectrum as the band "magnitude"."""
        return {"magnitude": self.transform(X)}

    def origins(self) -> list[Origin]:
        """Return the whole series for every output, with its frequency as the band's name."""
        length = self.shape_[1]
        return [Origin(0, length, f"frequency {k}/{length}") for k in range(length // 2 + 1)]
