"""Uses a scikit-learn scorer as a metric, given by its name or as `make_scorer` returns it.

scikit-learn is imported inside the functions, so that predicting does not wait for it.
"""

import math
import re
import warnings
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.errors import UserError
from automl_ts.validation.class_metrics import class_sizes, positive_class
from automl_ts.validation.decision import Decision, with_best_threshold
from automl_ts.validation.metric import BRIER_SCORE, SQUARED_ERROR, Metric, significant, wilson

# These count one kind of error only, so their best threshold would always give the same answer.
_ONE_SIDED = ("precision", "recall", "positive_likelihood_ratio", "neg_negative_likelihood_ratio")
_MOST_REPEATS = 20


def scorer_names() -> list[str]:
    """Return the names of all of scikit-learn's scorers."""
    from sklearn.metrics import get_scorer_names

    return list(get_scorer_names())


def scores_numbers(name: str) -> bool:
    """Return whether a named scorer is for regression, which scikit-learn does not record."""
    return bool(re.fullmatch(r"r2|explained_variance|\w+_(error|deviance)(_score)?", name))


def name_of(scorer: str | Callable[..., float]) -> str:
    """Return the name under which a run records its scorer."""
    if isinstance(scorer, str):
        return scorer
    # The text of a function holds its address, which would keep its run from being resumed.
    plain = getattr(scorer, "__name__", type(scorer).__name__)
    return f"{plain}()" if " at 0x" in repr(scorer) else repr(scorer)


def is_custom(name: str) -> bool:
    """Return whether the name describes a scorer that was given as an object."""
    return name.endswith(")")


@dataclass(frozen=True, eq=False)
class _StoredAnswers:
    """An estimator that repeats stored answers, because a scorer needs an estimator to ask."""

    predictions: Array
    classes_: Array | None = None
    probabilities: Floats | None = None

    def predict(self, X: Array) -> Array:
        return self.predictions

    def predict_proba(self, X: Array) -> Floats | None:
        return self.probabilities

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self.classes_ is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))


@dataclass(frozen=True, eq=False)
class SklearnScorer(Metric):
    """A metric that a scikit-learn `scorer` computes. As for every scorer, higher is better."""

    least, most, most_resamples = -math.inf, math.inf, 50
    scorer: str | Callable[..., float]

    def __post_init__(self) -> None:
        vars(self).update(name=name_of(self.scorer), label=name_of(self.scorer))

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        try:
            # A class may never be predicted, and scorers would warn of that in every resample.
            with warnings.catch_warnings(action="ignore"):
                score = self._weighted_score(outputs, y, counts)
        except Exception as error:
            raise UserError(f"The metric {self.name} cannot score this data: {error}") from error
        if not math.isfinite(score):
            raise UserError(f"The metric {self.name} gives {score} on this data. Choose another.")
        return score

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        """Allow for a share of new groups that are unlike any seen, and score as chance does."""
        unseen = wilson(0, len(np.unique(groups)))[1]
        return min(value, (1 - unseen) * value + unseen * chance), value

    def text(self, score: float) -> str:
        return significant(score, 3)

    def _weighted_score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        """Pass the counts as `sample_weight`, or repeat the cases if the scorer takes none."""
        from sklearn.metrics import get_scorer

        def score_of(rows: Ints, **weights: Floats) -> float:
            answers, labels = self._answers_and_labels(outputs[rows].astype(float), y[rows])
            return float(get_scorer(self.scorer)(answers, rows[:, None], labels, **weights))

        rows = np.flatnonzero(counts)
        if np.ptp(counts[rows]):
            with suppress(TypeError, ValueError):
                return score_of(rows, sample_weight=counts[rows])
        one_case = max(counts[rows].min(), counts[rows].mean() / _MOST_REPEATS)
        return score_of(np.repeat(rows, np.rint(counts[rows] / one_case).astype(int)))

    @abstractmethod
    def _answers_and_labels(self, outputs: Floats, y: Array) -> tuple[_StoredAnswers, Array]:
        """Return an estimator that gives these outputs, and the labels to score it against."""


@dataclass(frozen=True, eq=False)
class ClassScorer(SklearnScorer):
    """A scorer of classes. `labels` holds the label that it is shown for each class."""

    loss = BRIER_SCORE
    labels: Array | None = None

    def for_targets(self, classes: Array, y: Array, counts: Floats) -> Self:
        if isinstance(self.scorer, str) and len(classes) == 2:
            # A named scorer such as f1 always takes the label 1 as the positive class.
            classes = (np.arange(2) == positive_class(classes, y, counts)).astype(int)
        return replace(self, labels=classes)

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        # Some scorers need every class, so one case stands in for each that a resample lacks.
        codes, firsts = np.unique(y, return_index=True)
        completed = counts.astype(float)
        completed[firsts[np.bincount(y, counts)[codes] == 0]] = counts[counts > 0].min()
        return super().score(outputs, y, completed)

    def tuned(self, decision: Decision, outputs: Floats, y: Array, counts: Floats) -> Decision:
        """Choose the threshold between two classes, or else how far to balance the classes."""
        score = partial(self.score, y=y, counts=counts)
        if outputs.shape[1] == 2 and self.name not in _ONE_SIDED:
            return with_best_threshold(
                decision, int(np.argmax(np.asarray(self.labels))), outputs, score
            )
        sizes = class_sizes(y, counts, outputs.shape[1])
        balanced = (Decision(tuple((sizes**-power).tolist())) for power in (0.5, 1.0))
        return max([decision, *balanced], key=lambda one: score(one(outputs)))

    def _answers_and_labels(self, outputs: Floats, y: Array) -> tuple[_StoredAnswers, Array]:
        labels = np.asarray(self.labels)
        order, probabilities = np.argsort(labels), outputs / outputs.sum(axis=1, keepdims=True)
        predictions = labels[outputs.argmax(axis=1)]
        return _StoredAnswers(predictions, labels[order], probabilities[:, order]), labels[y]


@dataclass(frozen=True, eq=False)
class NumberScorer(SklearnScorer):
    """A scorer of numbers. `in_units` turns outputs into the target's own units."""

    loss, chance_label = SQUARED_ERROR, "predicting the mean"
    in_units: Callable[[Floats], Floats] = np.ravel

    def is_defined_on(self, y: Array) -> bool:
        return len(y) > 1

    def _answers_and_labels(self, outputs: Floats, y: Array) -> tuple[_StoredAnswers, Array]:
        predicted, measured = self.in_units(outputs), self.in_units(y[:, None])
        if re.search("log_error|deviance", self.name):
            # These take logarithms, so an answer of zero or less counts as the smallest target.
            smallest = measured[measured > 0].min(initial=max(measured.max(), 1e-12))
            predicted = np.where(predicted > 0, predicted, smallest)
        return _StoredAnswers(predicted), measured
