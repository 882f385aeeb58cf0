"""Tunes a model's decision on its held-out outputs, and estimates how the model will score."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.wording import listed
from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.pipeline.problem import Problem
from automl_ts.run.result import OperatingPoint
from automl_ts.run.settings import Settings, parse_recall
from automl_ts.search.history import History
from automl_ts.search.selection import Selector
from automl_ts.validation import Metric, Scorer
from automl_ts.validation.class_metrics import Accuracy, Precision, Recall
from automl_ts.validation.decision import threshold_for
from automl_ts.validation.estimate import Estimate, Tuning, estimate


@dataclass(frozen=True)
class Tuner:
    """Fits the decision that suits a run's metric.

    Attributes:
        problem: the run's cases, metric and splits.
        code: the class whose recall the user has set, counted from 0.
        recall: the recall that the user asked for, if any.
        smoothed: what the model does to its blended outputs, as a model of a log does.
    """

    problem: Problem
    code: int = 0
    recall: float | None = None
    smoothed: Callable[[Floats], Floats] = np.asarray

    @classmethod
    def of(cls, problem: Problem, settings: Settings) -> Self:
        """Return a run's tuner, or refuse a metric or recall that cannot work."""
        if problem.splits.folds:
            problem.scorer().chance()  # A user's scorer may not suit the data.
        if settings.recall is None:
            return cls(problem)
        label, recall = parse_recall(settings.recall)
        names = problem.task.class_names
        if not names:
            raise UserError("A recall can be asked of a class, but this target is a number.")
        if label not in names:
            raise UserError(f"The recall names {label!r}, but the classes are {listed(names, 20)}.")
        if names.index(label) not in problem.y[problem.splits.scored]:
            raise UserError(f"No case of {label!r} can be held out, so its recall cannot be set.")
        return cls(problem, names.index(label), recall)

    def scorer(
        self, outputs: Floats, counts: Floats | None = None, *, metric: Metric | None = None
    ) -> Scorer:
        """Return a scorer whose decision is fitted to these outputs, with these counts of cases."""
        scorer = self._plain
        y, weights = scorer.y, scorer.weights * scorer.counts(counts)
        decision = scorer.metric.tuned(scorer.decision, outputs, y, weights)
        if self.recall:
            decision = replace(decision, threshold=None)
            threshold = threshold_for(self.recall, self.code, decision(outputs), y, weights)
            decision = replace(decision, threshold=threshold)
        return replace(scorer, decision=decision, metric=metric or scorer.metric)

    def expected(
        self, model: Model, history: History
    ) -> tuple[Estimate | None, OperatingPoint | None]:
        """Return the model's estimate and, if a recall was set, its recall and precision."""

        def estimate_of(metric: Metric) -> Estimate | None:
            return estimate_for(model, history, partial(self.scorer, metric=metric), self.smoothed)

        if not (self.recall and (threshold := model.decision.threshold)):
            return estimate_of(self.problem.metric), None
        recall, precision = estimate_of(Recall(self.code)), estimate_of(Precision(self.code))
        if not (recall and precision):
            return None, None
        label = str(model.classes[self.code])
        point = OperatingPoint(label, self.recall, threshold.share, recall, precision)
        return estimate_of(self.headline), point

    @property
    def headline(self) -> Metric:
        """The metric of the model's estimate."""
        # A threshold gives up accuracy on purpose, so that would call a good model a bad one.
        is_traded = self.recall and isinstance(self.problem.metric, Accuracy)
        return Precision(self.code) if is_traded else self.problem.metric

    @cached_property
    def _plain(self) -> Scorer:
        return self.problem.scorer()


def estimate_for(
    model: Model,
    history: History,
    tuning: Tuning | None = None,
    smoothed: Callable[[Floats], Floats] = np.asarray,
) -> Estimate | None:
    """Estimate a model's score, as the lowest for any set of trials that it was chosen among.

    A smaller set may itself have been chosen by its scores: the user may have narrowed the space or
    named a recipe after seeing them, and the best trials are refitted first.
    """
    problem, choices = history.problem, [history.candidates()]
    if len(history.validated()) > len(history.candidates()):
        choices.append(history.validated())
    if history.weights().keys() != model.weights.keys():
        choices.append(history.refitted())

    def estimate_by(selector: Selector) -> Estimate:
        return estimate(
            lambda counts: selector.blend(selector.weights(counts)),
            selector.scorer,
            selector.groups,
            problem.seed,
            trials=len(selector.outputs),
            smoothed=smoothed,
            is_crossed=problem.splits.is_crossed,
            drifts=problem.dependence.drifts,
            sampled=float(np.mean([trial.source == "search" for trial in selector.trials])),
            tuning=tuning,
        )

    estimates = (estimate_by(history.selector(trials)) for trials in choices if trials)
    return min(estimates, key=lambda one: problem.metric.merit(one.value), default=None)
