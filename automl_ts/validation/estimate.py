"""Estimates performance on new cases, corrected for having chosen among many trials.

The best of many trials scores too well on the cases that chose it. The estimate corrects for that
by bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis, 2018).
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.errors import UserError
from automl_ts.plugin.splits import group_numbers
from automl_ts.validation.metric import Metric
from automl_ts.validation.scoring import Scorer, metric_named

# Large problems get fewer resamples: their scores vary less, and each costs more.
_FEWEST_RESAMPLES = 40
_WORK = 1e8
# In k folds, two cases that are alike by chance each predict the other, so their luck counts twice.
# That doubles the variance which resampling sees, and selection gains by its square root.
_CROSSED_VARIANCE = 2
_STEERED_VARIANCE = 2  # This removes most of the bias of 100 trials of TPE on 40 cases of noise.

Selection: TypeAlias = Callable[[Floats | None], Floats]
"""Chooses members when each case counts so often, and returns their blended held-out outputs."""
Tuning: TypeAlias = Callable[[Floats, Floats | None], Scorer]
"""Takes outputs and counts, and returns a scorer whose decision has been fitted to them."""


@dataclass(frozen=True)
class Estimate:
    """The score that a model is expected to have on new cases.

    Attributes:
        metric: the metric's name.
        value: the expected score.
        low, high: the ends of its 95% interval.
        chance: the score of the best constant guess.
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
        """The metric's name in a sentence."""
        return metric_named(self.metric).label

    def text(self, score: float) -> str:
        """Format a score of this metric."""
        return metric_named(self.metric).text(score)

    @property
    def against(self) -> str:
        """The best constant guess's score, as a clause."""
        label = metric_named(self.metric).chance_label
        return f"{label} {'is' if label == 'chance' else 'gives'} {self.text(self.chance)}"

    @property
    def covers_chance(self) -> bool:
        """Whether the interval includes the best constant guess's score."""
        return self.low <= self.chance <= self.high

    @property
    def beats_chance(self) -> bool:
        """Whether the whole interval is better than any guess."""
        merit = metric_named(self.metric).merit
        guesses = [self.chance] if self.guessing is None else [self.chance, self.guessing]
        return min(merit(self.low), merit(self.high)) > max(map(merit, guesses))

    def shifted(self, change: float, metric: Metric) -> Self:
        """Return the estimate with its value and interval moved, within the metric's range."""
        moved = np.clip(
            np.add([self.value, self.low, self.high], change), metric.least, metric.most
        )
        return replace(self, value=float(moved[0]), low=float(moved[1]), high=float(moved[2]))

    def caveat(self) -> str:
        """Return a warning if the model does not beat chance, and otherwise an empty string."""
        if self.beats_chance:
            return ""
        if self.covers_chance:
            return "The interval covers chance: this model may be no better than guessing."
        if self.guessing and self.low > self.chance:
            return f"Random guesses score {self.guessing:.3f}: this model may be no better."
        return "That is worse than chance: a constant guess would do better than this model."

    def verdict(self, unit: str = "case") -> str:
        """Return the estimate as a sentence, followed by any caveat."""
        return (
            f"Expected {self.name} on new {unit}s: {self.text(self.value)} (95% interval "
            f"{self.text(self.low)} to {self.text(self.high)}; {self.against}). {self.caveat()}"
        ).rstrip()


