import numpy as np
import pytest

from automl_ts_plugins.extractors.summaries import quantiles, thin


@pytest.mark.parametrize("length", [1, 2, 37])
def test_quantiles_match_numpy(length):
    values = np.random.default_rng(0).standard_normal((3, length))
    levels = np.array([0, 0.13, 0.5, 1])
    expected = np.quantile(values, levels, axis=1).T
    np.testing.assert_allclose(quantiles(values, levels), expected, atol=1e-6)


def test_thinning_favours_no_place_in_a_periodic_layout():
    [kept] = thin(np.arange(6400)[None], 800)
    assert len(set(kept)) == 800
    assert np.bincount(kept % 8).min() > 90
    assert np.bincount(kept // 800).tolist() == [100] * 8
