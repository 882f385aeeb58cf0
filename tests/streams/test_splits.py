import numpy as np
import pytest

from automl_ts.data import Stream
from automl_ts.data.roles import Roles
from automl_ts.errors import UserError
from automl_ts.streams.splits import LogSplitter, repeated_rows

WINDOW, COUNT = 40, 600
PLACES = 10.0 * np.arange(COUNT)


def validation(
    run=20, recordings=1, groups=1, classes=2, windows=(WINDOW,), numeric=False, cv=None
):
    rows = np.arange(COUNT)
    y = rows // run % classes
    owners = rows * recordings // COUNT, rows * groups // COUNT
    return LogSplitter(PLACES, y, y * (not numeric), *owners).split(windows, cv, seed=0)


@pytest.mark.parametrize(
    ("log", "scheme", "units"),
    [
        ({"recordings": 12, "groups": 6}, "groups", 6),
        ({"recordings": 4, "groups": 2}, "recordings", 4),
        ({"recordings": 2}, "blocks", 30),
        ({"recordings": 12, "groups": 3, "run": 200, "classes": 3}, "recordings", 12),
        ({"recordings": 3, "run": 200, "classes": 3}, "pieces", 15),
        ({"recordings": 3, "run": 200, "classes": 3, "numeric": True}, "recordings", 3),
    ],
)
def test_the_most_independent_unit_that_suffices_is_held_out_whole(log, scheme, units):
    found = validation(**log)
    assert (found.splits.scheme, len(np.unique(found.units))) == (scheme, units)
    assert len(found.splits.scored) == COUNT
    for trained, held_out in found.splits.folds:
        assert not set(found.units[trained]) & set(found.units[held_out])


@pytest.mark.parametrize("log", [{"run": 7}, {"run": 300}])
def test_no_training_window_shares_a_row_with_a_held_out_one(log):
    for trained, held_out in validation(**log).splits.folds:
        assert np.abs(PLACES[trained, None] - PLACES[held_out]).min() == WINDOW


def test_blocks_are_contiguous_and_cut_no_run():
    for _, held_out in validation(run=7).splits.folds:
        assert set(np.diff(held_out)) == {1}
        assert held_out[0] % 7 == 0


def test_components_tune_themselves_on_parts_of_subjects_only_where_those_are_few():
    few, many = validation(recordings=3, groups=3), validation(recordings=6, groups=6)
    assert len(np.unique(few.inner_groups)) > 10
    assert np.array_equal(many.inner_groups, many.units)


def test_a_window_that_leaves_nothing_to_train_on_is_refused():
    with pytest.raises(UserError, match="shorter --window"):
        validation(run=300, windows=[5000])
    assert validation(run=300, windows=[5000, 100, 10]).window == 100


@pytest.mark.parametrize(
    ("cv", "groups", "folds"), [(3, 12, 3), ("groups", 12, 12), ("groups", 2, 2)]
)
def test_cv_sets_the_folds(cv, groups, folds):
    splits = validation(recordings=12, groups=groups, cv=cv).splits
    assert (splits.scheme, len(splits)) == ("groups", folds)


def test_cv_time_trains_on_the_past_alone():
    folds = validation(cv="time").splits.folds
    assert len(folds) == 5
    assert {PLACES[held_out[0]] - PLACES[trained[-1]] for trained, held_out in folds} == {WINDOW}
    with pytest.raises(UserError, match="--cv groups"):
        validation(cv="groups")


def log_of(values):
    return Stream.of_rows(values, Roles())


def test_a_part_that_was_exported_twice_is_found_to_the_row():
    once = np.random.default_rng(0).normal(size=3000).round(2)
    found = repeated_rows(log_of(np.r_[once[:2000], once[1200:]]))
    assert np.flatnonzero(found).tolist() == list(range(2000, 2800))


@pytest.mark.parametrize("kind", ["rhythm", "rest", "switch", "brief"])
def test_a_signal_that_repeats_by_nature_is_no_copy(kind):
    random = np.random.default_rng(0)
    values = {
        "rhythm": np.tile(random.normal(size=200), 20),
        "rest": np.r_[random.normal(size=500), np.zeros(3000)],
        "switch": random.integers(2, size=5000) * 1.0,
        "brief": np.arange(12.0),
    }[kind]
    assert not repeated_rows(log_of(values)).any()
