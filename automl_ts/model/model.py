"""The model as its users meet it: raw data in, answers out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.data import Dataset
from automl_ts.data.roles import Roles
from automl_ts.errors import UserError, notify, unknown
from automl_ts.model.contents import Contents
from automl_ts.model.ensemble import Ensemble
from automl_ts.model.novelty.assessment import Assessment
from automl_ts.model.novelty.fingerprints import share_seen
from automl_ts.model.replicates import group_table
from automl_ts.model.writing import write_model
from automl_ts.plugin.registry import Registry
from automl_ts.validation import Scores

if TYPE_CHECKING:
    import pandas as pd

BY = ("case", "group", "segment", "window", "row")
_CANNOT_SLIDE = (
    "This model was not trained on recordings with times, so it cannot be slid along a log."
)


@dataclass(frozen=True, eq=False)
class Model(Ensemble):
    """What `fit` makes and `load` gives back.

    Its methods take a path, a `Dataset`, or anything that `AutoClassifier.fit` takes. Cases unlike
    the training data are named in a `NoticeWarning`. A model of streams takes a log instead: a
    path, a `Stream`, a DataFrame or an array of (rows, channels). It answers for each row.
    """

    @property
    def classes(self) -> Array:
        """The labels, exactly as they were given, in the order of the probabilities."""
        return self.task.classes

    @property
    def classes_(self) -> Array:
        """As in scikit-learn, a model of a number has no such attribute."""
        if not len(self.classes):
            raise AttributeError("This model predicts a number, and has no classes_.")
        return self.classes

    @property
    def n_features_in_(self) -> int:
        """The columns of signal: its points, or its channels if it has several or runs in rows."""
        schema = self.schema
        by_channel = len(schema.channels) > 1 or schema.roles.row_per_point
        return len(schema.roles.signal) or (len(schema.channels) if by_channel else schema.length)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if the training data had any."""
        if not self.schema.roles.signal:
            raise AttributeError("This model was fitted without the names of columns.")
        return np.array(self.schema.roles.signal, dtype=object)

    @property
    def plugins(self) -> dict[str, str]:
        """For each component in use, the distribution that provides it."""
        return {name: source.plugin for name, source in self.components.items()}

    def describe(self, plugins: Iterable[object] = ()) -> Contents:
        """What it expects and holds, as `automl-ts inspect MODEL` prints it."""
        return Contents(self, Registry(plugins).catalog)

    def read(
        self,
        source: Any,
        *,
        label: str | None = None,
        labels: Any = None,
        sheet: str | None = None,
        header: int | str | None = None,
    ) -> Any:
        """New data, read and checked as the training data was.

        The options are those of `automl_ts.read`, for a source that differs from that one in them.
        """
        given = {"label": label, "labels": labels, "sheet": sheet, "header": header}
        return self._read(source, for_prediction=False, **given)

    def predict(self, source: Any, *, jobs: int | None = None) -> Array:
        """Each case's class or number, computed on `jobs` cores; None for all."""
        return self.task.predictions(self._checked_outputs(source, jobs))

    def predict_proba(self, source: Any, *, jobs: int | None = None) -> Floats:
        """(cases, classes)."""
        if not len(self.classes):
            raise UserError("This model predicts a number: use predict, or predict_interval.")
        return self._checked_outputs(source, jobs)

    def predict_interval(self, source: Any, *, jobs: int | None = None) -> Floats:
        """(cases, 2): the ends of each number's 95% prediction interval; NaN if it has none."""
        table = self.task.columns(self._checked_outputs(source, jobs))
        if "low" not in table:
            raise UserError("This model predicts a class: use predict, or predict_proba.")
        return np.array([table["low"], table["high"]], dtype=float).T

    def predict_table(
        self,
        source: Any,
        *,
        by: str | None = None,
        jobs: int | None = None,
        sheet: str | None = None,
        header: int | str | None = None,
    ) -> dict[str, list[Any]]:
        """The columns that the command `predict` writes, with each answer's novelty and status.

        Args:
            by: a row for each "case" or "group" of replicates; or along a log for each "segment",
                "window" or "row". By default it is "case"; or for a model of streams "segment",
                and "row" if it predicts a number.
            sheet: as in `read`.
            header: as in `read`.
        """
        if by not in (None, *BY):
            raise unknown("unit to predict by", str(by), BY)
        if by not in (None, "case", "group"):
            raise UserError(_CANNOT_SLIDE)
        data = self._read(source, sheet=sheet, header=header)
        outputs = self.outputs(data, jobs)
        assessment = self._announced(data, outputs)
        if by == "group":
            return group_table(data, self.task, outputs, assessment)
        return {"id": data.ids.tolist(), **self.task.columns(outputs), **assessment.columns()}

    def predict_frame(
        self, source: Any, *, by: str | None = None, jobs: int | None = None
    ) -> "pd.DataFrame":
        """`predict_table` as a DataFrame. Cases from the rows of a DataFrame keep its index."""
        import pandas as pd

        frame = pd.DataFrame(self.predict_table(source, by=by, jobs=jobs))
        in_order = self.schema.roles.layout in ("array", "wide") and by in (None, "case")
        if in_order and isinstance(source, pd.DataFrame) and len(source) == len(frame):
            frame.index = source.index
        return frame

    def evaluate(self, source: Any, *, jobs: int | None = None) -> Scores:
        """Scores on labelled data. A log is scored by labelled row, and by event."""
        data = self.read(source)
        scores = self._scores(data, jobs)
        if seen := share_seen(data, self.fingerprints):
            notify(
                f"The score is not independent: {max(seen, 0.01):.0%} of these {scores.unit}s are "
                "copies of the training data. New data may score worse."
            )
        return replace(scores, seen_in_training=seen or None)

    def feed(self, *, jobs: int | None = 1) -> Any:
        """Begin a live log, to which chunks of any size can be pushed."""
        raise UserError(_CANNOT_SLIDE)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, or into a folder. An earlier file survives if that fails."""
        write_model(self, path)

    def _read(self, source: Any, *, for_prediction: bool = True, **given: Any) -> Any:
        if isinstance(source, str | PathLike):
            return self.schema.read(source, for_prediction=for_prediction, **given)
        return self.schema.conform(source, for_prediction=for_prediction, **given)

    def _scores(self, data: Dataset, jobs: int | None) -> Scores:
        if data.labels is None:
            raise no_labels(self.schema.roles)
        outputs = self.outputs(data, jobs)
        scores = self.task.scores(outputs, np.asarray(data.labels))
        assessment = self._named(data, outputs)
        marked = int(assessment.is_marked.sum())
        return replace(scores, unlike_training=marked, batch=assessment.verdict(_units(data)))

    def _checked_outputs(self, source: Any, jobs: int | None) -> Floats:
        data = self._read(source)
        outputs = self.outputs(data, jobs)
        self._announced(data, outputs)
        return outputs

    def _named(self, data: Dataset, outputs: Floats) -> Assessment:
        """The assessment, whose marked cases are named in warnings."""
        assessment = self.assess(data, outputs)
        for sentence in assessment.sentences(data.ids):
            notify(sentence)
        return assessment

    def _announced(self, data: Dataset, outputs: Floats) -> Assessment:
        """The same, with the verdict on the batch."""
        assessment = self._named(data, outputs)
        if verdict := assessment.verdict(_units(data)):
            notify(verdict)
        return assessment


def no_labels(roles: Roles) -> UserError:
    """Return the error for data that was to be scored, but has no labels."""
    found = "There are no labels to score against."
    if "{label}" in (roles.names or ""):
        found += f" Training had them in its names, as {roles.names!r}, which these do not match."
    elif roles.label:
        found += f" Training had them in {roles.label!r}, which is missing or not filled in here."
    return UserError(
        f"{found} Name their column with --label, or a table of them with --labels; or use predict."
    )


def _units(data: Dataset) -> int:
    """Replicates count once. A batch from one subject or day is still judged by its cases."""
    return len(np.unique(data.ids))
