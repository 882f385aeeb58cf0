"""Tunes a model's decision on its held-out answers, and says what its threshold will give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.wording import listed
from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.pipeline.problem import Problem
from automl_ts.run.held_out import blended
from automl_ts.run.result import OperatingPoint
from automl_ts.run.settings import Settings, parse_recall
from automl_ts.search.history import History
from automl_ts.search.trial import Trial
from automl_ts.validation import Metric, Scorer
from automl_ts.validation.class_metrics import Accuracy, Precision, Recall
from automl_ts.validation.decision import threshold_for
from automl_ts.validation.estimate import Estimate, estimate_for


@dataclass(frozen=True)
class Tuner:
    """Fits the decision that serves the metric, and any `recall` that is asked of a class."""

    problem: Problem
    code: int = 0
    recall: float | None = None
    smoothed: Callable[[Floats], Floats] = np.asarray

    @classmethod
    def of(cls, problem: Problem, settings: Settings) -> Self:
        """Refuses at once what could not be done after the search."""
        if problem.splits.folds:
            problem.scorer().chance()  # A user's scorer may not suit the data.
        if settings.recall is None:
            return cls(problem)
        label, recall = parse_recall(settings.recall)
        names = [str(name) for name in problem.task.classes.tolist()]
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
        """With the decision fitted to these outputs, when each case counts `counts` times."""
        scorer = self._plain
        y, weights = scorer.y, scorer.weights * scorer.counts(counts)
        decision = scorer.metric.tuned(scorer.decision, outputs, y, weights)
        if self.recall:
            threshold = threshold_for(self.recall, self.code, decision(outputs), y, weights)
            decision = replace(decision, threshold=threshold)
        return replace(scorer, decision=decision, metric=metric or scorer.metric)

    def tuned(self, model: Model, trials: Sequence[Trial]) -> Model:
        outputs = blended(model, trials)
        if outputs is None:
            return model
        return replace(model, decision=self.scorer(self.smoothed(outputs)).decision)

    def expected(
        self, model: Model, history: History
    ) -> tuple[Estimate | None, OperatingPoint | None]:
        """Each resample chooses its own members, and tunes its own decision."""

        def estimate(metric: Metric) -> Estimate | None:
            return estimate_for(model, history, partial(self.scorer, metric=metric), self.smoothed)

        metric, threshold = self.problem.metric, model.decision.threshold
        if not (self.recall and threshold):
            return estimate(metric), None
        recall, precision = estimate(Recall(self.code)), estimate(Precision(self.code))
        if not (recall and precision):
            return None, None
        label = str(model.classes[self.code])
        point = OperatingPoint(label, self.recall, threshold.share, recall, precision)
        # A threshold gives up accuracy on purpose, so that would call a good model a bad one.
        return precision if isinstance(metric, Accuracy) else estimate(metric), point

    @cached_property
    def _plain(self) -> Scorer:
        return self.problem.scorer()
