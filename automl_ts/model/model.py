"""The model as its users meet it: raw data in, answers out."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.data import Dataset
from automl_ts.errors import UserError
from automl_ts.model.ensemble import Ensemble
from automl_ts.model.reading import read_model
from automl_ts.model.writing import write_model
from automl_ts.plugin.registry import Registry
from automl_ts.tasks import Scores

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Model(Ensemble):
    """What `fit` makes and `load` gives back.

    Its methods take a path, a `Dataset`, or anything that `AutoClassifier.fit` takes. Cases unlike
    the training data are named in a logged warning.
    """

    @property
    def classes(self) -> Array:
        """The labels, exactly as they were given, in the order of the probabilities."""
        return self.task.classes

    @property
    def plugins(self) -> dict[str, str]:
        """For each component in use, the distribution that provides it."""
        return {name: source.plugin for name, source in self.components.items()}

    def read(self, source: Any) -> Dataset:
        """New data, read and checked as the training data was."""
        is_path = isinstance(source, str | PathLike)
        return self.schema.read(source) if is_path else self.schema.conform(source)

    def predict(self, source: Any, *, jobs: int | None = None) -> Array:
        return self.task.predictions(self._checked_outputs(self.read(source), jobs))

    def predict_proba(self, source: Any, *, jobs: int | None = None) -> Floats:
        """(cases, classes)."""
        if not len(self.classes):
            raise UserError("This model predicts a number: use predict, or predict_interval.")
        return self._checked_outputs(self.read(source), jobs)

    def predict_interval(self, source: Any, *, jobs: int | None = None) -> Floats:
        """(cases, 2): the ends of each number's 95% prediction interval; NaN if it has none."""
        table = self.predict_table(source, jobs=jobs)
        if "low" not in table:
            raise UserError("This model predicts a class: use predict, or predict_proba.")
        return np.array([table["low"], table["high"]], dtype=float).T

    def predict_table(self, source: Any, *, jobs: int | None = None) -> dict[str, list[Any]]:
        """The columns that the command `predict` writes."""
        data = self.read(source)
        return {"id": data.ids.tolist(), **self.task.columns(self._checked_outputs(data, jobs))}

    def evaluate(self, source: Any, *, jobs: int | None = None) -> Scores:
        """Scores on labelled data."""
        data = self.read(source)
        if data.labels is None:
            raise UserError("This data has no labels to score against. Use predict for it.")
        return self.task.scores(self._checked_outputs(data, jobs), data.labels)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, or into a folder. An earlier file survives if that fails."""
        write_model(self, path)

    def _checked_outputs(self, data: Dataset, jobs: int | None) -> Floats:
        for sentence in self.schema.unusual(data):
            logger.warning("%s", sentence)
        return self.outputs(data, jobs)


def load(path: str | PathLike[str], plugins: Iterable[object] = ()) -> Model:
    """Read a model file, or the one in a run's folder. No code in it is run.

    Args:
        plugins: the unpackaged specs or hook objects that the model was fitted with.
    """
    return Model(**vars(read_model(path, Registry(plugins))))
