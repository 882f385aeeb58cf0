"""The metrics of regression. Outputs and `y` are standardised; scores are in the target's units."""

import math
from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.validation.tasks.losses import AbsoluteErrors, SquaredErrors
from automl_ts.validation.tasks.metric import Z_95, Metric


def significant(value: float, digits: int = 4) -> str:
    """A quantity of any size, without an exponent unless it is extreme.

    >>> [significant(value) for value in (0.00123456, 2.5, 31550.7, 2e-9)]
    ['0.001235', '2.500', '31551', '2e-09']
    """
    if not 1e-6 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


@dataclass(frozen=True)
class Error(Metric):
    """The typical size of a residual. `unit` is what 1 in `y` stands for."""

    higher_is_better, most = False, math.inf
    unit: float = 1.0

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        return self.test_interval(value, len(np.unique(groups)))

    def test_interval(self, value: float, cases: int) -> tuple[float, float]:
        """The logarithm of the spread of n normal residuals has a variance of 1 / 2n."""
        factor = math.exp(Z_95 / math.sqrt(2 * cases))
        return value / factor, value * factor

    def text(self, score: float) -> str:
        return significant(score)


class RootMeanSquaredError(Error):
    name, label, losses, chance_label = "rmse", "RMSE", SquaredErrors, "predicting the mean"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return self.unit * math.sqrt(np.average((outputs[:, 0] - y) ** 2, weights=counts))


class MeanAbsoluteError(Error):
    name, label, losses, chance_label = "mae", "MAE", AbsoluteErrors, "predicting the median"

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        return self.unit * float(np.average(np.abs(outputs[:, 0] - y), weights=counts))

    def best_constant(self, targets: Floats, counts: Floats | None = None) -> Floats:
        return np.asarray(np.quantile(targets, 0.5, axis=0, weights=counts, method="inverted_cdf"))
