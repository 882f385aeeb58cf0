"""What a model knows of its training data, by which it reads new data and matches it to its own."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from automl_ts.arrays import Array, Floats
from automl_ts.data.axis import interpolated, match_coordinates, span, with_step
from automl_ts.data.conversion import as_floats, covariates_from_python, from_python, is_frame
from automl_ts.data.dataset import Dataset, Stream, numbered_channels, without_padding
from automl_ts.data.formats import as_texts
from automl_ts.data.labels import spell_as, with_bound_ids, with_targets_only, with_task
from automl_ts.data.reading import errors_naming, load_new
from automl_ts.data.roles import BY_ORDER, Roles
from automl_ts.data.vocabulary import name_key
from automl_ts.data.wording import Loss, counted, listed, warn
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


class Schema(BaseModel):
    """What a model knows of its training data, by which it reads and checks new data.

    Attributes:
        channels: the channels' names.
        length: the number of points in the longest case.
        axis: each point's coordinate.
        axis_name: what the axis measures.
        axis_unit: the axis's unit, if it is known.
        any_length: whether new cases may have other lengths.
        roles: how the training data was read.
        classes: the labels, whose spelling a new file's labels are given.
        envelopes: the extremes of each channel.
        task: what the labels ask for.
        shortest: the length of the shortest case. The earliest model files lack it.
        target_names: the name of each target, or nothing if a single target has no name.
        target_units: the unit of each target, where it is known.
        covariates: each covariate's name, and whether it is a "number" or a "category".
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: tuple[str, ...]
    length: int
    axis: tuple[float, ...]
    axis_name: str
    axis_unit: str = ""
    any_length: bool
    roles: Roles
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
        return self

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Return the schema of a training set."""
        lows, highs = dataset.extremes()
        classes, labels = dataset.classes, dataset.roles.labels or ""
        return cls(
            channels=dataset.channels,
            length=dataset.length,
            axis=tuple(dataset.axis.tolist()),
            axis_name=dataset.axis_name,
            any_length=bool(dataset.lengths.min() < dataset.length) or dataset.roles.has_step,
            # A model may be shared, so it keeps no path of the user's.
            roles=replace(
                dataset.roles,
                skip=(),
                labels=None if Path(labels).is_absolute() else labels or None,
            ),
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
            path: a file, a folder or a DataFrame.
            for_prediction: whether to leave any labels unread.
            given: any of the options `label`, `labels`, `sheet` and `header`, which override that.
        """
        with errors_naming(path):
            return self._conformed(self._cases(path, for_prediction, given), for_prediction)

    def read_stream(self, source: Any, *, for_prediction: bool = False, **given: Any) -> Stream:
        """Read a new log from a path, a DataFrame or (rows, channels). It need not have labels."""
        with errors_naming(source):
            stream = source
            if is_frame(source) or isinstance(source, str | os.PathLike):
                stream = load_new(source, self.roles, self.task, None, for_prediction, **given)
                warn(stream.notes)
            if isinstance(stream, Dataset):
                stream = Stream.of(self._with_task(stream, for_prediction))
            elif not isinstance(stream, Stream):
                stream = Stream.of_rows(as_floats(stream), self.roles)
            order = self._channel_order(stream.channels)
        if order is None:
            raise UserError(
                f"The log has {counted(len(stream.channels), 'channel')}, but the model was "
                f"trained on {len(self.channels)}. An array must be (rows, channels)."
            )
        stream = replace(stream, values=stream.values[:, order], channels=self.channels)
        if stream.targets is None or stream.classes.dtype.kind != "U":
            return stream
        spelt, codes = np.unique(spell_as(stream.classes, self.classes), return_inverse=True)
        return replace(stream, classes=spelt, targets=np.r_[codes, -1][stream.targets])

    def conform(
        self, X: Any, *, for_prediction: bool = False, covariates: Any = None, **given: Any
    ) -> Dataset:
        """Return new cases on the training data's channels and axis, or say how they differ."""
        heard = len(X.notes) if isinstance(X, Dataset) else 0
        if not isinstance(X, Dataset):
            X = self._cases(X, for_prediction, given) if is_frame(X) else from_python(X)
        if covariates is not None:
            X = replace(X, covariates=covariates_from_python(covariates, len(X), self.covariates))
        return self._conformed(X, for_prediction, heard)

    def _cases(self, source: Any, for_prediction: bool, given: dict[str, Any]) -> Dataset:
        axis = None if self.any_length else np.array(self.axis)
        data = load_new(source, self.roles, self.task, axis, for_prediction, **given)
        if isinstance(data, Stream):
            raise UserError("The model was trained on a stream, so this is read as one too.")
        return with_bound_ids(data)

    def _conformed(self, dataset: Dataset, for_prediction: bool, heard: int = 0) -> Dataset:
        """Match cases to the model, and warn of all but the first `heard` of their notes."""
        dataset = self._with_task(dataset, for_prediction)
        if (labels := dataset.labels) is not None and labels.dtype.kind == "U":
            labels = None if "" in labels else spell_as(labels, self.classes)
        if missing := [name for name in self.covariates if name not in dataset.covariates]:
            raise UserError(f"The model needs the covariates {listed(missing)}.")
        covariates = {
            name: _as_kind(dataset.covariates[name], kind, name)
            for name, kind in self.covariates.items()
        }
        if (order := self._channel_order(dataset.channels)) is None:
            raise self._wrong_shape(dataset)
        dataset = self._match_axis(
            replace(
                dataset,
                values=dataset.values[:, order],
                channels=self.channels,
                labels=labels,
                covariates=covariates,
            )
        )
        if self.any_length:
            dataset = without_padding(dataset)
        elif dataset.length == self.length:
            dataset = replace(dataset, lengths=np.full(len(dataset), self.length))
        else:
            raise self._wrong_shape(dataset)
        warn(dataset.notes[heard:])
        return dataset

    def _with_task(self, dataset: Dataset, for_prediction: bool) -> Dataset:
        return with_task(replace(dataset, labels=None) if for_prediction else dataset, self.task)

    def _channel_order(self, given: tuple[str, ...]) -> list[int] | slice | None:
        """Return where the model's channels are among those given, or None if too few or many.

        Channels that are in order give a slice, so that their values are not copied.
        """
        has_ignored = set(self.channels) < set(given) <= {*self.channels, *self.roles.ignored}
        is_numbered = any(own == numbered_channels(len(own)) for own in (self.channels, given))
        if given == self.channels or (is_numbered and not has_ignored):
            return slice(None) if len(given) == len(self.channels) else None
        if missing := [name for name in self.channels if name not in given]:
            raise UserError(
                f"The model needs the channels {listed(missing)}, but the data has {listed(given)}."
            )
        return [given.index(name) for name in self.channels]

    def _match_axis(self, dataset: Dataset) -> Dataset:
        """Put recordings on the model's step in time, and spectra on its coordinates."""
        if self.roles.has_step:
            return with_step(dataset, self.roles)
        if "position" in (self.axis_name, dataset.axis_name):
            return self._match_columns(dataset)
        if dataset.roles.has_step and dataset.length == self.length:
            return dataset
        ours, theirs = np.array(self.axis), dataset.axis
        axis = ours[: len(theirs)] if self.any_length else ours
        comparable = len({self.axis_unit, dataset.axis_unit} - {""}) < 2
        places, order = match_coordinates(axis, theirs), np.argsort(theirs, kind="stable")
        if comparable and places is not None:
            is_whole = self.any_length or len(axis) == len(theirs)
            if is_whole and np.array_equal(places, np.arange(len(axis))):
                return dataset
            values = dataset.values[:, :, places]
        elif (
            comparable
            and not self.any_length
            and (moved := interpolated(dataset.values[:, :, order], theirs[order], ours, 1))
            is not None
        ):
            self.roles.require("interpolate", "The spectra are on another grid than the model's")
            note = (
                f"Interpolated from {dataset.axis_name} {span(theirs)} to the model's {span(ours)}."
            )
            values, dataset = moved, dataset.noting(Loss(note))
        else:
            raise UserError(
                f"The model was trained on {self.axis_name} {span(ours, self.axis_unit)}, but this "
                f"data has {span(theirs, dataset.axis_unit)}. Measure it on an axis that covers "
                "the model's."
            )
        return replace(dataset, values=values, axis=axis, lengths=np.full(len(values), len(axis)))

    def _match_columns(self, dataset: Dataset) -> Dataset:
        """Order by name the columns of a wide table that was read without this schema."""
        ours, theirs = self.roles.signal, dataset.roles.signal
        if {self.roles.layout, dataset.roles.layout} != {"wide"} or self.any_length:
            return dataset
        if ours == theirs or len(ours) != self.length or len(theirs) != dataset.length:
            return dataset
        places = {name_key(name): place for place, name in enumerate(theirs)}
        if missing := [name for name in ours if name_key(name) not in places]:
            raise UserError(f"The model needs the columns {listed(missing)}.")
        order = [places[name_key(name)] for name in ours]
        roles = replace(dataset.roles, signal=ours)
        return replace(
            dataset, values=dataset.values[:, :, order], axis=np.array(self.axis), roles=roles
        )

    def _wrong_shape(self, dataset: Dataset) -> UserError:
        cases, channels, length = dataset.values.shape
        message = (
            f"The data was understood as {counted(cases, 'case')} × {counted(channels, 'channel')} "
            f"× {counted(length, 'point')}, but the model was trained on "
            f"{counted(len(self.channels), 'channel')} × {counted(self.length, 'point')}."
        )
        if length == len(self.channels) and (self.any_length or channels == self.length):
            message += " Time and channels seem to be swapped: pass X.transpose(0, 2, 1)."
        elif channels == 1 == len(self.channels) and cases == self.length:
            message += " Cases and time seem to be swapped: pass X.T."
        return UserError(message)


def _as_kind(column: Array, kind: str, name: str) -> Array:
    """Return a new covariate as numbers or as categories, whichever training had."""
    if kind == "category":
        return as_texts(column)
    try:
        return (
            np.where(column == "", "nan", column).astype(float)
            if column.dtype.kind == "U"
            else column
        )
    except ValueError as error:
        raise UserError(
            f"The covariate {name!r} must be numbers, as in training: {error}."
        ) from None


def read_further(training: Dataset | Stream, path: Any, labels: Any = None) -> Any:
    """Read test or validation cases as `training` was read, whose label table is `labels`.

    The table labels them only if they have no labels of their own and share no id with training.
    Cases that are merely numbered would otherwise be given the training cases' labels.
    """
    if isinstance(training, Stream):
        with errors_naming(path):
            return load_new(path, training.roles, training.task, None)
    schema = Schema.of(training)
    data = schema.read(path)
    is_new = training.roles.join_on != BY_ORDER and not np.isin(data.ids, training.ids).any()
    if data.labels is None and labels is not None and is_new:
        data = schema.read(path, labels=labels)
    return with_targets_only(data)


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
