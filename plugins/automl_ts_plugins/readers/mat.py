"""MATLAB files: finds the variable that holds the signal, and which way its cases lie.

The other variables show that way, and supply the axis and the columns that describe the cases.
"""

import re
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from automl_ts.arrays import Array
from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers.mat_variables import Variables, load_variables

_RATES = ("fs", "srate", "sfreq", "sr", "samplerate", "sample_rate", "sampling_rate")
_AXIS_NAMES = {
    r"wave_?num|^wn$": "wavenumber",
    r"wave_?len|^wl$|lambda|^nm$": "wavelength",
    r"raman|^shifts?$": "Raman shift",
    r"^ppm$": "chemical shift",
    r"^freq": "frequency",
    r"^times?$|^t$": "time",
    r"axis": "position",
}


def read(path: Path, request: Request) -> Measurement:
    """Read the array that `--sheet` names, or else the one that can be the signal."""
    variables = load_variables(path, request)
    names = _signal_names(variables, request.sheet)
    rates = [name for name, array in variables.items() if _is_rate(name, array)]
    others = {name: array for name, array in variables.items() if name not in names + rates}
    if variables[names[0]].ndim > 1:
        cases, others = _arranged(names[0], variables[names[0]], others, request)
    else:
        values = np.stack([variables[name] for name in names])[np.newaxis]
        cases = Measurement(values, channels=tuple(names) if len(names) > 1 else ())
    cases = _described(cases, others, request)
    is_timed = cases.axis_name == "time" and len(cases.values) == 1
    if len(rates) == 1 and (cases.axis is None or is_timed):
        return replace(cases, step=1 / float(variables[rates[0]]))
    # One case along an even vector of times is a recording, whenever it starts and ends.
    if is_timed and np.ptp(steps := np.diff(np.asarray(cases.axis))) < steps.mean() / 10:
        return replace(cases, step=float(f"{steps.mean():.9g}"))
    return cases


def _signal_names(variables: Variables, sheet: str | None) -> list[str]:
    """Return the name of one matrix, or of vectors of one length: a recording's channels."""
    numeric = {name: v for name, v in variables.items() if v.dtype.kind in "biufc" and v.size > 1}
    if sheet is not None:
        patterns = [pattern.strip() for pattern in sheet.split(",")]
        found = {n: v for p in patterns for n, v in numeric.items() if fnmatchcase(n, p)}
    elif matrices := {name: v for name, v in numeric.items() if v.ndim > 1}:
        largest = max(matrices.values(), key=np.size)
        found = {name: v for name, v in matrices.items() if not _describes(v, largest)}
    elif unread := [name for name, v in variables.items() if v.dtype == object]:
        raise UserError(
            f"MATLAB tables, objects and mixed cells, such as {unread[0]}, are not supported. "
            "Save the signal as a matrix, or name a vector with --sheet."
        )
    else:
        found = {name: v for name, v in numeric.items() if not _is_axis(v, name)}
    shapes = {v.shape for v in found.values()}
    if len(found) == 1 or (len(shapes) == 1 and len(shapes.pop()) == 1):
        return list(found)
    if not numeric:
        raise UserError("It holds no array of numbers.")
    problem = f"--sheet {sheet} does not name one array" if sheet else "It holds several arrays"
    offered = sorted((found or numeric).items(), key=lambda item: -item[1].size)
    choices = [f"--sheet {name} ({' × '.join(map(str, v.shape))})" for name, v in offered[:10]]
    raise UserError(f"{problem}. Give {' or '.join(choices)}.")


def _arranged(
    name: str, array: Array, others: Variables, request: Request
) -> tuple[Measurement, Variables]:
    """Return the cases in a matrix or a 3-D array, and the variables that are still unused."""
    if array.ndim > 3:
        raise UserError(f"{name} has {array.ndim} dimensions, and at most 3 are supported.")
    layout = request.layout or _layout(name, array, others, request.in_folder)
    if array.ndim == 3:
        cases = Measurement(
            _time_last(np.moveaxis(array, -1, 0) if layout == "transposed" else array)
        )
        reading = "{} cases × {} channels × {} points".format(*cases.values.shape)
    elif layout in ("wide", "transposed"):
        cases, others = _rows(array if layout == "wide" else array.T, others, layout)
        way, other = ("row", "transposed") if layout == "wide" else ("column", "wide")
        reading = f"a case in each {way}. --layout {other} turns it"
    else:
        values, axis = _without_axis(_time_last(array))
        cases = Measurement(values[np.newaxis], axis=axis)
        reading = "one recording, along its longer side. --layout wide makes each row a case"
    # Files may each have their own names, which would make a folder's notes endless.
    note = f"{'Each MATLAB array' if request.in_folder else name} is read as {reading}."
    return replace(cases, layout=layout, notes=(note, *cases.notes)), others


