"""Decides which trial a free worker runs next, within the time that is left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import optuna

from automl_ts.recipe import Recipe
from automl_ts.search.costs import WorkerState
from automl_ts.search.history import History
from automl_ts.search.plan import WAIT, Plan, Proposal
from automl_ts.search.pool import WorkerPool
from automl_ts.search.sampler import Sampler
from automl_ts.search.shrinking import ever_cheaper
from automl_ts.training.graph import GRAM_CASES
from automl_ts.trial import Source

_MARGIN = 1.2
_ATTEMPTS = 25


@dataclass(frozen=True, eq=False)
class Launch:
    """A trial that is about to run, for at most `limit` seconds of work."""

    recipe: Recipe
    source: Source
    limit: float
    ticket: optuna.Trial | None = None


@dataclass(frozen=True)
class _Opening:
    """A free `slot`, with the seconds `left`. It is `alone` if no model is in sight."""

    slot: int
    left: float
    alone: bool


class Scheduler:
    """Goes through the plan, then the sampler's suggestions, shrinking or skipping what is slow.

    Attributes:
        stopped: why there is nothing more to launch, once that is so.
    """

    def __init__(self, history: History, pool: WorkerPool, portfolio: Sequence[Recipe]) -> None:
        self._history, self._pool, self._budget = history, pool, pool.budget
        self.sampler = Sampler(history.space, history.problem.seed, history.trials)
        self._plan = iter(Plan(history, portfolio, self._is_affordable))
        self._tried = {
            (t.recipe, t.source == "screening")
            for t in history.trials
            if t.outcome in ("complete", "pruned")
        }
        self._launched = len(history.trials)
        self._waiting = False
        self.stopped: str | None = None

    def next(self, slot: int, running: int, left: float) -> Launch | None:
        """The slot's next trial, or None if it should stay idle for now."""
        has_model = bool(self._history.candidates())
        # Out of time and with no model yet, the plan is kept in case the running trials fail.
        if self.stopped or (running and (self._waiting or (left <= 0 and not has_model))):
            return None
        self._waiting = False
        opening = _Opening(slot, left, alone=not (running or has_model))
        for proposal in self._plan:
            if proposal is WAIT:
                self._waiting = True
                return self.next(slot, running, left)
            assert proposal is not None
            if launch := self._launch(proposal, opening):
                return launch
        return self._sampled(opening)

    def _sampled(self, opening: _Opening) -> Launch | None:
        history, slots = self._history, self._pool.workers.slots
        fruitless = [trial.seconds / slots for trial in history.fruitless()]
        if not history.space.scope.sample:
            self.stopped = "the portfolio was done"
        elif history.space.scope.stop_early and self._budget.has_stalled(fruitless):
            self.stopped = "the search no longer gained"
        else:
            for attempt in range(_ATTEMPTS):
                if self.sampler.exhausted or (opening.left <= 0 and history.candidates()):
                    break
                recipe, ticket = self.sampler.ask(self._launched, attempt)
                if launch := self._launch(Proposal(recipe, "search"), opening):
                    return replace(launch, ticket=ticket)
                self.sampler.tell(ticket, None)
            self.stopped = "no untried recipe fitted the time left"
        return None

    def _launch(self, proposal: Proposal, opening: _Opening) -> Launch | None:
        history, screening = self._history, proposal.source == "screening"
        if not history.space.allows(proposal.recipe) or history.is_struck_out(proposal.recipe):
            return None
        for recipe in ever_cheaper(proposal.recipe, history.space, history.problem):
            if (recipe, screening) in self._tried:
                return None
            if not (obstacle := self._obstacle(recipe, proposal.source, opening)):
                break
        # With no model in sight, a trial that is too slow beats none.
        if obstacle and not opening.alone:
            history.add_obstacle(recipe, obstacle)
            return None
        self._tried |= {(recipe, screening), (proposal.recipe, screening)}
        self._launched += 1
        limit = self._budget.hang_limit(
            self._pool.costs.validating(
                recipe, self._pool.states[opening.slot], screening=screening
            ),
            declared=all(history.space.catalog[name].cost for name in recipe.names),
            first=self._launched == 1,
        )
        return Launch(recipe, proposal.source, limit)

    def _obstacle(self, recipe: Recipe, source: Source, opening: _Opening) -> str | None:
        """Why the recipe cannot be launched, if it cannot."""
        costs, worker = self._pool.costs, self._pool.states[opening.slot]
        if costs.feature_bytes(recipe) > self._pool.feature_bytes:
            return "needed too much memory"
        after, screening = costs.after(recipe, worker), source == "screening"
        working = costs.validating(
            recipe, replace(after, cached=worker.cached), screening=screening
        )
        in_all = costs.validating(recipe, worker, screening=screening)
        in_all += 0 if screening else costs.refitting(recipe, after)
        allowed = self._budget.trial_seconds(gamble=opening.alone or source == "search")
        fits = working <= allowed and _MARGIN * in_all <= opening.left
        return None if fits else "did not fit the budget"

    def _is_affordable(self, recipes: Sequence[Recipe]) -> bool:
        problem, costs = self._history.problem, self._pool.costs
        if len(problem.splits) > 1 or len(problem.y) <= GRAM_CASES:
            return True
        seconds = sum(costs.validating(recipe, WorkerState(started=True)) for recipe in recipes)
        return seconds <= self._budget.portfolio_seconds() * self._pool.workers.slots
