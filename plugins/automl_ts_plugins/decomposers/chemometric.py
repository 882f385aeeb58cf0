"""The usual pretreatment of spectra: baseline, then scatter, then smoothing or a derivative.

SNV and detrending are after Barnes, Dhanoa and Lister (1989), MSC after Geladi, MacDougall and
Martens (1985), the envelope after Zhao et al. (2007), and the filter after Savitzky and Golay
(1964).
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from scipy.ndimage import correlate1d

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_choice, check_count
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
def savitzky_golay(window: int, degree: int, derivative: int) -> Floats:
    """Return the (window, window) matrix from a window's values to the filter's outputs in it.

    The middle column is the filter's taps. The other columns serve the two ends of a series.
    """
    half = window // 2
    positions = np.arange(-half, half + 1) / half
    fits = polynomial.polyfit(positions, np.eye(window), degree)
    return np.asarray(polynomial.polyval(positions, polynomial.polyder(fits, derivative, 1 / half)))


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


def snv(X: Floats, flat: Floats | float = 0.0) -> Floats:
    """Standardise each series. One whose standard deviation is at most `flat` becomes zeros."""
    centred = X - X.mean(axis=-1, keepdims=True)
    spread = centred.std(axis=-1, keepdims=True)
    return np.asarray(centred / np.where(spread > flat, spread, np.inf))


def msc(standard: Floats | Expression, reference: Floats) -> Any:
    """Return (x - a) / b for the least-squares line x = a + b * reference, given snv(x).

    A series unlike the reference has a slope near zero, so its correlation is given a floor.
    """
    correlation = (standard * snv(reference)).mean(axis=-1, keepdims=True)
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
        self, scatter: str = "snv", baseline: str = "none", derivative: int = 1, window: int = 11
    ) -> None:
        self.scatter = scatter
        self.baseline = baseline
        self.derivative = derivative
        self.window = window

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        check_choice("scatter", self.scatter, ("none", "snv", "msc"))
        check_choice("baseline", self.baseline, ("none", *BASELINES))
        check_count("derivative", self.derivative, least=0)
        check_count("window", self.window, least=1 if self.window == 1 else self.derivative + 1)
        if self.window % 2 == 0:
            raise ValueError(f"window must be odd, not {self.window}.")
        if self.filter_window() <= self.derivative:
            raise ValueError(f"{X.shape[2]} points are too few for derivative={self.derivative}.")
        self.reference_: Floats | None = None
        if self.scatter == "msc":
            sums = (
                self._without_baseline(X[rows]).sum(axis=0) for rows in chunks(len(X), X[0].size)
            )
            self.reference_ = sum(sums, np.zeros(self.shape_)) / len(X)

    def apply(self, X: Floats) -> Floats:
        return in_chunks(self._pretreat, X)

    def portable(self, x: Expression) -> Expression:
        series = x
        if self.baseline in BASELINES:
            series = x - polynomial_baseline(x, *BASELINES[self.baseline])
        if self.scatter != "none":
            series = standardise(series, flat=ROUNDING * abs(x).max(keepdims=True))
        if self.reference_ is not None:
            series = msc(series, self.reference_)
        if self.filter_window() == 1:
            return series
        first, taps, last = self._filter(series)
        return concatenate([first, correlate(series, taps), last])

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

    def _pretreat(self, X: Floats) -> Floats:
        series = self._without_baseline(X)
        if self.scatter != "none":
            series = snv(series, flat=ROUNDING * np.abs(X).max(axis=2, keepdims=True))
        if self.reference_ is not None:
            series = msc(series, self.reference_)
        if half := self.filter_window() // 2:
            first, taps, last = self._filter(series)
            series = correlate1d(series, taps)
            series[..., :half], series[..., -half:] = first, last
        return series

    def _filter(self, series: Floats | Expression) -> tuple[Any, Floats, Any]:
        """Return the filter's outputs at the start, its taps, and its outputs at the end."""
        window = self.filter_window()
        matrix, half = savitzky_golay(window, self.filter_degree(), self.derivative), window // 2
        first = series[..., :window] @ matrix[:, :half]
        return first, matrix[:, half], series[..., -window:] @ matrix[:, -half:]

    def _without_baseline(self, X: Floats) -> Floats:
        series = X.astype(np.float64)
        if self.baseline in BASELINES:
            series -= polynomial_baseline(series, *BASELINES[self.baseline])
        return series
