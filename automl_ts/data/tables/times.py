"""A column of numbers, dates or clock times, as numbers."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.stream import TimeForm
from automl_ts.data.tables.column import Column, cell_text
from automl_ts.data.tables.table import Table

_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{4}/\d\d?/\d.*|.*\d:\d\d.*"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}"
)
_CLOCK = re.compile(r"(\d+ days?,? )?\d+:\d\d?(:\d\d?)?([.,:]\d+)?")
_FRACTION = re.compile(r"(.*?)(n|nano|u|micro|m|milli)(sec(?:ond)?s?)", re.IGNORECASE)
_PER_SECOND = {"n": 1e9, "nano": 1e9, "u": 1e6, "micro": 1e6, "m": 1e3, "milli": 1e3}
_HOUR = 3600 * 10**9
_PARSED: "WeakKeyDictionary[Column, Instants]" = WeakKeyDictionary()


def holds_dates(column: Column) -> bool:
    """Whether a column holds dates, clock times or durations."""
    if not column.is_text:
        return bool(pa.types.is_temporal(column.cells.type))
    texts = [text.strip() for text in column.sample]
    return not column.is_numeric and 2 * sum(bool(_DATE.fullmatch(t)) for t in texts) > len(texts)


def with_fractions(table: Table, kept: Sequence[str | None]) -> Table:
    """Whole seconds joined with their fractions, as "secs" with "nsecs", unless those are kept."""
    for fine in table.columns:
        match = _FRACTION.fullmatch(fine.name[:200])
        whole = table.find(match[1] + match[3]) if match else None
        if not (match and whole and whole.is_numeric and fine.is_numeric and whole.is_discrete):
            continue
        fractions = fine.numbers() / _PER_SECOND[match[2].lower()]
        if fine not in map(table.find, kept) and np.all((fractions >= 0) & (fractions < 1)):
            joined = replace(whole, cells=pa.array(whole.numbers() + fractions))
            columns = [joined if c is whole else c for c in table.columns if c is not fine]
            note = f"{fine.name!r} is read as the fractions of {whole.name!r}."
            table = replace(table, columns=columns).noting(note)
    return table


@dataclass(frozen=True)
class Instants:
    """A column of times, parsed.

    Attributes:
        values: numbers as they are; dates and clock times as whole nanoseconds.
        form: which of the three they are.
        rival: another reading of the dates, with day and month swapped, if one fits as well.
        period: the nanoseconds after which a clock starts again.
    """

    values: Array
    form: TimeForm
    rival: Ints | None = None
    period: int = 0


def instants(column: Column) -> Instants:
    """Parse a column of times, once however often it is asked for."""
    if column not in _PARSED:
        _PARSED[column] = _instants(column)
    return _PARSED[column]


def _instants(column: Column) -> Instants:
    if column.is_numeric:
        values = column.numbers()
        if np.isnan(values).any():
            raise column.error(
                int(np.isnan(values).argmax()), "the time is blank. Fill it in, or remove the row."
            )
        return Instants(values, "number")
    if column.cells.null_count:
        column.require_filled("time")
    first, *others = _nanoseconds(column)
    text, kind = cell_text(column.cells[0].as_py()).strip(), column.cells.type
    if not (_CLOCK.fullmatch(text) or pa.types.is_duration(kind)):
        return Instants(first, "date", others[-1] if others else None)
    period = _HOUR if text.count(":") == 1 and re.search("[.,]", text) else 24 * _HOUR
    elapsed = pa.types.is_duration(kind) or first.max() >= period
    return Instants(first, "clock", period=0 if elapsed else period)


def ticks_of(column: Column, cases: Ints) -> Array:
    """The parsed values, with a clock's counting on past midnight within each case."""
    parsed = instants(column)
    return _unwrapped(parsed.values, cases, parsed.period) if parsed.period else parsed.values


