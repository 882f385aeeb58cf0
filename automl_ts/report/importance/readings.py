"""How well a model tells the target from one site alone, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from automl_ts.arrays import Floats
from automl_ts.pipeline.problem import Problem
from automl_ts.report.importance.measurement import BatchRunner
from automl_ts.report.importance.windows import Site
from automl_ts.report.importance.workload import FEWEST_CASES
from automl_ts.validation.significance import mean_and_error

_ALPHA = 0.05
# Rounding alone moves a model that reads nothing at a site.
_LEAST_VALUE = 1e-3


@dataclass(frozen=True)
class Reading:
    """A site's importance, with its standard `error` on so many degrees of `freedom`."""

    site: Site
    value: float
    error: float
    freedom: int

    @property
    def clarity(self) -> float:
        """Its value in standard errors."""
        return self.value / (self.error + _LEAST_VALUE)

    def margin(self, family: int = 1) -> float:
        """Half of the 95% interval, with Bonferroni's correction for a `family` of sites."""
        return self.error * float(stdtrit(self.freedom, 1 - _ALPHA / 2 / family))

    def exceeds(self, level: float, family: int) -> bool:
        return self.value - self.margin(family) > max(level, _LEAST_VALUE)


def read(
    problem: Problem, measurement: BatchRunner, sites: Sequence[Site], share: float
) -> list[Reading]:
    """A reading for each site; or none, if too few cases fit a `share` of the time left."""
    done = measurement.run(sites, share) if sites else []
    rows = np.concatenate([batch.rows for batch, _ in done] or [np.empty(0, int)])
    freedom = len(np.unique(problem.inner_groups[rows])) - 1
    # Folds differ in size, so what was planned for the fewest cases may give somewhat fewer.
    if len(rows) < 0.75 * min(FEWEST_CASES, len(problem.splits.scored)) or freedom < 1:
        return []
    if not np.ptp(problem.y[rows]):
        return []
    weights = problem.scorer(np.arange(len(problem.y))).shares()[rows]
    responses = np.concatenate([values for _, values in done], axis=1)
    terms = covariance_terms(responses, problem.task.targets(problem.y[rows]), weights)
    values, errors = mean_and_error(terms[1:], weights, problem.inner_groups[rows])
    found = zip(sites, values.tolist(), errors.tolist(), strict=True)
    return [Reading(site, value, error, freedom) for site, value, error in found]


def covariance_terms(responses: Floats, targets: Floats, weights: Floats) -> Floats:
    """(versions, cases), whose weighted means are the responses' covariances with the targets.

    They are scaled to make the first version's a correlation. Where a site does not vary with the
    target the covariance is zero, however sharply the model reacts to that site.
    """
    shares = weights / weights.sum()
    responses = responses - np.einsum("c,vcw->vw", shares, responses)[:, None]
    targets = targets - shares @ targets
    scale = np.sqrt((shares @ responses[0] ** 2).sum() * (shares @ targets**2).sum())
    return np.asarray(np.einsum("vcw,cw->vc", responses, targets) / (scale or np.inf))
