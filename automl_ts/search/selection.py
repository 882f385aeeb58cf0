"""Chooses a model's members, and their weights, from the trials' out-of-fold outputs.

For classes, the ensemble is forward selection with replacement, started from the best few trials
(Caruana et al., 2004). docs/evidence.md compares it with other rules. For a number, the best few
are weighted by their precision (Bates and Granger, 1969).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.splits import group_numbers
from automl_ts.search.gate import Gate
from automl_ts.search.robustness import without_fragile
from automl_ts.search.trial import Trial
from automl_ts.validation import Scorer

Rule: TypeAlias = Literal["ensemble", "average", "best", "cognition"]

VOTES = 8
"""A member's weight is its share of these, so this is also the most members."""
HEAD_START = 4
"""How many of the best trials get a vote outright. Forward selection alone overfits few cases."""
HEDGE = 2
"""How many start recipes keep a vote while the lead of a sampled trial may be luck."""
REACH = 3.0
"""A trial with more than this many times the least loss gets no vote."""
ALIKE = 1e-4
"""Two trials are one if their outputs differ by less than this share of the squared error."""


@dataclass(frozen=True)
class Pick:
    """A recipe chosen for the model."""

    recipe: Recipe
    weight: float


class Selector:
    """A selection rule over fixed trials, cheap enough to repeat on every bootstrap sample.

    Args:
        trials: selectable ones, in the order in which they ran.
        rule: an "ensemble"; an "average" of the best few; the "best" trial alone; or the
            "cognition" protocol's one winner, by score, then fewest variables, then loss.
        groups: the independent unit of each scored case. None makes each case its own.
    """

    def __init__(
        self, trials: Sequence[Trial], scorer: Scorer, rule: Rule, groups: Ints | None = None
    ) -> None:
        self.trials = trials
        self.scorer = scorer
        self.rule = rule
        self.outputs = np.stack([np.asarray(trial.outputs) for trial in trials])
        self._losses = scorer.losses(self.outputs)
        self.groups = group_numbers(groups, len(scorer.y))
        # A lone group cannot be resampled, but its cases still reveal what selection gained.
        self.units = self.groups if self.groups.any() else np.arange(len(scorer.y))
        # Start recipes are a user's guesses. Only a portfolio has earned the benefit of the doubt.
        self._has_portfolio = any(trial.source == "portfolio" for trial in trials)
        self._sampled = np.array([trial.source == "search" for trial in trials])
        self._gate = Gate(self._losses.by_case, self._sampled, scorer, self.units)
        perturbed = [trial.perturbed for trial in trials if trial.perturbed is not None]
        self._perturbed = (
            scorer.losses(np.stack(perturbed)) if len(perturbed) == len(trials) else None
        )

    def weights(self, counts: Floats | None = None) -> Floats:
        """A weight for each trial, summing to 1, when each case counts `counts` times."""
        counts = self.scorer.counts(counts)
        losses = self._losses.by_trial(self.scorer.shares(counts), counts)
        gated = self._gate(losses, counts)
        admitted = gated if self._has_portfolio else losses
        if self.rule in ("ensemble", "average") and self.scorer.task.blends_by_precision:
            return self._by_precision(admitted)
        if self.rule in ("ensemble", "average"):
            hedge = _contenders(gated)[: HEDGE if np.isinf(gated[admitted.argmin()]) else 0]
            votes = self._elect(_contenders(self._sturdy(admitted, counts)), hedge, counts)
        elif self.rule == "best":
            votes = [int(admitted.argmin())]
        else:
            merit, score = self.scorer.metric.merit, self.scorer.score
            scores = [-round(merit(score(outputs, counts)), 12) for outputs in self.outputs]
            variables = [trial.variables or 0 for trial in self.trials]
            votes = [int(np.lexsort(np.array([losses, variables, scores]))[0])]
        return np.bincount(votes, minlength=len(self.trials)) / len(votes)

    def blend(self, weights: Floats) -> Floats:
        """The out-of-fold outputs of the ensemble with these weights."""
        used = np.flatnonzero(weights)
        return np.tensordot(weights[used], self.outputs[used], axes=1)

    def picks(self) -> list[Pick]:
        """The members, the weightiest first."""
        weights = self.weights()
        used = sorted(np.flatnonzero(weights), key=lambda i: (-weights[i], self.trials[i].rank))
        return [Pick(self.trials[i].recipe, float(weights[i])) for i in used]

    def _sturdy(self, losses: Floats, counts: Floats) -> Floats:
        if self._perturbed is None:
            return losses
        by_case = self._losses.by_case, self._perturbed.by_case
        return without_fragile(losses, *by_case, self.scorer.shares(counts), counts)

    def _elect(self, contenders: Ints, hedge: Ints, counts: Floats) -> list[int]:
        """The trial that gets each vote."""
        shares = self.scorer.shares(counts)
        if self.rule == "average":
            return list(contenders[:VOTES].tolist())
        firsts = np.sort(np.unique(self._families[contenders], return_index=True)[1])
        votes = list(dict.fromkeys([*hedge.tolist(), *contenders[firsts[:HEAD_START]].tolist()]))
        while len(votes) < VOTES:
            votes.append(
                int(contenders[self._losses.after_vote(votes, contenders, shares).argmin()])
            )
        return votes

    def _by_precision(self, losses: Floats) -> Floats:
        """Weights that fit no cancelling of errors, which would not hold for unusual cases."""
        losses = np.where(self._repeats, np.inf, losses)
        best = np.argsort(losses, kind="stable")[:VOTES]
        weights = np.zeros(len(losses))
        weights[best] = 1 / (losses[best] + np.finfo(float).eps)
        return np.asarray(weights / weights.sum())

    @cached_property
    def _families(self) -> Ints:
        """A number shared by sampled trials of the same components: TPE's best are near copies."""
        firsts: dict[frozenset[str], int] = {}
        return np.array(
            [
                firsts.setdefault(frozenset(trial.recipe.names), i) if self._sampled[i] else i
                for i, trial in enumerate(self.trials)
            ]
        )

    @cached_property
    def _repeats(self) -> Mask:
        """The trials that answer as another does. The portfolio's, then the earliest, stands."""
        order = np.argsort(self._sampled, kind="stable")
        errors = (self.outputs[order] - self.scorer.task.targets(self.scorer.y)).reshape(
            len(order), -1
        )
        inner = errors @ errors.T
        own = inner.diagonal()
        is_alike = own + own[:, None] - 2 * inner <= ALIKE * own
        return np.asarray(np.triu(is_alike, 1).any(axis=0))[np.argsort(order)]


def _contenders(losses: Floats) -> Ints:
    """The trials within reach of the best, in order."""
    ranked = np.argsort(losses, kind="stable")
    return np.asarray(ranked[losses[ranked] <= REACH * losses.min()])
