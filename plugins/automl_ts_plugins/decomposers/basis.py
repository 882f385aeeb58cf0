"""An orthonormal wavelet transform of series of any length, with its bands end to end."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pywt

from automl_ts.arrays import Floats
from automl_ts.plugin.parameters import check_count
from automl_ts.plugin.protocols import Origin

DOMAINS = ("coefficients", "signal")
MODE = "periodization"


@dataclass(frozen=True)
class Basis:
    """The transform of `length` points, mirrored on the right up to a multiple of 2 ** level.

    Only at such a length is the periodic transform orthonormal. The coarse band comes first, then
    the details from coarse to fine.
    """

    wavelet: str
    level: int
    length: int

    @classmethod
    def of(cls, wavelet: str, level: int | None, length: int) -> Self:
        """By default the deepest level that the filter fits, and never above log2(length)."""
        if wavelet not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(wavelet).orthogonal:
            raise ValueError(
                f"wavelet must be orthogonal (haar, db1-38, sym2-20, coif1-17), not {wavelet!r}."
            )
        if level is None:
            return cls(wavelet, max(1, pywt.dwt_max_level(length, wavelet)), length)
        check_count("level", level, least=1)
        return cls(wavelet, max(1, min(int(level), length.bit_length() - 1)), length)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.length + -self.length % (1 << self.level)

    @property
    def bands(self) -> dict[str, slice]:
        """Each band's positions, by name. "detail 1" is the finest."""
        levels = range(self.level, 0, -1)
        names = [f"approximation {self.level}", *(f"detail {level}" for level in levels)]
        edges = [0, *(self.size >> level for level in levels), self.size]
        return {name: slice(*ends) for name, ends in zip(names, pairwise(edges), strict=True)}

    def analyse(self, series: Floats) -> Floats:
        """(..., length) to (..., size)."""
        padding = [(0, 0)] * (series.ndim - 1) + [(0, self.size - self.length)]
        coarse = np.pad(series, padding, mode="symmetric")
        details = []
        # `wavedec` warns at levels too deep for the filter, which are orthonormal all the same.
        for _ in range(self.level):
            coarse, detail = pywt.dwt(coarse, self.wavelet, MODE)
            details.append(detail)
        return np.concatenate([coarse, *reversed(details)], axis=-1)

    def synthesise(self, coefficients: Floats) -> Floats:
        """(..., size) to (..., length)."""
        return self._padded_series(coefficients)[..., : self.length]

    def origins(self) -> list[Origin]:
        """For each coefficient, the stretch of the series around its wavelet's centre of energy."""
        found = []
        for name, band in self.bands.items():
            count = band.stop - band.start
            step = self.size // count
            centres = (self._centre(band.start) + step * np.arange(count)) % self.size
            # What lies in the padding is a mirror image of the end of the series.
            centres = np.minimum(centres, 2 * self.length - centres)
            for start in np.rint(centres - step / 2).astype(int).tolist():
                first = min(max(start, 0), self.length - 1)
                found.append(Origin(first, min(start + step, self.length), name))
        return found

    def _padded_series(self, coefficients: Floats) -> Floats:
        parts = [coefficients[..., band] for band in self.bands.values()]
        return np.asarray(pywt.waverec(parts, self.wavelet, MODE))

    def _centre(self, position: int) -> float:
        """Filters are lopsided and wrap around, so this is a circular mean of the energy."""
        energy = self._padded_series(np.eye(1, self.size, position))[0] ** 2
        turn = 2 * np.pi / self.size
        return float(np.angle(energy @ np.exp(1j * turn * (np.arange(self.size) + 0.5))) / turn)
