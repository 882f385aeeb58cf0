import numpy as np
import pytest

from automl_ts.report.chart import Chart, Line
from automl_ts.report.svg import Frame

RANGES = [(-7.9, 6.3), (1013.2497, 1013.2503), (1.7e9, 1.7e9 + 900), (-3e-7, 2e-7), (5, 5), (0, 0)]


@pytest.mark.parametrize(("low", "high"), RANGES)
def test_tick_labels_give_the_scale_and_have_room(low, high):
    values = np.array([low, high], dtype=float)
    frame = Frame.of(Chart("", "", [Line(values, values, "black")]), 430, 130)
    for ticks in (frame.x_ticks, frame.y_ticks):
        assert len({label for _, label in ticks}) == len(ticks) >= 2
    digit = 7
    assert max(len(label) for _, label in frame.y_ticks) * digit < frame.x.first
    places, labels = zip(*frame.x_ticks, strict=True)
    assert max(map(len, labels)) * digit < min(np.diff(places))