def estimate(
    select: Selection,
    scorer: Scorer,
    groups: Ints | None,
    seed: int,
    *,
    trials: int = 1,
    smoothed: Callable[[Floats], Floats] = np.asarray,
    is_crossed: bool = False,
    drifts: bool = False,
    sampled: float = 0.0,
    tuning: Tuning | None = None,
) -> Estimate:
    """Estimate the score, on new cases, of the model that `select` chooses.

    The selection is repeated on resampled groups, and scored on the groups that each resample
    leaves out. The final model is scored on the same groups, and its score on all cases is lowered
    by the mean gap between the two. The gap is steadier than either score, and is free of the bias
    that a metric such as macro F1 has on small samples.

    Args:
        select: the selection rule. With None for the counts, it gives the final model's outputs.
        scorer: scores the held-out cases.
        groups: each held-out case's independent unit. None makes each case its own.
        seed: fixes the resamples.
        trials: how many trials `select` chooses among. More trials get fewer resamples.
        smoothed: what the model does to its blended outputs, as a model of a log does.
        is_crossed: whether the held-out cases were predicted from each other, as in k folds.
        drifts: whether the cases are in order of time, and the groups are blocks of it.
        sampled: the share of the trials that a sampler proposed, with earlier scores in view.
        tuning: fits the decision anew in every resample. By default the scorer's own is kept.
    """
    tune, final = tuning or (lambda *_: scorer), select(None)
    tuned, groups = tune(final, None), group_numbers(groups, len(final))
    metric = tuned.metric
    affordable = _WORK / (trials * final.size * metric.cost)
    pairs = []
    for counts in _resamples(
        groups, np.clip(affordable, _FEWEST_RESAMPLES, metric.most_resamples), seed
    ):
        left_out = 1.0 * (counts == 0)
        if metric.is_defined_on(tuned.y[counts == 0]):
            with suppress(UserError):  # A user's scorer may be undefined on some resamples.
                blend = select(counts)
                repeated = tune(blend, counts).score(blend, left_out)
                pairs.append((repeated, tuned.score(final, left_out)))
    seen = tune(smoothed(final), None).score(smoothed(final))
    repeats, originals = np.array(pairs or [(seen, seen)]).T
    gaps = repeats - originals.mean()
    if metric.merit(gaps.mean()) > metric.merit(0.0):
        gaps -= gaps.mean()  # Resamples chose better than the whole did, but not for this model.
    else:
        # A sampler crowds its trials around those that were lucky on all of the cases, so a
        # resample has fewer others to be misled by. This counts once most trials are its own.
        hidden = (_CROSSED_VARIANCE if is_crossed else 1) * max(1, _STEERED_VARIANCE * sampled)
        gaps += (hidden**0.5 - 1) * gaps.mean()
    # Where a metric's range is unknown, the scores that did occur are certainly within it.
    occurred = min(seen, *repeats), max(seen, *repeats)
    limits = (metric.least, metric.most) if np.isfinite(metric.least) else occurred
    value, low, high = np.clip(
        seen + np.r_[gaps.mean(), np.quantile(gaps, [0.025, 0.975])], *limits
    )
    # A bootstrap of few groups, or of cases that are all right, has too little width.
    chance = tuned.chance()
    if drifts and not tuned.task.has_classes:
        groups = groups % _independent_values(tuned.y)
    elif is_crossed and not tuned.task.has_classes:
        groups = groups % max(2, round((groups.max() + 1) / _CROSSED_VARIANCE))
    least_low, least_high = metric.least_interval(value, chance, tuned.y, groups)
    low, high, guessing = min(low, least_low), max(high, least_high), metric.guessing(tuned.y)
    return Estimate(metric.name, float(value), float(low), float(high), chance, guessing)


def _independent_values(series: Floats) -> int:
    """Return how many independent values would give a variance as surely as this series does.

    Blocks of a target that wanders are not independent. A random walk is worth 2.5 values, however
    long it is. This is half of Bartlett's count, which doubles that when it is taken from a sample.
    """
    power = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    covariances = np.fft.irfft(power)
    return max(2, int(len(series) / 2 * covariances[0] ** 2 / (covariances @ covariances or 1)))


def _resamples(groups: Ints, count: float, seed: int) -> Iterator[Floats]:
    """Yield how often each case is drawn, for each resample of groups that leaves one out."""
    # A lone group cannot be resampled, but its cases still reveal what selection gained.
    units = groups if groups.any() else np.arange(len(groups))
    random, size = np.random.default_rng(seed), units.max() + 1
    for _ in range(int(count)):
        drawn = np.bincount(random.integers(size, size=size), minlength=size)
        if not drawn.all():
            yield drawn[units].astype(float)
