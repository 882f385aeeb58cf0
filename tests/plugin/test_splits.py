import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from automl_ts.plugin.context import FitContext
from automl_ts.plugin.splits import (
    ALWAYS_TRAINED,
    assign_folds,
    balanced_sample,
    blocks,
    complete_splits,
    has_class_elsewhere,
    quick_holdout,
    range_strata,
    split,
)


def test_each_class_is_cut_into_consecutive_blocks():
    y = np.tile([0, 0, 1], 10)
    assert assign_folds(y, None, 5, seed=0).tolist() == np.repeat(range(5), 6).tolist()


def test_blocks_follow_the_numbers_of_the_groups_and_not_the_rows():
    groups = np.random.default_rng(0).permutation(20)
    assert np.all(assign_folds(np.zeros(20), groups, 5, seed=0) == groups // 4)


def test_a_cut_moves_to_a_jump_nearby_but_not_to_a_far_one():
    jumps = np.zeros(40)
    jumps[[23, 30]] = 0.5, 1
    assert np.bincount(assign_folds(np.zeros(40), None, 2, 0, jumps)).tolist() == [23, 17]


def test_the_odd_cases_of_many_classes_even_out():
    y = np.repeat(np.arange(50), 7)
    assert np.bincount(assign_folds(y, None, 5, seed=0)).tolist() == [70] * 5


def test_folds_share_every_class_evenly():
    y = np.repeat([0, 1, 2], [50, 10, 5])
    folds = assign_folds(y, None, 5, seed=3)
    assert [np.bincount(y[folds == fold]).tolist() for fold in range(5)] == [[10, 2, 1]] * 5


def test_a_class_with_one_case_is_never_held_out():
    folds = assign_folds(np.array([0, 0, 0, 1, 1, 1, 2]), None, 5, seed=0)
    assert np.flatnonzero(folds == ALWAYS_TRAINED).tolist() == [6]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(1, 100), min_size=5, max_size=30), st.integers(2, 5))
def test_no_block_is_empty_however_uneven_the_sizes(sizes, count):
    numbers = blocks(np.array(sizes), np.zeros(len(sizes)), count)
    assert np.all(np.diff(numbers) >= 0)
    assert set(numbers) == set(range(count))


def test_inner_splits_are_cut_like_the_folds():
    context = FitContext(groups=np.arange(50))
    first, second = context.take(np.arange(10, 50)).splits(np.zeros(40), count=2)
    assert (first[1].tolist(), second[1].tolist()) == ([*range(20)], [*range(20, 40)])
    assert quick_holdout(np.arange(50) % 2, None, seed=0)[1].tolist() == [*range(40, 50)]


def test_the_holdout_keeps_groups_whole():
    groups = np.arange(300) % 30
    trained, judged = quick_holdout(groups % 3, groups, 0)
    assert 50 <= len(judged) <= 80
    assert not set(groups[trained]) & set(groups[judged])


def test_a_split_that_lacks_a_class_is_dropped():
    splits = [(np.array([0, 1]), np.array([2])), (np.array([1, 2]), np.array([0]))]
    ((trained, held),) = complete_splits(splits, np.array([0, 0, 1]))
    assert (trained.tolist(), held.tolist()) == ([1, 2], [0])


def test_a_class_of_one_group_is_not_elsewhere():
    judged = has_class_elsewhere(np.array([0, 0, 1, 1]), np.array([0, 1, 2, 2]))
    assert judged.tolist() == [True, True, False, False]


def test_the_sample_takes_the_classes_in_turn():
    classes = np.repeat([0, 1, 2], [50, 2, 10])
    assert np.bincount(classes[balanced_sample(classes, 12, 0)]).tolist() == [5, 2, 5]


def test_every_fold_of_sorted_targets_covers_their_range():
    y = np.arange(50.0)
    for _, held in split(range_strata(y), None, 5, 0):
        assert (y[held] // 5).tolist() == list(range(10))


def test_a_group_with_all_the_high_targets_is_still_held_out():
    y, groups = np.arange(120.0), np.arange(120) // 20
    splits = split(range_strata(y, groups), groups, 5, 0)
    assert sum(len(held) for _, held in splits) == 120
