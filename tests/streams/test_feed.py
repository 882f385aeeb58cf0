import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from automl_ts import read
from automl_ts.streams.feed import LiveStretch
from automl_ts.streams.model import LogModel
from automl_ts.streams.windows import Timeline, Windowing
from tests.streams.logs import gaits

windowings = st.builds(
    Windowing,
    interval=st.just(1.0),
    window=st.integers(1, 24),
    step=st.integers(1, 12),
    smoothing=st.integers(0, 20),
    causal=st.booleans(),
)


def finder(windowing):
    """Its findings depend on every point of a window, and on that point's position."""
    return lambda *log: windowing.cut(*log) @ np.cos(np.arange(windowing.window))


def fed(model, log, size):
    feed = model.feed()
    parts = [feed.push(log[start : start + size]) for start in range(0, len(log), size)]
    return pd.concat([part for part in [*parts, feed.close()] if len(part)]).sort_index()


def assert_as_whole(model, log, size):
    live, whole = fed(model, log, size), model.predict_frame(log, by="row")
    pd.testing.assert_frame_equal(live, whole, check_index_type=False, atol=2e-3)
    return live


@pytest.fixture(scope="module", params=[False, True], ids=["centred", "causal"])
def model(request, fit_recipes):
    log = read(gaits(3, bouts=3), layout="stream")
    model = fit_recipes(log, "spectrum → flatten → ridge", window=16, causal=request.param).model
    windowing = model.log.windowing.model_copy(update={"smoothing": 9, "step": 3})
    return LogModel.of(model, model.log.model_copy(update={"windowing": windowing}))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    windowings,
    st.lists(st.sampled_from([1, 1, 1, 0, 0.4, 2, 7.3]), min_size=1, max_size=150),
    st.integers(1, 40),
)
def test_chunks_of_any_size_give_the_findings_of_the_whole(windowing, pauses, size):
    times = np.cumsum(pauses, dtype=float)
    values = np.random.default_rng(0).normal(size=(len(times), 2))
    timeline = Timeline.of(times, np.array([0]), 1.0)
    anchors, of_row = windowing.anchors(timeline)
    whole = windowing.smooth(finder(windowing)(timeline, values, anchors), anchors, 0 * anchors)

    live = LiveStretch(windowing, 1.0, 2, 2, finder(windowing))
    parts = [
        live.extend(times[n : n + size], values[n : n + size]) for n in range(0, len(times), size)
    ]
    parts.append(live.extend(times[:0], values[:0], ends=True))
    assert_allclose(np.concatenate(parts), whole[of_row], atol=1e-10)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(windowings)
def test_the_delay_is_as_stated_and_old_rows_are_forgotten(windowing):
    live, answered, waits = LiveStretch(windowing, 1.0, 1, 1, finder(windowing)), 0, []
    for row in range(150):
        answered += len(live.extend(np.array([row], float), np.ones((1, 1))))
        waits.append(row + 1 - answered)
    assert max(waits) == windowing.delay
    assert len(live.times) <= windowing.delay + windowing.window + windowing.step + 3


@pytest.mark.parametrize("size", [17, 300])
def test_interleaved_recordings_with_gaps_and_breaks_are_answered_as_in_the_whole_log(model, size):
    log = gaits(subjects=2, bouts=3, seed=1).drop(index=[*range(30, 33), *range(100, 140)])
    assert_as_whole(model, log.sort_values("time", kind="stable"), size)


def test_a_row_that_comes_too_late_to_be_put_in_order_is_answered_and_breaks_nothing(model):
    log = gaits(subjects=1, bouts=3, seed=1)
    late = log.iloc[np.r_[:97, 98:100, 97, 100 : len(log)]]
    live = fed(model, late, 99)
    assert live.time.tolist() == late.time.tolist()
    assert np.mean(live.prediction == model.predict(log)) > 0.97


def test_a_clock_that_has_stopped_is_named_and_its_rows_are_marked(model, notices):
    log, feed = gaits(subjects=1, bouts=9, seed=1)[:400], model.feed()
    feed.push(log)
    answers = pd.concat([feed.push(log.assign(time=8.0)) for _ in range(3)])
    assert len(answers) >= 1200
    assert set(answers.reason[-1199:]) == {"a clock that has stopped"}
    assert any("clock that has stopped" in notice for notice in notices())


FORMS = {
    "seconds": lambda times: times.astype("int64") / 1e9 - 1.7e9,
    "ISO with a zone": lambda times: times.strftime("%Y-%m-%dT%H:%M:%S.%f%z"),
    "day first": lambda times: times.strftime("%d.%m.%Y %H:%M:%S.%f"),
    "month first": lambda times: times.strftime("%m/%d/%Y %H:%M:%S.%f"),
    "clock": lambda times: times.strftime("%H:%M:%S.%f"),
    "pandas": lambda times: times + pd.Timedelta(123, "ns"),
}


@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    st.sampled_from(list(FORMS)),
    st.sampled_from(["UTC", "Europe/Berlin", "Asia/Kolkata"]),
    st.sampled_from(["2024-04-12 23:59:59", "2024-03-01 23:59:59", "2024-03-31 01:59:59"]),
    st.sampled_from([25, 33, 50, 120]),
)
def test_a_feed_gives_the_answers_and_the_times_of_the_whole_log(model, form, zone, start, size):
    log = gaits(subjects=1, bouts=3, seed=1)[:120]
    times = pd.date_range(start, periods=len(log), freq="20ms", tz=zone, unit="ns")
    log = log.assign(time=FORMS[form](times))
    assert assert_as_whole(model, log, size).time.tolist() == log.time.tolist()


def test_late_rows_are_put_in_order_across_chunks(model):
    log = gaits(subjects=1, bouts=3, seed=1)
    arrival = np.arange(len(log)) + 3.5 * (np.arange(len(log)) % 9 == 4)
    late = log.iloc[np.argsort(arrival)]
    live = assert_as_whole(model, late, 16)
    assert_allclose(live.filter(like="p_"), model.predict_proba(log)[late.index], atol=1e-4)
