"""The discrete wavelet transform of series of any length, as coefficients or as a curve."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
import pywt
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer, as_series
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Constraint, at_least, one_of
from automl_ts.plugin.portable import Expression, concatenate, correlate
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.chunks import in_chunks

MODE = "periodization"


def _is_orthogonal(wavelet: str) -> bool:
    return wavelet in pywt.wavelist(kind="discrete") and pywt.Wavelet(wavelet).orthogonal


ORTHOGONAL = Constraint("orthogonal (haar, db1-38, sym2-20, coif1-17)", _is_orthogonal)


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
        """Transform coefficients back into series. Missing bands at the end count as zeros."""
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
        approximation, *details = self.bands.values()
        coarse = coefficients[..., approximation]
        for band in details:
            coarse = _upsampled(coarse, low)
            if band.stop <= coefficients.shape[-1]:
                coarse = coarse + _upsampled(coefficients[..., band], high)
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
        given = (coefficients[..., band] for band in self.bands.values())
        parts = [part if part.size else None for part in given]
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


def _upsampled(x: Expression, taps: list[float]) -> Expression:
    """Put a zero after every value, and filter the result."""
    with_zeros = concatenate([x[..., None], 0 * x[..., None]]).reshape(x.shape[0], -1)
    return _circular(with_zeros, taps, 0)


class WaveletDecomposer(SeriesTransformer):
    """Base class for decomposers that change wavelet coefficients, and may transform them back."""

    precision: ClassVar[type] = np.float32

    def __init__(
        self,
        wavelet: Annotated[str, ORTHOGONAL] = "db4",
        level: Annotated[int | None, at_least(1)] = None,
        domain: Annotated[str, one_of(["coefficients", "signal"])] = "coefficients",
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.domain = domain

    def shrink(self, D: Floats | Expression) -> Any:
        """Return the coefficients `D` after the change. The finest bands may be left off."""
        raise NotImplementedError

    def basis(self) -> Basis:
        """Return the wavelet basis for the fitted length, at a level of at most log2(length)."""
        length = self.shape_[1]
        level = int(self.level or pywt.dwt_max_level(length, self.wavelet))
        return Basis(self.wavelet, max(1, min(level, length.bit_length() - 1)), length)

    def apply(self, X: Floats) -> Floats:
        return in_chunks(self._decompose, X)

    def _decompose(self, X: Floats) -> Floats:
        D = self._coefficients(X)
        return self.basis().synthesise(D) if self.domain == "signal" else D

    def _coefficients(self, X: Floats) -> Floats:
        return np.asarray(self.shrink(self.basis().analyse(X.astype(self.precision, copy=False))))

    def portable(self, x: Expression) -> Any:
        D = self.shrink(self.basis().portable_analyse(x))
        return self.basis().portable_synthesise(D) if self.domain == "signal" else D

    def bands(self, X: ArrayLike) -> dict[str, Floats]:
        """Return each wavelet band by name, from the approximation to "detail 1", the finest.

        With `domain="signal"` each band is a curve as long as the series, and the curves add up
        to the output of `transform`. Otherwise each holds its band's coefficients.
        """
        check_is_fitted(self)
        if self.domain != "signal":
            return super().bands(X)
        basis, D = self.basis(), self._coefficients(as_series(X, self.shape_))
        curves = {}
        for name, band in basis.bands.items():
            alone = np.zeros_like(D)
            alone[..., band] = D[..., band]
            curves[name] = basis.synthesise(alone).astype(np.float32)
        return curves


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
        drop: Annotated[int, at_least(0)] = 0,
    ) -> None:
        super().__init__(wavelet, level, domain)
        self.drop = drop

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        self.level_ = self.basis().level

    def shrink(self, D: Floats | Expression) -> Any:
        return D[..., : self._kept()]

    def origins(self) -> list[Origin]:
        if self.domain == "coefficients":
            return self.basis().origins()[: self._kept()]
        return [Origin(t, t + 1, "smoothed" if self.drop else "") for t in range(self.shape_[1])]

    def _kept(self) -> int:
        """Count the coefficients that are left without the dropped bands."""
        basis = self.basis()
        return basis.size >> min(self.drop, basis.level)
