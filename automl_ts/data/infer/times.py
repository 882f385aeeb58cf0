"""Which column is the time: one that advances within each case."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data.axis import is_regular
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import changes, count, first_rows_of, grouping, steps_within
from automl_ts.data.tables.times import holds_dates, instants
from automl_ts.data.tables.vocabulary import (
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

# Rows that a guess is tried on, from the top of the table.
TRIAL_ROWS = 20_000
# A table of more columns has no time under a name that we do not know.
_MOST_COLUMNS = 200


def trial_values(column: Column) -> Floats | None:
    """The top of a column as numbers, or None if it is neither numbers nor times."""
    top = column.head(TRIAL_ROWS)
    try:
        values = top.numbers() if column.is_numeric else instants(top).values
    except UserError:
        return None
    return np.asarray(values - values[0] if values.dtype.kind == "i" else values, dtype=np.float64)


def find_time(columns: Sequence[Column], cases: Ints, first: Column) -> Column | None:
    """The likeliest time among `columns`, given each row's case and the table's `first` column."""
    cases = cases[:TRIAL_ROWS]
    shuffled = count(cases) > 1 and 2 * np.count_nonzero(changes(cases)) > len(cases) + count(cases)
    merits = {}
    for column in columns:
        dated = (len(columns) <= _MOST_COLUMNS or says(column.name, TIME)) and holds_dates(column)
        named = (
            dated
            or says(column.name, TIME, SPECTRAL)
            or bool(spectral_axis(column.name)[1] and column is first)
        )
        if not (dated or (column.is_numeric and (named or len(columns) <= _MOST_COLUMNS))):
            continue
        plain = (
            dated
            or names_a_clock(column.name)
            or says(column.name, (SPECTRAL[0] - {"frequency", "shift"},))
        )
        values = trial_values(column)
        if values is None:
            # Its bad cell is named if it is needed.
            if plain:
                merits[column] = (1, True, True, 0)
            continue
        steps = steps_within(values, cases)
        steps = steps[~np.isnan(steps)]
        if not steps.any():
            continue
        advancing = _advances(values, cases, steps)
        if named and (advancing or plain or shuffled or _fills_a_grid(values)):
            rank = 2 if advancing else 1
            if plain and not advancing and np.mean(steps > 0) > 0.7:
                rank = 2
            merits[column] = (rank, plain, not says(column.name, SPECTRAL), len(np.unique(values)))
        elif advancing and not named and _ticks(column, values, steps, cases, column is first):
            merits[column] = (0, False, column is first, 0)
    return max(merits, key=merits.__getitem__, default=None)


def _advances(values: Floats, cases: Ints, steps: Floats) -> bool:
    """Whether values run one way within each case, unless they start all over again."""
    way = 1 if np.mean(steps > 0) >= np.mean(steps < 0) else -1
    back = way * steps < 0
    if back.mean() <= 0.01:
        return True
    ordered = way * values[grouping(cases)]
    after = ordered[1:][~changes(cases[grouping(cases)])[1:] & (np.diff(ordered) < 0)]
    lowest = np.nanmin(ordered) + (np.nanmax(ordered) - np.nanmin(ordered)) / 20
    return bool(back.mean() <= 1 / 3 and np.mean(after <= lowest) >= 0.9)


def _fills_a_grid(values: Floats) -> bool:
    """Whether unsorted values are evenly spaced and equally common, as no measurement's are."""
    distinct, counts = np.unique(values, return_counts=True)
    return is_regular(np.diff(distinct)) and bool(counts.max() <= 1.5 * np.median(counts))


def _ticks(column: Column, values: Floats, steps: Floats, cases: Ints, leading: bool) -> bool:
    """Whether a column under a name that we do not know advances evenly enough to be the time."""
    if len(steps) < 4 or np.mean(steps == 0) > 0.1 or not is_regular(steps):
        return False
    again = bool(np.any(steps * np.median(steps) < 0))
    if is_metadata(column.name):
        # A counter is only needed to tell where recordings start.
        return again and says(column.name, SAMPLE, ROW_NUMBER) and np.mean(steps == 1) > 0.92
    starts = values[first_rows_of(cases)]
    # Large whole numbers that keep pace are a logger's ticks, wherever they stand.
    ticks = column.is_discrete and np.median(steps) >= 1 and np.nanmedian(values) > 1e6
    return (
        leading or again or bool(ticks) or (len(starts) > 1 and bool(np.all(starts == starts[0])))
    )


def is_spectral(time: Column, cases: Ints) -> bool:
    """Whether a column is a coordinate that all cases share, and not each one's own clock."""
    if says(time.name, SPECTRAL) or not time.is_numeric or says(time.name, TIME):
        return time.is_numeric and says(time.name, SPECTRAL)
    values = trial_values(time)
    if values is None or spectral_axis(time.name)[1]:
        return values is not None
    cases = cases[: len(values)]
    if np.mean(steps_within(values, cases) < 0) > 0.5:
        return True
    # A logger's milliseconds may be in the range of wavelengths, but run on from case to case.
    later = np.mean(values[first_rows_of(cases)] >= np.nanmedian(values))
    return bool(100 <= np.nanmin(values) <= np.nanmax(values) <= 30_000 and later < 0.25)
