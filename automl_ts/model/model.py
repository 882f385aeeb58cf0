"""The public class of a fitted model, which reads raw data and gives answers."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data import Dataset, Stream
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, notify, unknown
from automl_ts.model.contents import Contents, contents_of
from automl_ts.model.ensemble import Ensemble
from automl_ts.model.file import write_model
from automl_ts.model.novelty import OK, Assessment, case_hashes, share_seen
from automl_ts.plugin.registry import Registry
from automl_ts.plugin.splits import merge_groups
from automl_ts.validation import Metric, Scores, Task

if TYPE_CHECKING:
    import pandas as pd

ALONG_A_LOG = ("segment", "window", "row")
BY = ("case", "group", *ALONG_A_LOG)
DISAGREE = "replicates_disagree"
_CANNOT_SLIDE = (
    "This model was not trained on recordings with times, so it cannot be slid along a log."
)


@dataclass(frozen=True, eq=False)
class Model(Ensemble):
    """A fitted model, as `load` returns it and as `AutoClassifier.model_` holds it.

    Each method's `source` is a path, a `Dataset`, or anything that `AutoClassifier.fit` takes.
    Cases that are unlike the training data are named in a `NoticeWarning`. A model of a log takes
    a log instead, as a path, a `Stream`, a DataFrame or an array of (rows, channels), and answers
    for each row.

    `jobs` is the number of cores to use, or None for all. `covariates` gives the covariates of
    cases whose source does not hold them, in any form that `fit` takes.

    >>> from automl_ts import RecipeRegressor
    >>> y = np.linspace(10, 20, 30)
    >>> model = RecipeRegressor("region → pls").fit(np.outer(y, np.hanning(16)), y).model_
    >>> model.predict([15 * np.hanning(16)]).round(1)
    array([15.])
    """

    @property
    def classes(self) -> Array:
        """The labels, exactly as they were given, in the order of the probabilities."""
        return self.task.classes

    @property
    def classes_(self) -> Array:
        """The `classes`, under scikit-learn's name. A model of a number has no such attribute."""
        if not len(self.classes):
            raise AttributeError("This model predicts a number, and has no classes_.")
        return self.classes

    @property
    def n_features_in_(self) -> int:
        """The number of signal columns: the points of a case, or else its channels."""
        schema = self.schema
        by_channel = len(schema.channels) > 1 or schema.roles.row_per_point
        return len(schema.roles.signal) or (len(schema.channels) if by_channel else schema.length)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the signal columns, if the training data had any."""
        if not self.schema.roles.signal:
            raise AttributeError("This model was fitted without the names of columns.")
        return np.array(self.schema.roles.signal, dtype=object)

    @property
    def plugins(self) -> dict[str, str]:
        """The distribution that provides each component in use, by the name of the component."""
        return {name: source.plugin for name, source in self.components.items()}

    def describe(self, plugins: Iterable[object] = ()) -> Contents:
        """Return what the model expects and holds, as `automl-ts inspect MODEL` prints it."""
        return contents_of(self, Registry(plugins).catalog)

    def read(
        self,
        source: Any,
        *,
        label: str | None = None,
        labels: Any = None,
        sheet: str | None = None,
        header: int | str | None = None,
        covariates: Any = None,
    ) -> Any:
        """Read and check new data in the way that the training data was read.

        `label`, `labels`, `sheet` and `header` are the options of `automl_ts.read`. Give one only
        if this source differs in it from the training data.
        """
        given = {"label": label, "labels": labels, "sheet": sheet, "header": header}
        return self._read(self._with_covariates(covariates, source), for_prediction=False, **given)

    def predict(self, source: Any, *, jobs: int | None = None, covariates: Any = None) -> Array:
        """Return each case's class or number."""
        return self.task.predictions(self._outputs_for(source, jobs, covariates))

    def predict_proba(
        self, source: Any, *, jobs: int | None = None, covariates: Any = None
    ) -> Floats:
        """Return the probabilities as (cases, classes), in the order of `classes`."""
        if not len(self.classes):
            raise UserError("This model predicts a number: use predict, or predict_interval.")
        return self._outputs_for(source, jobs, covariates)

    def predict_interval(
        self, source: Any, *, jobs: int | None = None, covariates: Any = None
    ) -> Floats:
        """Return the ends of each 95% prediction interval as (cases, 2); NaN if there is none."""
        table = self.task.columns(self._outputs_for(source, jobs, covariates))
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
        """Return the columns that the command `predict` writes, novelty and status included.

        Args:
            source: the new cases.
            by: a row for each "case" or "group" of replicates; or along a log for each "segment",
                "window" or "row". By default it is "case"; or for a model of streams "segment",
                and "row" if it predicts a number.
            jobs: the cores to use, or None for all.
            sheet: the sheet of a workbook, as in `read`.
            header: the row of column names, as in `read`.
        """
        if by not in (None, *BY):
            raise unknown("unit to predict by", str(by), BY)
        answers = self._answer(self._read(source, by, sheet=sheet, header=header), jobs)
        return answers.warn().table(by)

    def predict_frame(
        self, source: Any, *, by: str | None = None, jobs: int | None = None, covariates: Any = None
    ) -> "pd.DataFrame":
        """Return `predict_table` as a DataFrame. Cases from a DataFrame's rows keep its index."""
        import pandas as pd

        frame = pd.DataFrame(
            self.predict_table(self._with_covariates(covariates, source), by=by, jobs=jobs)
        )
        in_order = self.schema.roles.layout in ("array", "wide") and by in (None, "case")
        if in_order and isinstance(source, pd.DataFrame) and len(source) == len(frame):
            frame.index = source.index
        return frame

    def evaluate(
        self,
        source: Any,
        *,
        jobs: int | None = None,
        covariates: Any = None,
        metric: Metric | None = None,
    ) -> Scores:
        """Return the scores on labelled data. A log is scored by labelled row, and by event.

        `metric` is one more to score by, such as a run's `result_.problem.metric`.
        """
        data = self.read(source, covariates=covariates)
        require_new_labels(data, self)
        scores = self._answer(data, jobs).warn(of_batch=False).scores(metric)
        if seen := share_seen(self._hashes(data), self.fingerprints):
            notify(
                f"The score is not independent: {max(seen, 0.01):.0%} of these {scores.unit}s are "
                "copies of the training data. New data may score worse."
            )
        return replace(scores, seen_in_training=seen or None)

    def feed(self, *, jobs: int | None = 1) -> Any:
        """Begin a live log, to which chunks of any size can be pushed."""
        raise UserError(_CANNOT_SLIDE)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, or into a folder, and check that it loads again.

        If that fails, this raises a `UserError`, and any earlier file is left as it was.
        """
        write_model({"": self}, path)

    def _with_covariates(self, covariates: Any, source: Any) -> Any:
        """Return a source together with covariates that were given beside it."""
        if covariates is None:
            return source
        if isinstance(source, str | PathLike):
            raise UserError("A file must hold its own covariates. Add them to it as columns.")
        return self.schema.conform(source, covariates=covariates)

    def _read(
        self, source: Any, by: str | None = None, *, for_prediction: bool = True, **given: Any
    ) -> Any:
        """Read a source in the form that suits answers `by` this unit."""
        if by in ALONG_A_LOG:
            raise UserError(_CANNOT_SLIDE)
        read = self.schema.read if isinstance(source, str | PathLike) else self.schema.conform
        return read(source, for_prediction=for_prediction, **given)

    def _answer(self, data: Any, jobs: int | None) -> "Answers":
        outputs = self.outputs(data, jobs)
        return Answers(data, self.task, outputs, self.assess(data, outputs))

    def _outputs_for(self, source: Any, jobs: int | None, covariates: Any) -> Floats:
        data = self._read(self._with_covariates(covariates, source))
        return self._answer(data, jobs).warn().in_order()

    def _hashes(self, data: Dataset) -> Ints:
        return case_hashes(data)


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's answers for some cases.

    Attributes:
        data: the `Dataset` of the cases. A subclass answers a log instead.
        task: the model's task.
        outputs: (answers, width), after the model's decision.
        assessment: how unlike the training data each answer's input is.
    """

    data: Any
    task: Task
    outputs: Floats
    assessment: Assessment

    def in_order(self) -> Floats:
        """Return the outputs for each case, in the order in which the source has them."""
        return self.outputs

    def table(self, by: str | None) -> dict[str, list[Any]]:
        """Return the columns that `predict` writes, for each "group", or else for each case."""
        if by == "group":
            return _group_table(self.data, self.task, self.outputs, self.assessment)
        answers = self.task.columns(self.outputs)
        return {"id": self.data.ids.tolist(), **answers, **self.assessment.columns()}

    def scores(self, metric: Metric | None) -> Scores:
        """Return the task's usual scores and, if they lack it, that by the `metric`."""
        rows, labels = self._labelled()
        scores = self.task.scores(self.outputs[rows], labels)
        if metric and not hasattr(scores, metric.name):
            with suppress(UserError):  # A user's scorer may be undefined on these cases.
                if np.isfinite(score := self.task.score(metric, self.outputs[rows], labels)):
                    scores = replace(scores, own_metric={metric.name: score})
        marked = int(self.assessment.is_marked[rows].sum())
        return replace(scores, unlike_training=marked, batch=self._verdict())

    def warn(self, *, of_batch: bool = True) -> Self:
        """Name in warnings what is unlike the training data, and whether the whole batch is."""
        for reason, marked in self.assessment.by_reason().items():
            if finding := self._finding(reason, marked):
                notify(f"Unlike the training data, {finding}.")
        if of_batch and (verdict := self._verdict()):
            notify(verdict)
        return self

    def _labelled(self) -> tuple[Ints, Array]:
        """Return the number of the answer to score against each label, and those labels."""
        return np.arange(len(self.data)), self.data.labels

    def _finding(self, reason: str, marked: Mask) -> str:
        """Return a clause that names the cases which are marked for one reason."""
        ids = self.data.ids[marked].tolist()
        verb = "has" if len(ids) == 1 else "have"
        return f"{counted(len(ids), 'case')} {verb} {reason}: {listed(ids)}"

    def _verdict(self) -> str:
        # Replicates share an id and count once, but cases from one subject or day do not.
        return self.assessment.verdict(len(np.unique(self.data.ids)))


