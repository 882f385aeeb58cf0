"""The interface of a task.

The engine sees a target as `y`, a number per case, and a prediction as `outputs`, an array of
(cases, width) whose rows can be averaged.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.errors import unknown
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.spec import TaskName
from automl_ts.tasks.metric import Metric


@dataclass(frozen=True, kw_only=True)
class Scores:
    """How well a model did on labelled cases. Each task adds its own fields, and `__str__`."""

    cases: int

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Task(ABC):
    """A kind of target. An instance is a dataclass of what it learnt from the training labels.

    Attributes:
        name: as `--task` spells it.
        gram_protocol: what a head has if it can be validated from a Gram matrix.
        metrics: those that a user may choose, the default first.
        scores_type: what `scores` returns.
        classes: the labels, exactly as they were given; empty if the target is a number.
    """

    name: ClassVar[TaskName]
    gram_protocol: ClassVar[type]
    metrics: ClassVar[tuple[Metric, ...]]
    scores_type: ClassVar[type[Scores]]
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
    def encode(self, labels: Array) -> Array:
        """Training labels as the `y` that components are fitted on."""

    @abstractmethod
    def strata(self, y: Array) -> Ints:
        """A number per case, whose shares every split should keep."""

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
    def scores(self, outputs: Floats, labels: Array) -> Scores:
        """The scores against new labels, as the user gave them."""

    def baseline(self, y: Array) -> Floats:
        """The best constant guess: one row of outputs."""
        guess: Floats = self.targets(y).mean(axis=0)
        return guess

    def metric(self, name: str | None = None) -> Metric:
        """The metric of that name, or the default one."""
        for metric in self.metrics:
            if name in (None, metric.name):
                return metric
        raise unknown(f"{self.name} metric", str(name), (metric.name for metric in self.metrics))
