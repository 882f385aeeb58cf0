"""What a model knows of its training data, and the checks on new data."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from automl_ts.arrays import Floats, Mask
from automl_ts.data.axis import match_coordinates, span
from automl_ts.data.dataset import Dataset
from automl_ts.data.grid import with_step
from automl_ts.data.groups import with_bound_ids
from automl_ts.data.labels import spell_as
from automl_ts.data.options import Options
from automl_ts.data.reading import read_new
from automl_ts.data.roles import Roles, TaskName
from automl_ts.data.series import as_floats, from_python, numbered_channels, without_padding
from automl_ts.data.sources import in_source, is_frame
from automl_ts.data.spectra import interpolated
from automl_ts.data.stream import Stream
from automl_ts.data.targets import with_targets_only, with_task
from automl_ts.data.wording import counted, listed, warn
from automl_ts.errors import UserError

# How many times beyond the training data's extremes a case must lie to be called unusual.
_FAR = 10.0
_FAR_LENGTH = 1.5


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
    """The shape, names and range of the training data.

    Attributes:
        channels: the channels' names.
        length: the length of the longest case.
        axis: each position's coordinate.
        axis_name: what the axis measures.
        any_length: whether new cases may have other lengths.
        roles: how the training source was understood.
        classes: the labels, whose spelling a new file's labels are given.
        envelopes: the extremes of each channel.
        task: what the labels ask for.
        axis_unit: the axis's unit, if the source gave it.
        shortest: the length of the shortest case. The earliest model files lack it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: tuple[str, ...]
    length: int
    axis: tuple[float, ...]
    axis_name: str
    any_length: bool
    roles: Roles
    classes: tuple[bool | int | float | str, ...]
    envelopes: tuple[Envelope, ...]
    task: TaskName = "classification"
    axis_unit: str = ""
    shortest: PositiveInt | None = None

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
        lows, highs = _extremes(dataset)
        classes = dataset.classes
        return cls(
            channels=dataset.channels,
            length=dataset.length,
            axis=tuple(dataset.axis.tolist()),
            axis_name=dataset.axis_name,
            any_length=bool(dataset.lengths.min() < dataset.length) or _is_recording(dataset.roles),
            roles=dataset.roles,
            classes=tuple(
                (classes if classes.dtype.kind in "biuf" else classes.astype(str)).tolist()
            ),
            envelopes=tuple(map(_envelope, lows.T, highs.T)),
            task=dataset.task,
            axis_unit=dataset.axis_unit,
            shortest=int(dataset.lengths.min()),
        )

    def read(self, path: Any, *, labels: Any = None) -> Dataset:
        """Read a new file as the training file was read. It need not have labels."""
        try:
            return self._conformed(self._new_cases(path, labels), heard=0)
        except UserError as error:
            raise in_source(path, error) from error

    def read_stream(self, source: Any, *, labels: Any = None) -> Stream:
        """A new log, from a path, a DataFrame or (rows, channels). It need not have labels."""
        try:
            stream = source if isinstance(source, Stream) else self._new_stream(source, labels)
            order = self._channel_order(stream.channels)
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

    def conform(self, X: Any) -> Dataset:
        """New cases with the training data's channels and axis, or an error that compares them."""
        if isinstance(X, Dataset):
            return self._conformed(X, heard=len(X.notes))
        return self._conformed(self._new_cases(X) if is_frame(X) else from_python(X), heard=0)

    def _new_cases(self, source: Any, labels: Any = None) -> Dataset:
        data = read_new(source, self.roles, self._options(labels))
        if isinstance(data, Stream):
            raise UserError("The model was trained on a stream, so this is read as one too.")
        return with_bound_ids(data)

    def _new_stream(self, source: Any, labels: Any) -> Stream:
        if isinstance(source, Dataset):
            return Stream.of(with_task(source, self.task))
        if is_frame(source) or isinstance(source, str | os.PathLike):
            data = read_new(source, self.roles, replace(self._options(labels), axis=None))
            warn(data.notes)
            return data if isinstance(data, Stream) else Stream.of(with_task(data, self.task))
        return Stream.of_rows(as_floats(source), self.roles)

    def _conformed(self, dataset: Dataset, heard: int) -> Dataset:
        dataset = with_task(dataset, self.task)
        if dataset.labels is not None and dataset.labels.dtype.kind == "U":
            dataset = replace(dataset, labels=spell_as(dataset.labels, self.classes))
        dataset = self._match_axis(self._match_channels(dataset))
        warn(dataset.notes[heard:])
        if self.any_length:
            return without_padding(dataset)
        if dataset.length != self.length:
            raise self._wrong_shape(dataset)
        return replace(dataset, lengths=np.full(len(dataset), self.length))

    def _options(self, labels: Any = None) -> Options:
        axis = None if self.any_length else np.array(self.axis)
        return Options(labels=labels, task=self.task, axis=axis, step=self.roles.step)

    def _channel_order(self, given: tuple[str, ...]) -> list[int] | None:
        """Where the model's channels are among those given, or None if their number is wrong."""
        if not (_are_named(self.channels) and _are_named(given)):
            return list(range(len(given))) if len(given) == len(self.channels) else None
        if missing := [name for name in self.channels if name not in given]:
            raise UserError(
                f"The model needs the channels {listed(missing)}, but the data has {listed(given)}."
            )
        return [given.index(name) for name in self.channels]

    def _match_channels(self, dataset: Dataset) -> Dataset:
        if (order := self._channel_order(dataset.channels)) is None:
            raise self._wrong_shape(dataset)
        if order != list(range(len(dataset.channels))):
            dataset = replace(dataset, values=dataset.values[:, order])
        return replace(dataset, channels=self.channels)

    def _match_axis(self, dataset: Dataset) -> Dataset:
        ours, theirs = np.array(self.axis), dataset.axis
        if self.roles.step is not None and dataset.roles.step is not None:
            return with_step(dataset, self.roles.step)
        if _is_recording(self.roles):
            return dataset
        if "position" in (self.axis_name, dataset.axis_name):
            return self._match_columns(dataset)
        if _is_recording(dataset.roles) and dataset.length == self.length:
            return dataset
        shared = min(len(ours), len(theirs)) if self.any_length else len(ours)
        units = self.axis_unit, dataset.axis_unit
        comparable = not all(units) or units[0] == units[1]
        places = match_coordinates(ours[:shared], theirs) if comparable else None
        if places is None:
            if comparable and not self.any_length and (moved := interpolated(dataset, ours)):
                return moved
            raise UserError(
                f"The model was trained on {self.axis_name} {span(ours, units[0])}, but this data "
                f"has {span(theirs, units[1])}. Measure it on an axis that covers the model's."
            )
        if np.array_equal(places, np.arange(shared)) and (self.any_length or shared == len(theirs)):
            return dataset
        lengths = np.full(len(dataset), shared)
        return replace(
            dataset, values=dataset.values[:, :, places], axis=ours[:shared], lengths=lengths
        )

    def _match_columns(self, dataset: Dataset) -> Dataset:
        """Order by name the columns of a wide table that was read without this schema."""
        ours, theirs = self.roles.signal, dataset.roles.signal
        if {self.roles.layout, dataset.roles.layout} != {"wide"} or self.any_length:
            return dataset
        if ours == theirs or len(ours) != self.length or len(theirs) != dataset.length:
            return dataset
        places = {name: place for place, name in enumerate(theirs)}
        if missing := [name for name in ours if name not in places]:
            raise UserError(f"The model needs the columns {listed(missing)}.")
        order = [places[name] for name in ours]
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

    def faults(self, dataset: Dataset, *, sizes: bool = True) -> dict[str, Mask]:
        """Each way in which a case can be unlike the training data, with the cases that are.

        Args:
            sizes: whether the size of the values counts. To some models it means nothing.
        """
        lows, highs = _extremes(dataset)
        shortest, lengths = self.shortest or self.length, dataset.lengths
        usual = shortest if self.shortest else f"longest, {self.length}"
        found = {f"far fewer points than training's {usual}": _FAR_LENGTH * lengths < shortest}
        if not _is_recording(self.roles):  # A long recording is judged in windows.
            found[f"far more points than training's {self.length}"] = (
                lengths > _FAR_LENGTH * self.length
            )
        for name, seen, low, high in zip(
            self.channels, self.envelopes, lows.T, highs.T, strict=True
        ):
            margin = _FAR / 2 * ((seen.high - seen.low) or abs(seen.high))
            size = np.maximum(abs(low), abs(high))
            flat = (low == high) & (seen.least_spread > 0) & (dataset.lengths > 1)
            where = f" in {name!r}" if len(self.channels) > 1 else ""
            trained = f"training's {seen.low:.4g} to {seen.high:.4g}"
            found[f"no values{where}"] = np.isnan(low) & seen.always_present
            found[f"a constant value{where}"] = flat
            if sizes:
                is_far = (low < seen.low - margin) | (high > seen.high + margin)
                found[f"values far outside {trained}{where}"] = is_far
                found[f"values far smaller than {trained}{where}"] = (
                    size * 2 * _FAR < seen.least_size
                )
        return found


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


def _is_recording(roles: Roles) -> bool:
    return roles.step is not None


def _are_named(channels: tuple[str, ...]) -> bool:
    return channels != numbered_channels(len(channels))


def _extremes(dataset: Dataset) -> tuple[Floats, Floats]:
    """The lowest and highest value of each case and channel; NaN where it has none."""
    return np.fmin.reduce(dataset.values, axis=2), np.fmax.reduce(dataset.values, axis=2)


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
