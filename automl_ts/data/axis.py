"""Coordinates along the axis: telling them from values, and comparing two sets of them."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data.wording import counted


def span(axis: Floats) -> str:
    """Such as "900 to 1700 (401 points)"."""
    return f"{axis[0]:g} to {axis[-1]:g} ({counted(len(axis), 'point')})"


def looks_like_axis(numbers: Sequence[float], rows_below: Sequence[Sequence[float]]) -> bool:
    """Whether a row of numbers is a header: it runs one way, evenly or unlike the rows below."""
    if not runs_one_way(numbers):
        return False
    steps = np.diff(numbers)
    even = np.allclose(steps, steps[0], rtol=0.05, atol=0)
    return even or (
        len(numbers) > 4 and 2 * sum(map(runs_one_way, rows_below)) < max(1, len(rows_below))
    )


def runs_one_way(numbers: Sequence[float] | Floats) -> bool:
    """Whether numbers rise, or fall, at nearly every step: rounding and splices are allowed."""
    values = np.asarray(numbers)
    if len(values) < 3:
        return False
    return bool(max(np.mean(values[1:] > values[:-1]), np.mean(values[1:] < values[:-1])) >= 0.95)


def nearest_places(wanted: Floats, ascending: Floats) -> Ints:
    """The index of the nearest value in `ascending`, for each wanted one."""
    places = np.interp(wanted, ascending, np.arange(len(ascending)))
    return np.asarray(np.rint(places), dtype=np.intp)


def match_coordinates(wanted: Floats, given: Floats) -> Ints | None:
    """Where each wanted coordinate lies in `given`, or None if one is not there.

    Headers get rounded, so coordinates within a quarter of the local spacing are the same.
    """
    if np.array_equal(wanted, given[: len(wanted)]):
        return np.arange(len(wanted))
    order = np.argsort(given, kind="stable")
    places = order[nearest_places(wanted, given[order])]
    spacing = np.abs(np.gradient(wanted)) if len(wanted) > 1 else 0.0
    return places if np.all(np.abs(given[places] - wanted) <= spacing / 4) else None
