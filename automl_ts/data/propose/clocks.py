"""Finds the column that orders the rows of a recording, and tells a clock from a spectral axis."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data.axis import is_regular
from automl_ts.data.cases import first_rows_of
from automl_ts.data.table import Column
from automl_ts.data.times import changes, grouping, holds_dates, instants, steps_within
from automl_ts.data.vocabulary import (
    ROW_NUMBER,
    SAMPLE,
    SPECTRAL,
    TIME,
    is_metadata,
    names_a_clock,
    says,
    spectral_axis,
)
from automl_ts.errors import UserError

TRIAL_ROWS = 20_000
"""A guess is tried on this many rows, from the top of the table."""


def trial_values(column: Column) -> Floats | None:
    """Return the top of a column as numbers, or None if it is neither numbers nor times."""
    top = column.head(TRIAL_ROWS)
    try:
        values = top.numbers() if column.is_numeric else instants(top).values
    except UserError:
        return None
    return np.asarray(values - values[0] if values.dtype.kind == "i" else values, dtype=np.float64)


def find_time(columns: Sequence[Column], cases: Ints, first: Column) -> Column | None:
    """Return the column that best advances within each case. `first` is the table's first."""
    merits = {
        column: merit
        for column in columns
        # A table of very many columns has no time under a name that we do not know.
        if len(columns) <= 200 or says(column.name, TIME, SPECTRAL)
        if (merit := _merit(column, cases[:TRIAL_ROWS], leading=column is first))
    }
    return max(merits, key=merits.__getitem__, default=None)


def _merit(column: Column, cases: Ints, *, leading: bool) -> tuple[int, ...] | None:
    """Return a key that sorts the likelier time last, or None if a column cannot be the time."""
    name, dated = column.name, holds_dates(column)
    if not (dated or column.is_numeric):
        return None
    named = dated or says(name, TIME, SPECTRAL) or (leading and spectral_axis(name)[1])
    plain = dated or names_a_clock(name) or says(name, (SPECTRAL[0] - {"frequency", "shift"},))
    if (values := trial_values(column)) is None:
        return (1, True, True, 0) if plain else None  # Its bad cell is named if it is needed.
    steps = steps_within(values, cases)
    if not (steps := steps[~np.isnan(steps)]).any():
        return None
    advancing = _advances(values, cases, steps)
    if not named:
        is_even = advancing and _ticks_evenly(column, values, steps, cases, leading)
        return (0, False, leading, 0) if is_even else None
    shuffled = cases.max() > 0 and 2 * changes(cases).sum() > len(cases) + cases.max() + 1
    distinct, counts = np.unique(values, return_counts=True)
    # Unsorted times are evenly spaced and equally common, as no measurement's values are.
    is_grid = is_regular(np.diff(distinct)) and counts.max() <= 1.5 * np.median(counts)
    rank = 2 if advancing or (plain and np.mean(steps > 0) > 0.7) else 1
    is_time = advancing or plain or shuffled or is_grid
    return (rank, plain, not says(name, SPECTRAL), len(distinct)) if is_time else None


def _advances(values: Floats, cases: Ints, steps: Floats) -> bool:
    """Return whether values run one way within each case, unless they start all over again."""
    way = 1 if np.mean(steps > 0) >= np.mean(steps < 0) else -1
    if (back := np.mean(way * steps < 0)) <= 0.01 or back > 1 / 3:
        return bool(back <= 0.01)
    ordered = way * values[grouping(cases)]
    after = ordered[1:][~changes(cases[grouping(cases)])[1:] & (np.diff(ordered) < 0)]
    return bool(
        np.mean(after <= np.nanmin(ordered) + (np.nanmax(ordered) - np.nanmin(ordered)) / 20) >= 0.9
    )


def _ticks_evenly(
    column: Column, values: Floats, steps: Floats, cases: Ints, leading: bool
) -> bool:
    """Return whether a column under an unknown name advances evenly enough to be the time."""
    if len(steps) < 4 or np.mean(steps == 0) > 0.1 or not is_regular(steps):
        return False
    again = bool(np.any(steps * np.median(steps) < 0))
    if is_metadata(column.name):
        # A counter is only needed to tell where recordings start.
        return bool(again and says(column.name, SAMPLE, ROW_NUMBER) and np.mean(steps == 1) > 0.92)
    starts = values[first_rows_of(cases)]
    # Large whole numbers that keep pace are a logger's ticks, wherever they stand.
    ticks = column.is_discrete and np.median(steps) >= 1 and np.nanmedian(values) > 1e6
    return bool(leading or again or ticks or (len(starts) > 1 and np.all(starts == starts[0])))


def is_spectral(time: Column, cases: Ints) -> bool:
    """Return whether a column is a coordinate that all cases share, and not a clock."""
    if says(time.name, SPECTRAL, TIME) or not time.is_numeric:
        return time.is_numeric and says(time.name, SPECTRAL)
    if (values := trial_values(time)) is None or spectral_axis(time.name)[1]:
        return values is not None
    steps = steps_within(values, cases := cases[: len(values)])
    starts = values[first_rows_of(cases)]
    # A clock starts near zero, or at another time in each recording. An axis starts elsewhere.
    is_shared = (
        len(starts) > 1
        and np.ptp(starts) <= np.median(steps)
        and 5 * np.median(steps) < abs(starts[0]) < 1e6
    )
    # A logger's milliseconds may be in the range of wavelengths, but run on from case to case.
    is_light = (
        100 <= np.nanmin(values) <= np.nanmax(values) <= 30_000
        and np.mean(starts >= np.nanmedian(values)) < 0.25
    )
    return bool(np.mean(steps < 0) > 0.5 or is_shared or is_light)
