"""Columns at either end of a wide table's signal that are unlike the rest.

A concentration beside a spectrum gives the class away, so it must not pass for a part of it.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.tables.blocks import Block
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.table import Table
from automl_ts.data.wording import listed, option, side_by_side
from automl_ts.errors import UserError

# Fewer columns than these show no pattern in their names, or in their values.
_FEWEST_NAMES, _FEWEST_POINTS = 6, 12
_MOST_STRAYS = 3
# How many times the largest inner step sets a column apart, in its values or on the axis.
_VALUE_LEAP, _AXIS_LEAP = 4, 20
# Values are compared in this many rows, and in as many columns at each end.
_TRIED = 100


def check_signal(table: Table, signal: list[Column], block: Block | None) -> None:
    """Refuse a signal that was inferred, if it may as well be a shorter one."""
    numbered = {column for own in (block.columns, *block.others) for column in own} if block else ()
    whole = _as_ranges(table, signal)
    if block is None or 2 * len(numbered) <= len(signal):
        strays = (table.headed and _unlike_in_name(signal)) or _unlike_in_value(signal)
    elif len(block.channels) == 1:
        own = set(signal)
        places = [place for place, column in enumerate(block.columns) if column in own]
        axis, columns = block.axis[places], block.columns
        strays = _beyond_leaps([columns[p] for p in places], np.abs(np.diff(axis)), _AXIS_LEAP)
        if strays and block.bare:
            whole = f"{np.floor(axis.min()):.0f}..{np.ceil(axis.max()):.0f}"
    else:
        return
    if strays:
        names = [column.name for column in strays]
        choices = {
            option("ignore", ",".join(names)): "facts about the cases, which --label may name",
            option("channels", whole): "part of the signal",
        }
        raise UserError(
            f"At the ends of the signal are columns unlike the rest: {listed(names)}. "
            f"Choose what they are:\n{side_by_side(choices)}"
        )


def _unlike_in_name(signal: list[Column]) -> list[Column]:
    """The few beside a run of names of one length, such as "A" to "W" or "Jan" to "Dec"."""
    runs = [list(run) for _, run in groupby(signal, key=lambda column: len(column.name))]
    longest = max(runs, key=len)
    others = [column for run in runs if run is not longest for column in run]
    return others if len(longest) >= max(_FEWEST_NAMES, 3 * len(others)) else []


def _unlike_in_value(signal: list[Column]) -> list[Column]:
    """Those far from their neighbours' values. One that is constant gives nothing away."""
    if len(signal) < _FEWEST_POINTS:
        return []
    ends = list(dict.fromkeys([*signal[:_TRIED], *signal[-_TRIED:]]))
    values = np.array([column.head(_TRIED).numbers() for column in ends])
    steps = np.median(np.nan_to_num(np.abs(np.diff(values, axis=0))), axis=1)
    if len(ends) < len(signal):
        steps[_TRIED - 1] = 0
    # In a very smooth series, even the largest step is small beside its range.
    floor = np.median(np.ptp(np.nan_to_num(values[_MOST_STRAYS:-_MOST_STRAYS]), axis=0)) / 40
    steps = np.maximum(steps, floor)
    return [c for c in _beyond_leaps(ends, steps, _VALUE_LEAP) if c.head(_TRIED).distinct > 1]


def _beyond_leaps(columns: list[Column], steps: Floats, leap: float) -> list[Column]:
    """The columns beyond a step, near either end, that is `leap` times any step further in."""
    if len(columns) < _FEWEST_POINTS:
        return []
    limit = leap * steps[_MOST_STRAYS:-_MOST_STRAYS].max()
    leaps: list[int] = (np.flatnonzero(steps > limit) + 1).tolist() if limit else []
    start = max((place for place in leaps if place <= _MOST_STRAYS), default=0)
    stop = min((place for place in leaps if place > _MOST_STRAYS), default=len(columns))
    return [*columns[:start], *columns[stop:]]


def _as_ranges(table: Table, columns: Sequence[Column]) -> str:
    """Columns as `--channels` takes them."""
    runs = [list(run) for own, run in groupby(table.columns, key=set(columns).__contains__) if own]
    return ",".join(f"{run[0].name}..{run[-1].name}" if run[1:] else run[0].name for run in runs)
