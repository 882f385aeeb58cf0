"""The Fourier magnitude: which rhythms a series holds, wherever they start."""

from collections.abc import Callable

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_choice
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.chunks import in_chunks

SCALES: dict[str, Callable[[Floats], Floats]] = {
    "linear": np.asarray,
    "root": np.sqrt,
    "log": np.log1p,
}


class Spectrum(SeriesTransformer):
    """The magnitudes at 0 to length // 2 cycles per series, under the orthonormal transform.

    Attributes:
        scale: "linear"; or "root" or "log", as log(1 + magnitude), to lift weak frequencies.
    """

    def __init__(self, scale: str = "linear") -> None:
        self.scale = scale

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        check_choice("scale", self.scale, SCALES)

    def apply(self, X: Floats) -> Floats:
        scale = SCALES[self.scale]
        return in_chunks(lambda chunk: scale(np.abs(np.fft.rfft(chunk, norm="ortho"))), X)

    def origins(self) -> list[Origin]:
        """A frequency belongs to the whole series, so only its band tells it apart."""
        length = self.shape_[1]
        return [Origin(0, length, f"frequency {k}/{length}") for k in range(length // 2 + 1)]
