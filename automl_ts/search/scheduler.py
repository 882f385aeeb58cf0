"""Decides what a free worker does next, within the time that is left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import optuna

from automl_ts.pipeline.fitter import GRAM_CASES
from automl_ts.recipe import Recipe
from automl_ts.search.clock import Clock
from automl_ts.search.costs import Warmth
from automl_ts.search.crew import Crew
from automl_ts.search.ledger import Ledger
from automl_ts.search.plan import WAIT, Plan, Proposal
from automl_ts.search.sampler import Sampler
from automl_ts.search.shrinking import ever_cheaper
from automl_ts.trial import Source

# The most of the budget that a trial may be planned to take; less for the first, or a sampled one.
_TRIAL_SHARE = 0.3
_GAMBLE_SHARE = 0.1
_PATIENCE_SHARE = 0.15
_UNTIMED_TRIAL_SECONDS = 30.0
_MARGIN = 1.2
_REFIT_MARGIN = 1.5
_ATTEMPTS = 25
_FIRST_MODEL_SECONDS = 30.0


@dataclass(frozen=True, eq=False)
class Launch:
    """A trial that is about to run, for at most `limit` seconds."""

    recipe: Recipe
    source: Source
    limit: float
    ticket: optuna.Trial | None = None


class Scheduler:
    """Goes through the plan, then the sampler's suggestions, shrinking or skipping what is dear.

    Args:
        finishing: the seconds to leave, after the refit, for the estimate and the report.

    Attributes:
        picked: the members, were the search to end now.
        stopped: why there is nothing more to launch, once that is so.
    """

    def __init__(
        self,
        ledger: Ledger,
        crew: Crew,
        clock: Clock,
        portfolio: Sequence[Recipe],
        finishing: float,
    ) -> None:
        self._ledger, self._crew, self._clock, self._finishing = ledger, crew, clock, finishing
        self.sampler = Sampler(ledger.space, ledger.problem.seed, ledger.trials)
        self._plan = iter(Plan(ledger.space, portfolio, ledger.trials, self._is_affordable))
        self._tried = {
            (t.recipe, t.source == "screening")
            for t in ledger.trials
            if t.outcome in ("complete", "pruned")
        }
        self._launched = len(ledger.trials)
        self._waiting = False
        self._reserve = 0.0
        self.picked: list[Recipe] = []
        self.stopped: str | None = None

    def next(self, slot: int, running: int) -> Launch | None:
        """The slot's next trial, or None if it should stay idle for now."""
        if self.stopped or (self._waiting and running):
            return None
        self._waiting = False
        for proposal in self._plan:
            if proposal is WAIT:
                self._waiting = True
                return self.next(slot, running)
            assert proposal is not None
            if launch := self._launch(proposal, slot, running):
                return launch
        return self._sampled(slot, running)

    def left(self) -> float:
        """The seconds until the search must end for the members to be refitted in time."""
        return self._clock.left() - self._finishing - self._reserve

    def update_reserve(self) -> None:
        if self._crew.timed:
            self.picked = self._ledger.picked()
            unfitted = [recipe for recipe in self.picked if recipe not in self._ledger.pipelines]
            self._reserve = _REFIT_MARGIN * self._crew.refitting(unfitted)

    def _sampled(self, slot: int, running: int) -> Launch | None:
        if not self._ledger.space.scope.sample:
            self.stopped = "the portfolio was done"
        elif self._has_stalled():
            self.stopped = "the search no longer gained"
        else:
            for attempt in range(_ATTEMPTS):
                if self.sampler.exhausted or (self.left() <= 0 and self._ledger.candidates()):
                    break
                recipe, ticket = self.sampler.ask(self._launched, attempt)
                if launch := self._launch(Proposal(recipe, "search"), slot, running):
                    return replace(launch, ticket=ticket)
                self.sampler.tell(ticket, None)
            self.stopped = "no untried recipe fitted the time left"
        return None

    def _has_stalled(self) -> bool:
        """A larger budget asks for a longer look, in trials or in time."""
        budget = self._clock.budget
        if budget is None or not self._ledger.space.scope.stop_early:
            return False
        fruitless = self._ledger.fruitless()
        seconds = sum(trial.seconds for trial in fruitless) / self._crew.workers.slots
        return len(fruitless) >= 2.5 * math.sqrt(budget) or seconds >= _PATIENCE_SHARE * budget

    def _launch(self, proposal: Proposal, slot: int, running: int) -> Launch | None:
        ledger, screening = self._ledger, proposal.source == "screening"
        if not ledger.space.allows(proposal.recipe) or ledger.is_struck_out(proposal.recipe):
            return None
        # With no model in sight, a trial that is too dear beats none.
        alone = not (running or ledger.candidates())
        allowance = self._allowance(proposal.source, alone)
        for recipe in ever_cheaper(proposal.recipe, ledger.space, ledger.problem):
            if (recipe, screening) in self._tried:
                return None
            if not (obstacle := self._obstacle(recipe, slot, screening, allowance)):
                break
        if obstacle and not alone:
            ledger.passed_over |= dict.fromkeys(recipe.names, obstacle)
            return None
        self._tried |= {(recipe, screening), (proposal.recipe, screening)}
        self._launched += 1
        seconds = self._crew.costs.validating(recipe, self._crew.warmth[slot], screening=screening)
        return Launch(recipe, proposal.source, self._limit(recipe, seconds))

    def _allowance(self, source: Source, alone: bool) -> float:
        if not self._crew.timed:
            return _UNTIMED_TRIAL_SECONDS
        return self._clock.share(_GAMBLE_SHARE if alone or source == "search" else _TRIAL_SHARE)

    def _obstacle(self, recipe: Recipe, slot: int, screening: bool, allowance: float) -> str | None:
        """Why the recipe cannot be launched in this slot, if it cannot."""
        costs, warmth = self._crew.costs, self._crew.warmth[slot]
        if costs.feature_bytes(recipe) > self._crew.feature_bytes:
            return "needed too much memory"
        after = costs.after(recipe, warmth)
        working = costs.validating(recipe, replace(after, keys=warmth.keys), screening=screening)
        in_all = costs.validating(recipe, warmth, screening=screening)
        in_all += 0 if screening else costs.refitting(recipe, after)
        fits = working <= allowance and _MARGIN * in_all <= self.left()
        return None if fits else "did not fit the budget"

    def _limit(self, recipe: Recipe, predicted: float) -> float:
        if not self._crew.timed:
            return 20 * predicted + 300
        declared = all(self._ledger.space.catalog[name].cost for name in recipe.names)
        limit = 4 * predicted + 2 + self._clock.share(0.1 if declared else _TRIAL_SHARE)
        return max(limit, _FIRST_MODEL_SECONDS) if self._launched == 1 else limit

    def _is_affordable(self, recipes: Sequence[Recipe]) -> bool:
        problem, costs = self._ledger.problem, self._crew.costs
        if problem.folds.kind == "folds" or len(problem.y) <= GRAM_CASES or not self._crew.timed:
            return True
        seconds = sum(costs.validating(recipe, Warmth(started=True)) for recipe in recipes)
        return seconds <= self._clock.share(0.5) * self._crew.workers.slots
