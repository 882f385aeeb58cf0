"""What a search has found so far."""

from collections.abc import Sequence

from automl_ts.metrics import Scorer
from automl_ts.pipeline.fitted import Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.recipe import Recipe
from automl_ts.search.blame import Culprits, Fault
from automl_ts.search.selection import Pick, Rule, Selector
from automl_ts.search.space import Space
from automl_ts.settings import Settings
from automl_ts.trial import Trial

_STRIKES = 3
_REFIT_STRIKES = 2
_LEAST_GAIN = 0.02


class Ledger:
    """A run's trials and refitted pipelines.

    Attributes:
        saving: whether the model will be written to a file.
        trials: in the order in which they ended.
        resumed_at: how many are from earlier commands. Their faults may since have been mended.
        pipelines: the recipes that have been fitted on all the training cases.
        refit_errors: the recipes that could not be, with the cause.
        passed_over: why a recipe with this component was not launched.
    """

    def __init__(
        self, problem: Problem, space: Space, settings: Settings, *, saving: bool = False
    ) -> None:
        self.problem, self.space = problem, space
        self.scorer = Scorer(settings.metric, problem.y[problem.folds.scored])
        alone: Rule = "cognition" if problem.folds.kind == "cognition" else "best"
        self.rule: Rule = "ensemble" if settings.ensemble else alone
        self.saving = saving
        self.trials: list[Trial] = []
        self.resumed_at = 0
        self.pipelines: dict[Recipe, Pipeline] = {}
        self.refit_errors: dict[Recipe, str] = {}
        self.passed_over: dict[str, str] = {}
        self._in_scope: dict[Trial, bool] = {}

    def candidates(self) -> list[Trial]:
        """The trials that may become members. A resumed run may hold some that are out of scope."""
        for trial in self.trials:
            if trial not in self._in_scope:
                self._in_scope[trial] = self.space.allows(trial.recipe)
        # Until there is a model, any trial may be the one that gives it.
        unfit = self._unfit() if self.pipelines else Culprits()
        return [
            trial
            for trial in self.trials
            if trial.is_selectable
            and not unfit.are_in(trial.recipe)
            and self._in_scope[trial]
            and trial.recipe not in self.refit_errors
        ]

    def selector(self, trials: Sequence[Trial] | None = None) -> Selector:
        return Selector(self.candidates() if trials is None else trials, self.scorer, self.rule)

    def picks(self) -> list[Pick]:
        return self.selector().picks() if self.candidates() else []

    def picked(self) -> list[Recipe]:
        return [pick.recipe for pick in self.picks()]

    def is_struck_out(self, recipe: Recipe) -> bool:
        """Whether it has components that keep failing in trials, or in refits."""
        # A hang costs far more than an error does.
        faults = [
            Fault(trial.recipe, str(trial.error), 2 if trial.outcome == "timed_out" else 1)
            for trial in self.trials[self.resumed_at :]
            if trial.outcome in ("failed", "timed_out")
        ]
        worked = (trial.recipe for trial in self.trials if trial.outcome == "complete")
        return Culprits.of(faults, worked, _STRIKES).are_in(recipe) or self._unfit().are_in(recipe)

    def suspicion(self, recipe: Recipe) -> int:
        """How often the recipe's components have been in a refit that failed."""
        return sum(len(recipe.names & failed.names) for failed in self.refit_errors)

    def skipped(self) -> dict[str, str]:
        """Every component in scope that completed no trial, with the reason."""
        reasons = {
            spec.name: "was not reached before the search ended"
            for specs in self.space.choices.values()
            for spec in specs
        }
        reasons |= self.passed_over | self.space.skipped
        for trial in self.trials:
            if trial.error:
                reasons |= dict.fromkeys(trial.recipe.names, f"never completed: {trial.error}")
        worked = [t.recipe for t in self.trials if t.outcome == "complete"] + list(self.pipelines)
        used = {name for recipe in worked for name in recipe.names}
        return {name: reason for name, reason in sorted(reasons.items()) if name not in used}

    def fruitless(self) -> list[Trial]:
        """This command's sampled trials that have followed the last gain."""
        best = float("inf")
        trials: list[Trial] = []
        for trial in self.trials:
            loss = trial.rank[0] if trial.is_selectable else float("inf")
            if loss < (1 - _LEAST_GAIN) * best - _LEAST_GAIN**2:
                best, trials = loss, []
            elif trial.source == "search" and trial.number >= self.resumed_at:
                trials.append(trial)
        return trials

    def _unfit(self) -> Culprits:
        faults = (Fault(recipe, error) for recipe, error in self.refit_errors.items())
        return Culprits.of(faults, self.pipelines, _REFIT_STRIKES)
