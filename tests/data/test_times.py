from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.data import ReadingWarning, Schema, read
from tests.data.tables import as_cases, csv, log


def timed(start, step, rows):
    ticks = pd.to_timedelta(np.tile(np.arange(rows), 4) * step, "s")
    return log(rows=rows).assign(timestamp=pd.Timestamp(start) + ticks)


@pytest.mark.parametrize("start", ["09:00:00", "09:00:00.6"])
def test_timestamps_that_lost_their_fractions(write, start):
    frame = timed(f"2024-03-01 {start}", 0.1, 50)
    with pytest.warns(ReadingWarning) as heard:
        data = read(write(csv(frame, date_format="%Y-%m-%d %H:%M:%S")))
    assert any("spread evenly" in str(warning.message) for warning in heard)
    assert_allclose(data.values, as_cases(frame[["x", "y"]], 4))
    assert data.roles.step == 0.1


def test_a_model_that_was_trained_on_their_averages_still_gets_averages(write):
    schema = Schema.of(read(timed("2024-03-01", 1, 5)))
    frame = timed("2024-03-01", 0.1, 50)
    new = schema.read(write(csv(frame, date_format="%Y-%m-%d %H:%M:%S")))
    assert_allclose(new.values, as_cases(frame[["x", "y"]], 4).reshape(4, 2, 5, 10).mean(axis=3))


def test_rows_that_were_written_twice_are_not_spread():
    frame = log(rows=20)
    assert read(frame.loc[frame.index.repeat(2)]).length == 20


@pytest.mark.parametrize(("rows", "shuffled"), [(8, False), (8, True), (60, False)])
def test_a_clock_that_wraps_at_midnight(write, rows, shuffled):
    frame = timed("2024-03-01 22:00", 3600, rows)
    saved = frame.sample(frac=1, random_state=0) if shuffled else frame
    data = read(write(csv(saved, date_format="%H:%M:%S")))
    assert_array_equal(data.values[data.acquisition], as_cases(frame[["x", "y"]], 4))


def test_elapsed_hours(write, tmp_path):
    frame = log(rows=48).assign(timestamp=[f"{hour}:00:00" for hour in range(48)] * 4)
    book = openpyxl.Workbook()
    book.active.append(list(frame.columns))
    for number, row in enumerate(frame.to_numpy().tolist()):
        book.active.append([*row[:3], timedelta(hours=number % 48), *row[4:]])
    book.save(tmp_path / "a.xlsx")
    for path in (tmp_path / "a.xlsx", write(csv(frame))):
        data = read(path)
        assert_array_equal(data.values, as_cases(frame[["x", "y"]], 4))
        assert data.roles.step == 3600
