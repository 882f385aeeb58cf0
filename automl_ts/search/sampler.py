"""Asks Optuna for recipes.

The sampler reads a copy of the study in memory. SQLite then takes one write per trial, in place
of one per parameter, and never holds a trial that a kill would leave running.
"""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import optuna
from optuna.samplers import BaseSampler, BruteForceSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.encoding import draw
from automl_ts.search.journal import new_study, to_optuna
from automl_ts.search.space import Space
from automl_ts.search.trial import Trial

# As in BOHB (Falkner et al., 2018), a study draws one suggestion in this many at random. No
# component is then dropped for an unlucky start, and each is also seen beside poor companions.
_RANDOM_EVERY = 3
_MODEL_ATTEMPTS = 3


class Sampler:
    """Suggests recipes, and learns from every trial, whoever proposed it.

    Attributes:
        exhausted: whether a grid has no point left.
    """

    def __init__(self, space: Space, seed: int, trials: Iterable[Trial]) -> None:
        self._space, self._seed = space, seed
        self._study = new_study()
        self.exhausted = False
        for trial in trials:
            self.tell(None, trial)

    def ask(
        self, number: int, attempt: int, fixed: Mapping[str, Any] | None = None
    ) -> tuple[Recipe, optuna.Trial]:
        """A recipe for trial `number`, and the ticket to `tell` its result with.

        The parameters that are `fixed` keep those values.
        """
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            self._study.sampler = self._sampler(number, attempt)
            if fixed:
                self._study.enqueue_trial(dict(fixed))
            ticket = self._study.ask()
            return draw(self._space, ticket), ticket

    def tell(self, ticket: optuna.Trial | None, trial: Trial | None) -> None:
        """Record a trial. With None, the ticket's recipe was not worth running."""
        is_grid = self._space.scope.sampler == "grid"
        # A grid follows one tree of choices, which other trials need not lie on.
        if trial and not is_grid:
            self._study.add_trial(to_optuna(trial, self._space, widen=False))
        if ticket is None:
            return
        try:
            # Samplers ignore FAIL, so the trial counts once, and as it is stored.
            self._study.tell(ticket, state=TrialState.FAIL if trial else TrialState.PRUNED)
        except RuntimeError:
            # The grid's way to say that it is done is `Study.stop`, which raises under ask/tell.
            if not is_grid:
                raise
            self.exhausted = True

    def _sampler(self, number: int, attempt: int) -> BaseSampler:
        # A sampler's state is not stored, so each suggestion is seeded by its place in the run.
        name, seed = self._space.scope.sampler, hash((self._seed, number, attempt)) % 2**32
        if name == "grid":
            return BruteForceSampler(seed=seed, avoid_premature_stop=True)
        explores = self._space.scope.is_study and number % _RANDOM_EVERY == 0
        # A model that keeps suggesting recipes that cannot run is stuck; chance gets it out.
        if name == "random" or attempt >= _MODEL_ATTEMPTS or explores:
            return RandomSampler(seed)
        if name == "gp":
            return GPSampler(seed=seed, warn_independent_sampling=False)
        return TPESampler(seed=seed, group=True)