def require_new_labels(data: Dataset | Stream, model: Model) -> None:
    """Refuse new data without labels, and say where the model's training data had them."""
    if (data.targets if isinstance(data, Stream) else data.labels) is not None:
        return
    roles, found = model.schema.roles, "There are no labels to score against."
    if "{label}" in (roles.names or ""):
        found += f" Training had them in its names, as {roles.names!r}, which these do not match."
    elif roles.label:
        found += f" Training had them in {roles.label!r}, which is missing or not filled in here."
    raise UserError(
        f"{found} Name their column with --label, or a table of them with --labels; or use predict."
    )


def _group_table(
    data: Dataset, task: Task, outputs: Floats, assessment: Assessment
) -> dict[str, list[Any]]:
    """Return a row for each group of replicates, with its mean answer and its worst novelty."""
    if data.groups is None and data.roles.id is None:
        raise UserError(
            "This data does not say which cases belong to one sample. Give it the group or id "
            "column that the training data had; in Python, pass as_dataset(X, groups=...)."
        )
    names = data.ids if data.groups is None else data.groups
    codes = merge_groups(names)
    sizes = np.bincount(codes)
    means = np.column_stack([np.bincount(codes, column) / sizes for column in outputs.T])
    agreeing = np.bincount(codes, task.agrees(outputs, means[codes])).astype(int)
    marks = assessment.columns(np.lexsort((assessment.novelty, codes))[sizes.cumsum() - 1])
    for group in np.flatnonzero(agreeing < sizes):
        if marks["status"][group] == OK:
            marks["status"][group] = DISAGREE
            marks["reason"][group] = f"{agreeing[group]} of its {sizes[group]} cases agree"
    ids = list(dict.fromkeys(names.tolist()))
    return {"id": ids, **task.columns(means), "cases": sizes.tolist(), **marks}
