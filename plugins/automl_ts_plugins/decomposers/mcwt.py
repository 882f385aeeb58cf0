"""Multi-choice wavelet thresholding (Baek, Garcia-Diaz and Dai, 2020).

Each of five rules picks one set of coefficient positions for all cases, without the labels.
docs/methods/mcwt.md says which formulas are the paper's and which are ours. Throughout, `D` holds
the coefficients as (cases, channels, positions), or is an expression for one case's. Channels are
treated one by one.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import numpy as np

from automl_ts.arrays import Array, Floats, Mask
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import NonNegative, one_of
from automl_ts.plugin.portable import Expression
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.chunks import chunks
from automl_ts_plugins.decomposers.dwt import Basis, WaveletDecomposer

VISU_RULES = {"visu_union": np.any, "visu_intersection": np.all}
RULES = (*VISU_RULES, "verti", "vet", "msvet")
ROUNDING = float(np.finfo(np.float32).eps)


def rounding_error(D: Floats | Expression) -> Any:
    """Return the smallest threshold, which keeps rounding errors from counting as signal."""
    return ROUNDING * abs(D).max(axis=-1, keepdims=True)


def finest_magnitudes(D: Floats | Expression) -> Any:
    """Return the absolute values of the finest detail band."""
    return abs(D[..., D.shape[-1] // 2 :])


def median(values: Floats | Expression) -> Any:
    """Return the median along the last axis, of values that are not negative."""
    if not isinstance(values, Expression):
        return np.median(values, axis=-1, keepdims=True)
    # No portable operation sorts, so the middle values are found by counting.
    channels, count = values.shape
    smaller = (values[..., None] > values.reshape(channels, 1, -1)).sum()
    low, high = ((values * (smaller < n)).max(keepdims=True) for n in (count / 2, count // 2 + 1))
    return (low + high) / 2


def noise(magnitudes: Floats | Expression) -> Any:
    """Estimate the noise's standard deviation from the finest details, along the last axis."""
    return median(magnitudes) / 0.6745


def universal_threshold(D: Floats | Expression) -> Any:
    """Return VisuShrink's threshold, noise * sqrt(2 ln N), for each case and channel."""
    threshold = noise(finest_magnitudes(D)) * np.sqrt(2 * np.log(D.shape[-1]))
    return np.maximum(threshold, rounding_error(D))


def energy_threshold(energy: Floats, blocks: Iterable[slice], xi: float) -> Floats:
    """Return VET's threshold for each position: xi times the mean energy of its block.

    That threshold minimises the block's relative reconstruction error. A block in which nothing
    exceeds it keeps its strongest position, whose threshold is set to 0.
    """
    threshold = np.empty_like(energy)
    for block in blocks:
        limit = xi * energy[:, block].mean(axis=1) * (1 + ROUNDING)
        threshold[:, block] = limit[:, None]
        level = np.flatnonzero(energy[:, block].max(axis=1) <= limit)
        threshold[level, block.start + energy[level, block].argmax(axis=1)] = 0
    return threshold


class MCWT(WaveletDecomposer):
    """Gives the wavelet coefficients, with zeros at the positions that a thresholding rule drops.

    Args:
        rule: which positions to keep. "visu_union" keeps those where any case stands out of its
            own noise, and "visu_intersection" those where every case does. The others compare a
            position's energy over all cases with that of the noise ("verti"), with the mean of
            all positions ("vet"), or with the mean of its own band ("msvet").
        shrinkage: "hard" leaves the kept coefficients whole. "soft" takes the threshold off them.
        wavelet: any orthogonal wavelet of PyWavelets.
        level: the number of detail bands; by default as many as the filter's length allows.
        domain: "coefficients", or "signal" for the reconstructed curve.
        xi: multiplies the threshold of "vet" and "msvet". A higher value keeps fewer positions.

    Attributes:
        mask_: (channels, positions), true where a coefficient is kept.
        threshold_: (channels, positions), the root mean square that a position had to exceed.
            It is None under the Visu rules, where each case has its own threshold.

    >>> MCWT("vet", wavelet="haar", level=1).fit([[5, 5, 1, -1], [0, 0, 4, -4]]).mask_
    array([[ True, False, False,  True]])
    """

    precision = np.float64

    def __init__(
        self,
        rule: Annotated[str, one_of(RULES)] = "msvet",
        shrinkage: Annotated[str, one_of(["hard", "soft"])] = "hard",
        wavelet: str = "db4",
        level: int | None = None,
        domain: str = "coefficients",
        xi: NonNegative = 1.0,
    ) -> None:
        super().__init__(wavelet, level, domain)
        self.rule = rule
        self.shrinkage = shrinkage
        self.xi = xi

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        basis = self.basis()
        self.threshold_: Floats | None = None
        if self.rule in VISU_RULES:
            combine = VISU_RULES[self.rule]
            stands_out = (np.abs(D) > universal_threshold(D) for D in _coefficient_chunks(X, basis))
            self.mask_: Mask = combine([combine(chunk, axis=0) for chunk in stands_out], axis=0)
        else:
            energy, self.threshold_ = self._energy_and_threshold(X, basis)
            self.mask_ = np.sqrt(energy) > self.threshold_
        self.mask_[:, : self._exempt(basis)] = True

    def shrink(self, D: Floats | Expression) -> Any:
        if self.shrinkage == "soft":
            threshold = universal_threshold(D) if self.threshold_ is None else self.threshold_
            threshold = threshold * (np.arange(D.shape[-1]) >= self._exempt(self.basis()))
            D = D - D.clip(-threshold, threshold)
        return D * self.mask_

    def origins(self) -> list[Origin]:
        if self.domain == "signal":
            return [Origin(t, t + 1, "denoised") for t in range(self.shape_[1])]
        return self.basis().origins()

    def kept(self) -> list[Origin]:
        """Return the channel, the band and the stretch of the input of each kept coefficient."""
        origins = self.basis().origins()
        return [
            Origin(origins[j].start, origins[j].stop, origins[j].band, channel)
            for channel, j in np.argwhere(self.mask_).tolist()
        ]

    def _exempt(self, basis: Basis) -> int:
        """Count the leading positions that stay whole. The noise rules spare the approximation."""
        return 0 if self.rule in ("vet", "msvet") else basis.size >> basis.level

    def _energy_and_threshold(self, X: Floats, basis: Basis) -> tuple[Floats, Floats]:
        """Return each position's mean square over the cases, and the threshold for its root."""
        energy, least = np.zeros((X.shape[1], basis.size)), np.zeros((X.shape[1], 1))
        finest = []
        for D in _coefficient_chunks(X, basis):
            energy += np.square(D).sum(axis=0)
            least = np.maximum(least, rounding_error(D).max(axis=0))
            if self.rule == "verti":
                finest.append(finest_magnitudes(D).swapaxes(0, 1).reshape(len(energy), -1))
        energy /= len(X)
        if self.rule == "verti":
            threshold = np.broadcast_to(noise(np.hstack(finest)), energy.shape)
        else:
            blocks = [slice(0, basis.size)] if self.rule == "vet" else basis.bands.values()
            threshold = np.sqrt(energy_threshold(energy, blocks, self.xi))
        return energy, np.maximum(threshold, least)


def _coefficient_chunks(X: Floats, basis: Basis) -> Iterator[Floats]:
    """Yield the coefficients of one chunk of cases after another."""
    return (basis.analyse(X[rows].astype(np.float64)) for rows in chunks(len(X), X[0].size))
