"""Decides which trial a free worker runs next, within the time that is left."""

import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import (
    BaseSampler,
    BruteForceSampler,
    GPSampler,
    GridSampler,
    PartialFixedSampler,
    RandomSampler,
    TPESampler,
)
from optuna.trial import FrozenTrial, TrialState

from automl_ts.errors import UserError, notify
from automl_ts.pipeline.graph import GRAM_CASES
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin import Float
from automl_ts.search.budget import PORTFOLIO_BEFORE_EXPLORING
from automl_ts.search.journal import Journal, RunningTrial, new_study
from automl_ts.search.parameters import enqueued_params
from automl_ts.search.plan import Plan, Proposal, cheaper_forms
from automl_ts.search.pool import WorkerState
from automl_ts.search.refit import Refitter
from automl_ts.search.space import NOT_ALLOWED, Space
from automl_ts.search.trial import Source

_MARGIN = 1.2  # On a predicted time.
_ATTEMPTS = 25  # Suggestions in a row that cannot be run, after which the search ends.
_MODEL_ATTEMPTS = 3  # After these, a sampler is taken to be stuck, and chance gets it out.
# As in BOHB (Falkner et al., 2018), an exploring search draws one trial in this many at random. No
# component is then dropped for an unlucky start, and each is also seen beside poor companions.
_RANDOM_EVERY = 3
# The default search takes one of this many best trials, and draws this many parameters afresh.
_PARENTS, _REDRAWN = 6, 3
_SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    "tpe": partial(TPESampler, group=True),
    "gp": partial(GPSampler, warn_independent_sampling=False),
}
_NAMED: tuple[Source, ...] = ("start", "queued")
_REPEAT, _TOO_SLOW = "had been tried", "did not fit the budget"


