"""Expected performance on new cases, corrected for having selected among many trials.

Bootstrap bias-corrected cross-validation: Tsamardinos, Greasidou and Borboudakis (2018).
"""

from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.search.selection import Selector


@dataclass(frozen=True)
class Estimate:
    """A metric's expected `value`, its 95% interval, and the best constant guess's score."""

    metric: str
    value: float
    low: float
    high: float
    chance: float

    def verdict(self) -> str:
        return (
            f"Expected {self.metric} on new cases: {self.value:.3f} "
            f"(95% interval {self.low:.3f} to {self.high:.3f}; chance is {self.chance:.3f})."
        )


def estimate(selector: Selector, groups: Ints, seed: int) -> Estimate:
    """Repeat the selection on resampled groups, and score it on the groups left out."""
    scorer, random = selector.scorer, np.random.default_rng(seed)
    group_of = np.unique(groups, return_inverse=True)[1]
    count = group_of.max() + 1
    scores = []
    for _ in range(200):
        counts = np.bincount(random.integers(count, size=count), minlength=count)[group_of] * 1.0
        if not counts.all():
            scores.append(
                scorer.score(selector.blend(selector.weights(counts)), 1.0 * (counts == 0))
            )
    low, high = np.quantile(scores, [0.025, 0.975])
    return Estimate(scorer.metric, float(np.mean(scores)), float(low), float(high), scorer.chance())
