"""The interface of a task.

The engine sees a target as `y`, a number per case, and a prediction as `outputs`, an array of
(cases, width) whose rows can be averaged.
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
    """How well a model did on labelled cases. Each task adds its own fields, and `__str__`.

    Attributes:
        events: None, unless the cases are a log's rows. For each class, how many of its events were
            "found", "missed" and "invented".
        unlike_training: how many of the cases are marked as such.
        batch: in what way they differ from the training data as a whole; empty if they do not.
            Both are None in a summary that an earlier version wrote.
        seen_in_training: the share of the cases that are copies of training's, if any are.
    """

    cases: int
    events: Mapping[str, Mapping[str, int]] | None = None
    unlike_training: int | None = None
    batch: str | None = None
    seen_in_training: float | None = None

    @property
    def unit(self) -> str:
        return "case" if self.events is None else "row"

    def details(self) -> list[str]:
        """The tables that follow the scores on a terminal, as lines."""
        rows = [(*counts.values(), name) for name, counts in (self.events or {}).items()]
        header = ("Found", "Missed", "Invented", "Events of")
        return ["{:>6} {:>7} {:>9}  {}".format(*row) for row in (header, *rows) if rows]

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """The leading scores, by their names in a sentence."""

    def to_json(self) -> dict[str, Any]:
        optional = {field.name for field in fields(Scores)}
        return {k: v for k, v in asdict(self).items() if k not in optional or v is not None}


class Task(ABC):
    """A kind of target. An instance is a dataclass of what it learnt from the training labels.

    Attributes:
        name: as `--task` spells it.
        gram_protocol: what a head has if it can be validated from a Gram matrix.
        metrics: those that a user may choose, the default first.
        scores_type: what `scores` returns.
        category_labels: what one of its `categories` is called, and what all are.
        blends_by_precision: whether members are weighted by the inverse of their loss, and not by
            votes.
        needs_exact_gram: whether its heads' penalties are so small that single precision in a Gram
            matrix would show.
        classes: the labels, exactly as they were given; empty if the target is a number.
    """

    name: ClassVar[TaskName]
    has_classes: ClassVar[bool]
    gram_protocol: ClassVar[type]
    metrics: ClassVar[tuple[Metric, ...]]
    scores_type: ClassVar[type[Scores]]
    category_labels: ClassVar[tuple[str, str]]
    blends_by_precision: ClassVar[bool] = False
    needs_exact_gram: ClassVar[bool] = False
    classes: Array

    @classmethod
    @abstractmethod
    def of(cls, labels: Array) -> Self:
        """The task for these training labels."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The outputs per case."""

    @abstractmethod
    def identity(self) -> object:
        """Plain data that, with `y`, fixes the labels."""

    @abstractmethod
    def encode(self, labels: Array) -> Array:
        """Training labels as the `y` that components are fitted on."""

    @abstractmethod
    def strata(self, y: Array, groups: Ints | None = None) -> Ints:
        """A number per case, whose shares every split of these groups should keep."""

    @abstractmethod
    def categories(self, y: Array) -> tuple[Ints, list[str]]:
        """A few kinds of case to tell apart in a chart: each case's number, and their names."""

    @abstractmethod
    def targets(self, y: Array) -> Floats:
        """The outputs of a perfect model."""

    @abstractmethod
    def outputs(self, head: Any, X: Floats) -> Floats:
        """What a fitted head gives for its inputs. Raises a `ValueError` if that is unsound."""

    @abstractmethod
    def outputs_from_gram(
        self, head: Any, gram: Floats, y: Array, held_out: int, context: FitContext
    ) -> Floats:
        """The outputs for the last `held_out` cases of a Gram matrix, from a new head."""

    @abstractmethod
    def predictions(self, outputs: Floats) -> Array:
        """An answer per case, in the user's terms."""

    @abstractmethod
    def columns(self, outputs: Floats) -> Mapping[str, list[Any]]:
        """What `predict` writes after each case's id."""

    @abstractmethod
    def agrees(self, outputs: Floats, pooled: Floats) -> Mask:
        """Whether each replicate's own answer is the one that is given for its group."""

    @abstractmethod
    def scores(self, outputs: Floats, labels: Array) -> Scores:
        """The scores against new labels, as the user gave them."""

    def calibrated(self, outputs: Floats, y: Array, groups: Ints, optimism: float) -> Self:
        """The task for a model with these held-out outputs, which may say how far it errs.

        `optimism` is the factor by which choosing the members made their errors look smaller.
        """
        return self

    @property
    def class_names(self) -> list[str]:
        """The classes as text. A numeric target has none."""
        return [str(name) for name in self.classes.tolist()]

    def class_codes(self, y: Array) -> Ints:
        """Return each case's class, counted from 0. A numeric target counts as one class."""
        return y if self.has_classes else np.zeros(len(y), int)

    def baseline(self, y: Array) -> Floats:
        """The best constant guess under the default metric: one row of outputs."""
        return self.metric().best_constant(self.targets(y))

    def additive(self, outputs: Floats) -> Floats:
        """The outputs on a scale on which separate pieces of evidence add up."""
        return outputs

    def metric(self, name: str | None = None) -> Metric:
        """The metric of that name, or the default one."""
        for metric in self.metrics:
            if name in (None, metric.name):
                return metric
        raise unknown(f"{self.name} metric", str(name), (metric.name for metric in self.metrics))
