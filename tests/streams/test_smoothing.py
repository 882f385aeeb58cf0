import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.streams.smoothing import smooth


def test_it_is_a_triangular_mean_within_each_stretch():
    random = np.random.default_rng(0)
    outputs, weights = random.random((40, 3)), random.random(40)
    places, stretches = np.cumsum(random.random(40)), np.arange(40) // 15
    kernel = np.maximum(1 - np.abs(places[:, None] - places) / 2.5, 0) * weights
    kernel *= stretches[:, None] == stretches
    expected = kernel @ outputs / kernel.sum(axis=1, keepdims=True)
    assert_allclose(smooth(outputs, places, stretches, 2.5, weights), expected)


def test_no_reach_changes_nothing():
    outputs = np.eye(3)
    assert_array_equal(smooth(outputs, np.arange(3.0), np.zeros(3, int), 0), outputs)
