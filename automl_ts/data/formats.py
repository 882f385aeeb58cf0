"""Reads the formats that hold arrays and not tables: NumPy's, and those that plugins add."""

import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.data.axis import in_order, on_grid, on_shared_axis, within
from automl_ts.data.conversion import from_python, one_for_each_case, with_orientation_checked
from automl_ts.data.dataset import Dataset, from_array, from_cases, numbered_channels
from automl_ts.data.files import NPY, ZIP, EmptyFile, ids_of, opened, parsing_as
from automl_ts.data.labels import plain_spelling
from automl_ts.data.limits import check_bytes, check_shape, check_values
from automl_ts.data.roles import FILE, Roles
from automl_ts.data.wording import Loss, listed
from automl_ts.errors import UserError
from automl_ts.plugin.readers import Measurement, Reader, Request
from automl_ts.plugin.registry import Registry

_SIGNATURE_BYTES = 512
_LABELS = ("y", "labels", "label", "target", "arr_1")
# The names under which an npz file may hold each field of a Dataset.
_DECLARED = {"labels": _LABELS, "ids": ("ids", "id"), "groups": ("groups", "group")}


@dataclass(frozen=True, eq=False)
class Parsed:
    """Cases whose format says where their values are.

    Attributes:
        dataset: the cases, with any labels and groups that the format itself declares.
        columns: other facts by name, with one value for each case.
        paths: each case's file, in a folder.
        label: the one of `columns` that the format declares to be the target.
    """

    dataset: Dataset
    columns: Mapping[str, Any] = field(default_factory=dict)
    paths: Array | None = None
    label: str | None = None

    @property
    def is_bare(self) -> bool:
        """Whether no column or path describes the cases, so that no table library is needed."""
        return not self.columns and self.paths is None


class Formats:
    """The installed readers. Finding them takes a moment, so one of these serves a whole folder."""

    def __init__(self) -> None:
        self._readers = Registry().readers

    def reader_for(self, path: Path) -> Reader | None:
        """Return the reader that claims a file, by its first bytes or else by its suffix."""
        with path.open("rb") as file:
            start = file.read(_SIGNATURE_BYTES)
        by_content = (reader for reader in self._readers if reader.recognises(start))
        by_name = (reader for reader in self._readers if path.suffix.lower() in reader.suffixes)
        return next(by_content, None) or next(by_name, None)

    def read(
        self,
        path: Path,
        *,
        sheet: str | None = None,
        channels: Sequence[str] = (),
        layout: str | None = None,
        in_folder: bool = False,
        required: bool = True,
    ) -> Measurement | None:
        """Return what a file holds, or None if no reader claims it.

        The values are float64, within the limits, and finite or NaN. A recording has an `axis`
        too. Channels other than those named may still be there. Unless they are `required`,
        `sheet` and `layout` do not matter in a format that has none.
        """
        if not (reader := self.reader_for(path)):
            return None
        if layout in ("long", "stream") and "layout" not in reader.options:
            # Whether recordings are kept whole or read as a stream is not up to their format.
            layout = None
        for option, value in (("sheet", sheet), ("layout", layout)):
            if required and value is not None and option not in reader.options:
                raise UserError(f"{reader.name} has no {option}s, so --{option} does not apply.")
        if not (size := path.stat().st_size):
            raise EmptyFile("It is empty.")
        check_bytes(size)
        request = Request(
            check_shape,
            check_bytes,
            sheet=sheet,
            channels=tuple(channels),
            layout=layout,
            in_folder=in_folder,
        )
        with parsing_as(reader.name, "It may be damaged or cut short."):
            return _checked(_load(reader)(path, request))


def _load(reader: Reader) -> Callable[[Path, Request], Measurement]:
    try:
        return resolve_name(reader.target) if isinstance(reader.target, str) else reader.target
    except Exception as error:
        if reader.requires and isinstance(error, ImportError):
            raise UserError(
                f"Reading {reader.name} files needs a library. Run: pip install {reader.requires}"
            ) from error
        raise UserError(
            f"The {reader.name} reader from {reader.plugin} cannot be loaded: {error!r}."
        ) from error