def _layout(name: str, array: Array, others: Variables, in_folder: bool) -> str:
    """Return the layout: rows are cases, unless the axis or the labels fit only the other way."""
    rows, columns = len(array), array.shape[-1]
    vectors = {key: vector for key, vector in others.items() if vector.ndim == 1}
    axes = {len(v): _axis_name(key) for key, v in vectors.items() if _is_axis(v, key)}
    labelled = {len(v) for v in vectors.values() if _is_categorical(v)}
    if array.ndim == 3:
        return "transposed" if columns in labelled and rows not in labelled else "wide"
    if in_folder and set(axes.values()) <= {None, "time"} and min(rows, columns) not in labelled:
        return "long"
    for wide, transposed in (
        (bool(axes.get(columns)), bool(axes.get(rows))),
        (rows in labelled, columns in labelled),
    ):
        if wide != transposed:
            return "wide" if wide else "transposed"
    if rows <= columns or not (hints := _hints(array.T, vectors)):
        return "wide"
    if hints > 1:
        return "transposed"
    raise UserError(
        f"{name} may hold {rows} cases of {columns} points (--layout wide), "
        f"or {columns} cases of {rows} points (--layout transposed)."
    )


def _hints(matrix: Array, vectors: Variables) -> int:
    """Count the weak signs that a matrix's rows are cases: an axis, and a fact about each.

    Each could mislead alone: what looks like an axis may be sample numbers or concentrations.
    """
    cases, points = matrix.shape
    has_axis_row = _is_axis(matrix[0]) and not _is_axis(matrix[1])
    has_axis = any(len(v) == points and _is_axis(v) for v in vectors.values())
    facts = {len(v) for v in vectors.values() if v.dtype.kind != "U"}
    return sum((has_axis_row or has_axis, cases - has_axis_row in facts | {1}))


def _time_last(array: Array) -> Array:
    return array.swapaxes(-1, -2) if array.shape[-2] > array.shape[-1] else array


def _rows(matrix: Array, others: Variables, layout: str) -> tuple[Measurement, Variables]:
    """Make a case of each row, and keep apart the columns that are no part of the signal.

    Those are the columns whose names hold no coordinate or, if there are no names, a first or last
    column of classes or case numbers.
    """
    for key, header in others.items():
        if header.shape == matrix.shape[1:] and (axis := _coordinates(header)) is not None:
            is_named = np.isnan(axis)
            columns = dict(zip(header[is_named].tolist(), matrix.T[is_named], strict=True))
            values = matrix[:, np.newaxis, ~is_named]
            rest = {name: variable for name, variable in others.items() if name != key}
            return Measurement(values, axis=axis[~is_named], columns=columns), rest
    matrix, axis = _without_axis(matrix)
    way, across = ("column", "row") if layout == "wide" else ("row", "column")
    notes = [] if axis is None else [f"Its first {across} is the axis."]
    is_signal, columns = np.ones(len(matrix.T), dtype=bool), {}
    for place, end, neighbour in ((0, "first", 1), (-1, "last", -2)):
        column = matrix[:, place]
        is_class = _is_categorical(column) and not _is_whole(matrix[:, neighbour])
        if is_class or _runs_alone(column, matrix[:, neighbour]):
            is_signal[place], columns[end] = False, column
            notes.append(f"Its {end} {way} is unlike the signal, and is kept apart as {end!r}.")
    axis = None if axis is None else axis[is_signal]
    values = (matrix[:, is_signal] if columns else matrix)[:, np.newaxis]
    return Measurement(values, axis=axis, columns=columns, notes=tuple(notes)), others


def _coordinates(header: Array) -> Array | None:
    """Return the numbers in names that are mostly alike, such as "900 nm", and NaN for others."""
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
    return numbers if _is_axis(numbers[~np.isnan(numbers)], "axis") else None


