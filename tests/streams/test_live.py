import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.streams.live import LiveStretch
from automl_ts.streams.timeline import Timeline
from automl_ts.streams.windowing import Windowing

windowings = st.builds(
    Windowing,
    interval=st.just(1.0),
    window=st.integers(1, 24),
    step=st.integers(1, 12),
    smoothing=st.integers(0, 20),
)


def predict(windows):
    """Depends on every point of a window, and on its position."""
    return windows @ np.cos(np.arange(windows.shape[2]))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    windowings,
    st.lists(st.sampled_from([1, 1, 1, 0, 0.4, 2, 7.3]), min_size=1, max_size=150),
    st.integers(1, 40),
)
def test_chunks_of_any_size_give_the_answers_of_the_whole(windowing, pauses, size):
    times = np.cumsum(pauses, dtype=float)
    values = np.random.default_rng(0).normal(size=(len(times), 2))
    grid = windowing.grid(Timeline.of(times, np.array([0]), 1.0))
    whole = windowing.outputs(grid, values, predict)[grid.of_row]

    live = LiveStretch(windowing, 1.0, 2, 2, predict)
    chunks = [slice(start, start + size) for start in range(0, len(times), size)]
    parts = [live.extend(times[c], values[c]) for c in chunks]
    parts.append(live.end())
    assert_array_equal(np.concatenate([part[0] for part in parts]), times)
    assert_allclose(np.concatenate([part[1] for part in parts]), whole, atol=1e-12)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(windowings)
def test_the_delay_is_as_stated_and_old_rows_are_forgotten(windowing):
    live, answered, waits = LiveStretch(windowing, 1.0, 1, 1, predict), 0, []
    for row in range(150):
        answered += len(live.extend(np.array([row], float), np.ones((1, 1)))[0])
        waits.append(row + 1 - answered)
    assert max(waits) == windowing.delay
    assert len(live.times) <= windowing.delay + windowing.window + windowing.step + 3
