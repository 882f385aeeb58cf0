import numpy as np
import pytest

from automl_ts.data import as_dataset
from automl_ts.report.importance import covering, narrower, segments
from automl_ts.report.probing import Patch, mean_case, shaped_like


def inserted(background, deviations, patch):
    return patch(as_dataset(background + deviations), as_dataset(background)).values


GAPPED = np.r_[0:50, 80:130]


@pytest.mark.parametrize("length", [1, 2, 4, 15, 64, 101, 250])
def test_windows_cover_the_axis(length):
    assert {p for patch in covering(np.arange(length)) for p in patch.window} == set(range(length))


def test_windows_are_a_tenth_wide_and_stop_at_a_gap():
    starts = [*range(0, 41, 5), *range(50, 91, 5)]
    assert [patch.window for patch in covering(GAPPED)] == [range(s, s + 10) for s in starts]


def test_an_axis_that_only_stretches_has_no_gap():
    assert segments(1e7 / np.arange(400.0, 2500, 2)) == [range(1050)]
    assert segments(GAPPED[::-1]) == [range(50), range(50, 100)]


def test_narrower_windows_lie_within_until_two_points_are_left():
    parts = [patch.window for patch in narrower(Patch(0, range(10, 35)))]
    assert parts == [range(10, 25), range(15, 30), range(20, 35)]
    assert narrower(Patch(0, range(2))) == []


def test_a_window_gets_the_detrended_deviation_under_a_hann_taper():
    background, deviations = np.random.default_rng(0).normal(size=(2, 1, 2, 40))
    change = inserted(background, deviations, Patch(1, range(10, 15), range(40))) - background
    x, y = np.arange(8, 17), deviations[0, 1, 8:17]
    expected = np.zeros_like(background)
    expected[0, 1, 8:17] = np.hanning(11)[1:-1] * (y - np.polyval(np.polyfit(x, y, 1), x))
    np.testing.assert_allclose(change, expected, atol=1e-12)


def test_nothing_reaches_across_a_gap():
    patch = Patch(0, range(45, 50), range(50), with_level=True)
    change = inserted(np.zeros((1, 1, 100)), np.ones((1, 1, 100)), patch)
    assert np.flatnonzero(change).tolist() == list(range(43, 50))


def test_the_mean_case_takes_each_cases_gaps_and_length():
    nan = np.nan
    data = as_dataset([np.array([1, nan, 5.0]), np.array([9, 18, nan, 36, 45.0])])
    expected = [[5, nan, 25, nan, nan], [5, 10, nan, 20, 25]]
    np.testing.assert_allclose(shaped_like(data, mean_case(data)).values[:, 0], expected, rtol=1e-5)
