"""Parses a column of numbers, dates or clock times, and unwraps clocks and counters."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data.dataset import TimeForm
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.table import Column, cell_text

_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{4}/\d\d?/\d.*|.*\d:\d\d.*"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}"
)
_CLOCK = re.compile(r"(\d+ days?,? )?\d+:\d\d?(:\d\d?)?([.,:]\d+)?")
_OFFSET = re.compile(r" ?(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?$")
_HOUR = 3600 * 10**9
# Where counters start again, and clocks of 12 and 24 hours in seconds.
_DIALS = (2**16, 2**24, 2**32, 12 * 3600, 24 * 3600)
PACKED_DATE, PACKED_TIME = "%Y%m%d", "%H%M%S"
_PACKED_RANGES = {PACKED_DATE: (1900_01_01, 2100_01_01), PACKED_TIME: (0, 24_00_00)}
_PARSED: "WeakKeyDictionary[Column, Instants]" = WeakKeyDictionary()


def changes(codes: Array) -> Mask:
    """Return whether each row starts a run of equal values."""
    return np.asarray(np.r_[True, codes[1:] != codes[:-1]][: len(codes)])


def grouping(cases: Ints) -> Ints | slice:
    """Return the order that brings each case's rows together, and keeps their order within it."""
    return slice(None) if np.all(cases[1:] >= cases[:-1]) else np.argsort(cases, kind="stable")


def steps_within(values: Array, cases: Ints) -> Array:
    """Return the differences between the neighbouring rows of each case."""
    order = grouping(cases)
    return np.asarray(np.diff(values[order])[~changes(cases[order])[1:]])


def is_duration(name: str) -> bool:
    """Return whether a column gives the lengths of intervals, and not their ends."""
    return "duration" in name.lower()


def holds_dates(column: Column) -> bool:
    """Return whether a column holds dates, clock times or durations."""
    if not column.is_text:
        return bool(pa.types.is_temporal(column.cells.type))
    dates = sum(bool(_DATE.fullmatch(text.strip())) for text in column.sample)
    return not column.is_numeric and 2 * dates > len(column.sample)


@dataclass(frozen=True)
class Instants:
    """A column of times, parsed.

    Attributes:
        readings: numbers as they are, and dates and clock times as whole nanoseconds, under the
            format that gives them. There are two if either the day or the month may be first.
        form: whether they are numbers, dates or clock times.
        period: the nanoseconds after which a clock starts again.
    """

    readings: dict[str | None, Array]
    form: TimeForm
    period: int = 0

    @property
    def values(self) -> Array:
        """The first reading."""
        return next(iter(self.readings.values()))


def instants(column: Column) -> Instants:
    """Parse a column of times, once however often it is asked for."""
    if column not in _PARSED:
        _PARSED[column] = _parse(column)
    return _PARSED[column]


def _parse(column: Column) -> Instants:
    """Parse a column of times, and tell whether they are numbers, dates or clock times."""
    if column.is_numeric:
        if (blank := np.isnan(values := column.numbers())).any():
            raise column.error(
                int(blank.argmax()), "the time is blank. Fill it in, or remove the row."
            )
        return Instants({None: values}, "number")
    if column.cells.null_count:
        column.require_filled("time")
    readings, text = _nanoseconds(column), cell_text(column.cells[0].as_py()).strip()
    is_span = pa.types.is_duration(column.cells.type)
    if not (_CLOCK.fullmatch(text) or is_span):
        return Instants(readings, "date")
    period = _HOUR if text.count(":") == 1 and re.search("[.,]", text) else 24 * _HOUR
    is_elapsed = is_span or max(values.max() for values in readings.values()) >= period
    return Instants(readings, "clock", 0 if is_elapsed else period)


def _nanoseconds(column: Column) -> dict[str | None, Array]:
    """Return every reading that fits all the cells, under its format."""
    cells = pc.utf8_trim_whitespace(column.cells) if column.is_text else column.cells
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC"), pa.duration("ns"), pa.time64("ns")):
        with suppress(pa.ArrowException):
            return {None: cells.cast(kind).cast(pa.int64()).to_numpy(zero_copy_only=False)}
    codes, texts = column.encoded
    tried = _attempts(texts, stated := column.places.date_format)
    whole = {form: dates.asi8[codes] for form, dates in tried.items() if not dates.isna().any()}
    if not whole:
        row = int(min((dates.isna() for dates in tried.values()), key=np.sum)[codes].argmax())
        problem = f"{texts[codes[row]][:40]!r} is not a time like the others."
        raise column.error(row, f"{problem} Use numbers, or 2024-01-31 12:00:00.")
    # Rows that are hours apart do not leap by a month at midnight.
    days = {
        form: np.diff(np.unique(ticks), prepend=ticks.min()) / (24 * _HOUR)
        for form, ticks in whole.items()
    }
    smooth = [form for form, steps in days.items() if np.median(steps) < 0.9 and steps.max() < 2]
    return {form: whole[form] for form in ([stated] if stated in whole else smooth or whole)}


