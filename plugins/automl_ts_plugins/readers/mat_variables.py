"""What SciPy loads from a MATLAB file, as plain arrays with names such as "data.spectra"."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy.io.matlab import MatlabOpaque

from automl_ts.arrays import Array
from automl_ts.plugin import Request

Variables: TypeAlias = dict[str, Array]
"""Arrays of numbers or text, without dimensions of one. What cannot be read is of type object."""

_UNREAD = np.array(None)
_DATASET_PARTS = {
    "id": ("label", 0),
    "class": ("class", 0),
    "names": ("label", -1),
    "axis": ("axisscale", -1),
}


def flatten(name: str, value: Any, request: Request) -> Iterator[tuple[str, Array]]:
    """The arrays in a variable, which may be a struct or a cell array."""
    if not isinstance(value, np.ndarray) or isinstance(value, MatlabOpaque):
        yield name, _UNREAD
    elif not value.size:
        return
    elif getattr(value, "classname", None) == "dataset" and "axisscale" in value.dtype.names:
        yield from _dataset(name, value.flat[0], request)
    elif value.dtype.names:
        for field in value.dtype.names:
            content = value[field].flat[0] if value.size == 1 else np.asarray(value[field])
            yield from flatten(f"{name}.{field}", content, request)
    elif value.dtype == object:
        yield name, _joined(value, request)
    else:
        yield name, np.squeeze(np.strings.strip(value) if value.dtype.kind == "U" else value)


def _dataset(name: str, fields: Any, request: Request) -> Iterator[tuple[str, Array]]:
    """Eigenvector's DataSet object, whose descriptions are indexed by dimension, cases first."""
    parts = dict(flatten(name, fields["data"], request))
    for part, (field, dimension) in _DATASET_PARTS.items():
        parts |= flatten(f"{name}.{part}", fields[field][dimension].flat[0], request)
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
    yield from parts.items()


def _joined(cells: Array, request: Request) -> Array:
    """A list of cells that each hold one case's text, number or signal. Short ones are padded."""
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
