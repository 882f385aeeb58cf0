"""The discrete wavelet transform of series of any length, as coefficients or as a curve."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pywt
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer, as_series
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_choice, check_count
from automl_ts.plugin.portable import Expression, concatenate, constant, correlate
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.chunks import in_chunks

DOMAINS = ("coefficients", "signal")
MODE = "periodization"
_DISCRETE_WAVELETS = pywt.wavelist(kind="discrete")


@dataclass(frozen=True)
class Basis:
    """An orthonormal wavelet transform of series of `length` points.

    The periodic transform is orthonormal only if 2 ** level divides the length, so series are
    first mirrored on the right up to such a length. The coefficients lie end to end: the
    approximation first, and then the details from coarse to fine.
    """

    wavelet: str
    level: int
    length: int

    @classmethod
    def of(cls, wavelet: str, level: int | None, length: int) -> Self:
        """Return the basis, at a level of at most log2(length). None is the deepest that fits."""
        if wavelet not in _DISCRETE_WAVELETS or not pywt.Wavelet(wavelet).orthogonal:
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
        """The positions of each band, by name. "detail 1" is the finest."""
        levels = range(self.level, 0, -1)
        names = [f"approximation {self.level}", *(f"detail {level}" for level in levels)]
        edges = [0, *(self.size >> level for level in levels), self.size]
        return {name: slice(*ends) for name, ends in zip(names, pairwise(edges), strict=True)}

    def analyse(self, series: Floats) -> Floats:
        """Transform series of (..., length) into coefficients of (..., size)."""
        padding = [(0, 0)] * (series.ndim - 1) + [(0, self.size - self.length)]
        coarse = np.pad(series, padding, mode="symmetric")
        details = []
        # `wavedec` warns at levels too deep for the filter, which are orthonormal all the same.
        for _ in range(self.level):
            coarse, detail = pywt.dwt(coarse, self.wavelet, MODE)
            details.append(detail)
        return np.concatenate([coarse, *reversed(details)], axis=-1)

    def synthesise(self, coefficients: Floats) -> Floats:
        """Transform coefficients of (..., size) back into series of (..., length)."""
        return self._padded_series(coefficients)[..., : self.length]

    def portable_analyse(self, series: Expression) -> Expression:
        """Describe `analyse` in array operations."""
        coarse = series[..., np.pad(range(self.length), (0, self.size - self.length), "symmetric")]
        filters = pywt.Wavelet(self.wavelet).filter_bank[2:]
        details: list[Expression] = []
        for _ in range(self.level):
            coarse, detail = (_circular(coarse, taps, 1)[..., ::2] for taps in filters)
            details.insert(0, detail)
        return concatenate([coarse, *details])

    def portable_synthesise(self, coefficients: Expression) -> Expression:
        """Describe `synthesise` in array operations."""
        low, high = pywt.Wavelet(self.wavelet).filter_bank[:2]
        coarse, *details = (coefficients[..., band] for band in self.bands.values())
        for detail in details:
            coarse = _circular(_with_zeros(coarse), low, 0) + _circular(
                _with_zeros(detail), high, 0
            )
        return coarse[..., : self.length]

    def origins(self) -> list[Origin]:
        """Return, for each coefficient, the stretch of the series where its wavelet is centred."""
        found = []
        for name, band in self.bands.items():
            count = band.stop - band.start
            step = self.size // count
            centres = (self._centre_of_energy(band.start) + step * np.arange(count)) % self.size
            # What lies in the padding is a mirror image of the end of the series.
            centres = np.minimum(centres, 2 * self.length - centres)
            for start in np.rint(centres - step / 2).astype(int).tolist():
                first = min(max(start, 0), self.length - 1)
                found.append(Origin(first, min(start + step, self.length), name))
        return found

    def _padded_series(self, coefficients: Floats) -> Floats:
        parts = [coefficients[..., band] for band in self.bands.values()]
        return np.asarray(pywt.waverec(parts, self.wavelet, MODE))

    def _centre_of_energy(self, position: int) -> float:
        """Return a wavelet's centre. Filters wrap around, so this is a circular mean."""
        energy = self._padded_series(np.eye(1, self.size, position))[0] ** 2
        turn = 2 * np.pi / self.size
        return float(np.angle(energy @ np.exp(1j * turn * (np.arange(self.size) + 0.5))) / turn)


