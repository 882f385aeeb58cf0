"""Loads a MATLAB file with SciPy, as plain arrays with names such as "data.spectra"."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import MatlabOpaque, loadmat, matfile_version

from automl_ts.arrays import Array
from automl_ts.errors import UserError
from automl_ts.plugin import Request

Variables = dict[str, Array]
"""Arrays of numbers or text, without dimensions of one. What cannot be read is of type object."""

_COMPRESSED = 15
_UNREAD = np.array(None)
_DATASET_PARTS = {
    "id": ("label", 0),
    "class": ("class", 0),
    "names": ("label", -1),
    "axis": ("axisscale", -1),
}


def load_variables(path: Path, request: Request) -> Variables:
    """Return the arrays in a file, if they are within the limit once they are decompressed."""
    version = matfile_version(path)[0]
    if version == 2:
        raise UserError("MAT version 7.3 (HDF5) is not supported. In MATLAB, save it with -v7.")
    if version == 1:
        request.check_bytes(sum(_sizes(path)))
    with warnings.catch_warnings(action="ignore"):  # Of unreadable objects, which are named later.
        stored = {name: value for name, value in loadmat(path).items() if name[:2] != "__"}
    return _flattened(stored, request)


def _sizes(path: Path) -> Iterator[int]:
    """Yield each variable's size once it is decompressed, which its first eight bytes declare."""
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


def _flattened(stored: dict[str, Any], request: Request) -> Variables:
    """Return the arrays in some variables, which may be structs or cell arrays."""
    found: Variables = {}
    for name, value in stored.items():
        if not isinstance(value, np.ndarray) or isinstance(value, MatlabOpaque):
            found[name] = _UNREAD
        elif not value.size:
            continue
        elif getattr(value, "classname", None) == "dataset" and "axisscale" in value.dtype.names:
            found |= _dataset(name, value.flat[0], request)
        elif value.dtype.names:
            fields = value.flat[0] if value.size == 1 else np.asarray(value)
            found |= _flattened(
                {f"{name}.{key}": fields[key] for key in value.dtype.names}, request
            )
        elif value.dtype == object:
            found[name] = _joined(value, request)
        else:
            found[name] = np.squeeze(np.strings.strip(value) if value.dtype.kind == "U" else value)
    return found


def _dataset(name: str, fields: Any, request: Request) -> Variables:
    """Unpack Eigenvector's DataSet, whose descriptions are indexed by dimension, cases first."""
    descriptions = {
        f"{name}.{part}": fields[field][dimension].flat[0]
        for part, (field, dimension) in _DATASET_PARTS.items()
    }
    parts = _flattened({name: fields["data"], **descriptions}, request)
    if (classes := parts.get(f"{name}.class")) is not None and classes.dtype.kind in "iuf":
        lookup = fields["classlookup"][0].flat[0] if "classlookup" in fields.dtype.names else []
        known = {row[0].item(): str(row[1].item()) for row in lookup if row[1].size == 1}
        # Class 0 means that the class is unknown.
        texts = [known.get(code, f"{code:g}") if code else "" for code in classes.ravel().tolist()]
        parts[f"{name}.class"] = np.array(texts)
    # `include` lists, from 1, the rows and the variables that the owner has not excluded.
    if "include" in fields.dtype.names and parts[name].ndim == len(fields["include"]):
        kept = [np.ravel(indices.flat[0]).astype(int) - 1 for indices in fields["include"]]
        for part, (_, dimension) in _DATASET_PARTS.items():
            if (vector := parts.get(f"{name}.{part}")) is not None and vector.ndim == 1:
                parts[f"{name}.{part}"] = vector[kept[dimension]]
        parts[name] = parts[name][np.ix_(*kept)]
    return parts


def _joined(cells: Array, request: Request) -> Array:
    """Join cells that each hold one case's text, number or signal. Short ones are padded."""
    if cells.size not in cells.shape or not all(isinstance(c, np.ndarray) for c in cells.flat):
        return _UNREAD
    items = [np.squeeze(cell) for cell in cells.flat]
    if all(item.dtype.kind == "U" and item.size <= 1 for item in items):
        return np.squeeze([item.item() if item.size else "" for item in items])
    if any(item.dtype.kind not in "biuf" or item.ndim != items[0].ndim for item in items):
        return _UNREAD
    if all(item.shape == items[0].shape for item in items):
        return np.squeeze(items)
    shape = np.max([item.shape for item in items], axis=0)
    request.check_bytes(8 * len(items) * int(shape.prod()))
    padded = np.full((len(items), *shape), np.nan)
    for row, item in zip(padded, items, strict=True):
        row[tuple(map(slice, item.shape))] = item
    return padded
