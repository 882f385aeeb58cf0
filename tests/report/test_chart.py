import numpy as np
import pytest

from automl_ts.report.chart import Chart, Frame, Line

RANGES = [(-7.9, 6.3), (1013.2497, 1013.2503), (1.7e9, 1.7e9 + 900), (-3e-7, 2e-7), (5, 5), (0, 0)]


@pytest.mark.parametrize(("low", "high"), RANGES)
def test_tick_labels_give_the_scale_and_have_room(low, high):
    values = np.array([low, high], dtype=float)
    frame = Frame(Chart("", "", "", [Line(values, values, "black")]), 430, 130)
    for ticks in (frame.x_ticks, frame.y_ticks):
        assert len({label for _, label in ticks}) == len(ticks) >= 2
    digit = 7
    assert max(len(label) for _, label in frame.y_ticks) * digit < frame.x.first
    places, labels = zip(*frame.x_ticks, strict=True)
    assert max(map(len, labels)) * digit < min(np.diff(places))


def test_outliers_are_named_on_the_side_with_room_and_never_on_top_of_each_other():
    x, y = np.array([0, 0.01, 10.0]), np.array([0, 0.01, 10.0])
    line = Line(x, y, "red", names=["a", "b", "c"], is_outlying=True)
    assert Chart("", "", "", [line]).annotations() == [(0, 0, "a", False), (10, 10, "c", True)]
