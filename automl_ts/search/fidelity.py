"""The rungs that a sampled trial climbs under successive halving (Li et al., 2020).

A draft is the recipe with few epochs, features or trees, and a narrow network. Rungs are numbered
by Optuna's steps.

    1: the draft, on the first fold    4: the draft, on every fold    16: the recipe itself
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import optuna

from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.journal import new_study
from automl_ts.search.shrinking import with_less_effort
from automl_ts.search.space import Space
from automl_ts.search.trial import RUNGS, WHOLE, Trial
from automl_ts.validation import Splits

_REDUCTION = 4  # One trial in this many goes on from a rung.
_DRAFT_EFFORT, _DRAFT_WIDTH = 0.2, 0.5
# Where folds are tiny, the first rung takes several: a loss on three cases is mostly luck.
_LEAST_CASES = 10


@dataclass(frozen=True)
class Evaluation:
    """A recipe, validated on the first `folds` of the run's."""

    recipe: Recipe
    folds: int


def evaluations(recipe: Recipe, space: Space, splits: Splits) -> dict[int, Evaluation]:
    """What each rung runs. Rungs are equal where there is one fold, or no effort to lower."""
    draft = with_less_effort(recipe, space, _DRAFT_EFFORT, _DRAFT_WIDTH)
    cases = np.cumsum([len(fold.held_out) for fold in splits.folds])
    first = min(len(splits), 1 + int(np.searchsorted(cases, _LEAST_CASES)))
    ladder = Evaluation(draft, first), Evaluation(draft, len(splits))
    return dict(zip(RUNGS, (*ladder, Evaluation(recipe, len(splits))), strict=True))


class Halving:
    """Optuna's successive halving, over the held-out losses of a run's sampled trials."""

    def __init__(self, trials: Iterable[Trial]) -> None:
        self._study = new_study()
        self._study.pruner = optuna.pruners.SuccessiveHalvingPruner(RUNGS[0], _REDUCTION)
        for trial in trials:
            self.promotes(self.enter(), trial.curve)

    def enter(self) -> optuna.Trial:
        return self._study.ask()

    def promotes(self, entry: optuna.Trial, losses: Mapping[int, float]) -> bool:
        """Whether a trial goes on, now that it has these losses on further rungs."""
        verdicts = []
        for rung in sorted(losses.keys() - {WHOLE}):
            entry.report(losses[rung], rung)
            verdicts.append(not entry.should_prune())
        return all(verdicts)
