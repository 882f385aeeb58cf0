import numpy as np
import pytest

from automl_ts_plugins.extractors.dictionary import Dictionary, fourier_basis, learn_letters


def letters(dictionary, i, case):
    """(windows, letters): which coefficients are high."""
    subset, width, dilation = (
        dictionary.subsets_[i],
        dictionary.widths_[i],
        dictionary.dilations_[i],
    )
    series = np.diff(case[subset[subset >= 0]].sum(axis=0), i % 2)
    span = (width - 1) * dilation
    padded = np.pad(series.astype(float), (span // 2, span))
    windows = np.array([padded[t : t + span + 1 : dilation] for t in range(len(series))])
    coefficients = windows @ dictionary.filters_[i, :, :width].T
    return coefficients > dictionary.cuts_[i] * windows.std(axis=1, keepdims=True) + 1e-5


@pytest.mark.parametrize(("channels", "length"), [(1, 75), (4, 20)])
def test_features_match_brute_force(channels, length):
    X = np.random.default_rng(0).standard_normal((6, channels, length), np.float32)
    dictionary = Dictionary(12, random_state=0).fit(X[:5])
    words = [letters(dictionary, i, X[5]) @ 2 ** np.arange(8) for i in range(12)]
    expected = np.sqrt([np.bincount(row, minlength=256) for row in words])
    np.testing.assert_allclose(dictionary.transform(X)[5], expected.ravel(), atol=1e-6)


def test_each_letter_splits_the_training_windows_evenly():
    X = np.random.default_rng(0).standard_normal((8, 2, 60), np.float32).cumsum(axis=-1) + 3
    dictionary = Dictionary(6, random_state=0).fit(X)
    for i in range(6):
        shares = np.mean([letters(dictionary, i, case) for case in X], axis=(0, 1))
        np.testing.assert_allclose(shares[dictionary.filters_[i].any(axis=1)], 0.5, atol=0.1)


def test_the_basis_gives_fourier_coefficients():
    x = np.array([3.0, 1, 4, 1, 5])
    mean, one, two = np.fft.rfft(x)
    expected = [mean.real, one.real, -one.imag, two.real, -two.imag]
    np.testing.assert_allclose(fourier_basis(5) @ x, expected)


def test_letters_come_from_the_frequency_that_varies():
    phases = np.random.default_rng(0).uniform(0, 7, (50, 1))
    filters, _ = learn_letters(np.sin(2 * np.pi * 3 * np.arange(12) / 12 + phases), 2)
    assert np.abs(np.fft.rfft(filters)).argmax(axis=1).tolist() == [3, 3]
