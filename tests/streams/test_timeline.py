import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.streams.timeline import Timeline, usual_interval


def timeline(times, recordings=(0,), interval=1.0):
    return Timeline.of(np.array(times, float), np.array(recordings), interval)


def window(line, values, centre, stretch, length):
    column = np.array(values, float)[:, None]
    return line.windows(column, np.array([centre], float), np.array([stretch]), length)[0, 0]


def test_stretches_end_at_pauses_steps_back_and_recordings():
    line = timeline([0, 1, 2, 50, 51, 3, 4, 5, 6], recordings=[0, 7])
    assert_array_equal(line.starts, [0, 3, 5, 7, 9])


def test_dropped_rows_are_interpolated_so_that_the_rate_is_kept():
    line = timeline([0, 1, 4, 5])
    assert_allclose(window(line, [0, 10, 40, 50], 3, 0, 6), [0, 10, 20, 30, 40, 50])


def test_a_faster_log_is_read_at_the_given_interval():
    line = timeline(np.arange(9) / 2)
    assert_allclose(window(line, np.arange(9), 2, 0, 5), [0, 2, 4, 6, 8])


def test_windows_mirror_their_stretch_and_never_leave_it():
    line = timeline([0, 1, 2, 3, 90, 91, 200])
    values = [1, 2, 3, 4, 77, 78, 99]
    assert_array_equal(window(line, values, 3, 0, 9), [2, 1, 2, 3, 4, 3, 2, 1, 2])
    assert_array_equal(window(line, values, line.places[4], 1, 4), [77, 78, 77, 78])
    assert_array_equal(window(line, values, line.places[6], 2, 3), [99, 99, 99])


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
