"""Expected performance on new cases, corrected for having selected among many trials.

Bootstrap bias-corrected cross-validation: Tsamardinos, Greasidou and Borboudakis (2018).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.metrics import Scorer
from automl_ts.search.selection import Selector

_Z = 1.959964
# Large problems get fewer resamples: their scores vary less, and each costs more.
_MOST_RESAMPLES, _FEWEST_RESAMPLES = 400, 40
_WORK, _RANKING_WORK = 1e8, 15
_METRIC_NAMES = {"f1_macro": "macro F1", "roc_auc": "ROC AUC"}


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
        return _METRIC_NAMES.get(self.metric, self.metric.replace("_", " "))

    @property
    def covers_chance(self) -> bool:
        return self.low <= self.chance <= self.high

    @property
    def beats_chance(self) -> bool:
        """Whether the whole interval is better than any guess."""
        if self.metric == "log_loss":
            return self.high < self.chance
        return self.low > max(self.chance, self.guessing or 0)

    def caveat(self) -> str:
        """What the user must hear if the model does not beat chance; otherwise nothing."""
        if self.beats_chance:
            return ""
        if self.covers_chance:
            return "The interval covers chance: this model may be no better than guessing."
        if self.guessing and self.low > self.chance:
            return f"Random guesses score {self.guessing:.3f}: this model may be no better."
        return "That is worse than chance: a constant guess would do better than this model."

    def verdict(self) -> str:
        return (
            f"Expected {self.name} on new cases: {self.value:.3f} (95% interval {self.low:.3f} to "
            f"{self.high:.3f}; chance is {self.chance:.3f}). {self.caveat()}"
        ).rstrip()


def estimate(selector: Selector, groups: Ints, seed: int) -> Estimate:
    """Repeat the selection on resampled groups, and score it on the groups left out.

    The final ensemble is scored on the same groups, and its score on all cases is lowered by the
    mean gap between the two. The gap is steadier than either score, and is free of the bias that
    a metric such as macro F1 has on small samples.
    """
    scorer = selector.scorer
    final = selector.blend(selector.weights())
    repeated, original = [], []
    for counts in _resamples(groups, _resample_count(selector), seed):
        left_out = 1.0 * (counts == 0)
        if scorer.metric != "roc_auc" or np.ptp(scorer.y[counts == 0]):
            repeated.append(scorer.score(selector.blend(selector.weights(counts)), left_out))
            original.append(scorer.score(final, left_out))
    scores = np.array(repeated or [0.0]) - np.mean(original or [0.0]) + scorer.score(final)
    top = 1.0 if scorer.higher_is_better else np.inf
    value, low, high = np.clip([scores.mean(), *np.quantile(scores, [0.025, 0.975])], 0, top)
    least_low, least_high = _narrowest_interval(value, scorer, groups)
    low, high = min(low, least_low), max(high, least_high)
    # Guessing each class as often as it occurs gives it an F1 equal to its share.
    guessing = 1 / len(np.unique(scorer.y)) if scorer.metric == "f1_macro" else None
    return Estimate(scorer.metric, float(value), float(low), float(high), scorer.chance(), guessing)


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` of `count` independent tries."""
    centre = share * count + _Z**2 / 2
    reach = _Z * (count * share * (1 - share) + _Z**2 / 4) ** 0.5
    low, high = (centre - reach) / (count + _Z**2), (centre + reach) / (count + _Z**2)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def _resamples(groups: Ints, count: int, seed: int) -> Iterator[Floats]:
    """How often each case is drawn, in those of `count` draws of groups that leave one out."""
    random = np.random.default_rng(seed)
    # A lone group cannot be left out, but its cases still reveal what selection gained.
    group_of = np.unique(groups, return_inverse=True)[1] if np.ptp(groups) else range(len(groups))
    size = max(group_of) + 1
    for _ in range(count):
        drawn = np.bincount(random.integers(size, size=size), minlength=size)
        if not drawn.all():
            yield drawn[group_of].astype(float)


def _resample_count(selector: Selector) -> int:
    work = selector.probabilities.size * (
        _RANKING_WORK if selector.scorer.metric == "roc_auc" else 1
    )
    return int(np.clip(_WORK / work, _FEWEST_RESAMPLES, _MOST_RESAMPLES))


def _narrowest_interval(value: float, scorer: Scorer, groups: Ints) -> tuple[float, float]:
    """What the number of groups allows. A bootstrap of cases that are all right has no width."""
    count = len(np.unique(groups))
    if scorer.metric == "log_loss":
        # This share of new groups may be unlike any seen, with a loss from 0 to twice chance's.
        unseen = wilson(0, count)[1]
        worst = max(value, 2 * scorer.chance())
        return (1 - unseen) * value, (1 - unseen) * value + unseen * worst
    if scorer.metric == "accuracy":
        return wilson(value, count)
    # A mean over classes is as uncertain as its small classes make it.
    sizes = np.unique(np.unique([scorer.y, groups], axis=1)[0], return_counts=True)[1]
    return wilson(value, min(count, len(sizes) ** 2 / np.sum(1 / sizes)))