def _circular(x: Expression, taps: list[float], shift: int) -> Expression:
    """Filter a periodic series. The first tap lies half a filter, less `shift`, to the left."""
    length = x.shape[-1]
    times = np.arange(length + len(taps) - 1) + shift - len(taps) // 2
    return correlate(x[..., times % length], taps)


def _with_zeros(x: Expression) -> Expression:
    """Put a zero after every value."""
    return concatenate([x[..., None], 0 * x[..., None]]).reshape(x.shape[0], -1)


class WaveletDecomposer(SeriesTransformer):
    """Base class for decomposers that change wavelet coefficients, and may transform them back."""

    wavelet: str
    level: int | None
    domain: str

    def coefficients(self, X: Floats, basis: Basis) -> Floats:
        """Return all of the coefficients of X, with zeros for those that are dropped."""
        raise NotImplementedError

    def portable_coefficients(self, D: Expression, basis: Basis) -> Any:
        """Describe what `coefficients` does to the unchanged coefficients `D`."""
        raise NotImplementedError

    def basis(self) -> Basis:
        """Return the wavelet basis for series of the fitted length."""
        return Basis.of(self.wavelet, self.level, self.shape_[1])

    def apply(self, X: Floats) -> Floats:
        basis = self.basis()

        def decompose(chunk: Floats) -> Floats:
            coefficients = self.coefficients(chunk, basis)
            if self.domain == "signal":
                return basis.synthesise(coefficients)
            return coefficients[..., : self._output_length(basis)]

        return in_chunks(decompose, X)

    def portable(self, x: Expression) -> Any:
        basis = self.basis()
        coefficients = self.portable_coefficients(basis.portable_analyse(x), basis)
        if self.domain == "signal":
            return basis.portable_synthesise(coefficients)
        return coefficients[..., : self._output_length(basis)]

    def bands(self, X: ArrayLike) -> dict[str, Floats]:
        """Return each wavelet band by name, from the approximation to "detail 1", the finest.

        With `domain="signal"` each band is a curve as long as the series, and the curves add up
        to the output of `transform`. Otherwise each holds its band's coefficients.
        """
        check_is_fitted(self)
        if self.domain != "signal":
            return super().bands(X)
        basis = self.basis()
        coefficients, curves = self.coefficients(as_series(X, self.shape_), basis), {}
        for name, band in basis.bands.items():
            alone = np.zeros_like(coefficients)
            alone[..., band] = coefficients[..., band]
            curves[name] = basis.synthesise(alone).astype(np.float32)
        return curves

    def _output_length(self, basis: Basis) -> int:
        return basis.size


class DWT(WaveletDecomposer):
    """Gives the wavelet bands end to end, from coarse to fine, or the curve that they add up to.

    Args:
        wavelet: any orthogonal wavelet of PyWavelets.
        level: the number of detail bands; by default as many as the filter's length allows.
        domain: "coefficients", or "signal" for the reconstructed curve.
        drop: how many of the finest detail bands to leave out. Each one halves the number of
            coefficients, or smooths the curve further. The approximation always stays.

    Attributes:
        level_: the level in use, which is at most log2(length).

    >>> DWT("haar", level=1, domain="signal", drop=1).fit_transform([[1, 3, 4, 8]]).round()
    array([[[2., 2., 6., 6.]]], dtype=float32)
    """

    def __init__(
        self,
        wavelet: str = "db4",
        level: int | None = None,
        domain: str = "coefficients",
        drop: int = 0,
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.domain = domain
        self.drop = drop

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        check_choice("domain", self.domain, DOMAINS)
        check_count("drop", self.drop, least=0)
        self.level_ = self.basis().level

    def coefficients(self, X: Floats, basis: Basis) -> Floats:
        coefficients = basis.analyse(X)
        coefficients[..., self._output_length(basis) :] = 0
        return coefficients

    def portable_coefficients(self, D: Expression, basis: Basis) -> Any:
        return D * (constant(np.arange(basis.size)) < self._output_length(basis))

    def origins(self) -> list[Origin]:
        basis = self.basis()
        if self.domain == "coefficients":
            return basis.origins()[: self._output_length(basis)]
        return [Origin(t, t + 1, "smoothed" if self.drop else "") for t in range(basis.length)]

    def _output_length(self, basis: Basis) -> int:
        return basis.size >> min(self.drop, basis.level)
