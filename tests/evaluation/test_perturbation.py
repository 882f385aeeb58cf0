import numpy as np
import pytest

from automl_ts.data import as_dataset
from automl_ts.evaluation.importance.perturbation import Site, differences, perturbed, windows


@pytest.mark.parametrize("length", [1, 2, 4, 15, 64, 101, 250])
def test_windows_cover_the_axis(length):
    assert {position for window in windows(length) for position in window} == set(range(length))


def test_windows_are_a_tenth_wide_and_overlap_by_half():
    assert windows(100) == [range(start, start + 10) for start in range(0, 91, 5)]


def test_a_window_gets_the_detrended_difference_under_a_hann_taper():
    values, difference = np.random.default_rng(0).normal(size=(2, 1, 2, 40))
    change = perturbed(values, difference, Site(1, range(10, 15))) - values
    x, y = np.arange(8, 17), difference[0, 1, 8:17]
    expected = np.zeros_like(values)
    expected[0, 1, 8:17] = np.hanning(11)[1:-1] * (y - np.polyval(np.polyfit(x, y, 1), x))
    np.testing.assert_allclose(change, expected, atol=1e-12)


def test_a_swap_keeps_the_cases_gaps_and_length():
    nan = np.nan
    data = as_dataset([np.array([1, nan, 3.0]), np.array([10, 20, nan, 40, 50.0])])
    cases, donors = data.take(np.array([0, 1])), data.take(np.array([1, 0]))
    swapped = perturbed(cases.values, differences(cases, donors), Site(0))
    np.testing.assert_allclose(swapped[:, 0], [[10, nan, 50, nan, nan], [1, 1.5, nan, 2.5, 3]])
