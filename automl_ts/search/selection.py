"""Chooses a model's members, and their weights, from the trials' out-of-fold probabilities.

The ensemble is forward selection with replacement, started from the best few trials (Caruana et
al., 2004). docs/portfolio.md compares it with other rules.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.metrics import Scorer, roc_loss
from automl_ts.recipe import Recipe
from automl_ts.trial import Trial

Rule: TypeAlias = Literal["ensemble", "best", "cognition"]

VOTES = 8
"""A member's weight is its share of these, so this is also the most members."""
HEAD_START = 4
"""How many of the best trials get a vote outright. Forward selection alone overfits few cases."""
REACH = 3.0
"""A trial with more than this many times the least loss gets no vote."""
STANDARD_ERRORS = 2.0
"""By how many a sampled trial must beat the portfolio. Among dozens of tries, some are lucky."""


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
        self._true = self.probabilities[:, np.arange(len(scorer.y)), scorer.y].astype(float)
        self._sampled = np.array([trial.source == "search" for trial in trials])
        self._products: dict[int, Floats] = {}

    def weights(self, counts: Floats | None = None) -> Floats:
        """A weight for each trial, summing to 1, when each case counts `counts` times."""
        counts = np.ones(len(self.scorer.y)) if counts is None else counts
        losses = self._losses(counts)
        if self.rule == "ensemble":
            votes = self._elect(losses, counts)
        elif self.rule == "best":
            votes = [int(losses.argmin())]
        else:
            sign = -1 if self.scorer.higher_is_better else 1
            scores = [sign * round(self.scorer.score(p, counts), 12) for p in self.probabilities]
            variables = [trial.variables or 0 for trial in self.trials]
            votes = [int(np.lexsort(np.array([losses, variables, scores]))[0])]
        return np.bincount(votes, minlength=len(self.trials)) / len(votes)

    def blend(self, weights: Floats) -> Floats:
        """The out-of-fold probabilities of the ensemble with these weights."""
        used = np.flatnonzero(weights)
        return np.tensordot(weights[used], self.probabilities[used], axes=1)

    def picks(self) -> list[Pick]:
        """The members, the weightiest first."""
        weights = self.weights()
        used = sorted(np.flatnonzero(weights), key=lambda i: (-weights[i], self.trials[i].rank))
        return [Pick(self.trials[i].recipe, float(weights[i])) for i in used]

    def _elect(self, losses: Floats, counts: Floats) -> list[int]:
        """The trial that gets each vote."""
        shares = self.scorer.weights(counts)
        losses = np.where(self._unproven(losses, counts), np.inf, losses)
        ranked = np.argsort(losses, kind="stable")
        contenders = ranked[losses[ranked] <= REACH * losses.min()]
        votes: list[int] = contenders[:HEAD_START].tolist()
        while len(votes) < VOTES:
            votes.append(int(contenders[self._losses_after(votes, contenders, shares).argmin()]))
        return votes

    def _unproven(self, losses: Floats, counts: Floats) -> Mask:
        """The sampled trials that do not clearly beat the portfolio's best, case by case."""
        if self._sampled.all():
            return ~self._sampled
        shares, drawn = self.scorer.weights(counts), np.where(counts > 0, counts, np.inf)
        incumbent = np.where(self._sampled, np.inf, losses).argmin()
        gains = self._case_losses[incumbent] - self._case_losses
        means = gains @ shares
        errors = np.sqrt(np.square(gains - means[:, None]) @ (shares**2 / drawn))
        return np.asarray(self._sampled & (means <= STANDARD_ERRORS * errors))

    def _losses_after(self, votes: list[int], contenders: Ints, shares: Floats) -> Floats:
        """Rises with the blend's loss, were one more vote to go to each of the contenders."""
        if self.scorer.metric == "log_loss":
            true = self._true[votes].sum(axis=0) + self._true[contenders]
            return np.asarray(-np.log(true + np.finfo(float).tiny) @ shares)
        # With e for errors, the Brier score goes as |Σ e_vote + e|², of which this part varies.
        shared = sum(self._error_products(vote) @ shares for vote in votes)
        return np.asarray((2 * shared + self._case_losses @ shares)[contenders])

    def _error_products(self, trial: int) -> Floats:
        """(trials, cases): the inner product of this trial's error with every trial's."""
        if trial not in self._products:
            inner = np.einsum(
                "tik,ik->ti", self.probabilities, self.probabilities[trial], dtype="d"
            )
            self._products[trial] = inner - self._true - self._true[trial] + 1
        return self._products[trial]

    def _losses(self, counts: Floats) -> Floats:
        """`Scorer.loss` of every trial at once."""
        losses: Floats = self._case_losses @ self.scorer.weights(counts)
        return roc_loss(self._areas(counts), losses) if self.scorer.metric == "roc_auc" else losses

    @cached_property
    def _areas(self) -> Callable[[Floats], Floats]:
        from automl_ts.search.areas import Areas  # Other metrics need not wait for SciPy.

        return Areas(self.probabilities, self.scorer.y)
