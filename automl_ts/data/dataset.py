"""The cases that every reader gives: building them from arrays, joining them and storing them."""

import json
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.atomic import replacing
from automl_ts.data.limits import check_shape
from automl_ts.data.questions import Question
from automl_ts.data.roles import Layout, Roles, migrated_roles
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName

# The fields that have one item for each case, and those that hold named columns of such items.
_PER_CASE = ("values", "lengths", "labels", "ids", "groups", "weights")
_COLUMNS = ("covariates", "metadata")
_TEXTS = ("axis_name", "axis_unit", "task")
_TUPLES = ("channels", "notes", "target_names", "target_units", "dropped")


@dataclass(frozen=True)
class Origin:
    """Where data was read from, so that a report can identify it.

    Attributes:
        name: the name of the file or folder, without the folders above it.
        sha256: the file's SHA-256 checksum. A folder's covers the names and bytes of its files.
    """

    name: str
    sha256: str


@dataclass(frozen=True, eq=False)
class Dataset:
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

    values: Floats
    lengths: Ints
    labels: Array | None
    ids: Array
    groups: Array | None
    channels: tuple[str, ...]
    axis: Floats
    axis_name: str = "position"
    notes: tuple[str, ...] = ()
    roles: Roles = field(default_factory=Roles)
    task: TaskName = "classification"
    axis_unit: str = ""
    target_names: tuple[str, ...] = ()
    target_units: tuple[str, ...] = ()
    covariates: Mapping[str, Array] = field(default_factory=dict)
    metadata: Mapping[str, Array] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    origin: Origin | None = None
    weights: Floats | None = None
    question: Question | None = None

    def __len__(self) -> int:
        return len(self.values)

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

    def noting(self, *notes: str) -> Self:
        """Return the same cases with more notes for the user."""
        return replace(self, notes=(*self.notes, *notes))

    def _arrays(self) -> dict[str, Array]:
        return {name: array for name in _PER_CASE if (array := getattr(self, name)) is not None}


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
        labels=None,
        ids=numbered_ids(cases),
        groups=None,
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
    about = {name: getattr(dataset, name) for name in (*_TEXTS, *_TUPLES)}
    about |= {"roles": asdict(dataset.roles), "origin": dataset.origin and asdict(dataset.origin)}
    for kind in _COLUMNS:
        about[kind] = list(columns := getattr(dataset, kind))
        arrays |= {f"{kind}_{place}": column for place, column in enumerate(columns.values())}
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, about=np.array(json.dumps(about).encode()), **arrays)


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Read a file that `save_dataset` wrote, in this version or an earlier one."""
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            about = json.loads(stored["about"].item())
            found: dict[str, Any] = {"labels": None, "groups": None}
            found |= {name: stored[name] for name in (*_PER_CASE, "axis") if name in stored}
            for kind in _COLUMNS:
                names = enumerate(about.get(kind, ()))
                found[kind] = {name: stored[f"{kind}_{place}"] for place, name in names}
        found |= {name: about[name] for name in _TEXTS if name in about}
        found |= {name: tuple(about[name]) for name in _TUPLES if name in about}
        return Dataset(
            roles=TypeAdapter(Roles).validate_python(migrated_roles(about["roles"])),
            origin=Origin(**about["origin"]) if about.get("origin") else None,
            **found,
        )
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} is not a saved data set, or is damaged. Restore it from a copy."
        ) from error
