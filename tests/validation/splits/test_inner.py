import numpy as np

from automl_ts.plugin.splits import (
    balanced_sample,
    complete_splits,
    has_class_elsewhere,
    quick_holdout,
)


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
