"""Chooses a model's members, and their weights, from the trials' out-of-fold probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.recipe import Recipe
from automl_ts.metrics import Scorer
from automl_ts.trial import Trial

Rule: TypeAlias = Literal["ensemble", "best", "cognition"]
MEMBERS = 6


@dataclass(frozen=True)
class Pick:
    """A recipe chosen for the model."""

    recipe: Recipe
    weight: float


class Selector:
    """A selection rule over fixed trials, cheap enough to repeat on every bootstrap sample.

    Args:
        trials: selectable ones, in the order in which they ran.
        rule: an "ensemble"; the "best" trial alone; or the "cognition" protocol's one winner,
            by score, then fewest variables, then loss.
    """

    def __init__(self, trials: Sequence[Trial], scorer: Scorer, rule: Rule) -> None:
        self.trials = trials
        self.scorer = scorer
        self.rule = rule
        self.probabilities = np.stack([np.asarray(trial.probabilities) for trial in trials])
        self._case_losses = scorer.case_losses(self.probabilities)

    def weights(self, counts: Floats | None = None) -> Floats:
        """A weight for each trial, summing to 1, when each case counts `counts` times."""
        losses = self._losses(counts)
        if self.rule == "cognition":
            sign = -1 if self.scorer.higher_is_better else 1
            scores = [sign * round(self.scorer.score(p, counts), 12) for p in self.probabilities]
            chosen = np.lexsort((losses, [t.variables or 0 for t in self.trials], scores))[:1]
        else:
            chosen = np.argsort(losses, kind="stable")[: MEMBERS if self.rule == "ensemble" else 1]
        weights = np.zeros(len(self.trials))
        weights[chosen] = 1 / len(chosen)
        return weights

    def blend(self, weights: Floats) -> Floats:
        """The out-of-fold probabilities of the ensemble with these weights."""
        used = np.flatnonzero(weights)
        return np.tensordot(weights[used], self.probabilities[used], axes=1)

    def picks(self) -> list[Pick]:
        """The members, the weightiest first."""
        weights = self.weights()
        used = sorted(np.flatnonzero(weights), key=lambda i: (-weights[i], self.trials[i].rank))
        return [Pick(self.trials[i].recipe, float(weights[i])) for i in used]

    def _losses(self, counts: Floats | None) -> Floats:
        if self.scorer.metric == "roc_auc":
            return np.array([self.scorer.loss(p, counts) for p in self.probabilities])
        return self._case_losses @ self.scorer.weights(counts)
