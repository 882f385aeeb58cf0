"""libsvm's support vector regression, as plain arrays."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVR

from automl_ts.arrays import Floats, Ints, Mask

EPSILON = 0.1
STEPS_PER_CASE = 200  # On collinear features with a high C, libsvm would crawl on for minutes.


@dataclass(frozen=True)
class Tube:
    """A regression that ignores errors within a tube. It has the methods of `Machines`.

    Attributes:
        y: the target of each case.
        duals: each case's multiplier; zero inside the tube.
    """

    y: Floats
    duals: Floats
    bias: float

    def scores(self, kernel: Floats) -> Floats:
        return np.asarray(kernel @ self.duals + self.bias)

    def products(self) -> Floats:
        return np.outer(self.duals, self.duals)

    def margins(self, kernel: Floats, rows: Ints) -> tuple[Mask, Floats, Floats]:
        """A case has one margin, its residual."""
        residuals = self.scores(kernel[rows]) - self.y[rows]
        weights = np.broadcast_to(self.duals, (len(rows), 1, len(self.duals)))
        return self.duals[rows, None] != 0, residuals[:, None], weights


def train_tube(
    kernel: Floats, y: Floats, C: float, epsilon: float, rows: Ints | None = None
) -> Tube:
    """Fit on `rows`. C and epsilon apply to the standardised target, so units do not matter."""
    rows = np.arange(len(y)) if rows is None else rows
    mean, spread = y[rows].mean(), y[rows].std() or 1.0
    svr = SVR(kernel="precomputed", C=C, epsilon=epsilon, max_iter=STEPS_PER_CASE * len(rows))
    with (
        config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        svr.fit(kernel[rows][:, rows], (y[rows] - mean) / spread)
    duals = np.zeros(len(y))
    duals[rows[svr.support_]] = spread * svr.dual_coef_[0]
    return Tube(y, duals, float(mean + spread * svr.intercept_[0]))
