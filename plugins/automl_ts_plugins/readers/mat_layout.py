"""Which way a MATLAB array lies, as the vectors beside it show."""

import re
from collections import Counter

import numpy as np

from automl_ts.arrays import Array
from automl_ts.errors import UserError
from automl_ts_plugins.readers.mat_variables import Variables

_AXIS_NAMES = {
    r"wave_?num|^wn$": "wavenumber",
    r"wave_?len|^wl$|lambda|^nm$": "wavelength",
    r"raman|^shifts?$": "Raman shift",
    r"^ppm$": "chemical shift",
    r"^freq": "frequency",
    r"^times?$|^t$": "time",
    r"axis": "position",
}


def infer_layout(name: str, array: Array, vectors: Variables, in_folder: bool) -> str:
    """Rows are cases, unless the axis or the labels fit only the other way."""
    rows, columns = len(array), array.shape[-1]
    names = {len(v): axis_name(key) for key, v in vectors.items() if is_axis(key, v)}
    spectral = {length for length, name in names.items() if name not in (None, "time")}
    named = {length for length, name in names.items() if name}
    labelled = {len(v) for v in vectors.values() if is_categorical(v)}
    if array.ndim == 3:
        return "transposed" if columns in labelled and rows not in labelled else "wide"
    if in_folder and not spectral and min(rows, columns) not in labelled:
        return "long"
    for wide, transposed in (
        (columns in named, rows in named),
        (rows in labelled, columns in labelled),
    ):
        if wide != transposed:
            return "wide" if wide else "transposed"
    for_rows, for_columns = _hints(array, vectors), _hints(array.T, vectors)
    if for_rows >= for_columns:
        return "wide"
    if for_rows == 0 and for_columns > 1:
        return "transposed"
    raise UserError(
        f"{name} may hold {rows} cases of {columns} points (--layout wide), "
        f"or {columns} cases of {rows} points (--layout transposed)."
    )


def _hints(matrix: Array, vectors: Variables) -> int:
    """How many weak signs there are that a matrix's rows are a few long cases.

    Each could mislead alone: what looks like an axis may be sample numbers or concentrations.
    """
    cases, points = matrix.shape
    if cases >= points:
        return 0
    has_axis_row = is_axis("", matrix[0]) and not is_axis("", matrix[1])
    has_axis = any(len(v) == points and is_axis("", v) for v in vectors.values())
    facts = {len(v) for v in vectors.values() if v.dtype.kind != "U"}
    return sum((has_axis_row or has_axis, cases - has_axis_row in facts | {1}))


def axis_name(variable: str) -> str | None:
    """What a variable measures, if it is named as an axis."""
    name = variable.split(".")[-1].lower()
    return next((known for words, known in _AXIS_NAMES.items() if re.search(words, name)), None)


def is_axis(name: str, vector: Array) -> bool:
    """Whether a vector runs one way, and is either named as an axis or smooth and no counter."""
    if vector.ndim != 1 or vector.dtype.kind not in "iuf" or len(vector) < 3:
        return False
    steps = np.diff(vector.astype(np.float64))
    if max(np.mean(steps > 0), np.mean(steps < 0)) < 0.95:  # Detectors overlap, and people mistype.
        return False
    is_smooth = np.mean(abs(np.diff(steps)) <= abs(steps[1:]) / 10) >= 0.9
    return bool(axis_name(name) or (is_smooth and not is_counter(vector)))


def is_counter(vector: Array) -> bool:
    """Whether a vector counts from 0 or 1."""
    return bool(len(vector) > 2 and vector[0] in (0, 1) and np.all(np.diff(vector) == 1))


def is_categorical(vector: Array) -> bool:
    """Whether a vector holds a few texts or whole numbers, over and over."""
    is_discrete = vector.dtype.kind == "U" or is_whole(vector)
    return is_discrete and 1 < len(np.unique(vector)) <= len(vector) / 2


def is_whole(array: Array) -> bool:
    kind = array.dtype.kind
    return kind in "biu" or (kind == "f" and np.array_equal(array, array.round()))


def coordinates(header: Array) -> Array | None:
    """The numbers in names that are mostly alike, as "900 nm" and "902 nm". A "fat" gets NaN."""
    if header.dtype.kind != "U":
        return None
    parts = [re.split(r"(-?\d+\.?\d*(?:[eE][+-]\d+)?)", text) for text in header.tolist()]
    forms = [(part[0], part[2]) if len(part) == 3 else None for part in parts]
    form, count = Counter(forms).most_common(1)[0]
    if form is None or 2 * count <= len(header):
        return None
    numbers = np.array(
        [float(p[1]) if f == form else np.nan for p, f in zip(parts, forms, strict=True)]
    )
    return numbers if is_axis("axis", numbers[~np.isnan(numbers)]) else None
