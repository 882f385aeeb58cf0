"""A decomposer that took training, such as a learned wavelet, serves several rankers and heads.

The sampler would never draw the same real numbers twice, so the worker's cache alone is no help.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.history import History

_TRIALS = 4


@dataclass(frozen=True)
class Reuse:
    """A validated `recipe`, with the study's parameters that stay `fixed` in its followers."""

    recipe: Recipe
    fixed: Mapping[str, Any]

    def before(self, sampled: Recipe) -> Recipe:
        """Its branches, exactly as they were trained, before a sampled ranker and head."""
        return replace(sampled, prepare=self.recipe.prepare, branches=self.recipe.branches)


def reusable(history: History) -> Reuse | None:
    """The branches of the trial that has just ended, if they are trained and have served few."""
    if not history.trials:
        return None
    last, catalog = history.trials[-1].recipe, history.space.catalog
    sharing = [
        trial
        for trial in history.trials
        if (trial.recipe.prepare, trial.recipe.branches) == (last.prepare, last.branches)
    ]
    # Before a network, a decomposer is trained with it, and so belongs to it.
    if not (last.branches[0].extractor and history.space.allows(last)):
        return None
    decomposers = [catalog[step.name] for branch in last.branches for step in branch.decomposers]
    if not any(spec.effort and not spec.shareable for spec in decomposers):
        return None
    if len(sharing) >= _TRIALS or not sharing[0].is_selectable:
        return None
    free = ("ranker", f"{last.head.name}.", *(f"{s.name}." for s in catalog.of_kind("ranker")))
    params = sharing[0].params.items()
    return Reuse(last, {name: value for name, value in params if not name.startswith(free)})
