import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from automl_ts.splits import ALWAYS_TRAINED, assign_folds, hold_out, split, subsample

labelled = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 11)), min_size=1, max_size=60)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(labelled)
def test_no_group_straddles_a_split(cases):
    y, groups = np.array(cases).T
    for train, held in [*split(y, groups, 5, seed=0), hold_out(y, groups, 0.3, seed=0)]:
        assert sorted([*train, *held]) == list(range(len(y)))
        assert not set(groups[train]) & set(groups[held])


def test_folds_share_every_class_evenly():
    y = np.repeat([0, 1, 2], [50, 10, 5])
    folds = assign_folds(y, None, 5, seed=3)
    assert [np.bincount(y[folds == fold]).tolist() for fold in range(5)] == [[10, 2, 1]] * 5


def test_a_class_with_one_case_is_never_held_out():
    folds = assign_folds(np.array([0, 0, 0, 1, 1, 1, 2]), None, 5, seed=0)
    assert np.flatnonzero(folds == ALWAYS_TRAINED).tolist() == [6]


def test_a_holdout_has_the_size_asked_for():
    y = np.repeat([0, 1], [55, 212])
    held = hold_out(y, None, 120 / 267, seed=0)[1]
    assert np.bincount(y[held]).tolist() == [25, 95]


def test_a_subsample_keeps_proportions_and_rare_classes():
    y = np.repeat([0, 1, 2], [600, 300, 1])
    assert np.bincount(y[subsample(y, 91, seed=0)]).tolist() == [60, 30, 1]
