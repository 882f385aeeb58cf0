"""Where a log's rows lie in time, and the windows that are cut from them.

No resampled copy of the log is made: a window is interpolated from the rows when it is needed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask

BREAK = 10
"""A pause of more than this many sampling intervals is a break. A shorter one is interpolated."""
# In intervals: a spacing this close to a whole number is that number, with a rounded timestamp.
_JITTER = 0.05
# Places are multiples of this, so their sums are exact, wherever the counting began.
_GRAIN = 2.0**-10


@dataclass(frozen=True, eq=False)
class Timeline:
    """A log's rows, in stretches that hold no break in time and no end of a recording.

    Attributes:
        places: each row's position in sampling intervals, which rises through the whole log.
        starts: the first row of each stretch, and then the number of rows.
    """

    places: Floats
    starts: Ints

    @classmethod
    def of(cls, times: Floats, recordings: Ints, interval: float) -> Self:
        """`recordings` are the first rows of each, and `interval` is the usual time per row."""
        ticks, rows, pauses = clock_ticks(times, recordings)
        pauses /= interval
        # A clock that is coarser than the sampling gives several rows one time. They share the
        # pause that follows, in which up to half of the rows may have been lost.
        broken = ~((pauses > 0) & (pauses <= BREAK + 2 * (rows - 1)))
        spacing = np.where(broken, 1.0, pauses / rows)
        whole = np.maximum(np.rint(spacing), 1)
        spacing = np.where(np.abs(spacing - whole) <= _JITTER, whole, spacing)
        spacing = np.repeat(np.maximum(np.rint(spacing / _GRAIN), 1) * _GRAIN, rows)
        return cls(np.cumsum(spacing) - spacing, np.r_[0, (ticks + rows)[broken]])

    def stretch_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self.starts, rows, side="right") - 1

    @property
    def firsts(self) -> Floats:
        """The place of each stretch's first row."""
        return self.places[self.starts[:-1]]

    @property
    def lasts(self) -> Floats:
        """The place of each stretch's last row."""
        return self.places[self.starts[1:] - 1]

    def windows(self, values: Floats, centres: Floats, stretches: Ints, length: int) -> Floats:
        """(windows, channels, length) from the log's (rows, channels), at regular intervals.

        Where a window passes an end of its stretch, the stretch is mirrored. That keeps its level
        and its frequencies, and keeps the row that is asked about in the middle.
        """
        first = self.places[self.starts[stretches], None]
        last = self.places[self.starts[stretches + 1] - 1, None]
        span = np.maximum(last - first, _GRAIN)
        wanted = centres[:, None] + np.arange(length) - length // 2
        wanted = np.minimum(first + span - np.abs((wanted - first) % (2 * span) - span), last)
        before = np.searchsorted(self.places, wanted, side="right") - 1
        windows = values[before].astype(float, copy=False)
        between = self.places[before] < wanted
        rows = before[between]
        share = (wanted[between] - self.places[rows]) / (self.places[rows + 1] - self.places[rows])
        windows[between] += share[:, None] * (values[rows + 1] - values[rows])
        return np.ascontiguousarray(windows.swapaxes(1, 2))


def clock_ticks(times: Floats, recordings: Ints) -> tuple[Ints, Ints, Floats]:
    """For each change of the clock: its first row, how many rows it has, and the pause after it.

    The pause after a recording's last rows is NaN.
    """
    ticks = run_starts(times, recordings)
    rows = np.diff(ticks, append=len(times))
    pauses = np.diff(times[ticks], append=np.nan)
    pauses[np.searchsorted(ticks, recordings[recordings > 0]) - 1] = np.nan
    return ticks, rows, pauses


def usual_interval(times: Floats, recordings: Ints) -> float | None:
    """The typical time per row, or None if no clock ever advances."""
    _, rows, pauses = clock_ticks(times, recordings)
    rising: Mask = pauses > 0
    if not rising.any():
        return None
    rows, spacing = rows[rising], (pauses / rows)[rising]
    middle = np.quantile(spacing, 0.5, method="lower")
    # The mean undoes jitter and rounded timestamps.
    near = np.abs(spacing - middle) < middle / 2
    return float(f"{np.average(spacing[near], weights=rows[near]):.6g}")


def run_starts(values: Floats | Ints, starts: Ints) -> Ints:
    """The first row of each run of equal values. A run also ends before each of `starts`."""
    is_first = np.r_[True, values[1:] != values[:-1]]
    is_first[starts[starts < len(values)]] = True
    return np.flatnonzero(is_first)
