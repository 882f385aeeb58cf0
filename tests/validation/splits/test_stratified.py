import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from automl_ts.plugin.splits import split
from automl_ts.validation import hold_out, subsample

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
