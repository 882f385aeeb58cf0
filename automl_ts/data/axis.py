"""Coordinates along an axis: telling them from values, and moving spectra from one to another."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data.roles import Ranges
from automl_ts.data.wording import counted
from automl_ts.errors import UserError

# Numbers in the hundreds with no name or unit may be nanometres or wavenumbers.
UNNAMED_SPECTRAL = "spectral position"
# A point that lies more than this many steps from any value is a gap.
REACH = 0.75
# On a grid that is coarser by more than this, interpolation would invent most of a spectrum.
_COARSEST = 4.2


def span(axis: Floats, unit: str = "") -> str:
    """Describe an axis in words, such as "900 to 1700 nm (401 points)"."""
    return f"{axis[0]:g} to {axis[-1]:g}{unit and ' '}{unit} ({counted(len(axis), 'point')})"


def looks_like_axis(numbers: Sequence[float], rows_below: Sequence[Sequence[float]]) -> bool:
    """Return whether a row of numbers is a header, and not a case that happens to rise."""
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
    """Return whether most steps are near the usual one, as a clock's are in spite of jitter."""
    usual = float(np.median(steps)) if len(steps) else 0.0
    return bool(usual and np.mean(np.abs(steps - usual) < abs(usual) / 3) >= 0.75)


def runs_one_way(numbers: Sequence[float] | Floats) -> bool:
    """Return whether numbers rise, or fall, at nearly every step."""
    values = np.asarray(numbers)
    if len(values) < 3:
        return False
    return bool(max(np.mean(values[1:] > values[:-1]), np.mean(values[1:] < values[:-1])) >= 0.95)


def nearest_places(wanted: Floats, ascending: Floats) -> Ints:
    """Return the index of the nearest value in `ascending` for each wanted one."""
    places = np.interp(wanted, ascending, np.arange(len(ascending)))
    return np.asarray(np.rint(places), dtype=np.intp)


def match_coordinates(wanted: Floats, given: Floats) -> Ints | None:
    """Return where each wanted coordinate lies in `given`, or None if one is not there.

    Headers get rounded, so coordinates within a quarter of the local spacing are the same.
    """
    if np.array_equal(wanted, given[: len(wanted)]):
        return np.arange(len(wanted))
    order = np.argsort(given, kind="stable")
    places = order[nearest_places(wanted, given[order])]
    spacing = np.abs(np.gradient(wanted)) if len(wanted) > 1 else 0.0
    return places if np.all(np.abs(given[places] - wanted) <= spacing / 4) else None


def resample(places: Floats, values: Floats, grid: Array, reach: Floats | float) -> Floats:
    """Interpolate values to the points of a grid, with a gap wherever none lies within `reach`."""
    if not (known := ~np.isnan(values)).any():
        return np.full(len(grid), np.nan)
    places = places[known]
    near = np.abs(places[nearest_places(grid, places)] - grid) <= reach
    return np.where(near, np.interp(grid, places, values[known]), np.nan)


def interpolated(values: Floats, given: Floats, axis: Floats, cover: float) -> Floats | None:
    """Move spectra from one ascending axis to another.

    Returns None if `given` spans less than the share `cover` of `axis`, or is much coarser.
    """
    own = np.interp(axis, given, _spacing(given))
    reach = np.maximum(_spacing(axis), own) * REACH
    nearest = np.abs(given[nearest_places(axis, given)] - axis)
    # A few points that a spectrum lacks are gaps, but a whole range is not covered.
    covered = nearest <= np.where((given[0] <= axis) & (axis <= given[-1]), 4 * reach, reach)
    if covered.mean() < cover or np.median(own) > _COARSEST * np.median(_spacing(axis)):
        return None
    return np.apply_along_axis(lambda series: resample(given, series, axis, reach), -1, values)


def within(axis: Floats, ranges: Ranges) -> Mask:
    """Return which coordinates lie in any of the ranges. Without ranges, all of them do."""
    if not ranges:
        return np.ones(len(axis), dtype=bool)
    inside = np.array([(low <= axis) & (axis <= high) for low, high in ranges])
    for (low, high), own in zip(ranges, inside, strict=True):
        if not own.any():
            raise UserError(f"--channels {low:g}..{high:g} is outside the axis, {span(axis)}.")
    return np.asarray(inside.any(axis=0))


def _spacing(axis: Floats) -> Floats:
    """Return each point's distance to its nearer neighbour, which a cut-out range leaves alone."""
    steps = np.abs(np.diff(axis))
    return np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]]) if len(steps) else axis * 0
