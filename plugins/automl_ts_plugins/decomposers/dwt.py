"""The discrete wavelet transform, as coefficients or as a smoothed curve."""

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_choice, check_count
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.chunks import in_chunks
from automl_ts_plugins.decomposers.basis import DOMAINS, Basis


class DWT(SeriesTransformer):
    """Wavelet bands end to end, coarse to fine, or the curve that they add up to.

    Attributes:
        wavelet: any orthogonal wavelet of PyWavelets.
        level: how many detail bands to split off; by default, as many as the filter fits.
        domain: "coefficients", or "signal" for the reconstructed curve.
        drop: how many of the finest detail bands to leave out. Each one halves the number of
            coefficients, or smooths the signal further. The approximation always stays.
        level_: the level in use, which is at most log2(length).

    Example:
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
        self.level_ = self._basis().level

    def apply(self, X: Floats) -> Floats:
        basis = self._basis()
        kept = self._kept(basis)

        def decompose(chunk: Floats) -> Floats:
            coefficients = basis.analyse(chunk)
            if self.domain == "coefficients":
                return coefficients[..., :kept]
            coefficients[..., kept:] = 0
            return basis.synthesise(coefficients)

        return in_chunks(decompose, X)

    def origins(self) -> list[Origin]:
        basis = self._basis()
        if self.domain == "coefficients":
            return basis.origins()[: self._kept(basis)]
        return [Origin(t, t + 1, "smoothed" if self.drop else "") for t in range(basis.length)]

    def _basis(self) -> Basis:
        return Basis.of(self.wavelet, self.level, self.shape_[1])

    def _kept(self, basis: Basis) -> int:
        return basis.size >> min(self.drop, basis.level)
