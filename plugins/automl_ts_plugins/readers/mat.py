"""MATLAB files: finds the variable that holds the signal."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from automl_ts.arrays import Array
from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers.mat_arrays import arrange, described, describes
from automl_ts_plugins.readers.mat_layout import is_axis
from automl_ts_plugins.readers.mat_variables import Variables, flatten

_COMPRESSED = 15
_RATES = ("fs", "srate", "sfreq", "sr", "samplerate", "sample_rate", "sampling_rate")


def read(path: Path, request: Request) -> Measurement:
    variables = _load(path, request)
    names = _choose(variables, request.sheet)
    rates = [name for name, array in variables.items() if _is_rate(name, array)]
    others = {name: array for name, array in variables.items() if name not in names + rates}
    if variables[names[0]].ndim > 1:
        measurement = arrange(names[0], variables[names[0]], others, request)
    else:
        recording = Measurement(
            np.stack([variables[name] for name in names])[np.newaxis],
            channels=tuple(names) if len(names) > 1 else (),
        )
        measurement = described(recording, others, request)
    is_timed = measurement.axis_name == "time" and len(measurement.values) == 1
    if len(rates) == 1 and (measurement.axis is None or is_timed):
        return replace(measurement, step=1 / float(variables[rates[0]]))
    # One case along an even vector of times is a recording, whenever it starts and ends.
    if is_timed and np.ptp(steps := np.diff(np.asarray(measurement.axis))) < steps.mean() / 10:
        return replace(measurement, step=float(f"{steps.mean():.9g}"))
    return measurement


def _load(path: Path, request: Request) -> Variables:
    version = matfile_version(path)[0]
    if version == 2:
        raise UserError("MAT version 7.3 (HDF5) is not supported. In MATLAB, save it with -v7.")
    if version == 1:
        request.check_bytes(sum(_sizes(path)))
    with warnings.catch_warnings(action="ignore"):  # Of unreadable objects, which `flatten` names.
        stored: dict[str, Any] = loadmat(path)
    return {
        name: array
        for key, value in stored.items()
        if not key.startswith("__")
        for name, array in flatten(key, value, request)
    }


def _sizes(path: Path) -> Iterator[int]:
    """Each variable's bytes once it is decompressed, which its first eight bytes declare."""
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(128).endswith(b"IM") else ">II")
        while start := file.read(tag.size):
            kind, size = tag.unpack(start)
            end = file.tell() + size
            if end > path.stat().st_size:
                raise EOFError("its last variable is not whole")
            if kind == _COMPRESSED:
                size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))[1]
            yield size
            file.seek(end)


def _choose(variables: Variables, sheet: str | None) -> list[str]:
    """One matrix, or else vectors of one length, which are a recording's channels."""
    numeric = {name: v for name, v in variables.items() if _is_numeric(v) and v.size > 1}
    if sheet is not None:
        patterns = [pattern.strip() for pattern in sheet.split(",")]
        found = {n: v for p in patterns for n, v in numeric.items() if fnmatchcase(n, p)}
    elif matrices := {name: v for name, v in numeric.items() if v.ndim > 1}:
        largest = max(matrices.values(), key=np.size)
        found = {name: v for name, v in matrices.items() if not describes(v, largest)}
    elif unread := [name for name, v in variables.items() if v.dtype == object]:
        raise UserError(
            f"MATLAB tables, objects and mixed cells, such as {unread[0]}, are not supported. "
            "Save the signal as a matrix, or name a vector with --sheet."
        )
    else:
        found = {name: v for name, v in numeric.items() if not is_axis(name, v)}
    shapes = {v.shape for v in found.values()}
    if len(found) == 1 or (len(shapes) == 1 and len(shapes.pop()) == 1):
        return list(found)
    if not numeric:
        raise UserError("It holds no array of numbers.")
    problem = f"--sheet {sheet} does not name one array" if sheet else "It holds several arrays"
    offered = sorted((found or numeric).items(), key=lambda item: -item[1].size)
    choices = [f"--sheet {name} ({' × '.join(map(str, v.shape))})" for name, v in offered[:10]]
    raise UserError(f"{problem}. Give {' or '.join(choices)}.")


def _is_rate(name: str, array: Array) -> bool:
    is_number = array.ndim == 0 and array.dtype.kind in "iuf"
    return name.split(".")[-1].lower() in _RATES and is_number and bool(array > 0)


def _is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biufc"
