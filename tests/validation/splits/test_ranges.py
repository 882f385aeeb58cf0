import numpy as np

from automl_ts.plugin.splits import range_strata, split


def test_every_fold_of_sorted_targets_covers_their_range():
    y = np.arange(50.0)
    for _, held in split(range_strata(y), None, 5, 0):
        assert (y[held] // 5).tolist() == list(range(10))


def test_a_group_with_all_the_high_targets_is_still_held_out():
    y, groups = np.arange(120.0), np.arange(120) // 20
    splits = split(range_strata(y, groups), groups, 5, 0)
    assert sum(len(held) for _, held in splits) == 120
