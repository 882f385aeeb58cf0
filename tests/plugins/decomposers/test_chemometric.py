import numpy as np
import pytest
from scipy.stats import zscore

from automl_ts_plugins.decomposers.chemometric import Chemometric

T = np.arange(120.0)
PEAKS = np.exp(-(((T - 40) / 3) ** 2)) + 0.5 * np.exp(-(((T - 85) / 2) ** 2))
RANDOM = np.random.default_rng(0)
SPECTRA = RANDOM.uniform(0.5, 2, (6, 1)) * (PEAKS + RANDOM.normal(0, 0.02, (6, 120))) + T[:6, None]


def only(**params):
    return Chemometric(**{"scatter": "none", "derivative": 0, "window": 1, **params})


def test_snv_is_a_z_score():
    out = only(scatter="snv").fit_transform(SPECTRA)[:, 0]
    np.testing.assert_allclose(out, zscore(SPECTRA, axis=1), atol=1e-4)


def test_msc_regresses_new_spectra_on_the_training_mean():
    out = only(scatter="msc").fit(SPECTRA[:4]).transform(SPECTRA[4:])[:, 0]
    for corrected, spectrum in zip(out, SPECTRA[4:], strict=True):
        slope, offset = np.polyfit(SPECTRA[:4].mean(axis=0), spectrum, 1)
        np.testing.assert_allclose(corrected, (spectrum - offset) / slope, atol=1e-4)


def test_msc_stays_bounded_on_a_series_unrelated_to_the_reference():
    out = only(scatter="msc").fit([[1, 1, -1, -1]]).transform([[1, -1, 1, -1]])
    np.testing.assert_allclose(out[0, 0], [10, -10, 10, -10])


@pytest.mark.parametrize(("derivative", "expected"), [(0, T**2), (1, 2 * T), (2, 2 + 0 * T)])
def test_the_filter_is_exact_on_a_parabola_up_to_the_ends(derivative, expected):
    out = only(derivative=derivative, window=9).fit_transform([T**2])
    np.testing.assert_allclose(out[0, 0], expected, atol=1e-3)


def test_smoothing_has_the_published_weights():
    out = only(window=5).fit_transform([35 * np.eye(21)[10]])
    np.testing.assert_allclose(out[0, 0, 8:13], [-3, 12, 17, 12, -3], atol=1e-5)


@pytest.mark.parametrize(("baseline", "degree"), [("linear", 1), ("quadratic", 2)])
def test_detrending_leaves_the_residual(baseline, degree):
    residual = SPECTRA[0] - np.polyval(np.polyfit(T, SPECTRA[0], degree), T)
    out = only(baseline=baseline).fit_transform(SPECTRA)
    np.testing.assert_allclose(out[0, 0], residual, atol=1e-5)


def test_the_envelope_runs_under_the_peaks():
    out = only(baseline="envelope").fit_transform([PEAKS + 3 * np.exp(-T / 80)])
    np.testing.assert_allclose(out[0, 0], PEAKS, atol=0.02)


def test_what_rounding_leaves_of_a_baseline_is_not_blown_up():
    assert not only(scatter="snv", baseline="linear").fit_transform([0.1 * T + 7]).any()


def test_without_smoothing_a_derivative_is_the_central_difference():
    series = np.random.default_rng(0).normal(size=12)
    out = only(derivative=1, window=1).fit_transform([series])
    np.testing.assert_allclose(out[0, 0, 1:-1], (series[2:] - series[:-2]) / 2, atol=1e-6)
