"""Times whose numbers leap although the rows keep their pace: packed digits, and full dials."""

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data.roles import Packing
from automl_ts.data.tables.rows import changes, grouping, steps_within

# Where counters start again, and clocks of 12 and 24 hours in seconds.
_DIALS = (2**16, 2**24, 2**32, 12 * 3600, 24 * 3600)


def find_packing(times: Floats, cases: Ints) -> Packing | None:
    """Whether numbers are dates such as 20230110, or times of day such as 100030."""
    if _dates(times) is not None:
        return "YYYYMMDD"
    if (seconds := _times_of_day(times)) is None or len(np.unique(times)) < 12:
        return None
    return "HHMMSS" if 5 * _leaps(seconds, cases) < _leaps(times, cases) else None


def unpacked(times: Floats, packing: Packing) -> Floats:
    """Packed times in seconds. A new file may have its times in seconds already."""
    seconds = _dates(times) if packing == "YYYYMMDD" else _times_of_day(times)
    return times if seconds is None else seconds - seconds.min()


def _fields(times: Floats, low: int, high: int) -> tuple[Ints, Ints, Ints] | None:
    """The leading digits and the last two pairs, of whole numbers in a range."""
    if not all(
        np.all((low <= some) & (some < high) & (some % 1 == 0)) for some in (times[:100], times)
    ):
        return None
    first, rest = np.divmod(times.astype(np.int64), 10_000)
    return first, rest // 100, rest % 100


def _dates(times: Floats) -> Floats | None:
    if (fields := _fields(times, 1900_01_01, 2100_01_01)) is None:
        return None
    year, month, day = fields
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return days.astype(np.int64) * 86_400.0 if real.all() else None


def _times_of_day(times: Floats) -> Floats | None:
    if np.any(times[:1000] % 100 >= 60) or (fields := _fields(times, 0, 24_00_00)) is None:
        return None
    hour, minute, second = fields
    return 3600.0 * hour + 60 * minute + second if max(minute.max(), second.max()) < 60 else None


def _leaps(times: Floats, cases: Ints) -> int:
    steps = steps_within(times, cases)
    steps = steps[steps > 0]
    return int(np.count_nonzero(steps > 1.5 * np.median(steps))) if len(steps) else 0


def counted_on(times: Floats, cases: Ints) -> Floats | None:
    """Times that go on where a dial is full, if that turns each step back into a usual one."""
    order = grouping(cases)
    starts = changes(cases[order])
    steps = np.diff(times[order])
    back = ~starts[1:] & (steps < 0)
    if not back.any() or 4 * back.sum() > np.count_nonzero(~starts):
        return None
    ahead = steps[~starts[1:] & (steps > 0)]
    usual = np.median(ahead) if len(ahead) else 0
    for dial in _DIALS:
        wraps = back & (steps + dial > 0) & (steps + dial <= 2 * usual)
        if wraps.sum() >= 0.9 * back.sum():
            turns = np.r_[0, np.cumsum(wraps)]
            later = times.astype(np.float64)
            later[order] += dial * (turns - np.maximum.accumulate(np.where(starts, turns, 0)))
            return later
    return None
