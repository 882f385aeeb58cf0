"""Expected performance on new cases, corrected for having selected among many trials.

Bootstrap bias-corrected cross-validation: Tsamardinos, Greasidou and Borboudakis (2018).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.model import Model
from automl_ts.search.history import History
from automl_ts.search.selection import Selector
from automl_ts.validation.scoring import Scorer, metric_named

# Large problems get fewer resamples: their scores vary less, and each costs more.
_FEWEST_RESAMPLES = 40
_WORK = 1e8
# In k folds, two cases that are alike by chance each predict the other, so their luck counts twice.
# That doubles the variance which resampling sees, and selection gains by its square root.
_CROSSED_LUCK = 2**0.5

Tuning: TypeAlias = Callable[[Floats, Floats | None], Scorer]
"""From outputs and how often each case counts: a scorer, whose decision may be fitted to them."""


@dataclass(frozen=True)
class Estimate:
    """A metric's expected `value`, its 95% interval, and the best constant guess's score.

    Attributes:
        guessing: what random guesses score, if they beat a constant one, as under macro F1.
    """

    metric: str
    value: float
    low: float
    high: float
    chance: float
    guessing: float | None = None

    @property
    def name(self) -> str:
        """The metric, in words."""
        return metric_named(self.metric).label

    def text(self, score: float) -> str:
        return metric_named(self.metric).text(score)

    @property
    def against(self) -> str:
        """The best constant guess's score, as a clause."""
        label = metric_named(self.metric).chance_label
        return f"{label} {'is' if label == 'chance' else 'gives'} {self.text(self.chance)}"

    @property
    def covers_chance(self) -> bool:
        return self.low <= self.chance <= self.high

    @property
    def beats_chance(self) -> bool:
        """Whether the whole interval is better than any guess."""
        merit = metric_named(self.metric).merit
        guesses = [self.chance] if self.guessing is None else [self.chance, self.guessing]
        return min(merit(self.low), merit(self.high)) > max(map(merit, guesses))

    def caveat(self) -> str:
        """What the user must hear if the model does not beat chance; otherwise nothing."""
        if self.beats_chance:
            return ""
        if self.covers_chance:
            return "The interval covers chance: this model may be no better than guessing."
        if self.guessing and self.low > self.chance:
            return f"Random guesses score {self.guessing:.3f}: this model may be no better."
        return "That is worse than chance: a constant guess would do better than this model."

    def verdict(self, unit: str = "case") -> str:
        return (
            f"Expected {self.name} on new {unit}s: {self.text(self.value)} (95% interval "
            f"{self.text(self.low)} to {self.text(self.high)}; {self.against}). {self.caveat()}"
        ).rstrip()


def estimate_for(
    model: Model,
    history: History,
    tuning: Tuning | None = None,
    smoothed: Callable[[Floats], Floats] = np.asarray,
) -> Estimate | None:
    """What to expect of this model. One that lacks some picks never gets their score."""
    problem, selectors = history.problem, [history.selector()]
    if set(history.picked()) != model.weights.keys():
        # Taken alone, this one would forget how many trials those few were chosen from.
        selectors.append(history.selector(refitted=True))
    estimates = [
        estimate(
            selector, problem.seed, smoothed, is_crossed=problem.splits.is_crossed, tuning=tuning
        )
        for selector in selectors
        if selector
    ]
    return min(estimates, key=lambda one: problem.metric.merit(one.value), default=None)


def estimate(
    selector: Selector,
    seed: int,
    smoothed: Callable[[Floats], Floats] = np.asarray,
    *,
    is_crossed: bool = False,
    tuning: Tuning | None = None,
) -> Estimate:
    """Repeat the selection and the `tuning` on resampled groups, and score those left out.

    The final ensemble is scored on the same groups, and its score on all cases is lowered by the
    mean gap between the two. The gap is steadier than either score, and is free of the bias that
    a metric such as macro F1 has on small samples. `is_crossed` says that the held-out cases were
    predicted from each other.
    """
    final, tuning = selector.blend(selector.weights()), tuning or (lambda *_: selector.scorer)
    scorer = tuning(final, None)
    metric = scorer.metric
    repeated, original = [], []
    for counts in _resamples(selector.units, _resample_count(selector), seed):
        left_out = 1.0 * (counts == 0)
        if metric.is_defined_on(scorer.y[counts == 0]):
            blend = selector.blend(selector.weights(counts))
            repeated.append(tuning(blend, counts).score(blend, left_out))
            original.append(scorer.score(final, left_out))
    gaps = np.array(repeated or [0.0]) - np.mean(original or [0.0])
    if metric.merit(gaps.mean()) > metric.merit(0.0):
        gaps -= gaps.mean()  # Resamples chose better than the whole did, but not for this model.
    elif is_crossed:
        gaps += (_CROSSED_LUCK - 1) * gaps.mean()
    scores = gaps + tuning(smoothed(final), None).score(smoothed(final))
    value, low, high = np.clip(
        [scores.mean(), *np.quantile(scores, [0.025, 0.975])], metric.least, metric.most
    )
    # A bootstrap of few groups, or of cases that are all right, has too little width.
    chance = scorer.chance()
    least_low, least_high = metric.least_interval(value, chance, scorer.y, selector.groups)
    low, high, guessing = min(low, least_low), max(high, least_high), metric.guessing(scorer.y)
    return Estimate(metric.name, float(value), float(low), float(high), chance, guessing)


def _resamples(units: Ints, count: int, seed: int) -> Iterator[Floats]:
    """How often each case is drawn, in those of `count` draws of units that leave one out."""
    random, size = np.random.default_rng(seed), units.max() + 1
    for _ in range(count):
        drawn = np.bincount(random.integers(size, size=size), minlength=size)
        if not drawn.all():
            yield drawn[units].astype(float)


def _resample_count(selector: Selector) -> int:
    metric = selector.scorer.metric
    work = selector.outputs.size * metric.cost
    return int(np.clip(_WORK / work, _FEWEST_RESAMPLES, metric.most_resamples))
