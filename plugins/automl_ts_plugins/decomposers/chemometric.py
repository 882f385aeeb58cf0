"""The usual pretreatment of spectra: baseline, then scatter, then smoothing or a derivative.

SNV and detrending are after Barnes, Dhanoa and Lister (1989), MSC after Geladi, MacDougall and
Martens (1985), the envelope after Zhao et al. (2007), and the filter after Savitzky and Golay
(1964).
"""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.polynomial import polynomial
from scipy.ndimage import correlate1d

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Count, at_least, one_of
from automl_ts.plugin.portable import Expression, concatenate, correlate, standardise
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.chunks import chunks, in_chunks

BASELINES = {"linear": (1, 0), "quadratic": (2, 0), "envelope": (4, 30)}
"""The degree of each baseline, and how many times it is fitted again with the peaks cut off."""
LEAST_CORRELATION = 0.1
ROUNDING = float(np.finfo(np.float32).eps)


@lru_cache(maxsize=1)
def _orthonormal_polynomials(length: int, degree: int) -> Floats:
    powers = np.vander(np.linspace(-1, 1, length), min(degree + 1, length - 1), increasing=True)
    return np.asarray(np.linalg.qr(powers).Q)


@lru_cache(maxsize=32)
def _filter_matrix(window: int, degree: int, derivative: int) -> Floats:
    """Return the (window, window) matrix from a window's values to the filter's outputs in it."""
    half = window // 2
    positions = np.arange(-half, half + 1) / half
    fits = polynomial.polyfit(positions, np.eye(window), degree)
    return np.asarray(polynomial.polyval(positions, polynomial.polyder(fits, derivative, 1 / half)))


def savitzky_golay(X: Any, window: int, degree: int, derivative: int) -> Any:
    """Filter an array or expression. The fits to the first and last windows also give the ends."""
    matrix, half = _filter_matrix(window, degree, derivative), window // 2
    first, last = X[..., :window] @ matrix[:, :half], X[..., -window:] @ matrix[:, -half:]
    if isinstance(X, Expression):
        return concatenate([first, correlate(X, matrix[:, half]), last])
    return np.dstack([first, correlate1d(X, matrix[:, half])[..., half:-half], last])


def polynomial_baseline(X: Floats | Expression, degree: int, refits: int) -> Any:
    """Fit a polynomial to each series, and then `refits` more times with the peaks cut off."""
    length = X.shape[-1]
    basis = _orthonormal_polynomials(length, degree)
    rows = clipped = X.reshape(-1, length)
    fit = rows @ basis @ basis.T
    for _ in range(refits):
        # Cutting at the fit itself would drag it under the noise, and make its ends sag.
        clipped = np.minimum(rows, fit + (clipped - fit).std(axis=1, keepdims=True))
        fit = clipped @ basis @ basis.T
    return fit.reshape(*X.shape)


def msc(standard: Floats | Expression, reference: Floats) -> Any:
    """Return (x - a) / b for the least-squares line x = a + b * reference, given x after SNV.

    A series unlike the reference has a slope near zero, so its correlation is given a floor.
    """
    correlation = (standard * standardise(reference)).mean(axis=-1, keepdims=True)
    spread = reference.std(axis=-1, keepdims=True)
    scale = np.where(spread > 0, spread, 1) / np.maximum(correlation, LEAST_CORRELATION)
    return standard * scale + reference.mean(axis=-1, keepdims=True)


class Chemometric(SeriesTransformer):
    """Removes the baseline and the scatter from each spectrum, then smooths or differentiates it.

    Args:
        scatter: "snv" standardises each series. "msc" matches its offset and gain to those of the
            mean training series. "none" leaves them as they are.
        baseline: what to subtract first: a "linear" or "quadratic" trend, a quartic "envelope"
            that runs under the peaks, or "none".
        derivative: the order of the Savitzky-Golay derivative, per point. 0 only smooths.
        window: the filter's odd width, which is cut to fit short series. 1 means no
            smoothing, or for a derivative the narrowest width that gives one.

    Attributes:
        reference_: under "msc", the mean training series as (channels, time). Otherwise None.

    >>> Chemometric("none", derivative=1, window=3).fit_transform([[0, 2, 4, 6]]).round().tolist()
    [[[2.0, 2.0, 2.0, 2.0]]]
    """

    def __init__(
        self,
        scatter: Annotated[str, one_of(["none", "snv", "msc"])] = "snv",
        baseline: Annotated[str, one_of(["none", *BASELINES])] = "none",
        derivative: Annotated[int, at_least(0)] = 1,
        window: Count = 11,
    ) -> None:
        self.scatter = scatter
        self.baseline = baseline
        self.derivative = derivative
        self.window = window

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        if self.window % 2 == 0 or 1 < self.window <= self.derivative:
            raise ValueError(f"window must be 1, or odd and above derivative, not {self.window}.")
        if self.filter_window() <= self.derivative:
            raise ValueError(f"{X.shape[2]} points are too few for derivative={self.derivative}.")
        self.reference_: Floats | None = None
        if self.scatter == "msc":
            parts = (X[rows].astype(np.float64) for rows in chunks(len(X), X[0].size))
            total: Any = sum(self._without_baseline(part).sum(axis=0) for part in parts)
            self.reference_ = total / len(X)

    def apply(self, X: Floats) -> Floats:
        return in_chunks(lambda chunk: self._pretreat(chunk.astype(np.float64)), X)

    def _pretreat(self, X: Floats | Expression) -> Any:
        series = self._without_baseline(X)
        if self.scatter != "none":
            series = standardise(series, flat=ROUNDING * abs(X).max(axis=-1, keepdims=True))
        if self.reference_ is not None:
            series = msc(series, self.reference_)
        if self.filter_window() == 1:
            return series
        return savitzky_golay(series, self.filter_window(), self.filter_degree(), self.derivative)

    portable = _pretreat

    def origins(self) -> list[Origin]:
        length, window = self.shape_[1], self.filter_window()
        band = f"derivative {self.derivative}" if self.derivative else ""
        starts = np.clip(np.arange(length) - window // 2, 0, length - window)
        return [Origin(start, start + window, band) for start in starts.tolist()]

    def filter_window(self) -> int:
        """Return the filter's width, after it is cut to fit the series."""
        length: int = self.shape_[1]
        narrowest = (self.derivative + 1) | 1  # The least odd number above the derivative.
        return min(max(self.window, narrowest), length - 1 + length % 2)

    def filter_degree(self) -> int:
        """Return the degree of the filter's polynomial."""
        return min(max(2, self.derivative), self.filter_window() - 1)

    def _without_baseline(self, X: Floats | Expression) -> Any:
        if self.baseline == "none":
            return X
        return X - polynomial_baseline(X, *BASELINES[self.baseline])