def _attempts(texts: list[str], stated: str | None) -> dict[str | None, Any]:
    """Parse texts in each format that might fit, with NaT where one does not."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    if _CLOCK.fullmatch(texts[0]):
        spans = pd.to_timedelta([_with_three_parts(text) for text in texts], errors="coerce")
        return {None: spans.where(abs(spans) <= pd.Timedelta.max).as_unit("ns")}
    if _OFFSET.search(texts[0]):
        # People mean an hour ahead by GMT+1, and pandas reads it as an hour behind.
        texts = [_OFFSET.sub(lambda m: f"{m[1]}{m[2]:0>2}:{m[3] or '00'}", text) for text in texts]
    year_first = re.match(r"\d{4}", texts[0])
    tried: dict[str | None, Any] = {}
    with warnings.catch_warnings(action="ignore"):
        guessed = [guess_datetime_format(texts[0], dayfirst=day) for day in (False, not year_first)]
        fallbacks = ("ISO8601", "mixed") if year_first else ("month first", "day first")
        forms = [stated, *guessed, *(fallbacks if year_first or not any(guessed) else ())]
        for form in dict.fromkeys(filter(None, forms)):
            with suppress(ValueError, re.error):
                dates = pd.to_datetime(
                    texts,
                    format="mixed" if form in fallbacks and not year_first else form,
                    dayfirst=form == "day first",
                    utc=True,
                    errors="coerce",
                ).tz_localize(None)
                fits = (dates >= pd.Timestamp.min) & (dates <= pd.Timestamp.max)
                tried[form] = dates.where(fits).as_unit("ns")
    return tried


def _with_three_parts(clock: str) -> str:
    """Complete a clock time. "12:30" is hours and minutes, but "12:30.5" minutes and seconds."""
    clock = re.sub(r"(?<=\d),|(?<=:\d\d:\d\d):", ".", clock).replace(",", "")
    return clock if clock.count(":") != 1 else f"00:{clock}" if "." in clock else f"{clock}:00"


def ticks_of(column: Column, cases: Ints) -> Array:
    """Return the parsed times. Within each case, a clock runs on past midnight."""
    parsed = instants(column)
    if not (period := parsed.period):
        return parsed.values
    ticks, order = parsed.values.copy(), np.argsort(cases, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(cases[order])) + 1):
        if np.ptp(own := ticks[rows]) <= period / 2:
            continue
        wraps = (steps := np.diff(own)) < -period / 2
        if np.mean((steps >= 0) | wraps) >= 0.9:
            ticks[rows[1:]] += period * np.cumsum(wraps)
        else:
            # Rows in no order: the recording began after the longest gap on the clock's face.
            dial = np.sort(own)
            ticks[rows[own < dial[np.diff(dial, prepend=dial[-1] - period).argmax()]]] += period
    return ticks


def times(column: Column, cases: Ints, *, elapsed: bool = True) -> Floats:
    """Return numbers as they are, and other times in seconds, `elapsed` since their case began."""
    parsed = instants(column)
    if parsed.form == "number":
        return parsed.values
    ticks, *rivals = [ticks_of(column, cases), *list(parsed.readings.values())[1:]]
    for rival in rivals:
        if (differ := _elapsed(ticks, cases) != _elapsed(rival, cases)).any():
            raise Rivals(
                f"{column.where(row := int(differ.argmax()))}: {column.cells[row].as_py()!r} may "
                "have its day or its month first. Write dates as 2024-01-31.",
                [Answer("", {"date_format": str(form)}) for form in parsed.readings],
                confirm=True,
            )
    return _elapsed(ticks, cases) if elapsed else ticks / 1e9


def _elapsed(ticks: Ints, cases: Ints) -> Floats:
    """Return the seconds since each case began, given nanoseconds."""
    # Subtracted as integers: a float cannot hold a date to the nanosecond.
    starts = np.full(cases.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(starts, cases, ticks)
    return (ticks - starts[cases]) / 1e9


def date_format_of(column: Column, cases: Ints) -> str | None:
    """Return the one format that a time column is written in, if it needs one to be understood."""
    parsed = instants(column)
    if parsed.form != "number":
        return next(iter(parsed.readings)) if len(parsed.readings) == 1 else None
    if unpacked(parsed.values, PACKED_DATE) is not None:
        return PACKED_DATE
    if (seconds := unpacked(parsed.values, PACKED_TIME)) is None or len(np.unique(seconds)) < 12:
        return None
    # Read as plain numbers, such times leap from 59 to 100 every minute.
    ahead = [s[s > 0] for s in (steps_within(seconds, cases), steps_within(parsed.values, cases))]
    leaps = [np.sum(steps > 1.5 * np.median(steps)) if len(steps) else 0 for steps in ahead]
    return PACKED_TIME if 5 * leaps[0] < leaps[1] else None


def unpacked(numbers: Floats, form: str | None) -> Floats | None:
    """Convert numbers such as 20230110 or 100030 to seconds, or return None if they do not fit."""
    low, high = _PACKED_RANGES.get(form or "", (0, 0))
    for some in (numbers[:1000], numbers):
        if not np.all((low <= some) & (some < high) & (some % 1 == 0) & (some % 100 < 60)):
            return None
    first, second, third = numbers // 10_000, numbers // 100 % 100, numbers % 100
    if form == PACKED_TIME:
        return 3600 * first + 60 * second + third if second.max() < 60 else None
    months = (12 * (first - 1970) + second - 1).astype(int).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (third - 1).astype(int)
    real = (second >= 1) & (second <= 12) & (days.astype("datetime64[M]") == months)
    return days.astype(np.int64) * 86_400.0 if real.all() else None


def counted_on(numbers: Floats, cases: Ints) -> Floats | None:
    """Unwrap a counter that overflows, or return None unless that gives the usual step."""
    order = grouping(cases)
    starts, steps = changes(cases[order]), np.diff(numbers[order])
    back, ahead = ~starts[1:] & (steps < 0), ~starts[1:] & (steps > 0)
    for dial in _DIALS if 0 < 3 * back.sum() <= ahead.sum() else ():
        wraps = back & (steps + dial > 0) & (steps + dial <= 2 * np.median(steps[ahead]))
        if wraps.sum() >= 0.9 * back.sum():
            turns, later = np.r_[0, np.cumsum(wraps)], numbers.astype(np.float64)
            later[order] += dial * (turns - np.maximum.accumulate(np.where(starts, turns, 0)))
            return later
    return None
