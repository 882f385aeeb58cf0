"""Searches for the best model that one format can hold within its limits.

An Optuna study compares two kinds of candidate on the run's own folds: a blend of the run's best
portable trials, and a student that is distilled from the full model.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import optuna

from automl_ts.arrays import Floats
from automl_ts.deploy.distilling import Distiller
from automl_ts.deploy.exporting import Exporter
from automl_ts.errors import ComponentError, UserError
from automl_ts.model import Member, Model
from automl_ts.model.ensemble import with_shared_stages
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.portable import NotPortable, Portable
from automl_ts.plugin.registry import Registry
from automl_ts.run.finishing import with_intervals
from automl_ts.run.operating_point import Tuner
from automl_ts.run.result import Result, held_out_blend
from automl_ts.search.journal import new_study
from automl_ts.search.plan import read_portfolio
from automl_ts.search.trial import Trial
from automl_ts.validation.estimate import Estimate, estimate

PRICE_OF_SIZE = 0.01  # Twice the size must lower the loss by this share.
_MOST_MEMBERS, _BORROWED_RECIPES = 8, 2
_FITTED_CASES = 1000  # Enough for a student's extractors and scalers.
_LEAST_SHARE = 1 / 64
# Relative to the kept features' total variance, on which scale the best varies little with size.
_PENALTIES = {"classification": (3e-7, 1e-2), "regression": (1e-10, 1e-2)}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A portable model within the limits, with its held-out `outputs` and their `score`."""

    model: Model
    outputs: Floats
    score: float
    size: int
    is_student: bool

    @property
    def recipe(self) -> str:
        """The model's recipe, or for a blend each weight and recipe."""
        return recipe_of(self.model)


def recipe_of(model: Model) -> str:
    """Return a model's only recipe, or a line for each member with its weight."""
    if len(model.members) == 1:
        return str(model.members[0].pipeline.recipe)
    return "\n".join(f"{one.weight:.3f} × {one.pipeline.recipe}" for one in model.members)


