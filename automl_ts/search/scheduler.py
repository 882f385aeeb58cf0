"""Decides which trial a free worker runs next, and how far, within the time that is left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from automl_ts.pipeline.graph import GRAM_CASES
from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.costs import WorkerState
from automl_ts.search.fidelity import Evaluation, Halving, evaluations
from automl_ts.search.history import History
from automl_ts.search.launches import Launch
from automl_ts.search.plan import WAIT, Plan, Proposal
from automl_ts.search.pool import WorkerPool
from automl_ts.search.reuse import reusable
from automl_ts.search.sampler import Sampler
from automl_ts.search.shrinking import ever_cheaper
from automl_ts.search.trial import Source

_MARGIN = 1.2
_ATTEMPTS = 25


@dataclass(frozen=True)
class _Opening:
    """A free `slot`, with the seconds `left`. It is `alone` if no model is in sight."""

    slot: int
    left: float
    alone: bool = False


class Scheduler:
    """Goes through the plan, then the sampler's suggestions, shrinking or skipping what is slow.

    Attributes:
        stopped: why there is nothing more to launch, once that is so.
    """

    def __init__(self, history: History, pool: WorkerPool, portfolio: Sequence[Recipe]) -> None:
        self._history, self._pool, self._budget = history, pool, pool.budget
        self._scope = history.space.scope
        self.sampler = Sampler(history.space, history.problem.seed, history.trials)
        self._halving = Halving(history.trials)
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
        is_samplers_turn = self._scope.is_study and has_model and self._budget.before_sampling() < 0
        for proposal in self._plan:
            if proposal is WAIT:
                self._waiting = True
                return self.next(slot, running, left)
            assert proposal is not None
            if is_samplers_turn and proposal.source in ("portfolio", "screening"):
                continue
            if launch := self._launch(proposal, opening):
                return launch
        return self._sampled(opening)

    def promoted(self, launch: Launch, slot: int, left: float) -> Launch | str:
        """The next job of a trial that has run a draft, or why there is none."""
        assert launch.entry
        losses = {rung: launch.curve[rung] for rung in launch.rungs}
        if not self._halving.promotes(launch.entry, losses):
            return (
                f"Its held-out loss of {losses[launch.rungs[-1]]:.3g} lagged behind other drafts."
            )
        # The draft has measured its speed, so it may have to shrink further.
        recipe, obstacle = self._shrunk(launch.recipe, launch.source, _Opening(slot, left))
        if obstacle or (recipe != launch.recipe and (recipe, False) in self._tried):
            return f"Its draft did well, but the whole {obstacle or 'had been tried'}."
        self._tried.add((recipe, False))
        return self._limited(
            self._on_next_rung(replace(launch, recipe=recipe)), _Opening(slot, left)
        )

    def _sampled(self, opening: _Opening) -> Launch | None:
        history, slots = self._history, self._pool.workers.slots
        fruitless = [trial.seconds / slots for trial in history.fruitless()]
        if not self._scope.sample:
            self.stopped = "the portfolio was done"
        elif self._scope.stop_early and self._budget.has_stalled(fruitless):
            self.stopped = "the search no longer gained"
        else:
            is_grid = self._scope.sampler == "grid"
            reused = reusable(history) if self._scope.is_study and not is_grid else None
            # A grid knows only its own suggestions, so it may repeat any recipe that has run.
            for attempt in range(_ATTEMPTS + is_grid * len(self._tried)):
                if self.sampler.exhausted or (opening.left <= 0 and history.candidates()):
                    break
                reused = None if attempt else reused
                recipe, ticket = self.sampler.ask(
                    self._launched, attempt, reused.fixed if reused else {}
                )
                proposal = Proposal(reused.before(recipe) if reused else recipe, "search")
                if launch := self._launch(proposal, opening):
                    return replace(launch, ticket=ticket)
                self.sampler.tell(ticket, None)
            self.stopped = "no untried recipe fitted the time left"
        return None

    def _launch(self, proposal: Proposal, opening: _Opening) -> Launch | None:
        history, source = self._history, proposal.source
        if not history.space.allows(proposal.recipe) or history.is_struck_out(proposal.recipe):
            return None
        recipe, obstacle = self._shrunk(proposal.recipe, source, opening)
        forms = {(recipe, source == "screening"), (proposal.recipe, source == "screening")}
        if forms & self._tried:
            return None
        # With no model in sight, a trial that is too slow beats none.
        if obstacle and not opening.alone:
            history.add_obstacle(recipe, obstacle)
            return None
        self._tried |= forms
        self._launched += 1
        launch = Launch(recipe, source, Evaluation(recipe, len(history.problem.splits)))
        # A grid is there to measure every point.
        prunes = self._scope.is_study and self._scope.prune and self._scope.sampler != "grid"
        if source == "search" and prunes and history.candidates():
            launch = self._on_next_rung(replace(launch, entry=self._halving.enter()))
        return self._limited(launch, opening)

    def _on_next_rung(self, launch: Launch) -> Launch:
        ladder = evaluations(launch.recipe, self._history.space, self._history.problem.splits)
        ahead = {rung: each for rung, each in ladder.items() if rung not in launch.curve}
        first = ahead[min(ahead)]
        rungs = tuple(rung for rung, each in ahead.items() if each == first)
        return replace(launch, evaluation=first, rungs=rungs)

    def _limited(self, launch: Launch, opening: _Opening) -> Launch:
        recipe, worker = launch.evaluation.recipe, self._pool.states[opening.slot]
        predicted = self._pool.costs.validating(
            recipe, worker, screening=launch.source == "screening", folds=launch.evaluation.folds
        )
        declared = all(self._history.space.catalog[name].cost for name in recipe.names)
        limit = self._budget.hang_limit(predicted, declared=declared, first=self._launched == 1)
        if not (launch.source == "search" and self._scope.is_study and self._history.candidates()):
            return replace(launch, limit=limit)
        overrun = self._budget.overrun_seconds() + self._pool.costs.loading(recipe, worker)
        return replace(launch, limit=limit, overrun=overrun)

    def _shrunk(
        self, whole: Recipe, source: Source, opening: _Opening
    ) -> tuple[Recipe, str | None]:
        """The fullest form that can be launched; or the quickest, and why even that cannot."""
        is_gamble = opening.alone or source == "search"
        usual = allowed = self._budget.trial_seconds(gamble=is_gamble)
        if self._scope.is_study:
            allowed = self._budget.study_seconds(sampled=source == "search")
        for recipe in ever_cheaper(whole, self._history.space, self._history.problem):
            if recipe != whole and (recipe, source == "screening") in self._tried:
                return recipe, None
            if not (obstacle := self._obstacle(recipe, source, opening, allowed)):
                return recipe, None
        if source != "search":
            # What cannot shrink to a study's small share still gets a planned trial's usual one.
            obstacle = self._obstacle(recipe, source, opening, usual)
        return recipe, obstacle

    def _obstacle(
        self, recipe: Recipe, source: Source, opening: _Opening, allowed: float
    ) -> str | None:
        costs, worker = self._pool.costs, self._pool.states[opening.slot]
        if costs.feature_bytes(recipe) > self._pool.feature_bytes:
            return "needed too much memory"
        after, screening = costs.after(recipe, worker), source == "screening"
        working = costs.validating(
            recipe, replace(after, cached=worker.cached), screening=screening
        )
        in_all = costs.validating(recipe, worker, screening=screening)
        in_all += 0 if screening else costs.refitting(recipe, after)
        fits = working <= allowed and _MARGIN * in_all <= opening.left
        return None if fits else "did not fit the budget"

    def _is_affordable(self, recipes: Sequence[Recipe]) -> bool:
        problem, costs = self._history.problem, self._pool.costs
        if len(problem.splits) > 1 or len(problem.y) <= GRAM_CASES:
            return True
        seconds = sum(costs.validating(recipe, WorkerState(started=True)) for recipe in recipes)
        return seconds <= self._budget.portfolio_seconds() * self._pool.workers.slots