def _checked(measurement: Measurement) -> Measurement:
    """Convert a measurement to the form that the rest relies on, or raise a ValueError."""
    if np.ndim(measurement.values) != 3:
        raise ValueError("the reader's values are not (cases, channels, points)")
    cases, channels, points = np.shape(measurement.values)
    check_shape(cases, channels, points)
    if np.iscomplexobj(measurement.values):
        raise UserError("Its values are complex. Save their two parts as channels.")
    values, axis = np.asarray(measurement.values, dtype=np.float64), measurement.axis
    if (infinite := np.isinf(values)).any():
        values = np.where(infinite, np.nan, values)
        note = "Infinite values, as from a saturated detector, are read as gaps."
        measurement = replace(measurement, notes=(*measurement.notes, note))
    if measurement.step is not None:
        if not measurement.step > 0:
            raise ValueError(f"its sampling step is {measurement.step}")
        axis = np.arange(points) * measurement.step
        measurement = replace(measurement, axis_name="time", axis_unit="s")
    if axis is not None:
        axis = np.asarray(axis, dtype=np.float64)
        if axis.shape != (points,) or not np.isfinite(axis).all():
            raise ValueError(f"its axis is not {points} finite numbers, one for each point")
    if len(measurement.channels) not in (0, channels):
        raise ValueError(f"it has {channels} channels, and {len(measurement.channels)} names")
    for name, column in measurement.columns.items():
        if np.shape(column) != (cases,):
            raise ValueError(f"its column {name!r} does not have one value for each case")
    return replace(measurement, values=values, axis=axis)


def is_numpy(path: Path) -> bool:
    """Return whether a file is in the .npy or .npz format."""
    with opened(path) as file:
        start = file.read(len(NPY))
        if start.startswith(ZIP):
            with zipfile.ZipFile(file) as archive:
                return any(name.endswith(".npy") for name in archive.namelist())
    return start == NPY


def read_numpy(path: Path, matrix: str | None) -> Parsed:
    """Read the array `X`, or the only 2-D or 3-D one, with the arrays that describe its cases."""
    arrays = read_arrays(path)
    series = [
        name for name, array in arrays.items() if array.ndim > 1 and name.lower() not in _LABELS
    ]
    if len(series := [name for name in arrays if name.lower() == "x"] or series) != 1:
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items())
        raise UserError(f"It holds {shapes}. Save the values as X, and the labels as y.")
    values = arrays.pop(series[0])
    if matrix == "transposed" and values.ndim > 1:
        values = values.swapaxes(-1, -2)
    elif matrix in ("long", "stream") and values.ndim == 2:
        values = values.T[np.newaxis]
    dataset = from_python(values)
    if matrix is None:
        dataset = with_orientation_checked(
            dataset, "pass --layout transposed; if not, --layout wide"
        )
    for role, names in _DECLARED.items():
        if found := [n for n in arrays if n.lower() in names and arrays[n].squeeze().ndim < 2]:
            own = one_for_each_case(
                arrays.pop(found[0]), len(dataset), found[0], gaps=role == "labels"
            )
            dataset = replace(dataset, **{role: as_texts(own)})  # type: ignore[arg-type]
    facts = {name: a for name, a in arrays.items() if a.shape[:1] == (len(dataset),) and a.ndim < 3}
    if unused := [name for name in arrays if name not in facts]:
        dataset = dataset.noting(Loss(f"Left out the arrays {listed(unused)}."))
    return Parsed(dataset, as_columns(facts))


