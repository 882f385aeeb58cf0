"""NumPy's own files: one array in .npy, or values, labels and groups in .npz."""

import math
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset
from automl_ts.data.files import NPY, ZIP, opened
from automl_ts.data.labels import one_for_each_case, plain_spelling
from automl_ts.data.limits import check_bytes, check_shape, check_values
from automl_ts.data.options import Options
from automl_ts.data.series import check_orientation, from_python
from automl_ts.data.wording import Loss, listed
from automl_ts.errors import UserError
from automl_ts.plugin.readers import Measurement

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


def is_numpy(path: Path) -> bool:
    """Whether this is a .npy or .npz file."""
    with opened(path) as file:
        start = file.read(len(NPY))
        if start.startswith(ZIP):
            with zipfile.ZipFile(file) as archive:
                return any(name.endswith(".npy") for name in archive.namelist())
    return start == NPY


def read_numpy(path: Path, options: Options) -> Dataset:
    """Cases from the array `X`, or the only 2-D or 3-D one, with any `y` and `groups`."""
    arrays = _arrays(path)
    series = [name for name, array in arrays.items() if array.ndim > 1 and name not in _LABELS]
    if "x" not in arrays and len(series) != 1:
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items())
        raise UserError(f"It holds {shapes}. Save the values as X, and the labels as y.")
    signal = "x" if "x" in arrays else series[0]
    layout = None if options.from_model else options.layout
    values = arrays[signal]
    if layout == "transposed" and values.ndim > 1:
        values = values.swapaxes(-1, -2)
    elif layout in ("long", "stream") and values.ndim == 2:
        values = values.T[np.newaxis]
    dataset = from_python(values)
    if layout is None and not options.from_model:
        dataset = check_orientation(dataset, "pass --layout transposed; if not, --layout wide")
    known = (signal, *_LABELS, "ids", "id", "groups", "group")
    if unused := [name for name in arrays if name not in known]:
        dataset = dataset.noting(Loss(f"Left out the arrays {listed(unused)}."))

    def text(names: tuple[str, ...]) -> Array | None:
        name = next((name for name in names if name in arrays), None)
        return None if name is None else _texts(arrays[name], len(dataset), name)

    ids = text(("ids", "id"))
    ids = dataset.ids if ids is None else ids
    return replace(dataset, labels=text(_LABELS), groups=text(("groups", "group")), ids=ids)


def read_numpy_recording(path: Path) -> Measurement:
    """One file of a folder: a series, or a matrix whose longer side is time."""
    arrays = list(_arrays(path).values())
    if len(arrays) != 1 or arrays[0].ndim not in (1, 2):
        raise UserError("In a folder, a file must hold one recording: a series, or a matrix.")
    matrix = np.atleast_2d(arrays[0])
    return Measurement(from_python([matrix if len(matrix) <= matrix.shape[1] else matrix.T]).values)


def read_numpy_labels(path: Path, cases: int) -> Array:
    """The labels in a .npy file, for cases that have no ids and so go by position."""
    if not is_numpy(path) or (array := _arrays(path).get("x")) is None:
        raise UserError("It is not a .npy file.")
    return _texts(array, cases, "the labels")


def _texts(array: Array, cases: int, name: str) -> Array:
    values = one_for_each_case(array, cases, name, gaps=name in (*_LABELS, "the labels"))
    return np.array([_as_text(value) if value == value else "" for value in values.tolist()])


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return plain_spelling(str(value)) if isinstance(value, float) else str(value)


def _arrays(path: Path) -> dict[str, Array]:
    with opened(path) as file:
        try:
            if file.read(len(NPY)) == NPY:
                return {"x": _array(file)}
            with zipfile.ZipFile(file) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()))
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                return {name[:-4].lower(): _array(archive.open(name)) for name in names}
        except UserError:
            raise
        except _DAMAGE as error:
            raise UserError(f"It cannot be read as arrays of numbers or text: {error}") from error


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
    array: Array = npy.read_array(file, allow_pickle=False)
    return array
