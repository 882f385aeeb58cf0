"""The interface between the engine and the kind of target that it predicts.

The engine sees a target as `y`, with one number per case, and a prediction as `outputs`, an array
of shape (cases, width) whose rows can be averaged. A task translates both to and from the user's
terms, so that no other code needs to know whether the target is a class or a number.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.errors import unknown
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.spec import TaskName
from automl_ts.validation.metric import Metric


@dataclass(frozen=True, kw_only=True)
class Scores(ABC):
    """How well a model did on labelled cases. Each task adds its own figures.

    Attributes:
        cases: how many cases were scored.
        events: for a log, how many of each class's events were "found", "missed" and "invented".
            It is None for whole cases.
        unlike_training: how many cases were marked as unlike the training data, if that is known.
        batch: a sentence on how the cases as a whole differ from the training data. It is empty
            if they do not, and None if that is not known.
        seen_in_training: the share of the cases that are copies of training cases, if any are.
        own_metric: the score by the run's metric, under its name, if no other figure gives that.
    """

    cases: int
    events: Mapping[str, Mapping[str, int]] | None = None
    unlike_training: int | None = None
    batch: str | None = None
    seen_in_training: float | None = None
    own_metric: Mapping[str, float] | None = None

    @property
    def unit(self) -> str:
        """The word for what was scored: "row" for a log, and otherwise "case"."""
        return "case" if self.events is None else "row"

    def details(self) -> list[str]:
        """Return the lines of the tables that a terminal shows below the scores."""
        rows = [(*counts.values(), name) for name, counts in (self.events or {}).items()]
        header = ("Found", "Missed", "Invented", "Events of")
        return ["{:>6} {:>7} {:>9}  {}".format(*row) for row in (header, *rows) if rows]

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """Return the main scores, under the names that a sentence would use."""

    def by(self, metric: str) -> float | None:
        """Return the score by the metric of this name, or None if it was not computed."""
        return (self.own_metric or {}).get(metric, getattr(self, metric, None))

    def to_json(self) -> dict[str, Any]:
        """Return the fields as plain data, without the shared ones that do not apply."""
        optional = {field.name for field in fields(Scores)}
        return {k: v for k, v in asdict(self).items() if k not in optional or v is not None}


class Task(ABC):
    """A kind of target. An instance is a dataclass of what was learnt from the training labels.

    Attributes:
        name: the task's name, as `--task` spells it.
        has_classes: whether the target is a class, and not a number.
        gram_protocol: the protocol of the heads that can be validated from a Gram matrix.
        metrics: the built-in metrics that a user may choose, with the default first.
        scores_type: the class that `scores` returns.
        category_labels: the words for one of the task's `categories`, and for all of them.
        needs_exact_gram: whether the heads use penalties so small that a Gram matrix must have
            double precision.
        classes: the labels exactly as they were given. It is empty for a numeric target.
    """

    name: ClassVar[TaskName]
    has_classes: ClassVar[bool]
    gram_protocol: ClassVar[type]
    metrics: ClassVar[tuple[Metric, ...]]
    scores_type: ClassVar[type[Scores]]
    category_labels: ClassVar[tuple[str, str]]
    needs_exact_gram: ClassVar[bool] = False
    classes: Array

    @classmethod
    @abstractmethod
    def of(cls, labels: Array) -> Self:
        """Return the task for these training labels."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of outputs per case."""

    @abstractmethod
    def identity(self) -> object:
        """Return plain data from which, together with `y`, the labels could be recovered."""

    @abstractmethod
    def encode(self, labels: Array) -> Array:
        """Turn training labels into the `y` that components are fitted on."""

    @abstractmethod
    def strata(self, y: Array, groups: Ints | None = None) -> Ints:
        """Return each case's stratum. Splits keep the strata in proportion."""

    @abstractmethod
    def categories(self, y: Array) -> tuple[Ints, list[str]]:
        """Sort the cases into a few kinds for a chart. Return their codes and the kinds' names."""

    @abstractmethod
    def targets(self, y: Array) -> Floats:
        """Return the outputs that a perfect model would give."""

    @abstractmethod
    def outputs(self, head: Any, X: Floats) -> Floats:
        """Return a fitted head's outputs for `X`. Raise a `ValueError` if they are not valid."""

    @abstractmethod
    def outputs_from_gram(
        self, head: Any, gram: Floats, y: Array, held_out: int, context: FitContext
    ) -> Floats:
        """Fit a head on a Gram matrix, and return its outputs for the last `held_out` cases."""

    @abstractmethod
    def predictions(self, outputs: Floats) -> Array:
        """Turn outputs into one answer per case, in the user's labels or units."""

    @abstractmethod
    def columns(self, outputs: Floats) -> Mapping[str, list[Any]]:
        """Return the columns that `predict` writes after each case's id."""

    @abstractmethod
    def agrees(self, outputs: Floats, pooled: Floats) -> Mask:
        """Return whether each replicate's own answer agrees with its group's `pooled` answer."""

    @abstractmethod
    def scores(self, outputs: Floats, labels: Array) -> Scores:
        """Score outputs against new labels, which are given in the user's terms."""

    def calibrated(self, outputs: Floats, y: Array, groups: Ints, optimism: float) -> Self:
        """Return the task with any prediction intervals fitted to these held-out outputs.

        `optimism` is the factor by which choosing the members made their errors look smaller.
        """
        return self

    def extrapolation(self, outputs: Floats) -> dict[str, Floats]:
        """Return, by reason, how far each answer lies beyond what training had. 1 is the limit."""
        return {}

    @property
    def class_names(self) -> list[str]:
        """The classes as text. A numeric target has none."""
        return [str(name) for name in self.classes.tolist()]

    def class_codes(self, y: Array) -> Ints:
        """Return each case's class, counted from 0. A numeric target counts as one class."""
        return y if self.has_classes else np.zeros(len(y), int)

    def score(self, metric: Metric, outputs: Floats, labels: Array) -> float:
        """Return any metric's value against new labels, which are given in the user's terms."""
        if (value := self.scores(outputs, labels).by(metric.name)) is not None:
            return value
        known = np.isin(labels, self.classes) if self.has_classes else ~np.isnan(labels)
        return metric.score(outputs[known], self.encode(labels[known]), np.ones(known.sum()))

    def additive(self, outputs: Floats) -> Floats:
        """Return the outputs on a scale on which separate pieces of evidence add up."""
        return outputs

    def metric(self, name: str | None = None) -> Metric:
        """Return the built-in metric of that name, or the default one."""
        for metric in self.metrics:
            if name in (None, metric.name):
                return metric
        raise unknown(f"{self.name} metric", str(name), (metric.name for metric in self.metrics))