def as_columns(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return vectors as columns of text, and the columns of a matrix Y as Y1, Y2 and so on."""
    return {
        f"{name}{number if array.size > len(array) else ''}": as_texts(column)
        for name, array in arrays.items()
        for number, column in enumerate(array.reshape(len(array), -1).T, 1)
    }


def as_texts(values: Array) -> Array:
    """Return values as text, with "" for NaN and "1" for 1.0."""
    items = (
        v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in values.tolist()
    )
    return np.array(
        [
            plain_spelling(str(v)) if isinstance(v, float) and v == v else str(v) * (v == v)
            for v in items
        ]
    )


def read_numpy_recording(path: Path) -> Measurement:
    """Read one file of a folder: a series, or a matrix whose longer side is time."""
    arrays = list(read_arrays(path).values())
    if len(arrays) != 1 or arrays[0].ndim not in (1, 2):
        raise UserError("In a folder, a file must hold one recording: a series, or a matrix.")
    matrix = np.atleast_2d(arrays[0])
    return Measurement(from_python([matrix if len(matrix) <= matrix.shape[1] else matrix.T]).values)


def read_arrays(path: Path) -> dict[str, Array]:
    """Return the arrays in a .npy or .npz file by name. A .npy file's is called X."""
    with opened(path) as file, parsing_as("arrays of numbers or text"):
        if file.read(len(NPY)) == NPY:
            return {"X": _array(file)}
        with zipfile.ZipFile(file) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return {name.removesuffix(".npy"): _array(archive.open(name)) for name in names}


def _array(file: IO[bytes]) -> Array:
    npy: Any = np.lib.format
    file.seek(0)
    header = (
        npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    )
    shape, _, dtype = header(file)
    # numpy sets aside what the header claims before it reads anything.
    check_values(math.prod(shape))
    check_bytes(math.prod(shape) * dtype.itemsize)
    if len(shape) == 3 and all(shape):
        check_shape(shape[0], min(shape[1:]), max(shape[1:]))
    elif len(shape) == 2 and all(shape):
        check_shape(shape[0], 1, shape[1])
    file.seek(0)
    return np.asarray(npy.read_array(file, allow_pickle=False))


def from_measurements(
    files: Mapping[str, Measurement], roles: Roles, axis: Floats | None, *, in_folder: bool
) -> Parsed:
    """Put the cases of instruments' files, which are keyed by their paths, on one axis."""
    parts = [_with_channels(measurement, roles) for measurement in files.values()]
    first, sizes = parts[0], [len(part.values) for part in parts]
    for name, part in zip(files, parts, strict=True):
        if _kind(part) != _kind(first):
            raise UserError(
                f"{name} holds {_kind(part)}, but {next(iter(files))} holds {_kind(first)}."
            )
    ids = [
        stem if size == 1 else f"{stem}/{number}"
        for stem, size in zip(ids_of(list(files)), sizes, strict=True)
        for number in range(1, size + 1)
    ]
    spectral = first.axis is not None and first.step is None
    roles = replace(
        roles,
        layout="folder" if in_folder else "array",
        signal=first.channels,
        spectral=spectral,
        step=None if spectral else roles.step,
        matrix=first.layout,
    )
    dataset = _on_one_axis(parts, np.array(ids), roles, axis)
    shared = [name for name in first.columns if all(name in part.columns for part in parts)]
    columns = {
        name: np.concatenate([np.asarray(p.columns[name]) for p in parts]) for name in shared
    }
    if in_folder and max(sizes) > 1:
        columns[FILE] = np.repeat(ids_of(list(files)), sizes)
    dataset = replace(
        dataset.noting(*dict.fromkeys(Loss(note) for part in parts for note in part.notes)),
        channels=first.channels or dataset.channels,
        axis_name=first.axis_name,
        axis_unit=first.axis_unit,
    )
    return Parsed(dataset, columns, np.repeat(list(files), sizes) if in_folder else None)


def _with_channels(part: Measurement, roles: Roles) -> Measurement:
    """Keep the channels that the roles name. If some are missing, the caller says which."""
    names = part.channels or numbered_channels(part.values.shape[1])
    wanted = [name for name in roles.signal or names if name not in roles.ignored]
    if wanted == list(names) or not set(wanted) <= set(names):
        return part
    return replace(
        part, values=part.values[:, list(map(names.index, wanted))], channels=tuple(wanted)
    )


def _on_one_axis(
    parts: list[Measurement], ids: Array, roles: Roles, axis: Floats | None
) -> Dataset:
    first = parts[0]
    if first.axis is None or (first.step and {p.step for p in parts} == {roles.step or first.step}):
        cases = (list(case) for part in parts for case in part.values)
        dataset = from_array(first.values) if len(parts) == 1 else from_cases(list(cases))
        roles = replace(roles, step=first.step)
        return replace(dataset, ids=ids, axis=dataset.axis * (first.step or 1), roles=roles)
    if roles.spectral and all(np.array_equal(np.asarray(part.axis), first.axis) for part in parts):
        order = np.argsort(first.axis, kind="stable")
        order = order[within(first.axis[order], roles.ranges)]
        values = np.concatenate([part.values[:, :, order] for part in parts])
        return replace(from_array(values), ids=ids, axis=first.axis[order], roles=roles)
    series = np.repeat(np.arange(len(ids)), [p.values.shape[2] for p in parts for _ in p.values])
    times = np.concatenate([np.tile(np.asarray(part.axis), len(part.values)) for part in parts])
    channels = np.concatenate([np.hstack(list(part.values)) for part in parts], axis=1)
    points = in_order(series, times, list(channels), roles)
    if roles.spectral:
        return on_shared_axis(points, ids, roles, first.axis_name, axis)
    return on_grid(points, ids, roles, in_seconds=True)


def _kind(part: Measurement) -> str:
    channels = listed(part.channels or numbered_channels(part.values.shape[1]))
    return f"{channels} by {part.axis_name} {part.axis_unit}".strip()
