"""A MATLAB array as cases, with its axis and the variables that describe them."""

from dataclasses import replace

import numpy as np

from automl_ts.arrays import Array
from automl_ts.errors import UserError
from automl_ts.plugin import Measurement, Request
from automl_ts_plugins.readers import mat_layout as layouts
from automl_ts_plugins.readers.mat_variables import Variables

_NARROWER = 4
_TELLING_LENGTH = 6


def arrange(name: str, array: Array, others: Variables, request: Request) -> Measurement:
    """The cases in a matrix or a 3-D array."""
    if array.ndim > 3:
        raise UserError(f"{name} has {array.ndim} dimensions, and at most 3 are supported.")
    vectors = {key: vector for key, vector in others.items() if vector.ndim == 1}
    layout = request.layout or layouts.infer_layout(name, array, vectors, request.in_folder)
    if array.ndim == 3:
        values = _time_last(np.moveaxis(array, -1, 0) if layout == "transposed" else array)
        cases = Measurement(values)
        reading = "{} cases × {} channels × {} points".format(*values.shape)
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
    return described(replace(cases, layout=layout, notes=(note, *cases.notes)), others, request)


def described(cases: Measurement, others: Variables, request: Request) -> Measurement:
    """Return the cases with any axis and columns that the file's other variables supply."""
    count, _, points = cases.values.shape
    axes = [key for key, v in others.items() if v.shape == (points,) and layouts.is_axis(key, v)]
    axes = [key for key in axes if layouts.axis_name(key)] or axes
    if cases.axis is None and len(axes) == 1:
        axis_name = layouts.axis_name(axes[0]) or cases.axis_name
        cases = replace(cases, axis=others[axes[0]], axis_name=axis_name)
        others = {key: variable for key, variable in others.items() if key not in axes}
    columns, left_out = dict(cases.columns), []
    for key, variable in others.items():
        if variable.dtype == object:
            left_out.append(key)
        elif variable.shape == (count,) or (count == 1 and not variable.shape):
            columns[key] = variable.reshape(count)
        elif describes(variable, cases.values):
            headings = [
                v for v in others.values() if v.dtype.kind == "U" and v.shape == variable.shape[1:]
            ]
            numbered = [f"{key}{number}" for number in range(1, variable.shape[1] + 1)]
            names = (
                headings[0].tolist()
                if len(headings) == 1 and len(set(headings[0])) == len(numbered)
                else numbered
            )
            columns |= dict(zip(names, variable.T, strict=True))
        elif variable.shape and variable.tolist() != list(columns)[-len(variable) :]:
            left_out.append(key)
    which = "" if request.in_folder else f": {', '.join(left_out)}"
    notes = [f"Other MATLAB variables are left out{which}."] if left_out else []
    return replace(cases, columns=columns, notes=(*cases.notes, *notes))


def describes(matrix: Array, signal: Array) -> bool:
    """Whether a matrix holds a few facts about each of the signal's rows, as Y does about X."""
    return matrix.ndim == 2 and len(matrix) == len(signal) and matrix.size * _NARROWER < signal.size


def _time_last(array: Array) -> Array:
    return array.swapaxes(-1, -2) if array.shape[-2] > array.shape[-1] else array


def _without_axis(series: Array) -> tuple[Array, Array | None]:
    """Rows of values, and the first row apart if it is their axis."""
    return (series[1:], series[0]) if _runs_alone(series[0], series[1]) else (series, None)


def _runs_alone(vector: Array, neighbour: Array) -> bool:
    """Whether a vector is a coordinate or a count, and its neighbour shows that no signal is."""
    runs = [layouts.is_counter(v) or layouts.is_axis("", v) for v in (vector, neighbour)]
    return len(vector) >= _TELLING_LENGTH and runs == [True, False]


def _rows(matrix: Array, others: Variables, layout: str) -> tuple[Measurement, Variables]:
    """A case in each row. Where texts name the columns, those with a coordinate are the signal."""
    for key, header in others.items():
        if header.shape == matrix.shape[1:] and (axis := layouts.coordinates(header)) is not None:
            is_named = np.isnan(axis)
            columns = dict(zip(header[is_named].tolist(), matrix.T[is_named], strict=True))
            values, axis = matrix[:, np.newaxis, ~is_named], axis[~is_named]
            rest = {name: variable for name, variable in others.items() if name != key}
            return Measurement(values, axis=axis, columns=columns), rest
    return _by_values(matrix, layout), others


def _by_values(matrix: Array, layout: str) -> Measurement:
    """A first or last column of classes or case numbers is no part of the signal."""
    matrix, axis = _without_axis(matrix)
    way, across = ("column", "row") if layout == "wide" else ("row", "column")
    notes = [] if axis is None else [f"Its first {across} is the axis."]
    is_signal, columns = np.ones(len(matrix.T), dtype=bool), {}
    for place, end, neighbour in ((0, "first", 1), (-1, "last", -2)):
        column = matrix[:, place]
        is_class = layouts.is_categorical(column) and not layouts.is_whole(matrix[:, neighbour])
        if is_class or _runs_alone(column, matrix[:, neighbour]):
            is_signal[place], columns[end] = False, column
            notes.append(f"Its {end} {way} is unlike the signal, and is kept apart as {end!r}.")
    axis = None if axis is None else axis[is_signal]
    values = matrix[:, is_signal] if columns else matrix
    return Measurement(values[:, np.newaxis], axis=axis, columns=columns, notes=tuple(notes))
