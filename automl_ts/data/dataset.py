"""What reading gives: a Dataset of cases or a Stream of rows, and their building and storage."""

import json
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import TypeAdapter

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.atomic import replacing
from automl_ts.data.limits import check_shape
from automl_ts.data.questions import Question
from automl_ts.data.roles import Layout, Roles, migrated_roles
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName

TimeForm: TypeAlias = Literal["row", "number", "date", "clock"]

# The fields that have one item for each case, and those that hold named columns of such items.
_PER_CASE = ("values", "lengths", "labels", "ids", "groups", "weights")
_COLUMNS = ("covariates", "metadata")
# The fields that are stored as JSON.
_PLAIN = (
    *("axis_name", "axis_unit", "task", "channels", "notes", "target_names", "target_units"),
    *("dropped", "roles", "origin"),
)


@dataclass(frozen=True)
class Origin:
    """Where data was read from, so that a report can identify it.

    Attributes:
        name: the name of the file or folder, without the folders above it.
        sha256: the file's SHA-256 checksum. A folder's covers the names and bytes of its files.
    """

    name: str
    sha256: str


@dataclass(frozen=True, eq=False, kw_only=True)
class _Signals:
    """The fields that a Dataset and a Stream share. Each of them documents its own."""

    values: Floats
    ids: Array
    channels: tuple[str, ...]
    roles: Roles = field(default_factory=Roles)
    task: TaskName = "classification"
    groups: Array | None = None
    target_units: tuple[str, ...] = ()
    metadata: Mapping[str, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    origin: Origin | None = None
    question: Question | None = None

    def __len__(self) -> int:
        return len(self.values)

    def noting(self, *notes: str) -> Self:
        """Return the same data with more notes for the user."""
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset(_Signals):
    """Labelled or unlabelled cases on one shared axis, as `read` returns them.

    Attributes:
        values: (cases, channels, time). NaN marks a gap, and fills each case past its length.
        lengths: the number of positions in each case.
        labels: each case's class exactly as given, or for regression its value; or None.
            Several numeric targets have the shape (cases, targets), with NaN for blanks.
        ids: each case's name, as text.
        groups: cases that share a value stay in one fold. None makes each case its own group.
        channels: the channels' names.
        axis: each position's coordinate, in the user's units.
        axis_name: what the axis measures, such as "wavelength" or "position".
        notes: what was inferred or repaired in reading, in sentences for the user.
        roles: how the source was understood.
        task: "classification" or "regression".
        axis_unit: the axis's unit, if the source gives it.
        target_names: the name of each target. It is empty if a single target has no name.
        target_units: the unit of each of `target_names`, or "" if unknown. It may be empty.
        covariates: columns that the model uses beside the signal, with one value for each case.
            Numbers are floats with NaN for blanks, and categories are text with "" for blanks.
        metadata: the source's other columns and the levels of its paths, with one value for each
            case: floats, text or `datetime64`. The model never learns from them.
        dropped: the ids of the cases that the user asked to leave out.
        origin: the file or folder that was read, or None for data from Python.
        weights: each case's sample weight, or None if all are equal.
        question: the question to answer before fitting, if the source has rival targets.

    Example:
        >>> from automl_ts.data import as_dataset
        >>> data = as_dataset([[1, 2, 3], [4, 5]], ["a", "b"])
        >>> data.values.shape, data.lengths.tolist()
        ((2, 1, 3), [3, 2])
    """

    lengths: Ints
    axis: Floats
    axis_name: str = "position"
    axis_unit: str = ""
    labels: Array | None = None
    target_names: tuple[str, ...] = ()
    covariates: Mapping[str, Array] = field(default_factory=dict)
    weights: Floats | None = None

    @property
    def length(self) -> int:
        """The length of the longest case."""
        return int(self.values.shape[2])

    @property
    def classes(self) -> Array:
        """The distinct labels, sorted. Regression has none."""
        has_none = self.labels is None or self.task == "regression"
        return np.empty(0) if has_none else np.unique(np.asarray(self.labels))

    @property
    def acquisition(self) -> Ints:
        """The indices of the cases, in the order in which they were probably measured.

        That is the file's order, except in long tables and folders. There it is the natural order
        of the ids, so that shuffling rows changes nothing.
        """
        if self.roles.layout not in ("long", "folder"):
            return np.arange(len(self))
        ids = self.ids.tolist()
        return np.array(sorted(range(len(ids)), key=lambda case: natural_order(ids[case])))

    def extremes(self) -> tuple[Floats, Floats]:
        """Return the lowest and highest value of each case and channel, or NaN if it has none."""
        return np.fmin.reduce(self.values, axis=2), np.fmax.reduce(self.values, axis=2)

    def take(self, rows: Ints | slice) -> Self:
        """Return the cases at the indices `rows`."""
        taken: dict[str, Any] = {name: array[rows] for name, array in self._arrays().items()}
        for kind in _COLUMNS:
            taken[kind] = {name: column[rows] for name, column in getattr(self, kind).items()}
        return replace(self, **taken)

    def for_target(self, name: str) -> Self:
        """Return the same cases with just one of their several targets, whose blanks stay NaN."""
        place, roles = self.target_names.index(name), self.roles
        others = [other for other in self.target_names if other != name]
        return replace(
            self,
            labels=np.asarray(self.labels).reshape(len(self), -1)[:, place],
            target_names=(name,),
            target_units=self.target_units[place : place + 1],
            roles=replace(roles, label=name, ignored=(*roles.ignored, *others))
            if roles.label
            else roles,
        )

    def _arrays(self) -> dict[str, Array]:
        """Return the fields that have an item for each case, apart from those that are None."""
        return {name: array for name in _PER_CASE if (array := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False, kw_only=True)
class Stream(_Signals):
    """One or more recordings end to end, with the rows of the file and on no grid.

    Attributes:
        values: (rows, channels). NaN marks a gap.
        times: each row's time, which may repeat, jump or step back.
        time_form: what `times` are: row numbers from 0 within each recording, the file's own
            numbers, seconds since 1970 for dates, or seconds since the first midnight for a clock.
        starts: the first row of each recording, and then the number of rows.
        ids: each recording's name, as text.
        groups: recordings that share a value stay in one fold. None if there are no groups.
        targets: each row's index in `classes`, or -1 where it is unlabelled. For regression,
            its value or NaN. None if no row is labelled.
        classes: the distinct labels, sorted. Empty for regression.
        channels: the channels' names.
        task: what the targets ask for.
        notes: what was inferred or repaired in reading, in sentences for the user.
        roles: how the source was understood. Its `step` is the usual spacing of `times`.
        sources: each row's place in the source, if interleaved or unsorted rows were moved.
        time_values: each row's time exactly as the source has it, in the order of `values`. It is
            a pandas array: of text for dates and clock times in a text file, of numbers, or of
            dates with their zone. Index it with row numbers. None if there is no time column.
        metadata: the source's other columns and the levels of its paths that have one value for
            each recording: floats, text or `datetime64`. The model never learns from them.
        row_metadata: the other columns that vary within a recording, with one value for each row.
        target_units: the unit of a numeric target, if its name gives one.
        dropped: the ids of the recordings that the user asked to leave out.
        origin: the file or folder that was read, or None for data from Python.
        question: the question to answer before fitting, if the source has rival targets.
    """

    times: Floats
    time_form: TimeForm
    starts: Ints
    targets: Array | None = None
    classes: Array = field(default_factory=lambda: np.empty(0))
    sources: Ints | None = None
    time_values: Any = None
    row_metadata: Mapping[str, Array] = field(default_factory=dict)

    @property
    def lengths(self) -> Ints:
        """The number of rows in each recording."""
        return np.diff(self.starts)

    @classmethod
    def of(cls, recordings: Dataset) -> Self:
        """Join whole recordings end to end, giving each row its recording's target."""
        lengths, labels, step = recordings.lengths, recordings.labels, recordings.roles.step
        if labels is not None and recordings.task == "classification":
            labels = np.searchsorted(recordings.classes, labels)
        inside = np.arange(recordings.length) < lengths[:, np.newaxis]
        return cls(
            values=recordings.values.transpose(0, 2, 1)[inside],
            times=np.nonzero(inside)[1] * (step or 1.0),
            time_form="row" if step is None else "number",
            starts=np.r_[0, np.cumsum(lengths)],
            ids=recordings.ids,
            groups=recordings.groups,
            targets=None if labels is None else np.repeat(labels, lengths),
            classes=recordings.classes,
            channels=recordings.channels,
            roles=replace(recordings.roles, layout="stream", step=step or 1.0),
            task=recordings.task,
            notes=recordings.notes,
            metadata=recordings.metadata,
            target_units=recordings.target_units,
            dropped=recordings.dropped,
        )

    @classmethod
    def of_rows(cls, values: Floats, roles: Roles) -> Self:
        """Make one unlabelled recording from (rows, channels), or from a single channel's rows."""
        if values.ndim not in (1, 2) or np.isinf(values).any():
            raise UserError("A log must be (rows, channels) of finite numbers, or NaN for gaps.")
        values = values if values.ndim == 2 else values[:, np.newaxis]
        return cls(
            values=values,
            times=np.arange(len(values), dtype=np.float64),
            time_form="row",
            starts=np.array([0, len(values)]),
            ids=np.array(["1"]),
            channels=numbered_channels(values.shape[1]),
            roles=replace(roles, time=None, step=1.0),
        )

    def source_order(self) -> Ints:
        """Return the indices of the rows in the order in which the source had them."""
        return np.arange(len(self)) if self.sources is None else np.argsort(self.sources)

    def labelled(self) -> tuple[Ints, Array]:
        """Return the indices of the rows that have a label, and those labels."""
        targets: Array = np.empty(0, int) if self.targets is None else self.targets
        if not len(self.classes):
            return np.flatnonzero(~np.isnan(targets)), targets[~np.isnan(targets)]
        return np.flatnonzero(targets >= 0), self.classes[targets[targets >= 0]]


def natural_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """Return a key that sorts "scan 2" before "scan 10", alike on every platform."""
    parts = re.split(r"([0-9]+)", name.casefold())
    # Numbers are compared by their length and digits, since int() refuses very long ones.
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if place % 2 else part
        for place, part in enumerate(parts)
    ], name


def numbered_channels(count: int) -> tuple[str, ...]:
    """Return names for channels that have none."""
    return tuple(f"channel {number}" for number in range(1, count + 1))


def numbered_ids(count: int) -> Array:
    """Return ids for cases that have none: "1", "2" and so on."""
    return np.arange(1, count + 1).astype(f"U{len(str(count))}")


def from_array(values: Floats, layout: Layout = "array") -> Dataset:
    """Make unnamed, unlabelled cases from an array of (cases, channels, time)."""
    cases, channels, length = values.shape
    check_shape(cases, channels, length)
    if (infinite := np.isinf(values)).any():
        case, channel, point = np.unravel_index(infinite.argmax(), values.shape)
        raise UserError(
            f"Case {case + 1} has inf at point {point + 1} of channel {channel + 1}. "
            "Replace it with a number, or with NaN for a gap."
        )
    return Dataset(
        values=values,
        lengths=np.full(cases, length),
        ids=numbered_ids(cases),
        channels=numbered_channels(channels),
        axis=np.arange(length, dtype=np.float64),
        roles=Roles(layout),
    )


def from_cases(cases: Sequence[Sequence[Floats]], layout: Layout = "array") -> Dataset:
    """Make unnamed, unlabelled cases from their channels, which may differ in length."""
    channels = len(cases[0]) if cases else 0
    lengths = np.array([max(map(len, case), default=0) for case in cases], dtype=np.int64)
    for number, case in enumerate(cases, 1):
        if len(case) != channels:
            raise UserError(
                f"Case {number} has {len(case)} channels, but the first has {channels}. "
                "Each case is (channels, time): if time comes first, pass each as case.T."
            )
    check_shape(*(shape := (len(cases), channels, int(lengths.max(initial=0)))))
    if lengths.min() == 0:
        raise UserError(f"Case {lengths.argmin() + 1} has no values.")
    values = np.full(shape, np.nan)
    for row, case in zip(values, cases, strict=True):
        for padded, series in zip(row, case, strict=True):
            padded[: len(series)] = series
    return replace(from_array(values, layout), lengths=lengths)


def _observed_lengths(values: Array) -> Ints:
    """Return how far each case runs before only NaN is left. An empty case keeps its length."""
    return np.asarray(values.shape[2] - np.any(~np.isnan(values), axis=1)[:, ::-1].argmax(axis=1))


def without_padding(dataset: Dataset) -> Dataset:
    """End each case at its last value."""
    lengths = np.minimum(dataset.lengths, _observed_lengths(dataset.values))
    values = np.ascontiguousarray(dataset.values[:, :, : lengths.max()])
    return replace(dataset, values=values, lengths=lengths, axis=dataset.axis[: lengths.max()])


def settle_lengths(dataset: Dataset) -> Dataset:
    """Read NaN at the end of cases as padding if most cases differ in length, else as gaps."""
    if dataset.roles.has_step or dataset.roles.spectral:
        return dataset
    if dataset.lengths.min() == dataset.length:
        if not np.isnan(dataset.values[:, :, -1]).any():
            return dataset
        lengths = _observed_lengths(dataset.values)
        if np.mean(lengths == lengths.max()) > 0.5:
            return dataset
    return without_padding(dataset)


def fill_gaps(values: Floats, lengths: Ints) -> None:
    """Interpolate gaps in place, within each case's length. An empty series becomes 0."""
    inside = np.arange(values.shape[2]) < lengths[:, None, None]
    for case, channel in np.argwhere((np.isnan(values) & inside).any(axis=2)):
        series = values[case, channel, : lengths[case]]
        known = np.flatnonzero(~np.isnan(series))
        series[:] = np.interp(np.arange(len(series)), known, series[known]) if known.size else 0


def concatenate(first: Dataset, second: Dataset) -> Dataset:
    """Return the cases of `first` and then those of `second`, which conforms to its schema."""
    if first.channels != second.channels:
        raise UserError(f"The channels differ: {first.channels} and {second.channels}.")
    if (first.labels is None) != (second.labels is None):
        raise UserError("One set of cases has labels, and the other has none.")
    longer = max(first, second, key=lambda part: part.length)
    parts = []
    for name, part in (("first", first), ("second", second)):
        padding = ((0, 0), (0, 0), (0, longer.length - part.length))
        arrays = part._arrays() | {"values": np.pad(part.values, padding, constant_values=np.nan)}
        if first.groups is not None or second.groups is not None:
            # As text, 7 and "7" are one group. A case without a group gets its own.
            own = [f"<case {number} of the {name} set>" for number in range(1, len(part) + 1)]
            arrays["groups"] = np.asarray(arrays.get("groups", own)).astype(str)
        if first.weights is not None or second.weights is not None:
            arrays.setdefault("weights", np.ones(len(part)))
        parts.append(arrays)
    joined: dict[str, Any] = {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
    for kind in _COLUMNS:
        theirs = getattr(second, kind)
        joined[kind] = {
            name: np.concatenate([column, theirs[name]])
            for name, column in getattr(first, kind).items()
            if name in theirs and theirs[name].dtype.kind == column.dtype.kind
        }
    return replace(first, axis=longer.axis, **joined)


def save_dataset(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Write a Dataset atomically, as arrays and JSON in an npz file."""
    arrays: dict[str, Any] = dataset._arrays() | {"axis": dataset.axis}
    about = {name: getattr(dataset, name) for name in _PLAIN}
    for kind in _COLUMNS:
        about[kind] = list(columns := getattr(dataset, kind))
        arrays |= {f"{kind}_{place}": column for place, column in enumerate(columns.values())}
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, about=np.array(json.dumps(about, default=asdict).encode()), **arrays)


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Read a file that `save_dataset` wrote, in this version or an earlier one."""
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            about = json.loads(stored["about"].item())
            found = {name: stored[name] for name in (*_PER_CASE, "axis") if name in stored}
            for kind in _COLUMNS:
                names = enumerate(about.get(kind, ()))
                found[kind] = {name: stored[f"{kind}_{place}"] for place, name in names}
        for name in about.keys() & _PLAIN:
            found[name] = tuple(about[name]) if isinstance(about[name], list) else about[name]
        found["roles"] = TypeAdapter(Roles).validate_python(migrated_roles(about["roles"]))
        found["origin"] = Origin(**about["origin"]) if about.get("origin") else None
        return Dataset(**found)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} is not a saved data set, or is damaged. Restore it from a copy."
        ) from error
