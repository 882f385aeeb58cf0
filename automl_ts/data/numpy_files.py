"""NumPy's own files: one array in .npy, or values, labels and groups in .npz."""

import io
import math
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset
from automl_ts.data.files import NPY, ZIP, contents
from automl_ts.data.labels import one_for_each_case, plain_spelling
from automl_ts.data.series import from_python
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

_LABELS = ("y", "labels", "label", "target", "arr_1")
_DAMAGE = (
    ValueError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def is_numpy(raw: bytes) -> bool:
    """Whether these are the bytes of a .npy or .npz file."""
    if raw.startswith(ZIP):
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            return any(name.endswith(".npy") for name in archive.namelist())
    return raw.startswith(NPY)


def read_numpy(raw: bytes) -> Dataset:
    """Cases from the array `X`, or the only 2-D or 3-D one, with any `y` and `groups`."""
    arrays = _arrays(raw)
    series = [name for name, array in arrays.items() if array.ndim > 1 and name not in _LABELS]
    if "x" not in arrays and len(series) != 1:
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items())
        raise UserError(f"It holds {shapes}. Save the values as X, and the labels as y.")
    dataset = from_python(arrays["x" if "x" in arrays else series[0]])

    def text(names: tuple[str, ...]) -> Array | None:
        name = next((name for name in names if name in arrays), None)
        return None if name is None else _texts(arrays[name], len(dataset), name)

    ids = text(("ids", "id"))
    ids = dataset.ids if ids is None else ids
    return replace(dataset, labels=text(_LABELS), groups=text(("groups", "group")), ids=ids)


def read_numpy_labels(path: Path, cases: int) -> Array:
    """The labels in a .npy file, for cases that have no ids and so go by position."""
    raw = contents(path)
    if not (isinstance(raw, bytes) and raw.startswith(NPY)):
        raise UserError("It is not a .npy file.")
    return _texts(_arrays(raw)["x"], cases, "the labels")


def _texts(array: Array, cases: int, name: str) -> Array:
    return np.array([_as_text(value) for value in one_for_each_case(array, cases, name).tolist()])


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return plain_spelling(str(value)) if isinstance(value, float) else str(value)


def _arrays(raw: bytes) -> dict[str, Array]:
    try:
        if raw.startswith(NPY):
            return {"x": _array(raw)}
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return {name[:-4].lower(): _array(archive.read(name)) for name in names}
    except _DAMAGE as error:
        raise UserError(f"It cannot be read as arrays of numbers or text: {error}") from error


def _array(raw: bytes) -> Array:
    stream = io.BytesIO(raw)
    npy: Any = np.lib.format
    header = (
        npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
    )
    shape, _, dtype = header(stream)
    # numpy sets aside what the header claims before it reads anything.
    if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > len(raw):
        raise ValueError(f"it is too short for an array of shape {shape}.")
    array: Array = np.load(io.BytesIO(raw), allow_pickle=False)
    return array
