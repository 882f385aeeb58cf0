import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.streams.windows import Timeline, Windowing, usual_interval


def timeline(times, recordings=(0,), interval=1.0):
    return Timeline.of(np.array(times, float), np.array(recordings), interval)


def window(line, values, anchor, length, causal=False):
    windowing = Windowing(interval=1, window=length, step=1, causal=causal)
    return windowing.cut(line, np.array(values, float)[:, None], np.array([anchor], float))[0, 0]


def test_stretches_end_at_pauses_steps_back_and_recordings():
    line = timeline([0, 1, 2, 50, 51, 3, 4, 5, 6], recordings=[0, 7])
    assert_array_equal(line.starts, [0, 3, 5, 7, 9])


def test_dropped_rows_are_interpolated_so_that_the_rate_is_kept():
    line = timeline([0, 1, 4, 5])
    assert_allclose(window(line, [0, 10, 40, 50], 3, 6), [0, 10, 20, 30, 40, 50])


@pytest.mark.parametrize("spacing", [1 / 3, 16 / 44.1, 2, 2.5])
def test_a_log_at_another_rate_is_filtered_to_the_models(spacing):
    times = np.arange(0, 400, spacing)
    whine = np.sin(2 * np.pi * 1.1 * times) * (spacing < 1)  # Unfiltered, it would be heard at 0.1.
    found = window(timeline(times), np.sin(0.6 * times) + whine, 200, 200)
    assert_allclose(
        found[30:-30], np.sin(0.6 * np.arange(130, 270)), atol=0.25 if spacing < 1 else 0.02
    )
    assert np.abs(np.fft.rfft(found))[20] < 15


def test_a_causal_window_mirrors_only_its_own_past():
    assert_array_equal(window(timeline(range(9)), range(9), 2, 6, causal=True), [1, 2, 1, 0, 1, 2])


@pytest.mark.parametrize(("causal", "expected"), [(False, [2, 3, 2, 9]), (True, [0, 4, 2, 9])])
def test_smoothing_is_a_triangle_within_a_stretch(causal, expected):
    windowing = Windowing(interval=1, window=1, step=1, smoothing=2, causal=causal)
    outputs, stretches = np.array([[0.0], [6], [0], [9]]), np.array([0, 0, 0, 1])
    assert_allclose(windowing.smooth(outputs, np.arange(4.0), stretches)[:, 0], expected)


def test_windows_mirror_their_stretch_and_never_leave_it():
    line = timeline([0, 1, 2, 3, 90, 91, 200])
    values = [1, 2, 3, 4, 77, 78, 99]
    assert_array_equal(window(line, values, 3, 9), [2, 1, 2, 3, 4, 3, 2, 1, 2])
    assert_array_equal(window(line, values, line.places[4], 4), [77, 78, 77, 78])
    assert_array_equal(window(line, values, line.places[6], 3), [99, 99, 99])


@pytest.mark.parametrize(
    ("times", "interval"),
    [
        (np.floor(np.arange(2000) / 64 * 1000) / 1000, 1 / 64),
        (np.arange(2000) // 50 * 1.0, 1 / 50),
        (1.7e9 + np.arange(2000) * 0.02, 0.02),
    ],
    ids=["rounded", "whole seconds", "since 1970"],
)
def test_a_coarse_clock_leaves_rows_evenly_spaced(times, interval):
    found = usual_interval(times, np.array([0, len(times)]))
    assert found == pytest.approx(interval, rel=1e-3)
    line = timeline(times, interval=found)
    assert_array_equal(line.places, np.arange(2000))
    assert_array_equal(line.starts, [0, 2000])
