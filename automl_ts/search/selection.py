"""Chooses a model's members, and their weights, from the trials' held-out outputs.

The few trials with the least loss are weighted by their precision (Bates and Granger, 1969). This
fits no weights to the held-out cases, so it has little to overfit. studies/benchmarks/selection.py
compares it with other rules.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.splits import group_numbers
from automl_ts.search.trial import Trial
from automl_ts.validation import Scorer

Rule: TypeAlias = Literal["ensemble", "best", "cognition"]

_LEAST_WEIGHT = 0.02  # A member with less would cost more time than it changes answers.
_IN_WORDS: dict[Rule, str] = {
    "ensemble": "The pipelines with the least held-out loss were averaged, each "
    "weighted by the inverse of its loss; near copies of a better one were passed over",
    "best": "The pipeline with the least held-out loss was chosen",
    "cognition": "The pipeline with the best score on the cognition set was chosen; ties went to "
    "the one with the fewest variables",
}


def rule_for(problem: Problem, *, ensemble: bool) -> Rule:
    """Return the rule that selects an ensemble, or else a single winner, for a problem."""
    if ensemble:
        return "ensemble"
    return "cognition" if problem.splits.is_cognition else "best"


def selection_in_words(rule: Rule, candidates: int) -> str:
    """Return a sentence for a paper on how the members were chosen, without its final stop."""
    return _IN_WORDS[rule] if candidates > 1 else "No choice was made on the held-out cases"


@dataclass(frozen=True)
class Blending:
    """How the members of an ensemble are chosen.

    Attributes:
        members: the most members.
        alike: two trials are near copies if their outputs differ by less than this share of the
            squared error. They share their errors, so averaging them would cancel nothing.
        reach: a member's loss is at most this many times the least.
    """

    members: int
    alike: float = 1e-4
    reach: float = math.inf

    def weights(self, losses: Floats, distances: Floats) -> Floats:
        """Return weights that sum to 1, in proportion to the inverse of the few least losses.

        Args:
            losses: each trial's loss.
            distances: between the trials' outputs, as `Selector.distances` gives them.

        >>> Blending(members=2).weights(np.array([0.4, 0.1, 0.9]), 1 - np.eye(3)).round(2)
        array([0.2, 0.8, 0. ])
        """
        precisions, weights = 1 / (losses + np.finfo(float).eps), np.zeros(len(losses))
        waiting = np.argsort(losses, kind="stable")
        waiting = waiting[precisions[waiting] >= precisions.max() / self.reach]
        while len(waiting) and np.count_nonzero(weights) < self.members:
            best, others = waiting[0], waiting[1:]
            weights[best], waiting = precisions[best], others[distances[best, others] > self.alike]
        weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
        return np.asarray(weights / weights.sum())


# A calibration has few cases and a hundred similar recipes, so it gains from a broader average.
BLENDINGS = {"classification": Blending(6), "regression": Blending(12, alike=0.02, reach=3)}


class Selector:
    """A selection rule over fixed trials, cheap enough to repeat on every bootstrap sample.

    Args:
        trials: selectable trials, in the order in which they ran.
        scorer: scores outputs for the held-out cases.
        rule: an "ensemble"; the "best" trial alone; or the one winner of the "cognition" protocol,
            which goes by score, then by fewest variables, then by loss.
        groups: the independent unit of each held-out case. None makes each case its own.
    """

    def __init__(
        self, trials: Sequence[Trial], scorer: Scorer, rule: Rule, groups: Ints | None = None
    ) -> None:
        self.trials, self.scorer, self.rule = trials, scorer, rule
        self.outputs = np.stack([np.asarray(trial.outputs) for trial in trials])
        self.groups = group_numbers(groups, len(scorer.y))
        self._is_log = np.array([trial.recipe.prepare.target == "log" for trial in trials])
        self._losses = scorer.losses(self.outputs)

    def losses(self, counts: Floats | None = None) -> Floats:
        """Return each trial's loss when each case counts `counts` times."""
        return self._losses @ self.scorer.shares(counts)

    def weights(self, counts: Floats | None = None) -> Floats:
        """Return each trial's share of the model, when each case counts `counts` times."""
        losses = self.losses(counts)
        if self._is_log[losses.argmin()]:
            # The errors of a member on the linear scale would swamp the small values.
            losses = np.where(self._is_log, losses, np.inf)
        if self.rule != "cognition":
            blending = BLENDINGS[self.scorer.task.name] if self.rule == "ensemble" else Blending(1)
            return blending.weights(losses, self.distances)
        merit, score = self.scorer.metric.merit, self.scorer.score
        scores = [-round(merit(score(outputs, counts)), 12) for outputs in self.outputs]
        variables = [trial.variables or 0 for trial in self.trials]
        winner = np.lexsort(np.array([losses, variables, scores]))[0]
        return np.bincount([winner], minlength=len(losses)).astype(float)

    def blend(self, weights: Floats) -> Floats:
        """Return the held-out outputs of the ensemble with these weights."""
        used = np.flatnonzero(weights)
        return np.tensordot(weights[used], self.outputs[used], axes=1)

    def members(self) -> dict[Recipe, float]:
        """Return the weight of each selected recipe, the weightiest first."""
        weights = self.weights()
        used = sorted(np.flatnonzero(weights), key=lambda i: (-weights[i], self.trials[i].rank))
        return {self.trials[i].recipe: float(weights[i]) for i in used}

    @cached_property
    def distances(self) -> Floats:
        """The squared distance between two trials' outputs, as a share of the first's error."""
        errors = self.outputs - self.scorer.task.targets(self.scorer.y)
        errors = errors.reshape(len(errors), -1).astype(float)
        products = errors @ errors.T
        squares = products.diagonal()[:, None]
        return np.asarray((squares + squares.T - 2 * products) / (squares + 1e-300))
