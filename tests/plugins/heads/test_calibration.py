import numpy as np
import pytest
from scipy.special import softmax

from automl_ts_plugins.heads.targets import calibrate


@pytest.mark.parametrize("truth", [0.3, 2, 10])
def test_recovers_the_scale_that_drew_the_labels(truth):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 4))
    y = (truth * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert calibrate(scores, y, 1)[0] == pytest.approx(truth, rel=0.1)


def test_nine_cases_without_a_mistake_give_95_percent():
    scores = np.tile([1.0, 0.0], (9, 1))
    scale, brier = calibrate(scores, np.zeros(9, dtype=int), 1)
    assert softmax(scale * scores, axis=1)[0] == pytest.approx([0.95, 0.05], abs=1e-4)
    assert brier == pytest.approx(9 * 2 * 0.05**2, rel=1e-3)


def test_wrong_scores_give_even_odds_but_keep_their_order():
    scores = np.eye(2)
    scale, _ = calibrate(scores, np.array([1, 0]), 1)
    assert 0.5 < softmax(scale * scores, axis=1)[0, 0] < 0.51