def _without_axis(series: Array) -> tuple[Array, Array | None]:
    """Return the rows of values, and apart from them the first row if it is their axis."""
    return (series[1:], series[0]) if _runs_alone(series[0], series[1]) else (series, None)


def _runs_alone(vector: Array, neighbour: Array) -> bool:
    """Return whether a vector is a coordinate or a count, while the one beside it is neither."""
    runs = [_is_counter(v) or _is_axis(v) for v in (vector, neighbour)]
    return len(vector) >= 6 and runs == [True, False]  # Fewer values may rise by chance.


def _described(cases: Measurement, others: Variables, request: Request) -> Measurement:
    """Return the cases with any axis and columns that the file's other variables supply."""
    count, _, points = cases.values.shape
    axes = [key for key, v in others.items() if v.shape == (points,) and _is_axis(v, key)]
    axes = [key for key in axes if _axis_name(key)] or axes
    if cases.axis is None and len(axes) == 1:
        cases = replace(cases, axis=others[axes[0]], axis_name=_axis_name(axes[0]) or "position")
        others = {key: variable for key, variable in others.items() if key not in axes}
    texts = [variable for variable in others.values() if variable.dtype.kind == "U"]
    columns, left_out = dict(cases.columns), []
    for key, variable in others.items():
        if variable.dtype == object:
            left_out.append(key)
        elif variable.shape == (count,) or (count == 1 and not variable.shape):
            columns[key] = variable.reshape(count)
        elif _describes(variable, cases.values):
            headings = [text.tolist() for text in texts if text.shape == variable.shape[1:]]
            numbered = [f"{key}{number}" for number in range(1, variable.shape[1] + 1)]
            is_headed = len(headings) == 1 and len(set(headings[0])) == len(numbered)
            columns |= zip(headings[0] if is_headed else numbered, variable.T, strict=True)
        elif variable.shape and variable.tolist() != list(columns)[-len(variable) :]:
            left_out.append(key)
    which = "" if request.in_folder else f": {', '.join(left_out)}"
    notes = [f"Other MATLAB variables are left out{which}."] if left_out else []
    return replace(cases, columns=columns, notes=(*cases.notes, *notes))


def _describes(matrix: Array, signal: Array) -> bool:
    """Return whether a matrix holds a few facts about each of the signal's rows, as Y does of X."""
    return matrix.ndim == 2 and len(matrix) == len(signal) and 4 * matrix.size < signal.size


def _axis_name(variable: str) -> str | None:
    """Return what a variable measures, if it is named as an axis."""
    name = variable.split(".")[-1].lower()
    return next((known for words, known in _AXIS_NAMES.items() if re.search(words, name)), None)


def _is_axis(vector: Array, name: str = "") -> bool:
    """Return whether a vector runs one way, and is named as an axis or is smooth and no counter."""
    if vector.ndim != 1 or vector.dtype.kind not in "iuf" or len(vector) < 3:
        return False
    steps = np.diff(vector.astype(np.float64))
    # A few steps may go back, since detectors overlap and people mistype.
    runs_one_way = max(np.mean(steps > 0), np.mean(steps < 0)) >= 0.95
    is_smooth = np.mean(abs(np.diff(steps)) <= abs(steps[1:]) / 10) >= 0.9
    return bool(runs_one_way and (_axis_name(name) or (is_smooth and not _is_counter(vector))))


def _is_counter(vector: Array) -> bool:
    """Return whether a vector counts from 0 or 1."""
    return bool(len(vector) > 2 and vector[0] in (0, 1) and np.all(np.diff(vector) == 1))


def _is_categorical(vector: Array) -> bool:
    """Return whether a vector holds a few texts or whole numbers, over and over."""
    is_discrete = vector.dtype.kind == "U" or _is_whole(vector)
    return is_discrete and 1 < len(np.unique(vector)) <= len(vector) / 2


def _is_whole(array: Array) -> bool:
    kind = array.dtype.kind
    return kind in "biu" or (kind == "f" and np.array_equal(array, array.round()))


def _is_rate(name: str, array: Array) -> bool:
    is_number = array.ndim == 0 and array.dtype.kind in "iuf"
    return name.split(".")[-1].lower() in _RATES and is_number and bool(array > 0)
