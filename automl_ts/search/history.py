"""What a search has found so far."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.failures import Culprits, Failure
from automl_ts.search.selection import Pick, Rule, Selector
from automl_ts.search.space import Space
from automl_ts.search.trial import Trial
from automl_ts.validation.splits import FOLDS

_STRIKES = 3
_REFIT_STRIKES = 2
_LEAST_GAIN = 0.02


def rule_for(problem: Problem, *, ensemble: bool) -> Rule:
    if not ensemble:
        return "cognition" if problem.splits.is_cognition else "best"
    # Forward selection on three or four subjects would fit those very subjects.
    return "average" if problem.units < FOLDS else "ensemble"


class History:
    """A run's trials and refitted pipelines. Only its `add_` methods change it.

    Args:
        trials, pipelines: what earlier commands left.

    Attributes:
        redo: the outdated trials in scope that have yet to be run again.
    """

    def __init__(
        self,
        problem: Problem,
        space: Space,
        *,
        ensemble: bool = True,
        trials: Sequence[Trial] = (),
        pipelines: Iterable[Pipeline] = (),
    ) -> None:
        self.problem, self.space = problem, space
        self.rule = rule_for(problem, ensemble=ensemble)
        self._allows = cache(space.allows)
        self._trials = [trial for trial in trials if trial.outcome != "outdated"]
        self._earlier, self._outdated = len(self._trials), len(trials) - len(self._trials)
        tried = {trial.recipe for trial in self._trials}
        self.redo = [t for t in trials if t.recipe not in tried and self._allows(t.recipe)]
        self._pipelines = {p.recipe: p for p in pipelines if space.allows(p.recipe)}
        self._refit_failures: dict[Recipe, Failure] = {}
        self._obstacles: dict[str, str] = {}

    @property
    def trials(self) -> Sequence[Trial]:
        """In the order in which they ended."""
        return self._trials

    @property
    def recent(self) -> Sequence[Trial]:
        """This command's trials. The faults of earlier ones may since have been mended."""
        return self._trials[self._earlier :]

    @property
    def next_number(self) -> int:
        return len(self._trials) + self._outdated

    @property
    def pipelines(self) -> Mapping[Recipe, Pipeline]:
        """The recipes that have been fitted on all the training cases."""
        return self._pipelines

    @property
    def refit_errors(self) -> Mapping[Recipe, str]:
        """The recipes that could not be, with the cause."""
        return {recipe: failure.error for recipe, failure in self._refit_failures.items()}

    def add_trial(self, trial: Trial) -> None:
        self._trials.append(trial)

    def add_pipeline(self, pipeline: Pipeline) -> None:
        self._pipelines[pipeline.recipe] = pipeline

    def add_refit_failure(self, failure: Failure) -> None:
        self._refit_failures[failure.recipe] = failure

    def add_obstacle(self, recipe: Recipe, reason: str) -> None:
        """Note why a recipe was not launched."""
        self._obstacles |= dict.fromkeys(recipe.names, reason)

    def candidates(self) -> list[Trial]:
        """The trials that may become members. A resumed run may hold some that are out of scope."""
        # Until there is a model, any trial may be the one that gives it.
        unfit = self._unfit() if self._pipelines else Culprits()
        return [
            trial
            for trial in self._trials
            if trial.is_selectable
            and self._allows(trial.recipe)
            and not unfit.are_in(trial.recipe)
            and trial.recipe not in self._refit_failures
        ]

    def selector(self, *, refitted: bool = False) -> Selector | None:
        """Over the candidates, or only those that are refitted; None if there are none."""
        trials = [t for t in self.candidates() if not refitted or t.recipe in self._pipelines]
        groups = self.problem.groups[self.problem.splits.scored]
        return Selector(trials, self.problem.scorer(), self.rule, groups) if trials else None

    def picks(self, *, refitted: bool = False) -> list[Pick]:
        selector = self.selector(refitted=refitted)
        return selector.picks() if selector else []

    def picked(self) -> list[Recipe]:
        return [pick.recipe for pick in self.picks()]

    def is_struck_out(self, recipe: Recipe) -> bool:
        """Whether it has components that keep failing in trials, or in refits."""
        # A hang costs far more than an error does.
        failures = [
            Failure(t.recipe, str(t.error), t.culprit, 2 if t.outcome == "timed_out" else 1)
            for t in self.recent
            if t.outcome in ("failed", "timed_out")
        ]
        worked = (t.recipe for t in self._trials if t.outcome == "complete" or t.curve)
        return Culprits.of(failures, worked, _STRIKES).are_in(recipe) or self._unfit().are_in(
            recipe
        )

    def suspicion(self, recipe: Recipe) -> int:
        """How often the recipe's components have been in a refit that failed."""
        return sum(len(recipe.names & failed.names) for failed in self._refit_failures)

    def skipped(self) -> dict[str, str]:
        """Every component in scope that completed no trial, with the reason."""
        reasons = {
            spec.name: "was not reached before the search ended"
            for specs in self.space.choices.values()
            for spec in specs
        }
        reasons |= self._obstacles | self.space.skipped
        for trial in self._trials:
            if trial.error:
                reasons |= dict.fromkeys(trial.recipe.names, f"never completed: {trial.error}")
        worked = [t.recipe for t in self._trials if t.outcome == "complete"] + list(self._pipelines)
        used = {name for recipe in worked for name in recipe.names}
        return {name: reason for name, reason in sorted(reasons.items()) if name not in used}

    def fruitless(self) -> list[Trial]:
        """This command's sampled trials that have followed the last gain."""
        best = float("inf")
        trials: list[Trial] = []
        for place, trial in enumerate(self._trials):
            loss = trial.rank[0] if trial.is_selectable else float("inf")
            if loss < (1 - _LEAST_GAIN) * best - _LEAST_GAIN**2:
                best, trials = loss, []
            elif trial.source == "search" and place >= self._earlier:
                trials.append(trial)
        return trials

    def _unfit(self) -> Culprits:
        return Culprits.of(self._refit_failures.values(), self._pipelines, _REFIT_STRIKES)
