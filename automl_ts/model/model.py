"""A weighted ensemble of pipelines, which takes raw data."""

import logging
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import Dataset, Schema
from automl_ts.errors import UserError
from automl_ts.metrics import Scorer
from automl_ts.pipeline.fitted import Memo, Pipeline
from automl_ts.recipe import Recipe
from automl_ts.workers import resources

logger = logging.getLogger(__name__)

# Per batch of cases: the values held in all its series and features.
_BATCH_VALUES = 2**25


@dataclass(frozen=True, eq=False)
class Member:
    pipeline: Pipeline
    weight: float


@dataclass(frozen=True)
class Scores:
    """How well a model did on labelled cases."""

    accuracy: float
    balanced_accuracy: float
    log_loss: float
    cases: int

    @classmethod
    def of(cls, probabilities: Floats, y: Ints) -> Self:
        metrics = ("accuracy", "balanced_accuracy", "log_loss")
        accuracy, balanced, log_loss = (Scorer(name, y).score(probabilities) for name in metrics)
        return cls(accuracy, balanced, log_loss, len(y))

    def to_json(self) -> dict[str, float]:
        return asdict(self)


@dataclass(frozen=True, eq=False)
class Model:
    """What `fit` makes and `load` gives back.

    Its methods take a path, a `Dataset`, or anything that `AutoClassifier.fit` takes.

    Attributes:
        classes: the labels, exactly as they were given, in the order of the probabilities.
        schema: what new data is checked against.
        plugins: for each component in use, the distribution that provides it.
        probe: a few made-up cases. The model file stores each member's answers for them.
    """

    classes: Array
    members: tuple[Member, ...]
    schema: Schema
    plugins: dict[str, str]
    probe: Floats

    @property
    def weights(self) -> dict[Recipe, float]:
        """Each member's recipe, with its share of the model."""
        return {member.pipeline.recipe: member.weight for member in self.members}

    def read(self, source: Any) -> Dataset:
        """New data, read and checked as the training data was."""
        is_path = isinstance(source, str | PathLike)
        return self.schema.read(source) if is_path else self.schema.conform(source)

    def predict_proba(self, source: Any, *, jobs: int | None = None) -> Floats:
        """(cases, classes). Cases unlike the training data are named in a logged warning."""
        data = self.read(source)
        for sentence in self.schema.unusual(data):
            logger.warning("%s", sentence)
        for member in self.members:
            member.pipeline.use_threads(jobs or resources.cores())
        probabilities = np.zeros((len(data), len(self.classes)))
        size = self._batch_size(data)
        for start in range(0, len(data), size):
            rows = slice(start, start + size)
            batch: Dataset = data.take(rows)
            memo: Memo = {}
            for member in self.members:
                probabilities[rows] += member.weight * member.pipeline.predict_proba(batch, memo)
        return probabilities

    def predict(self, source: Any, *, jobs: int | None = None) -> Array:
        return np.asarray(self.classes[self.predict_proba(source, jobs=jobs).argmax(axis=1)])

    def evaluate(self, source: Any, *, jobs: int | None = None) -> Scores:
        """Scores on labelled data. A case of a class that the model never saw counts as wrong."""
        data = self.read(source)
        if data.labels is None:
            raise UserError("This data has no labels to score against. Use predict for it.")
        y = self._codes(data.labels)
        probabilities = self.predict_proba(data, jobs=jobs)
        unseen = max(0, int(y.max()) + 1 - len(self.classes))
        probabilities = np.pad(probabilities, ((0, 0), (0, unseen)))
        return Scores.of(probabilities, y)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. An earlier file at `path` survives if that fails."""
        from automl_ts.model.file import save

        save(self, path)

    def _codes(self, labels: Array) -> Array:
        # A file's labels are text, even if the model was fitted on numbers in Python.
        codes = {
            key: code
            for code, label in enumerate(self.classes.tolist())
            for key in (label, str(label))
        }
        given = [label if label in codes else str(label) for label in labels.tolist()]
        strangers = sorted(set(given) - codes.keys())
        if len(strangers) == len(set(given)):
            raise UserError(
                f"None of these labels ({', '.join(strangers[:5])}) is one of the model's classes "
                f"({', '.join(map(str, self.classes[:5]))})."
            )
        if strangers:
            logger.warning("The model never saw these classes: %s.", ", ".join(strangers))
        codes |= {label: len(self.classes) + i for i, label in enumerate(strangers)}
        return np.array([codes[label] for label in given])

    def _batch_size(self, data: Dataset) -> int:
        stages = {s.key: s for member in self.members for s in member.pipeline.stages()}.values()
        features = sum(len(s.estimator.mean_) for s in stages if s.name == "scale")
        series = len(data.channels) * max(data.length, self.schema.length) * len(stages)
        return max(1, min(4096, _BATCH_VALUES // (2 * features + series)))
