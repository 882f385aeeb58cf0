"""Asks Optuna for recipes.

The sampler reads a copy of the study in memory. SQLite then takes one write per trial, in place
of one per parameter, and never holds a trial that a kill would leave running.
"""

import warnings
from collections.abc import Iterable

import optuna
from optuna.samplers import BaseSampler, BruteForceSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from automl_ts.recipe import Recipe
from automl_ts.search.encoding import draw
from automl_ts.search.journal import study_of, to_optuna
from automl_ts.search.space import Space
from automl_ts.trial import Trial


class Sampler:
    """Suggests recipes, and learns from every trial, whoever proposed it.

    Attributes:
        exhausted: whether a grid has no point left.
    """

    def __init__(self, space: Space, seed: int, trials: Iterable[Trial]) -> None:
        self._space, self._seed = space, seed
        self._study = study_of(trials, space)
        self.exhausted = False

    def ask(self, number: int, attempt: int) -> tuple[Recipe, optuna.Trial]:
        """A recipe for trial `number`, and the ticket to `tell` its result with."""
        # A sampler's state is not stored, so each suggestion is seeded by its place in the run.
        seed = hash((self._seed, number, attempt)) % 2**32
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            self._study.sampler = self._sampler(seed, attempt)
            ticket = self._study.ask()
            return draw(self._space, ticket), ticket

    def tell(self, ticket: optuna.Trial | None, trial: Trial | None) -> None:
        """Record a trial. With None, the ticket's recipe was not worth running."""
        if ticket is None:
            assert trial is not None
            self._study.add_trial(to_optuna(trial, self._space))
            return
        loss = trial.loss if trial else None
        try:
            self._study.tell(ticket, loss, TrialState.PRUNED if loss is None else None)
        except RuntimeError:
            # The grid's way to say that it is done is `Study.stop`, which raises under ask/tell.
            if self._space.scope.sampler != "grid":
                raise
            self.exhausted = True

    def _sampler(self, seed: int, attempt: int) -> BaseSampler:
        name = self._space.scope.sampler
        if name == "grid":
            return BruteForceSampler(seed=seed, avoid_premature_stop=True)
        # A model that keeps suggesting recipes that cannot run is stuck; chance gets it out.
        if name == "random" or attempt >= 3:
            return RandomSampler(seed)
        return GPSampler(seed=seed) if name == "gp" else TPESampler(seed=seed, group=True)