class Scheduler:
    """Goes through the study's queue, the named recipes, the portfolio and the sampler, in turn.

    A recipe that is too slow is shrunk if it is the engine's own choice, and is otherwise skipped.

    Args:
        refitter: holds the history and the workers, and knows how long the refits will take.
        journal: the study.
        portfolio: the plugins' recipes, in order.
        trial_limit: the most trials that the run may have.
        obeys_study: whether the study's sampler and pruner are the user's.

    Attributes:
        stopped: why there is nothing more to launch, once that is so.
        running: the numbers of the trials that it has begun, and that have no result yet.
        postponed: the numbers of the study's trials for which there was no time.
    """

    def __init__(
        self,
        refitter: Refitter,
        journal: Journal,
        portfolio: Sequence[Recipe],
        trial_limit: int | None,
        obeys_study: bool,
    ) -> None:
        self._refitter, self._history, self._journal = refitter, refitter.history, journal
        self._pool, self._budget = refitter.pool, refitter.pool.budget
        self._space, self._scope = self._history.space, self._history.space.scope
        self._trial_limit, self._obeys_study = trial_limit or math.inf, obeys_study
        self._explores = self._scope.explores or obeys_study
        self._is_long = self._explores or not self._scope.stop_early
        is_grid = self._scope.sampler == "grid" and not obeys_study
        self._grid = _grid(self._space, self._history.problem.seed) if is_grid else None
        self._named = iter(self._space.named)
        self._plan = self._proposals(portfolio)
        self._launched: set[tuple[Recipe, bool]] = set()
        self._is_waiting = False
        self.stopped: str | None = None
        self.running: set[int] = set()
        self.postponed: set[int] = set()
        if self._scope.prune and not obeys_study:
            journal.study.pruner = optuna.pruners.MedianPruner()
        self._require_a_way_to_a_model()

    def seconds_left(self) -> float:
        """Return the seconds until the search must end for the members to be refitted in time."""
        return self._budget.search_left() - self._refitter.reserve

    def next(self, slot: int) -> RunningTrial | None:
        """Begin the next trial for a free worker, or return None if that should stay idle."""
        has_model, count = bool(self._history.candidates()), self._history.count + len(self.running)
        # Out of time and with no model yet, the plan is kept in case the running trials fail.
        must_wait = self._is_waiting or (self.seconds_left() <= 0 and not has_model)
        if self.stopped or (must_wait and self.running) or count >= self._trial_limit:
            return None
        self._is_waiting = False
        while not self._scope.is_pinned and self._journal.has_queue:
            if running := self._ask_study(slot):
                return running
        share = max(self._budget.share_spent(), count / self._trial_limit)
        is_samplers_turn = self._explores and has_model and share >= PORTFOLIO_BEFORE_EXPLORING
        for proposal in self._plan:
            if proposal is None:  # The plan must wait.
                self._is_waiting = True
                return self.next(slot)
            if is_samplers_turn and proposal.source in ("portfolio", "screening"):
                continue
            recipe, obstacle = self._admit(proposal.recipe, proposal.source, slot)
            if not obstacle:
                return self._journal.add(recipe, proposal.source, self._space)
        return self._sample(slot)

    def limits(self, running: RunningTrial, slot: int) -> tuple[float, float]:
        """Return the seconds after which a trial's job hangs, and after which it overruns."""
        recipe, worker, costs = running.recipe, self._pool.states[slot], self._pool.costs
        if self._scope.recipe:
            return math.inf, math.inf
        predicted = costs.validating(recipe, worker, screening=running.source == "screening")
        declared = all(self._space.catalog[name].cost for name in recipe.names)
        is_first = len(self._launched) <= 2 and not self._history.trials
        hang = self._budget.hang_limit(predicted, declared=declared, first=is_first)
        if running.source != "search" or not self._history.candidates():
            return hang, math.inf
        overrun = self._budget.overrun_seconds(self._is_long) + costs.loading(recipe, worker)
        return hang, overrun - running.seconds

    def unreached_named(self) -> list[Recipe]:
        """Return the named recipes that have not had their turn."""
        return [recipe for recipe in self._named if not self._was_tried(recipe, "start")]

    def _require_a_way_to_a_model(self) -> None:
        """Raise a `UserError` if earlier trials use up the limit, yet none may be a member."""
        history = self._history
        complete = [trial.recipe for trial in history.trials if trial.is_selectable]
        if complete and not history.candidates() and history.count >= self._trial_limit:
            raise UserError(
                "The study already has as many trials as were asked for, but their recipes, such "
                f"as {complete[0]}, lie outside the space of this search. Give the space or the "
                f"options that they ran with, or ask for more than {history.count} trials to "
                "search this space."
            )

    def _proposals(self, portfolio: Sequence[Recipe]) -> Iterator[Proposal | None]:
        yield from (Proposal(trial.recipe, trial.source) for trial in self._history.redo)
        yield from (Proposal(recipe, "start") for recipe in self._named)
        # These samplers cover every point, and take the study's trials to be their own.
        covers_all = isinstance(self._journal.study.sampler, GridSampler | BruteForceSampler)
        if self._scope.portfolio and not (self._scope.is_pinned or covers_all or self._grid):
            yield from Plan(self._history, portfolio, self._is_affordable)

    def _sample(self, slot: int) -> RunningTrial | None:
        """Begin a trial that the sampler suggests, or else note why the search has `stopped`."""
        history, slots = self._history, self._pool.workers.slots
        since_gain = [trial.seconds / slots for trial in history.sampled_since_last_gain()]
        if self._scope.is_pinned or not self._scope.sample:
            listed = "named recipes were" if self._scope.is_pinned else "portfolio was"
            self.stopped = f"the {listed} done"
            return None
        if self._scope.stop_early and self._budget.has_stalled(since_gain, self._explores):
            self.stopped = "the search no longer gained"
            return None
        if self.seconds_left() > 0 or not history.candidates():
            for suggestion in self._grid or ():
                recipe, obstacle = self._admit(suggestion, "search", slot)
                if not obstacle:
                    return self._journal.add(recipe, "search", self._space)
            for attempt in range(0 if self._grid else _ATTEMPTS):
                if (running := self._ask_study(slot, attempt)) or self.stopped:
                    return running
        self.stopped = "no untried recipe fitted the time left"
        return None

    def _ask_study(self, slot: int, attempt: int = 0) -> RunningTrial | None:
        """Ask the study for a trial. If its recipe cannot be run, tell the study so."""
        study = self._journal.study
        if not self._obeys_study:
            study.sampler = self._own_sampler(attempt)
        asked = study.ask()
        source: Source = "search" if enqueued_params(asked) is None else "queued"
        try:
            recipe, obstacle = self._admit(self._space.suggest(asked), source, slot)
        except (UserError, TypeError, ValueError, SyntaxError) as error:
            if source == "search":
                raise
            obstacle = f"is not a recipe ({error})"
        if not obstacle:
            return self._journal.adopt(asked, recipe, source)
        if obstacle == _TOO_SLOW:
            self.postponed.add(asked.number)
        if source == "queued":
            notify(f"The enqueued trial {asked.number} did not run, since it {obstacle}.")
        self._journal.skip(asked, f"it {obstacle}")
        study.tell(asked, state=TrialState.PRUNED)
        return None

    def _own_sampler(self, attempt: int) -> BaseSampler:
        """Return the sampler for one suggestion in a study that the user did not make."""
        history, trials = self._history, self._journal.study.get_trials(deepcopy=False)
        # A sampler's state is not stored, so each suggestion is seeded by its place in the run.
        seed = hash((history.problem.seed, len(trials))) % 2**32
        is_random = self._explores and history.count % _RANDOM_EVERY == 0
        name = "random" if is_random or attempt >= _MODEL_ATTEMPTS else self._scope.sampler
        kept: dict[str, Any] = {}
        best = sorted(history.candidates(), key=lambda trial: trial.rank)[:_PARENTS]
        if best and not self._explores and name != "random":
            # With a few dozen trials and a hundred parameters, TPE alone strays far from the best.
            chance = random.Random(seed)
            good = trials[chance.choice(best).number]
            params = sorted(p for p in good.params.items() if not good.distributions[p[0]].single())
            kept = dict(chance.sample(params, max(0, len(params) - _REDRAWN)))
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            return _Rounding(kept, _SAMPLERS.get(name, RandomSampler)(seed=seed))

    def _admit(self, whole: Recipe, source: Source, slot: int) -> tuple[Recipe, str | None]:
        """Return the form in which a recipe is launched, or else the obstacle to it."""
        history = self._history
        if not self._space.allows(whole):
            obstacle: str | None = NOT_ALLOWED
        elif history.is_given_up(whole):
            obstacle = "has a component that keeps failing"
        else:
            recipe, obstacle = self._shrunk(whole, source, slot)
            if self._was_tried(whole, source) or self._was_tried(recipe, source):
                return recipe, _REPEAT
            # With no model in sight, a trial that is too slow beats none.
            if not (obstacle and (self.running or history.candidates())):
                if obstacle and source in _NAMED:
                    notify(f"The recipe {recipe} {obstacle}, but is fitted in full as asked.")
                self._launched |= {(form, source == "screening") for form in (whole, recipe)}
                return recipe, None
            history.obstacles |= dict.fromkeys(recipe.names, obstacle)
        if source == "start":
            notify(f"The start recipe {whole} did not run, since it {obstacle}.")
        return whole, obstacle

    def _was_tried(self, recipe: Recipe, source: Source) -> bool:
        """Return whether the recipe has had a trial. Earlier commands' failures are retried."""
        outcomes = ("complete",) if source in _NAMED else ("complete", "pruned")
        trials = (t for t in self._history.trials if t.outcome in outcomes and t.recipe == recipe)
        is_screening = source == "screening"
        was_stored = any((trial.source == "screening") == is_screening for trial in trials)
        return was_stored or (recipe, is_screening) in self._launched

    def _shrunk(self, whole: Recipe, source: Source, slot: int) -> tuple[Recipe, str | None]:
        """Return the fullest form that can be launched, or the quickest and why it cannot."""
        if source in _NAMED:
            return whole, self._obstacle(whole, source, slot, math.inf)
        budget, is_first = self._budget, not (self.running or self._history.candidates())
        usual = budget.planned_seconds(is_short=is_first)
        allowed = budget.planned_seconds(is_short=is_first or self._explores)
        if source == "search":
            usual = allowed = budget.sampled_seconds(self._is_long)
        for recipe in cheaper_forms(whole, self._space, self._history.problem):
            if not self._obstacle(recipe, source, slot, allowed):
                return recipe, None
            if recipe != whole and self._was_tried(recipe, source):
                return recipe, None
        return recipe, self._obstacle(recipe, source, slot, usual)

    def _obstacle(self, recipe: Recipe, source: Source, slot: int, allowed: float) -> str | None:
        """Return why a recipe cannot run in this slot within the `allowed` seconds, or None."""
        costs, worker = self._pool.costs, self._pool.states[slot]
        if source not in _NAMED and costs.feature_bytes(recipe) > self._pool.feature_bytes:
            return "needed too much memory"
        screening, loading = source == "screening", costs.loading(recipe, worker)
        in_all = costs.validating(recipe, worker, screening=screening)
        working = in_all - loading
        in_all += 0 if screening else costs.refitting(recipe, worker) - loading
        fits = working <= allowed and _MARGIN * in_all <= self.seconds_left()
        return None if fits else _TOO_SLOW

    def _is_affordable(self, recipes: Sequence[Recipe]) -> bool:
        problem, costs = self._history.problem, self._pool.costs
        if len(problem.splits) > 1 or len(problem.y) <= GRAM_CASES:
            return True
        seconds = sum(costs.validating(recipe, WorkerState(started=True)) for recipe in recipes)
        return seconds <= self._budget.portfolio_seconds() * self._pool.workers.slots


