"""A scikit-learn scorer as a metric: by its name, or as `make_scorer` gives it.

scikit-learn is imported late, since predicting must not wait for it.
"""

import math
import re
import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.errors import UserError
from automl_ts.validation.class_metrics import positive_class
from automl_ts.validation.decision import Decision
from automl_ts.validation.losses import BrierScores, SquaredErrors
from automl_ts.validation.metric import Metric, significant, wilson

# How far a decision may move from the classes' training shares toward equal ones.
_BALANCES = (0.0, 0.5, 1.0)


def scorer_names() -> list[str]:
    from sklearn.metrics import get_scorer_names

    return list(get_scorer_names())


def scores_numbers(name: str) -> bool:
    """Whether a named scorer is for regression. scikit-learn lists both kinds as one."""
    return bool(re.fullmatch(r"r2|explained_variance|\w+_(error|deviance)(_score)?", name))


def name_of(scorer: str | Callable[..., float]) -> str:
    if isinstance(scorer, str):
        return scorer
    # The text of a function holds its address, which would keep its run from being resumed.
    return repr(scorer) if " at 0x" not in repr(scorer) else f"{_plain_name(scorer)}()"


def _plain_name(scorer: object) -> str:
    return getattr(scorer, "__name__", type(scorer).__name__)


def is_custom(name: str) -> bool:
    """Whether the name only describes a scorer that was given as an object."""
    return name.endswith(")")


@dataclass(frozen=True, eq=False)
class SklearnScorer(Metric):
    """Higher is better, as for every scorer. The scorer is shown stored outputs as an estimator."""

    least, most, most_resamples = -math.inf, math.inf, 50
    scorer: str | Callable[..., float]

    def __post_init__(self) -> None:
        vars(self).update(name=name_of(self.scorer), label=name_of(self.scorer))

    def score(self, outputs: Floats, y: Array, counts: Floats) -> float:
        from sklearn.metrics import get_scorer

        counts = self._completed(y, counts)
        rows = np.flatnonzero(counts)
        estimator, labels = self._shown(outputs[rows].astype(float), y[rows])
        weights = {"sample_weight": counts[rows]} if np.ptp(counts[rows]) else {}
        try:
            # A class may never be predicted, and scorers would warn of that in every resample.
            with warnings.catch_warnings(action="ignore"):
                score = get_scorer(self.scorer)(estimator, rows[:, None], labels, **weights)
        except Exception as error:
            raise UserError(f"The metric {self.name} cannot score this data: {error}") from error
        if not math.isfinite(score):
            raise UserError(f"The metric {self.name} gives {score} on this data. Choose another.")
        return float(score)

    def least_interval(
        self, value: float, chance: float, y: Array, groups: Ints
    ) -> tuple[float, float]:
        """Some share of new groups may be unlike any seen, and score as chance does."""
        unseen = wilson(0, len(np.unique(groups)))[1]
        return min(value, (1 - unseen) * value + unseen * chance), value

    def text(self, score: float) -> str:
        return significant(score, 3)

    def _completed(self, y: Array, counts: Floats) -> Floats:
        return counts

    @abstractmethod
    def _shown(self, outputs: Floats, y: Array) -> tuple[Any, Array]:
        """An estimator that gives these outputs, and the labels to score it against."""


@dataclass(frozen=True, eq=False)
class ClassScorer(SklearnScorer):
    """`labels` are what the scorer is shown for each class."""

    losses = BrierScores
    labels: Array | None = None

    def for_targets(self, classes: Array, y: Array, counts: Floats) -> Self:
        if isinstance(self.scorer, str) and len(classes) == 2:
            # A scorer such as f1 can be told no label but 1.
            classes = (np.arange(2) == positive_class(classes, y, counts)).astype(int)
        return replace(self, labels=classes)

    def tuned(self, decision: Decision, outputs: Floats, y: Array, counts: Floats) -> Decision:
        sizes = np.bincount(y, counts, outputs.shape[1])
        sizes = np.where(sizes > 0, sizes, sizes.max())
        decisions = [Decision(tuple((sizes**-b).tolist()) if b else None) for b in _BALANCES]
        return max(decisions, key=lambda one: self.score(one(outputs), y, counts))

    def _completed(self, y: Array, counts: Floats) -> Floats:
        """With a case of each class that a resample lacks, since some scorers need them all."""
        codes, firsts = np.unique(y, return_index=True)
        absent = firsts[np.bincount(y, counts)[codes] == 0]
        return np.where(np.isin(np.arange(len(y)), absent), counts[counts > 0].min(), counts)

    def _shown(self, outputs: Floats, y: Array) -> tuple[Any, Array]:
        from automl_ts.validation.stand_ins import StoredClassifier

        labels = np.asarray(self.labels)
        order, probabilities = np.argsort(labels), outputs / outputs.sum(axis=1, keepdims=True)
        predictions = labels[outputs.argmax(axis=1)]
        return StoredClassifier(labels[order], predictions, probabilities[:, order]), labels[y]


@dataclass(frozen=True, eq=False)
class NumberScorer(SklearnScorer):
    """`in_units` turns outputs into the target's units."""

    losses, chance_label = SquaredErrors, "predicting the mean"
    in_units: Callable[[Floats], Floats] = np.ravel

    def is_defined_on(self, y: Array) -> bool:
        return len(y) > 1

    def _shown(self, outputs: Floats, y: Array) -> tuple[Any, Array]:
        from automl_ts.validation.stand_ins import StoredRegressor

        return StoredRegressor(self.in_units(outputs)), self.in_units(y[:, None])
