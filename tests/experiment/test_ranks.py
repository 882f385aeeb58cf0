from itertools import product

import numpy as np
import pytest
from scipy import stats

from automl_ts.experiment import ranks

SCORES = np.random.default_rng(0).integers(0, 6, size=(20, 5)) / 10
MARGINS = SCORES[:, :, None] - SCORES[:, None, :]


def test_ranks_and_friedman_agree_with_scipy_under_ties():
    places = ranks.average_ranks(MARGINS)

    np.testing.assert_array_equal(places, stats.rankdata(-SCORES, axis=1))
    assert ranks.friedman(places) == pytest.approx(tuple(stats.friedmanchisquare(*SCORES.T)))


def test_nothing_but_ties_shows_no_difference():
    assert ranks.friedman(np.full((4, 3), 2.0)) == (0, 1)
    assert ranks.wilcoxon(np.zeros(4)) == 1


@pytest.mark.parametrize(
    ("datasets", "methods", "alpha", "expected"),
    [(85, 6, 0.05, 0.818), (14, 4, 0.05, 1.254), (100, 2, 0.1, 0.1645)],
)
def test_critical_difference(datasets, methods, alpha, expected):
    assert ranks.critical_difference(datasets, methods, alpha) == pytest.approx(expected, abs=5e-4)


def test_cliques_are_the_longest_runs():
    assert ranks.cliques(np.array([1, 1.5, 1.9, 2.6, 5, 7, 7]), 1) == [(0, 2), (2, 3), (5, 6)]


def test_wilcoxon_with_equal_gaps_is_the_share_of_all_signs():
    gaps = np.array([1, 1, -1, 2, 3, 3, -4, 5, 6.0])
    places = stats.rankdata(np.abs(gaps))
    sums = np.array(list(product([-1, 1], repeat=9))) @ places

    expected = np.mean(np.abs(sums) >= abs(np.sign(gaps) @ places))
    assert ranks.wilcoxon(np.append(gaps, 0)) == pytest.approx(expected)


def test_wilcoxon_splits_the_ranks_of_ties():
    gaps = np.array([0, 0, 1, 2, 3, -4, 5, 6, 7, 8.0])
    sums = np.array(list(product([0, 1], repeat=10))) @ [1.5, 1.5, *range(3, 11)]
    assert ranks.wilcoxon(gaps) == pytest.approx(2 * np.mean(sums <= 6 + 1.5))
    # Six wins would be significant by themselves.
    assert ranks.wilcoxon(np.append(np.arange(1.0, 7), np.zeros(30))) > 0.05


@pytest.mark.parametrize("count", [1, 12, 39, 85])
def test_wilcoxon_agrees_with_scipy(count):
    gaps = np.random.default_rng(count).normal(0.3, 1, count)
    assert ranks.wilcoxon(gaps) == pytest.approx(stats.wilcoxon(gaps).pvalue)


def test_holm_by_hand():
    adjusted = ranks.holm(np.array([0.04, 0.01, 0.6, 0.035, 0.7]))
    np.testing.assert_allclose(adjusted, [0.14, 0.05, 1, 0.14, 1])
