"""The width of a 95% prediction interval, from held-out residuals."""

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.validation.tasks.metric import Z_95

COVERAGE = 0.95


def half_width(residuals: Floats, groups: Ints) -> float:
    """The conformal quantile of the residuals' sizes, in which every group counts alike.

    The cases of a group err together, so a few groups say less than their many cases suggest. The
    quantile is widened as Student's t widens a normal one for that many observations.
    """
    from scipy.special import stdtrit  # Predicting needs no SciPy.

    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    level = min(1.0, COVERAGE * (1 + 1 / len(residuals)))
    weights = 1 / sizes[group_of]
    size = np.quantile(np.abs(residuals), level, weights=weights, method="inverted_cdf")
    return float(size * stdtrit(max(len(sizes), 2), (1 + COVERAGE) / 2) / Z_95)