class PortableSearch:
    """One search for a finished run.

    Args:
        result: the run, whose model is the teacher.
        registry: the components, and the recipes that plugins suggest for students.
        exporter: the format and its limits.
        listener: is given each candidate when it has been validated.
        reason: why the run's own model is not exported.

    Attributes:
        candidates: those that have been validated so far.
        full_estimate: the estimate of the run's own model.
    """

    def __init__(
        self,
        result: Result,
        registry: Registry,
        exporter: Exporter,
        listener: Callable[[Candidate], None],
        reason: str,
    ) -> None:
        teacher = held_out_blend(result.model, result.trials)
        if teacher is None or result.estimate is None:
            raise UserError(
                f"The model cannot be deployed: {reason}. A simpler one cannot be validated, "
                "because it was updated or no case was held out. Fit a recipe that the format can "
                'hold, such as --recipe "chemometric -> region -> pls", then update that run if '
                "need be, and deploy it."
            )
        self._teacher, self.full_estimate = teacher, result.estimate
        self.candidates: list[Candidate] = []
        self._result, self._problem, self._exporter = result, result.problem, exporter
        self._registry, self._listener, self._reason = registry, listener, reason
        self._fitter = Fitter(result.problem, registry.catalog, cache_bytes=2**27, device="cpu")
        self._distiller = Distiller(result.model, self._fitter)
        self._tuner = replace(Tuner.of(result.problem, result.settings), smoothed=result.smoothed)
        self._scorer = result.problem.scorer()
        self._penalties = _PENALTIES[result.problem.task.name]
        self._usual_penalty = math.sqrt(math.prod(self._penalties))
        self._most_features = cache(self._largest_student)
        self._members = list(islice(self._portable_trials(), _MOST_MEMBERS))
        self._recipes = {str(recipe): recipe for recipe in self._student_recipes()}

    def run(self, trials: int) -> tuple[Candidate, Estimate]:
        """Run the study, and return the best candidate that passes its check, with its estimate."""
        study = new_study(sampler=optuna.samplers.TPESampler(seed=self._problem.seed))
        for params in self._first_trials():
            study.enqueue_trial(params)
        for _ in range(trials if self._members or self._recipes else 0):
            cost = self._objective(trial := study.ask())
            study.tell(trial, cost, optuna.trial.TrialState.PRUNED if cost is None else None)
        reason = self._exporter.nearest_miss()
        for best in sorted(self.candidates, key=self._cost):
            expected, model = self._finished(best)
            try:
                self._exporter.verify({"": model}, is_student=best.is_student)
                return replace(best, model=model), expected
            except NotPortable as error:
                reason = f"the last that was tried failed, because {error}"
                self.candidates.remove(best)
        raise UserError(
            f"No model can be deployed as {self._exporter.format} within the limits: {reason}. "
            f"The run's own cannot, because {self._reason}."
            + " More --trials may find one."
            * (trials < len(list(self._first_trials())))
        )

    def _first_trials(self) -> Iterator[dict[str, object]]:
        """Yield the blends, then each student as large as it may be, then smaller students."""
        for count in {len(self._members), 1} if self._members else ():
            yield {"source": "trials", "members": count}
        for share in (1, 1 / 8):
            for name in self._recipes:
                yield {"source": name, "share": share, "penalty": self._usual_penalty}

    def _objective(self, trial: optuna.Trial) -> float | None:
        """Validate the trial's candidate. Return its cost, or None if it exceeds a limit."""
        sources = [*self._recipes, *["trials"] * bool(self._members)]
        if recipe := self._recipes.get(str(trial.suggest_categorical("source", sources))):
            share = trial.suggest_float("share", _LEAST_SHARE, 1, log=True)
            penalty = trial.suggest_float("penalty", *self._penalties, log=True)
            most = self._most_features(recipe)
            if not (count := math.ceil(share * most)):
                return None
            model = self._model_of([self._distiller.student(recipe, count, penalty)])
            outputs = self._distiller.validate(recipe, count, penalty, most)
        else:
            members = self._members[: trial.suggest_int("members", 1, len(self._members))]
            precisions = [1 / max(own.loss or 0, 1e-12) for own, _ in members]
            model = self._model_of([pipeline for _, pipeline in members], precisions)
            outputs = model.blended(np.asarray(own.outputs) for own, _ in members)
        if (size := self._exporter.size_within_limits(model)) is None:
            return None
        candidate = Candidate(model, outputs, self._score(outputs), size, recipe is not None)
        if all(candidate.recipe != other.recipe for other in self.candidates):
            self.candidates.append(candidate)
            self._listener(candidate)
        return self._cost(candidate)

    def _cost(self, candidate: Candidate, counts: Floats | None = None) -> float:
        """Return the teacher's squared error plus the candidate's distance from the teacher.

        That is the candidate's own squared error, less a term that is mostly luck on few cases.
        """
        targets = self._problem.task.targets(self._scorer.y)
        squares = (self._teacher - targets) ** 2 + (candidate.outputs - self._teacher) ** 2
        loss = np.nansum(squares, axis=1) @ self._scorer.shares(counts)
        return float(loss * (1 + PRICE_OF_SIZE) ** math.log2(candidate.size))

    def _score(self, outputs: Floats) -> float:
        """Return the held-out score, by the metric of the full model's estimate."""
        smoothed = self._result.smoothed(outputs)
        return self._tuner.scorer(smoothed, metric=self._tuner.headline).score(smoothed)

    def _finished(self, best: Candidate) -> tuple[Estimate, Model]:
        """Return the best candidate's estimate, and its model with a decision and intervals."""
        result, problem, metric = self._result, self._problem, self._tuner.headline
        own = estimate(
            lambda counts: min(self.candidates, key=lambda one: self._cost(one, counts)).outputs,
            self._scorer,
            problem.groups[problem.splits.scored],
            problem.seed,
            trials=10 * len(self.candidates),
            smoothed=result.smoothed,
            is_crossed=problem.splits.is_crossed,
            drifts=problem.dependence.drifts,
            tuning=lambda outputs, counts: self._tuner.scorer(outputs, counts, metric=metric),
        )
        # The teacher and the trials were chosen on these same folds, which the resampling above
        # cannot see. So the score is lowered by at least as much as the full model's was.
        inherited = best.score + self.full_estimate.value - self._score(self._teacher)
        own = own.shifted(min(own.value, inherited, key=metric.merit) - own.value, metric)
        task = with_intervals(problem, outputs := result.smoothed(best.outputs), own)
        return own, replace(best.model, task=task, decision=self._tuner.scorer(outputs).decision)

    def _model_of(self, pipelines: list[Pipeline], weights: Iterable[float] = (1.0,)) -> Model:
        shares = np.divide(weights := list(weights), sum(weights)).tolist()
        members = tuple(map(Member, with_shared_stages(pipelines), shares))
        return replace(self._result.model, members=members)

    def _portable_trials(self) -> Iterator[tuple[Trial, Pipeline]]:
        """Yield the run's trials that the format can hold, best first, each fitted on all cases.

        Of trials that gave the same answers, only the first is considered.
        """
        model, trials = self._result.model, sorted(self._result.trials, key=lambda one: one.rank)
        fitted = {member.pipeline.recipe: member.pipeline for member in model.members}
        answers: list[Floats] = []
        for trial in (one for one in trials if one.is_selectable):
            recipe, outputs = trial.recipe, np.asarray(trial.outputs)
            # A network would take as long to train again as the whole search does.
            is_quick = recipe in fitted or recipe.branches[0].extractor is not None
            is_new = not any(np.allclose(outputs, earlier, atol=1e-3) for earlier in answers)
            if is_quick and is_new and self._may_port(recipe):
                with suppress(NotPortable, ComponentError):
                    pipeline = fitted.get(recipe) or self._fitter.fit(recipe)
                    self._exporter.size_within_limits(self._model_of([pipeline]))
                    answers.append(outputs)
                    yield trial, pipeline

    def _student_recipes(self) -> Iterator[Recipe]:
        """Yield the recipes that students take features from: the plugins' and the run's best."""
        result, catalog = self._result, self._registry.catalog
        leader = max(result.model.weights, key=result.model.weights.__getitem__)
        covariates = max(recipe.covariates for recipe in result.model.weights)
        task, length = self._problem.task.name, self._window_of(leader)
        suggested = [
            replace(recipe, prepare=leader.prepare)
            for recipe in read_portfolio(self._registry, "portable_portfolio")
            if all(catalog[n].serves(task) and catalog[n].min_length < length for n in recipe.names)
            and not recipe.names & set(result.settings.scope.exclude)
        ]
        borrowed = [
            trial.recipe for trial, _ in self._members if trial.recipe.branches[0].extractor
        ]
        for recipe in [*suggested, *borrowed[:_BORROWED_RECIPES]]:
            cases = _FITTED_CASES if len(self._problem.y) > _FITTED_CASES else None
            prepare = replace(recipe.prepare, length="stretch", copies=None, cases=cases)
            head = suggested[0].head if suggested else recipe.head
            yield Recipe(
                recipe.branches,
                head,
                None,
                replace(prepare, target=leader.prepare.target),
                covariates,
            )

    def _largest_student(self, recipe: Recipe) -> int:
        """Return the most features that the limits allow, which may be none."""

        def is_too_large(count: int) -> bool:
            student = self._distiller.student(recipe, count, self._usual_penalty)
            return self._exporter.size_within_limits(self._model_of([student])) is None

        try:
            most = self._distiller.most_features(recipe)
            return (
                bisect_left(range(1, most), True, key=is_too_large) if is_too_large(most) else most
            )
        except (NotPortable, ComponentError):
            return 0

    def _window_of(self, recipe: Recipe) -> int:
        return recipe.prepare.window or self._problem.data.length

    def _may_port(self, recipe: Recipe) -> bool:
        """Tell, without fitting it, whether a recipe may be portable at the model's length."""
        catalog = self._registry.catalog
        return self._window_of(recipe) <= self._result.model.schema.length and all(
            name in catalog and issubclass(catalog[name].load(), Portable) for name in recipe.names
        )
