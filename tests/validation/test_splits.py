import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection
from sklearn.metrics import roc_auc_score

from automl_ts import UserError, read
from automl_ts.data import as_dataset
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.splits import split
from automl_ts.run.settings import Settings
from automl_ts.validation import hold_out, subsample
from tests.curves import bump_data, bumps, scans, windows


def rows_of(folds):
    return [[side.tolist() for side in fold] for fold in folds]


def test_many_cases_of_few_subjects_get_folds():
    problem = Problem.of(as_dataset(*bumps(cases=2500, length=4), np.arange(2500) // 250))
    assert (problem.splits.scheme, problem.units, len(problem.splits.scored)) == ("folds", 10, 2500)


def test_a_holdout_is_the_latest_cases():
    splits = Problem.of(bump_data(cases=2500, length=4)).splits
    assert splits.scored.min() > 1800
    assert not splits.is_crossed


def test_a_holdout_that_would_miss_a_class_gives_way_to_folds():
    X, y = bumps(cases=2500, length=4)
    groups = np.arange(2500)
    y[:100], groups[:100] = 2, np.arange(100) // 50
    splits = Problem.of(as_dataset(X, y, groups)).splits
    assert (splits.scheme, len(splits.scored)) == ("folds", 2500)


def test_one_recording_per_class_is_scored_in_blocks_with_gaps():
    X, recording, start = windows(recordings=2, points=1500)
    problem = Problem.of(as_dataset(X, recording))
    assert "cut into blocks" in problem.dependence.findings[1]
    assert (problem.units, len(problem.splits.scored)) == (10, len(X))
    times = 10_000 * recording + start
    for trained, held_out in problem.splits.folds:
        assert np.abs(times[trained, None] - times[held_out]).min() == 100


def test_a_target_that_rises_while_the_cases_drift_is_validated_in_blocks_of_time():
    X = np.random.default_rng(0).normal(size=(100, 30)).cumsum(axis=0)
    problem = Problem.of(as_dataset(X, np.arange(100) + 0.5))
    assert problem.dependence.drifts
    assert all(np.ptp(held) + 1 == len(held) for _, held in problem.splits.folds)


@pytest.mark.parametrize("noise", [0.05, 0.6])
def test_every_fold_covers_the_range_of_a_file_that_is_sorted_by_its_target(noise):
    X, _, sample = scans(samples=40, noise=noise)
    problem = Problem.of(as_dataset(X, sample + 0.5))
    assert problem.units < 50
    assert all(np.ptp(sample[held]) > 25 for _, held in problem.splits.folds)


def test_group_none_shuffles_and_binds_nothing():
    data = as_dataset(*scans()[:2], groups="none")
    first, second = (Problem.of(data, seed=seed) for seed in (0, 1))
    assert (first.units, first.dependence.findings) == (60, ())
    assert rows_of(first.splits.folds) != rows_of(second.splits.folds)


def test_a_long_table_is_cut_by_its_ids_however_its_rows_lie():
    X, y = bumps(cases=20, length=8)
    cells = [(f"s{i}", t, "ab"[y[i]], X[i, 0, t]) for i in range(20) for t in range(8)]
    table = pd.DataFrame(cells, columns=["id", "time", "label", "x"]).sample(frac=1, random_state=0)
    problem = Problem.of(read(table))
    held_out = [set(problem.data.ids[fold.held_out]) for fold in problem.splits.folds]
    assert held_out == [{f"s{i}" for i in range(first, first + 4)} for first in range(0, 20, 4)]


def test_cv_takes_a_number_or_leaves_each_group_out():
    X, y, sample = scans()
    assert len(Problem.of(as_dataset(X, y), cv=3).splits) == 3
    expected = model_selection.LeaveOneGroupOut().split(X, y, sample)
    folds = Problem.of(as_dataset(X, y, sample), cv="groups").splits.folds
    assert [held.tolist() for _, held in folds] == [held.tolist() for _, held in expected]


@pytest.mark.parametrize("cv", [None, "groups", model_selection.LeaveOneGroupOut()])
def test_holding_out_whole_subjects_gives_a_useless_model_an_auc_of_one_half(cv):
    X, y, subject = scans(samples=8, repeats=5)
    shares = np.zeros(40)
    for trained, held_out in Problem.of(as_dataset(X, y, subject), cv=cv).splits.folds:
        shares[held_out] = y[trained].mean()
    assert roc_auc_score(y, shares) == 0.5


def test_cv_time_trains_on_the_past():
    splits = Problem.of(bump_data(cases=60), cv="time").splits
    assert rows_of(splits.folds) == rows_of(model_selection.TimeSeriesSplit().split(range(60)))
    assert not splits.is_crossed


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        model_selection.TimeSeriesSplit(3, gap=2),
        model_selection.LeaveOneOut(),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_splitter_gives_its_own_folds(splitter):
    X, y = bumps()
    expected = rows_of(splitter.split(X, y))
    for cv in (splitter, expected):
        assert rows_of(Problem.of(as_dataset(X, y), cv=cv).splits.folds) == expected


def test_a_splitter_that_parts_replicates_does_not_train_on_them():
    X, y, sample = scans()
    splitter = model_selection.KFold(shuffle=True, random_state=0)
    splits = Problem.of(as_dataset(X, y), cv=splitter).splits
    assert all(not set(sample[trained]) & set(sample[held]) for trained, held in splits.folds)
    assert "left out of training" in splits.reason


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cv": "groups"}, "needs groups"),
        ({"cv": "time"}, "one class comes after another"),
        ({"cv": model_selection.KFold(2)}, "too little to train on"),
        ({"cv": model_selection.KFold(99)}, "could not split"),
        ({"cv": [([0, 29], [77])]}, "could not split"),
        ({"cv": []}, "from 1 to 500 folds"),
        ({"cv": 3, "cognition": 0.2}, "only one"),
    ],
)
def test_a_cv_that_cannot_work_is_explained(options, words):
    X, y = bumps()
    with pytest.raises(UserError, match=words):
        Problem.of(as_dataset(X[y.argsort()], np.sort(y)), **options)


@pytest.mark.parametrize("cv", [1, 501, 2.5, "group", True])
def test_an_unknown_cv_is_refused_at_once(cv):
    with pytest.raises(UserError, match="cv must be"):
        Settings(cv=cv)


labelled = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 11)), min_size=1, max_size=60)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(labelled)
def test_no_group_straddles_a_split(cases):
    y, groups = np.array(cases).T
    for train, held in [*split(y, groups, 5, seed=0), hold_out(y, groups, 0.3, seed=0)]:
        assert sorted([*train, *held]) == list(range(len(y)))
        assert not set(groups[train]) & set(groups[held])


def test_a_holdout_has_the_size_asked_for():
    y = np.repeat([0, 1], [55, 212])
    held = hold_out(y, None, 120 / 267, seed=0)[1]
    assert np.bincount(y[held]).tolist() == [25, 95]


def test_a_subsample_keeps_proportions_and_rare_classes():
    y = np.repeat([0, 1, 2], [600, 300, 1])
    assert np.bincount(y[subsample(y, 91, seed=0)]).tolist() == [60, 30, 1]
