"""Rank statistics for comparing methods over data sets, after Demšar (2006)."""

import numpy as np
from scipy import stats

from automl_ts.arrays import Floats


def average_ranks(margins: Floats) -> Floats:
    """Return (data sets, methods) ranks from `Results.margins`, where 1 is the best.

    Methods that tie share the mean of their places.
    """
    return np.asarray((margins.shape[2] + 1 - np.sign(margins).sum(axis=2)) / 2)


def friedman(ranks: Floats) -> tuple[float, float]:
    """Return Friedman's chi-square, corrected for ties, and its p-value."""
    methods = ranks.shape[1]
    centred = ranks - (methods + 1) / 2
    if not centred.any():
        return 0.0, 1.0
    statistic = (methods - 1) * np.sum(centred.sum(axis=0) ** 2) / np.sum(centred**2)
    return float(statistic), float(stats.chi2.sf(statistic, methods - 1))


def critical_difference(datasets: int, methods: int, alpha: float) -> float:
    """Return the smallest gap between two mean ranks that Nemenyi's test calls significant."""
    q = stats.studentized_range.ppf(1 - alpha, methods, np.inf) / np.sqrt(2)
    return float(q * np.sqrt(methods * (methods + 1) / (6 * datasets)))


def cliques(ordered_ranks: Floats, difference: float) -> list[tuple[int, int]]:
    """Return the first and last place of each longest run of methods closer than `difference`."""
    lasts = np.searchsorted(ordered_ranks, ordered_ranks + difference) - 1
    firsts = np.unique(lasts, return_index=True)[1]
    return [(int(first), int(lasts[first])) for first in firsts if lasts[first] > first]


def wilcoxon(gaps: Floats) -> float:
    """Return the two-sided p-value of Wilcoxon's signed-rank test.

    Zeros are ranked too, and their ranks are split evenly between the two sides. If their number
    is odd, one is dropped. Up to 50 gaps the test is exact even where some are equal, whereas
    SciPy would then approximate it or try every combination of signs.
    """
    zeros = np.flatnonzero(gaps == 0)
    gaps = np.delete(gaps, zeros[: len(zeros) % 2])
    if len(gaps) > 50:
        return float(stats.wilcoxon(gaps, zero_method="zsplit", method="asymptotic").pvalue)
    doubled = np.rint(2 * stats.rankdata(np.abs(gaps))).astype(int)
    chance_of_sum = np.eye(1, doubled.sum() + 1)[0]
    for rank in doubled:
        chance_of_sum = (chance_of_sum + np.roll(chance_of_sum, rank)) / 2
    smaller = min(doubled[gaps > 0].sum(), doubled[gaps < 0].sum()) + doubled[gaps == 0].sum() // 2
    return min(1.0, 2 * float(chance_of_sum[: smaller + 1].sum()))


def holm(p_values: Floats) -> Floats:
    """Return the p-values adjusted for their number by Holm's step-down rule."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(adjusted, 1)[np.argsort(order)])