class _Rounding(PartialFixedSampler):
    """Keeps some parameters, and rounds the real numbers that a sampler draws to three digits."""

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        values = super().sample_relative(study, trial, search_space)
        return {name: _rounded(value, search_space[name]) for name, value in values.items()}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        value = super().sample_independent(study, trial, param_name, param_distribution)
        return _rounded(value, param_distribution)


def _grid(space: Space, seed: int) -> Iterator[Recipe]:
    """Yield every recipe of the space once, in a random order.

    Optuna's brute-force sampler needs all of its trials to follow one tree of choices. It therefore
    works on a scratch study, and the recipes join the real one as a list would.
    """
    for name in ("prepare", *(spec.name for specs in space.choices.values() for spec in specs)):
        for param, dimension in space.dimensions(name).items():
            if isinstance(dimension, Float) and not dimension.step:
                raise UserError(
                    f"A grid cannot go through the real numbers of {name}.{param}. "
                    "Give it choices or a fixed value, or set tune = false."
                )
    scratch = new_study()
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        scratch.sampler = BruteForceSampler(seed=seed)

    def recipes() -> Iterator[Recipe]:
        while True:
            yield space.suggest(asked := scratch.ask())
            try:
                scratch.tell(asked, state=TrialState.PRUNED)
            except RuntimeError:  # The sampler is done, and has called `Study.stop`.
                return

    return recipes()


def _rounded(value: Any, distribution: BaseDistribution) -> Any:
    if not isinstance(distribution, FloatDistribution) or distribution.step:
        return value
    return min(max(float(f"{value:.3g}"), distribution.low), distribution.high)
