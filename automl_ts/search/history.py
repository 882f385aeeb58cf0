"""What a search has found so far, and which components it has given up on."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.jobs import Reply
from automl_ts.search.selection import Selector, rule_for
from automl_ts.search.space import Space
from automl_ts.search.trial import Trial

_STRIKES, _REFIT_STRIKES = 3, 2  # The failures after which a component is given up on.
_LEAST_GAIN = 0.02  # The share by which the best loss must fall to count as progress.


def culprits(
    failures: Iterable[tuple[Recipe, str | None]], worked: Iterable[Recipe], strikes: int
) -> list[set[str]]:
    """Return the components that have only ever failed, and often enough to be given up on.

    Those that always failed together form one set, since each may be sound without the others.

    Args:
        failures: each recipe that failed, with the component that raised the error. That is None
            after a crash or a hang.
        worked: the recipes that did not fail.
        strikes: how many failures a component must be suspected of.
    """
    cleared = {name for recipe in worked for name in recipe.names}
    against: dict[str, list[set[str]]] = {}
    for recipe, raiser in failures:
        unproven = recipe.names - cleared
        # Before anything has worked, blaming them all might ban the only way to a model.
        suspects = unproven & {raiser} or (unproven if cleared else set())
        for name in suspects:
            against.setdefault(name, []).append(suspects)
    return [set.intersection(*found) for found in against.values() if len(found) >= strikes]


class History:
    """A run's finished trials and refitted pipelines.

    Args:
        problem: the cases and folds.
        space: the recipes that the run may use.
        ensemble: whether the model blends several trials.
        trials, pipelines: what earlier commands left.

    Attributes:
        trials: all the trials that are not outdated.
        redo: the outdated trials that the run would still use, and has yet to run again.
        pipelines: the recipes that have been fitted on all the training cases.
        refit_failures: the recipes for which that went wrong.
        obstacles: for each component of a recipe that was not launched, the reason.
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
        self.trials = [trial for trial in trials if trial.outcome != "outdated"]
        self._earlier, tried = len(self.trials), {trial.recipe for trial in self.trials}
        self.redo = [t for t in trials if t.recipe not in tried and self._allows(t.recipe)]
        self.pipelines = {p.recipe: p for p in pipelines if self._allows(p.recipe)}
        self.refit_failures: dict[Recipe, Reply] = {}
        self.obstacles: dict[str, str] = {}

    @property
    def recent(self) -> Sequence[Trial]:
        """The trials that have run since the search was started or last resumed.

        Only their failures count against a component, since earlier faults may have been mended.
        """
        return self.trials[self._earlier :]

    @property
    def count(self) -> int:
        """How many trials count toward the run's limit. A pinned run counts only its own."""
        if not self.space.scope.is_pinned:
            return len(self.trials)
        earlier = self.trials[: self._earlier]
        return len(self.recent) + sum(t.is_selectable and self._allows(t.recipe) for t in earlier)

    @property
    def refit_errors(self) -> Mapping[Recipe, str]:
        """The recipes that could not be fitted on all the training cases, with the cause."""
        return {recipe: str(reply.error) for recipe, reply in self.refit_failures.items()}

    def validated(self) -> list[Trial]:
        """Return the trials that have held-out outputs, one for each recipe."""
        return list({trial.recipe: trial for trial in self.trials if trial.is_selectable}.values())

    def candidates(self) -> list[Trial]:
        """Return the validated trials that may become members."""
        # Until there is a model, any trial may be the one that gives it.
        unfit = self._unfit() if self.pipelines else []
        return [
            trial
            for trial in self.validated()
            if self._allows(trial.recipe)
            and trial.recipe not in self.refit_failures
            and not any(names <= trial.recipe.names for names in unfit)
        ]

    def refitted(self) -> list[Trial]:
        """Return the candidates that have been fitted on all the training cases."""
        return [trial for trial in self.candidates() if trial.recipe in self.pipelines]

    def selector(self, trials: Sequence[Trial]) -> Selector:
        """Return what chooses the members among one or more validated trials."""
        groups = self.problem.groups[self.problem.splits.scored]
        return Selector(trials, self.problem.scorer(), self.rule, groups)

    def weights(self, *, refitted: bool = False) -> dict[Recipe, float]:
        """Return the recipes that would be the members now, the weightiest first."""
        trials = self.refitted() if refitted else self.candidates()
        return self.selector(trials).members() if trials else {}

    def is_given_up(self, recipe: Recipe) -> bool:
        """Return whether a recipe has components that keep failing, in trials or in refits."""
        errors = [(t.recipe, t.culprit) for t in self.recent if t.outcome == "failed"]
        hangs = [(t.recipe, None) for t in self.recent if t.outcome == "timed_out"]
        worked = (t.recipe for t in self.trials if t.outcome in ("complete", "pruned"))
        # A hang counts twice, since it costs far more than an error does.
        failing = culprits([*errors, *hangs, *hangs], worked, _STRIKES)
        return any(names <= recipe.names for names in failing + self._unfit())

    def suspicion(self, recipe: Recipe) -> int:
        """Return how often the recipe's components have been in a refit that failed."""
        return sum(len(recipe.names & failed.names) for failed in self.refit_failures)

    def skipped(self) -> dict[str, str]:
        """Return each component of the space that completed no trial, with the reason."""
        offered = [spec.name for specs in self.space.choices.values() for spec in specs]
        reasons = dict.fromkeys(offered, "was not reached before the search ended")
        reasons = {} if self.space.scope.recipe else reasons | self.obstacles | self.space.skipped
        for trial in self.trials:
            if trial.error:
                reasons |= dict.fromkeys(trial.recipe.names, f"never completed: {trial.error}")
        worked = [t.recipe for t in self.trials if t.outcome == "complete"] + list(self.pipelines)
        used = {name for recipe in worked for name in recipe.names}
        return {name: reason for name, reason in sorted(reasons.items()) if name not in used}

    def sampled_since_last_gain(self) -> list[Trial]:
        """Return this command's sampled trials that came after the best loss last fell."""
        best = float("inf")
        trials: list[Trial] = []
        for place, trial in enumerate(self.trials):
            loss = trial.rank[0] if trial.is_selectable else float("inf")
            if loss < (1 - _LEAST_GAIN) * best - _LEAST_GAIN**2:
                best, trials = loss, []
            elif trial.source == "search" and place >= self._earlier:
                trials.append(trial)
        return trials

    def _unfit(self) -> list[set[str]]:
        """Return the sets of components that keep failing in refits."""
        failures = ((recipe, reply.culprit) for recipe, reply in self.refit_failures.items())
        return culprits(failures, self.pipelines, _REFIT_STRIKES)
