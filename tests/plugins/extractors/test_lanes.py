import numpy as np

from automl_ts_plugins.extractors.lanes import draw_subsets


def test_subsets_hold_one_to_nine_distinct_channels_and_reach_them_all():
    subsets = draw_subsets(np.random.default_rng(0), 500, 64)
    chosen = [row[row >= 0].tolist() for row in subsets]
    assert all(len(set(row)) == len(row) for row in chosen)
    assert {len(row) for row in chosen} == set(range(1, 10))
    assert set().union(*chosen) == set(range(64))
