import numpy as np
import pandas as pd
import pytest

from automl_ts import load, read
from automl_ts.streams.faults import IdleLimit, SwapLimit, TiltLimit, whole_log_verdicts

REASON = "too long a time with almost no change in 'light'"


def room(days, seed=0):
    """The light reads exactly 0 for the 60 rows of each night, and the room is used for 40."""
    random = np.random.default_rng(seed)
    is_day = np.arange(100 * days) % 100 >= 60
    columns = {
        "time": np.arange(len(is_day)),
        "light": is_day * random.normal(400, 30, len(is_day)),
        "warmth": random.normal(20, 1, len(is_day)),
        "label": np.where(is_day, "used", "empty"),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def model(fit_recipes, tmp_path_factory):
    path = tmp_path_factory.mktemp("room") / "model.amts"
    fit_recipes(read(room(12), layout="stream"), window=16).model.save(path)
    return load(path)


def test_the_limit_is_twice_the_longest_rest():
    values = np.array([[0, 100, 7, 7, np.nan, 7, 7, 200, 200, 200, 200, 200, 200]]).T
    limit = IdleLimit.of(0, values, np.arange(13.0), starts=np.array([0, 10, 13]))
    assert (limit.band, limit.longest) == (1, 8)


def test_a_whole_log_is_marked_from_the_start_of_a_rest_and_a_live_one_once_it_is_too_long():
    limit, times = IdleLimit(channel=0, band=1, longest=2), np.arange(9.0)
    values = np.array([[5, 5, 5, 0, 0.1, np.nan, 0, 0.2, 5]]).T
    (whole,) = whole_log_verdicts(limit, values, times, np.array([0, 9]))
    assert np.flatnonzero(whole).tolist() == [4, 5, 6, 7]
    watch = limit.watch()
    live = [watch(values[rows], times[rows]) for rows in np.split(np.arange(9), [4, 6])]
    assert np.flatnonzero(np.concatenate(live) == 1).tolist() == [6, 7]


def test_ordinary_nights_are_not_marked(model):
    assert [limit.channel for limit in model.log.idle_limits] == [0]
    assert REASON not in model.predict_table(room(5, seed=1), by="row")["reason"]


@pytest.mark.parametrize("gain", [0, 0.001])
def test_a_dead_sensor_and_a_larger_unit_are_marked_though_each_window_is_like_a_night(model, gain):
    log = room(5, seed=1)
    log["light"] *= gain
    assert set(model.predict_table(log, by="row")["reason"][5:]) == {REASON}
    assert "the estimate does not apply" in model.evaluate(log).batch


def test_a_feed_tells_of_a_dead_sensor(model, notices):
    log, feed = room(3, seed=1).assign(light=0.0), model.feed()
    rows = pd.concat([*(feed.push(log[n : n + 70]) for n in range(0, 300, 70)), feed.close()])
    assert rows.index[rows["reason"] == REASON].tolist() == list(range(119, 300))
    assert sum(REASON in notice for notice in notices()) == 1


def wearer(seed, tilt=0.1):
    """Lies, stands and walks in turn. Gravity is along x when upright, and along y when lying."""
    random, phase = np.random.default_rng(seed), np.arange(9000) // 1500 % 3
    gravity = np.eye(3)[(phase == 0) * 1] + random.normal(0, tilt, 3)
    return gravity + random.normal(size=(9000, 3)) * np.where(phase == 2, 0.4, 0.01)[:, None]


@pytest.mark.parametrize(("axes", "share"), [([0, 1, 2], 0), ([1, 0, 2], 1), ([2, 1, 0], 1)])
def test_a_turned_sensor_is_marked_even_while_it_rests_and_lying_down_is_not(axes, share):
    limit = TiltLimit.of((0, 1, 2), np.vstack([wearer(n) for n in range(5)]), 9000 * np.arange(6))
    values, times = wearer(9)[:, axes], np.arange(9000.0)
    (whole,) = whole_log_verdicts(limit, values, times, np.array([0, 9000]))
    assert whole.mean() == share
    watch = limit.watch()
    live = np.concatenate(
        [watch(values[n : n + 37], times[n : n + 37]) for n in range(0, 9000, 37)]
    )
    np.testing.assert_array_equal(live, limit.watch()(values, times))


def walker(seed):
    """Stands, then walks. x is vertical, y sways a quarter step after it, and z is only noise."""
    random, steps = np.random.default_rng(seed), np.arange(6000) / 4
    swings = (
        np.column_stack([np.sin(steps), 0.6 * np.cos(steps), 0 * steps]) * (steps > 1000)[:, None]
    )
    return [1, 0, 0] + swings * random.uniform(0.2, 0.4) + random.normal(0, 0.03, (6000, 3))


@pytest.mark.parametrize("wearers", [2, 9])
@pytest.mark.parametrize(
    ("turn", "share"), [(np.eye(3), 0), (np.eye(3)[[0, 2, 1]], 1), (np.diag([1, -1, -1]), 1)]
)
def test_a_turn_about_the_vertical_shows_in_how_the_axes_move_together(turn, share, wearers):
    training, starts = np.vstack([walker(n) for n in range(wearers)]), 6000 * np.arange(wearers + 1)
    limit, values, times = (
        SwapLimit.of((0, 1, 2), training, starts),
        walker(99) @ turn,
        np.ones(6000),
    )
    (whole,) = whole_log_verdicts(limit, values, times, starts[:2])
    assert whole.mean() == share
    watch = limit.watch()
    live = np.concatenate([watch(values[n : n + 37], times) for n in range(0, 6000, 37)])
    np.testing.assert_array_equal(live, limit.watch()(values, times))
    assert not np.nansum(limit.recentred(values).watch()(values, times))


def test_a_sensor_that_feels_no_gravity_has_no_tilt_limit():
    gyroscope = np.random.default_rng(0).normal(size=(30_000, 3))
    assert TiltLimit.of((0, 1, 2), gyroscope, np.array([0, 30_000])) is None