def times(column: Column, cases: Ints, *, elapsed: bool = True) -> Floats:
    """Numbers as they are. Dates and clock times in seconds, `elapsed` since their case began."""
    parsed = instants(column)
    if parsed.form == "number":
        return parsed.values
    ticks = ticks_of(column, cases)
    if parsed.rival is not None:
        differ = _elapsed(ticks, cases) != _elapsed(parsed.rival, cases)
        if differ.any():
            row = int(differ.argmax())
            raise column.error(
                row,
                f"{column.cells[row].as_py()!r} may have its day or its month first. "
                "Write dates as 2024-01-31.",
            )
    return _elapsed(ticks, cases) if elapsed else ticks / 1e9


def _unwrapped(ticks: Ints, cases: Ints, period: int) -> Ints:
    """Clock times that count on past midnight."""
    ticks = ticks.copy()
    order = np.argsort(cases, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(cases[order])) + 1):
        own = ticks[rows]
        if np.ptp(own) <= period / 2:
            continue
        steps = np.diff(own)
        wraps = steps < -period / 2
        if np.mean((steps >= 0) | wraps) >= 0.9:
            ticks[rows[1:]] += period * np.cumsum(wraps)
            continue
        # Rows in no order: the recording began after the longest silence on the dial.
        dial = np.sort(own)
        began = dial[np.diff(dial, prepend=dial[-1] - period).argmax()]
        ticks[rows[own < began]] += period
    return ticks


def _elapsed(ticks: Ints, cases: Ints) -> Floats:
    # Subtracted as integers: a float cannot hold a date to the nanosecond.
    starts = np.full(cases.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(starts, cases, ticks)
    return (ticks - starts[cases]) / 1e9


def _nanoseconds(column: Column) -> list[Ints]:
    """Every reading of the column that fits all its cells."""
    cells = pc.utf8_trim_whitespace(column.cells) if column.is_text else column.cells
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC"), pa.duration("ns"), pa.time64("ns")):
        with suppress(pa.ArrowException):
            return [cells.cast(kind).cast(pa.int64()).to_numpy(zero_copy_only=False)]
    codes, texts = column.encoded
    readings = _parsed(texts)
    if whole := [reading for reading in readings if not reading.isna().any()]:
        return [reading.asi8[codes] for reading in whole]
    failed = min((reading.isna() for reading in readings), key=np.sum)[codes]
    row = int(failed.argmax())
    raise column.error(
        row,
        f"{texts[codes[row]][:40]!r} is not a time like the others. "
        "Use numbers, or 2024-01-31 12:00:00.",
    )


def _parsed(texts: list[str]) -> list[Any]:
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    def in_nanoseconds(index: Any, low: Any, high: Any) -> Any:
        return index.where((index >= low) & (index <= high)).as_unit("ns")

    if _CLOCK.fullmatch(texts[0]):
        spans = pd.to_timedelta([_with_three_parts(text) for text in texts], errors="coerce")
        return [in_nanoseconds(spans, pd.Timedelta.min, pd.Timedelta.max)]
    year_first = re.match(r"\d{4}", texts[0]) is not None
    with warnings.catch_warnings(action="ignore"):
        readings = []
        for day_first in (False,) if year_first else (False, True):
            form = guess_datetime_format(texts[0], dayfirst=day_first)
            for attempt in dict.fromkeys(
                [form or "mixed", "ISO8601" if year_first else form or "mixed"]
            ):
                dates = pd.to_datetime(
                    texts, format=attempt, dayfirst=day_first, utc=True, errors="coerce"
                )
                readings.append(
                    in_nanoseconds(dates.tz_localize(None), pd.Timestamp.min, pd.Timestamp.max)
                )
    return readings


def _with_three_parts(clock: str) -> str:
    """Spreadsheets show "12:30" for hours and minutes, but "12:30.5" for minutes and seconds."""
    clock = re.sub(r"(?<=\d),|(?<=:\d\d:\d\d):", ".", clock).replace(",", "")
    if clock.count(":") != 1:
        return clock
    return f"00:{clock}" if "." in clock else f"{clock}:00"
