"""Coordinates along the axis: telling them from values, and comparing two sets of them."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data.wording import counted

# Numbers in the hundreds with no name or unit may be nanometres or wavenumbers.
UNNAMED_SPECTRAL = "spectral position"


def span(axis: Floats, unit: str = "") -> str:
    """Such as "900 to 1700 nm (401 points)"."""
    return f"{axis[0]:g} to {axis[-1]:g}{unit and ' '}{unit} ({counted(len(axis), 'point')})"


def looks_like_axis(numbers: Sequence[float], rows_below: Sequence[Sequence[float]]) -> bool:
    """Whether a row of numbers is a header. It runs one way, as a case may by chance, but more."""
    if not runs_one_way(numbers):
        return False
    steps = np.diff(numbers)
    even = np.allclose(steps, steps[0], rtol=0.05, atol=0)
    below = [number for row in rows_below for number in row]
    apart = not below or np.abs(numbers).min() > np.abs(below).max()
    if even:
        return bool(len(numbers) > 6 or apart or (numbers[0] in (0, 1) and steps[0] == 1))
    firsts = [row[0] for row in rows_below if row]
    labelled = numbers[0] in firsts and all(first.is_integer() for first in firsts)
    unlike = 2 * sum(map(runs_one_way, rows_below)) < max(1, len(rows_below))
    return unlike and not labelled and bool(len(numbers) >= 12 or (apart and len(numbers) > 4))


def is_regular(steps: Floats) -> bool:
    """Whether most steps are near the usual one, as a clock's are in spite of jitter."""
    usual = float(np.median(steps)) if len(steps) else 0.0
    return bool(usual and np.mean(np.abs(steps - usual) < abs(usual) / 3) >= 0.75)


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
