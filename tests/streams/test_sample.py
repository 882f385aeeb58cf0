import numpy as np
import pytest

from automl_ts.streams.sample import BURST, LEAST_PER_CLASS, MOST_WINDOWS, Scales, choose_rows
from automl_ts.streams.windows import Timeline


@pytest.fixture(scope="module")
def strata():
    """A million rows: two common classes, an unlabelled stretch, and twenty events of ten rows."""
    strata = np.arange(1_000_000) // 3000 % 2
    strata[400_000:500_000] = -1
    for start in range(510_000, 910_000, 20_000):
        strata[start : start + 10] = 2
    return strata


def test_every_short_event_of_a_long_log_is_kept(strata):
    rows, _ = choose_rows(strata, 4, 32)
    assert len(rows) <= MOST_WINDOWS
    assert np.count_nonzero(strata[rows] == 2) == LEAST_PER_CLASS
    assert len(np.unique(rows[strata[rows] == 2] // 20_000)) == 20


def test_a_balanced_metric_gives_a_rare_class_half_of_an_equal_share():
    strata = (np.arange(100_000) % 1000 < 20).astype(int)
    assert np.bincount(strata[choose_rows(strata, 4, 256, balanced=True)[0]])[1] == MOST_WINDOWS / 4


def test_the_weights_restore_each_class_to_its_rows(strata):
    rows, weights = choose_rows(strata, 4, 32)
    assert np.bincount(strata[rows], weights) == pytest.approx(np.bincount(strata[strata >= 0]))


def test_a_long_log_is_sampled_in_bursts_from_end_to_end(strata):
    rows, _ = choose_rows(strata, 4, 32)
    rows = rows[strata[rows] < 2]
    assert np.mean(np.diff(rows) == 32) == pytest.approx(1 - 1 / BURST, abs=0.01)
    assert rows[0] < 5000 < 995_000 < rows[-1]


def test_a_short_log_is_not_sampled_more_closely_than_asked():
    rows, _ = choose_rows(np.arange(1000) // 100 % 2, 10, 64)
    assert set(np.diff(rows)) == {10}


@pytest.mark.parametrize(
    ("run", "recording", "windows"),
    [
        (40, 20_000, [128, 64, 32, 8]),
        (5000, 20_000, [1024, 512, 256, 64, 16]),
        (5000, 5000, [256, 128, 64, 16, 4]),
        (40, 100, [32, 16, 8]),
    ],
    ids=["short runs", "long runs", "a class per recording", "short recordings"],
)
def test_windows_follow_the_runs_and_fit_the_recordings(run, recording, windows):
    rows = np.arange(20_000)
    timeline = Timeline.of(rows * 1.0, rows[::recording], 1.0)
    assert Scales.of(timeline, rows // run % 2).windows(channels=3) == windows


@pytest.mark.parametrize(
    ("window", "channels", "step"), [(16, 1, 4), (256, 1, 30), (384, 6, 48), (512, 9, 60)]
)
def test_the_step_follows_the_briefest_events_and_grows_for_dear_windows(window, channels, step):
    scales = Scales(event=120, brief=120, stretch=10_000, labelled=10_000, changing=True)
    assert scales.step([window], channels) == step
