"""What a search has found so far, and which components it has given up on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.selection import Selector, rule_for
from automl_ts.search.space import Space
from automl_ts.search.trial import Trial

_STRIKES, _REFIT_STRIKES = 3, 2  # The failures after which a component is given up on.
_LEAST_GAIN = 0.02  # The share by which the best loss must fall to count as progress.


@dataclass(frozen=True)
class Failure:
    """A trial or a refit that went wrong.

    Attributes:
        culprit: the component that raised the error; None after a crash or a hang.
        strikes: how much the failure counts against the components that are to blame.
    """

    recipe: Recipe
    error: str
    culprit: str | None = None
    strikes: int = 1

    def suspects(self, cleared: set[str]) -> set[str]:
        """Return the culprit, or else the recipe's components that have not worked elsewhere."""
        suspects = self.recipe.names - cleared
        # Before anything has worked, blaming them all might ban the only way to a model.
        return suspects & {self.culprit} or (suspects if cleared else set())


@dataclass(frozen=True)
class Culprits:
    """Components that have only ever failed, and often enough to be given up on.

    Those that always failed together form one set, since each may be sound without the others.
    """

    sets: tuple[set[str], ...] = ()

    @classmethod
    def of(cls, failures: Iterable[Failure], worked: Iterable[Recipe], strikes: int) -> Self:
        """Find the components that have this many strikes, and are in no recipe that worked."""
        cleared = {name for recipe in worked for name in recipe.names}
        against: dict[str, list[set[str]]] = {}
        for failure in failures:
            suspects = failure.suspects(cleared)
            for name in suspects:
                against.setdefault(name, []).extend([suspects] * failure.strikes)
        struck = (found for found in against.values() if len(found) >= strikes)
        return cls(tuple(set.intersection(*found) for found in struck))

    def are_in(self, recipe: Recipe) -> bool:
        """Return whether a recipe holds all the components of one of the sets."""
        return any(names <= recipe.names for names in self.sets)


class History:
    """A run's finished trials and refitted pipelines. Only its `add_` methods change it.

    Args:
        problem: the cases and folds.
        space: the recipes that the run may use.
        ensemble: whether the model blends several trials.
        trials, pipelines: what earlier commands left.

    Attributes:
        redo: the outdated trials that the run would still use, and has yet to run again.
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
        pinned = space.named if space.scope.is_pinned else None
        self._allows = cache(lambda r: (pinned is None or r in pinned) and space.allows(r))
        self._trials = [trial for trial in trials if trial.outcome != "outdated"]
        self._earlier, tried = len(self._trials), {trial.recipe for trial in self._trials}
        self.redo = [t for t in trials if t.recipe not in tried and self._allows(t.recipe)]
        self._pipelines = {p.recipe: p for p in pipelines if self._allows(p.recipe)}
        self._refit_failures: dict[Recipe, Failure] = {}
        self._obstacles: dict[str, str] = {}

    @property
    def trials(self) -> Sequence[Trial]:
        """All the trials that are not outdated."""
        return self._trials

    @property
    def recent(self) -> Sequence[Trial]:
        """The trials that have run since the search was started or last resumed.

        Only their failures count against a component, since earlier faults may have been mended.
        """
        return self._trials[self._earlier :]

    @property
    def count(self) -> int:
        """How many trials count toward the run's limit. A pinned run counts only its own."""
        if not self.space.scope.is_pinned:
            return len(self._trials)
        earlier = self._trials[: self._earlier]
        return len(self.recent) + sum(t.is_selectable and self._allows(t.recipe) for t in earlier)

    @property
    def pipelines(self) -> Mapping[Recipe, Pipeline]:
        """The recipes that have been fitted on all the training cases."""
        return self._pipelines

    @property
    def refit_errors(self) -> Mapping[Recipe, str]:
        """The recipes that could not be fitted on all the training cases, with the cause."""
        return {recipe: failure.error for recipe, failure in self._refit_failures.items()}

    def add_trial(self, trial: Trial) -> None:
        """Record a trial that has ended."""
        self._trials.append(trial)

    def add_pipeline(self, pipeline: Pipeline) -> None:
        """Record a refit that succeeded."""
        self._pipelines[pipeline.recipe] = pipeline

    def add_refit_failure(self, failure: Failure) -> None:
        """Record a refit that failed."""
        self._refit_failures[failure.recipe] = failure

    def add_obstacle(self, recipe: Recipe, reason: str) -> None:
        """Record why a recipe was not launched."""
        self._obstacles |= dict.fromkeys(recipe.names, reason)

    def candidates(self) -> list[Trial]:
        """Return the trials that may become members, one for each recipe."""
        # Until there is a model, any trial may be the one that gives it.
        unfit = self._unfit() if self._pipelines else Culprits()
        latest = {trial.recipe: trial for trial in self._trials if trial.is_selectable}
        return [
            trial
            for recipe, trial in latest.items()
            if self._allows(recipe) and not (recipe in self._refit_failures or unfit.are_in(recipe))
        ]

    def selector(self, *, refitted: bool = False) -> Selector | None:
        """Return a selector over the candidates, or the `refitted` ones; None if there are none."""
        trials = [t for t in self.candidates() if not refitted or t.recipe in self._pipelines]
        groups = self.problem.groups[self.problem.splits.scored]
        return Selector(trials, self.problem.scorer(), self.rule, groups) if trials else None

    def weights(self, *, refitted: bool = False) -> dict[Recipe, float]:
        """Return the recipes that would be the members now, the weightiest first."""
        selector = self.selector(refitted=refitted)
        return selector.members() if selector else {}

    def picked(self) -> list[Recipe]:
        """Return the recipes that would be the members now, without their weights."""
        return list(self.weights())

    def is_given_up(self, recipe: Recipe) -> bool:
        """Return whether a recipe has components that keep failing, in trials or in refits."""
        # A hang costs far more than an error does.
        failures = [
            Failure(t.recipe, str(t.error), t.culprit, 2 if t.outcome == "timed_out" else 1)
            for t in self.recent
            if t.outcome in ("failed", "timed_out")
        ]
        worked = (t.recipe for t in self._trials if t.outcome in ("complete", "pruned"))
        failing = Culprits.of(failures, worked, _STRIKES)
        return failing.are_in(recipe) or self._unfit().are_in(recipe)

    def suspicion(self, recipe: Recipe) -> int:
        """Return how often the recipe's components have been in a refit that failed."""
        return sum(len(recipe.names & failed.names) for failed in self._refit_failures)

    def skipped(self) -> dict[str, str]:
        """Return each component of the space that completed no trial, with the reason."""
        offered = [spec.name for specs in self.space.choices.values() for spec in specs]
        reasons = dict.fromkeys(offered, "was not reached before the search ended")
        reasons = {} if self.space.scope.recipe else reasons | self._obstacles | self.space.skipped
        for trial in self._trials:
            if trial.error:
                reasons |= dict.fromkeys(trial.recipe.names, f"never completed: {trial.error}")
        worked = [t.recipe for t in self._trials if t.outcome == "complete"] + list(self._pipelines)
        used = {name for recipe in worked for name in recipe.names}
        return {name: reason for name, reason in sorted(reasons.items()) if name not in used}

    def sampled_since_last_gain(self) -> list[Trial]:
        """Return this command's sampled trials that came after the best loss last fell."""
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
