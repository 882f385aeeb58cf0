"""What a model knows of its training data, by which it reads new data."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from automl_ts.arrays import Floats
from automl_ts.data.dataset import Dataset
from automl_ts.data.groups import with_bound_ids
from automl_ts.data.labels import covariates_from_python, spell_as
from automl_ts.data.matching import Expected
from automl_ts.data.options import Options, header_row
from automl_ts.data.reading import read_new
from automl_ts.data.series import as_floats, from_python
from automl_ts.data.sources import in_source, is_frame
from automl_ts.data.stream import Stream
from automl_ts.data.targets import with_targets_only, with_task
from automl_ts.data.wording import counted, listed, warn
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName


class Envelope(BaseModel):
    """The extremes of one channel over the training cases.

    Attributes:
        low: the lowest value.
        high: the highest value.
        least_spread: the smallest range of values within one case.
        least_size: the smallest of the cases' largest magnitudes.
        always_present: whether every case had a value.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    low: float
    high: float
    least_spread: float
    least_size: float
    always_present: bool


class Schema(Expected):
    """What is expected of new data, with the training data's labels and range.

    Attributes:
        classes: the labels, whose spelling a new file's labels are given.
        envelopes: the extremes of each channel.
        task: what the labels ask for.
        shortest: the length of the shortest case. The earliest model files lack it.
        target_names: the name of each target, or nothing if a single target has no name.
        target_units: the unit of each target, where it is known.
        covariates: each covariate's name, and whether it is a "number" or a "category".
    """

    classes: tuple[bool | int | float | str, ...]
    envelopes: tuple[Envelope, ...]
    task: TaskName = "classification"
    shortest: PositiveInt | None = None
    target_names: tuple[str, ...] = ()
    target_units: tuple[str, ...] = ()
    covariates: dict[str, Literal["number", "category"]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if not (
            0 < self.length == len(self.axis) and 0 < len(self.channels) == len(self.envelopes)
        ):
            raise ValueError("the axis and envelopes do not match the length and channels")
        if self.roles.step is not None and not self.roles.step > 0:
            raise ValueError("the time step must be positive")
        return self

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """The schema of a training set."""
        lows, highs = dataset.extremes()
        classes = dataset.classes
        return cls(
            channels=dataset.channels,
            length=dataset.length,
            axis=tuple(dataset.axis.tolist()),
            axis_name=dataset.axis_name,
            any_length=bool(dataset.lengths.min() < dataset.length) or dataset.roles.has_step,
            roles=dataset.roles,
            classes=tuple(
                (classes if classes.dtype.kind in "biuf" else classes.astype(str)).tolist()
            ),
            envelopes=tuple(map(_envelope, lows.T, highs.T)),
            task=dataset.task,
            axis_unit=dataset.axis_unit,
            shortest=int(dataset.lengths.min()),
            target_names=dataset.target_names,
            target_units=dataset.target_units,
            covariates={
                name: "number" if column.dtype.kind == "f" else "category"
                for name, column in dataset.covariates.items()
            },
        )

    def read(self, path: Any, *, for_prediction: bool = False, **given: Any) -> Dataset:
        """Read a new file as the training file was read. It need not have labels.

        Args:
            given: any of the options `label`, `labels`, `sheet` and `header`, which override that.
        """
        options = self._options(for_prediction, **given)
        try:
            return self._conformed(self._new_cases(path, options), options, heard=0)
        except UserError as error:
            raise in_source(path, error) from error

    def read_stream(self, source: Any, *, for_prediction: bool = False, **given: Any) -> Stream:
        """A new log, from a path, a DataFrame or (rows, channels). It need not have labels."""
        try:
            stream = self._new_stream(source, self._options(for_prediction, **given))
            order = self.channel_order(stream.channels)
        except UserError as error:
            raise in_source(source, error) from error
        if order is None:
            raise UserError(
                f"The log has {counted(len(stream.channels), 'channel')}, but the model was "
                f"trained on {len(self.channels)}. An array must be (rows, channels)."
            )
        in_order = order == list(range(len(stream.channels)))
        values = stream.values if in_order else stream.values[:, order]
        return _spelt_as(replace(stream, values=values, channels=self.channels), self.classes)

    def conform(
        self, X: Any, *, for_prediction: bool = False, covariates: Any = None, **given: Any
    ) -> Dataset:
        """New cases with the training data's channels and axis, or an error that compares them."""
        options = self._options(for_prediction, **given)
        if isinstance(X, Dataset):
            cases, heard = X, len(X.notes)
        else:
            cases, heard = self._new_cases(X, options) if is_frame(X) else from_python(X), 0
        if covariates is not None:
            columns = covariates_from_python(covariates, len(cases))
            if not hasattr(covariates, "items") and len(columns) == len(self.covariates):
                columns = dict(zip(self.covariates, columns.values(), strict=True))
            cases = replace(cases, covariates=columns)
        return self._conformed(cases, options, heard)

    def _new_cases(self, source: Any, options: Options) -> Dataset:
        data = read_new(source, self.roles, options)
        if isinstance(data, Stream):
            raise UserError("The model was trained on a stream, so this is read as one too.")
        return with_bound_ids(data)

    def _new_stream(self, source: Any, options: Options) -> Stream:
        if is_frame(source) or isinstance(source, str | os.PathLike):
            source = read_new(source, self.roles, replace(options, axis=None))
            warn(source.notes)
        if isinstance(source, Dataset):
            return Stream.of(self._with_task(source, options))
        return (
            source if isinstance(source, Stream) else Stream.of_rows(as_floats(source), self.roles)
        )

    def _conformed(self, dataset: Dataset, options: Options, heard: int) -> Dataset:
        dataset = self._with_task(dataset, options)
        if dataset.labels is not None and dataset.labels.dtype.kind == "U":
            dataset = replace(dataset, labels=spell_as(dataset.labels, self.classes))
        if missing := [name for name in self.covariates if name not in dataset.covariates]:
            raise UserError(f"The model needs the covariates {listed(missing)}.")
        covariates = {name: dataset.covariates[name] for name in self.covariates}
        dataset = self.matched(replace(dataset, covariates=covariates))
        warn(dataset.notes[heard:])
        return dataset

    def _with_task(self, dataset: Dataset, options: Options) -> Dataset:
        labels = None if options.for_prediction else dataset.labels
        return with_task(replace(dataset, labels=labels), self.task)

    def _options(
        self, for_prediction: bool, header: int | str | None = None, **given: Any
    ) -> Options:
        return Options(
            **given,
            header=header_row(header),
            task=self.task,
            for_prediction=for_prediction,
            axis=None if self.any_length else np.array(self.axis),
            step=self.roles.step,
        )


def read_further(training: Dataset | Stream, path: Any, labels: Any = None) -> Any:
    """Test or cognition cases, read as `training` was, whose label table is `labels`.

    The table labels them only if they have no labels of their own and share no id with training.
    Cases that are merely numbered would otherwise be given the training cases' labels.
    """
    if isinstance(training, Stream):
        options = Options(task=training.task, step=training.roles.step)
        try:
            return read_new(path, training.roles, options)
        except UserError as error:
            raise in_source(path, error) from error
    schema = Schema.of(training)
    data = schema.read(path)
    if data.labels is None and labels is not None and not np.isin(data.ids, training.ids).any():
        data = schema.read(path, labels=labels)
    return with_targets_only(data)


def _spelt_as(stream: Stream, classes: Sequence[Any]) -> Stream:
    if stream.targets is None or stream.classes.dtype.kind != "U":
        return stream
    spelt, codes = np.unique(spell_as(stream.classes, classes), return_inverse=True)
    return replace(stream, classes=spelt, targets=np.r_[codes, -1][stream.targets])


def _envelope(lows: Floats, highs: Floats) -> Envelope:
    present = ~np.isnan(lows)
    lows, highs = (lows[present], highs[present]) if present.any() else (np.zeros(1), np.zeros(1))
    return Envelope(
        low=lows.min(),
        high=highs.max(),
        least_spread=min(float((highs / 2 - lows / 2).min()) * 2, np.finfo(float).max),
        least_size=np.maximum(abs(lows), abs(highs)).min(),
        always_present=bool(present.all()),
    )
