"""Places a log's rows in time, cuts windows from them, and smooths the windows' answers.

No resampled copy of a log is made. Each window is interpolated from its own rows when it is
needed, so a live feed can cut exactly the windows that the whole log would give.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from automl_ts.arrays import Floats, Ints
from automl_ts.data.rates import change_rate

BREAK = 10
"""A pause of more than this many sampling intervals is a break. A shorter one is interpolated."""
FASTEST = 200
"""The most rows that a log may have in one of the model's sampling intervals."""
MOST_ROWS = 2**16
"""The limit on a window, a step and the smoothing."""

# In intervals: a spacing this close to a whole number is that number, with a rounded timestamp.
_JITTER = 0.05
# Places are multiples of this, so their sums are exact, wherever the counting began.
_GRAIN = 2.0**-10
# A window's own rate is measured to this fraction, so that many windows can share one filter.
_RATE_STEPS = 16
_SAME_RATE = 1.1


@dataclass(frozen=True, eq=False)
class Timeline:
    """A log's rows, divided into stretches. A stretch ends at a break or with its recording.

    Attributes:
        places: each row's position in the model's sampling intervals. They rise through the log.
        starts: the first row of each stretch, and then the number of rows.
    """

    places: Floats
    starts: Ints

    @classmethod
    def of(cls, times: Floats, recordings: Ints, interval: float) -> Self:
        """Place rows by their `times`, given the first row of each recording and the interval."""
        ticks, rows, pauses = clock_ticks(times, recordings)
        pauses /= interval
        # A clock that is coarser than the sampling gives several rows one time. They share the
        # pause that follows, in which up to half of the rows may have been lost. If that pause is
        # far too short for them, the clock had stopped.
        is_stopped = (rows > FASTEST) & (pauses * FASTEST < rows)
        is_break = is_stopped | ~((pauses > 0) & (pauses <= BREAK + 2 * (rows - 1)))
        spacing = np.where(is_break, 1.0, pauses / rows)
        whole = np.maximum(np.rint(spacing), 1)
        spacing = np.where(np.abs(spacing - whole) <= _JITTER, whole, spacing)
        spacing = np.repeat(np.maximum(np.rint(spacing / _GRAIN), 1) * _GRAIN, rows)
        return cls(np.cumsum(spacing) - spacing, np.r_[0, (ticks + rows)[is_break]])

    def row_at(self, places: Floats) -> Ints:
        """Return the last row at or before each place."""
        return self.places.searchsorted(places, "right") - 1

    def stretch_at(self, places: Floats) -> Ints:
        """Return the number of the stretch that each place lies in."""
        return self.starts.searchsorted(self.row_at(places), "right") - 1

    def ends(self, stretches: Ints) -> tuple[Floats, Floats]:
        """Return the places of the first and the last row of each of these stretches."""
        return self.places[self.starts[stretches]], self.places[self.starts[stretches + 1] - 1]

    def spacing(self, firsts: Floats, lasts: Floats) -> Floats:
        """Return the usual intervals per row between each pair of places; 1 at the model's rate."""
        low, high = self.row_at(firsts), self.row_at(lasts)
        count = np.maximum(high - low, 1)
        mean = (self.places[high] - self.places[low]) / count
        rows = low[:, None] + np.arange(15) * count[:, None] // 15
        gaps = self.places[np.minimum(rows + 1, high[:, None])] - self.places[rows]
        # The median passes over dropped rows, and the mean over rows that were stamped in bursts.
        usual = np.clip(np.median(gaps, axis=1), mean / 2, mean).clip(1 / FASTEST)
        ratio = np.rint(_RATE_STEPS * np.maximum(usual, 1 / usual)) / _RATE_STEPS
        return np.select([(high == low) | (ratio < _SAME_RATE), usual > 1], [1.0, ratio], 1 / ratio)

    def interpolate(self, values: Floats, wanted: Floats, firsts: Floats, lasts: Floats) -> Floats:
        """Return (windows, channels, points) of `values` at the (windows, points) places `wanted`.

        Beyond a window's first and last place the signal is mirrored, which keeps its level and
        its frequencies.
        """
        first, last = firsts[:, None], lasts[:, None]
        span = np.maximum(last - first, _GRAIN)
        wanted = np.minimum(first + span - np.abs((wanted - first) % (2 * span) - span), last)
        before = self.row_at(wanted)
        windows = values[before].astype(float, copy=False)
        between = self.places[before] < wanted
        rows = before[between]
        share = (wanted[between] - self.places[rows]) / (self.places[rows + 1] - self.places[rows])
        windows[between] += share[:, None] * (values[rows + 1] - values[rows])
        return windows.swapaxes(1, 2)


class Windowing(BaseModel):
    """How a model goes along a log. Lengths are in rows, at the training log's rate.

    Each stretch is divided into cells of `step` rows, and one window answers for each cell. Its
    *anchor* is the place that it is labelled for: the cell's middle or, if causal, its first row.

    Attributes:
        interval: the time per row, in the units of the training log's clock.
        window: the longest window that any member reads.
        step: the distance from one anchor to the next.
        smoothing: an answer is a mean over the windows whose anchors are closer than this.
        causal: whether a window ends at its anchor, and smoothing uses only earlier windows.
            Otherwise a window is centred on its anchor.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    interval: float = Field(gt=0)
    window: int = Field(ge=1, le=MOST_ROWS)
    step: int = Field(ge=1, le=MOST_ROWS)
    smoothing: int = Field(default=0, ge=0, le=MOST_ROWS)
    causal: bool = False

    @property
    def offsets(self) -> Ints:
        """The position of each point of a window, relative to its anchor."""
        return np.arange(self.window) - (self.window - 1 if self.causal else self.window // 2)

    @property
    def ahead(self) -> int:
        """How far after its anchor a window may read."""
        return 0 if self.causal else self.window // 2

    @property
    def delay(self) -> int:
        """The most rows that must follow a row before its answer is known."""
        return 0 if self.causal else self.step // 2 + self.ahead + self.smoothing

    def anchor_of(self, timeline: Timeline, places: Floats) -> Floats:
        """Return the anchor of the window that answers for each of these places."""
        firsts, lasts = timeline.ends(timeline.stretch_at(places))
        edges = firsts + (places - firsts) // self.step * self.step
        return edges if self.causal else np.minimum(edges + self.step // 2, lasts)

    def anchors(self, timeline: Timeline) -> tuple[Floats, Ints]:
        """Return the anchors along a whole log, and for each row the number of its window."""
        firsts, lasts = timeline.ends(np.arange(len(timeline.starts) - 1))
        counts = ((lasts - firsts) // self.step).astype(int) + 1
        cells = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        edges = np.repeat(firsts, counts) + self.step * cells
        return self.anchor_of(timeline, edges), edges.searchsorted(timeline.places, "right") - 1

    def extents(self, timeline: Timeline, anchors: Floats) -> tuple[Floats, Floats]:
        """Return the first and the last place of the part of each window that was recorded."""
        firsts, lasts = timeline.ends(timeline.stretch_at(anchors))
        before, after = self.offsets[[0, -1]]
        return np.maximum(anchors + before, firsts), np.minimum(anchors + after, lasts)

    def cut(self, timeline: Timeline, values: Floats, anchors: Floats) -> Floats:
        """Return (windows, channels, window) from a log's (rows, channels), at the model's rate."""
        firsts, lasts = self.extents(timeline, anchors)
        spacings, starts = timeline.spacing(firsts, lasts), anchors + self.offsets[0]
        lasts = np.minimum(anchors + self.ahead, timeline.ends(timeline.stretch_at(anchors))[1])
        windows = np.empty((len(anchors), values.shape[1], self.window))
        for spacing in np.unique(spacings):
            own = np.flatnonzero(spacings == spacing)
            if spacing > 1:  # Between the rows of a slow log, interpolation would blur it.
                shifts = timeline.places[timeline.row_at(firsts[own])] - firsts[own]
                starts[own] += shifts + spacing * (shifts < -spacing / 2)
            points = spacing * np.arange(int(self.window / spacing) + 2 * (spacing != 1))
            for part in np.array_split(own, min(len(own), int(np.ceil(1 / spacing)))):
                wanted = starts[part, None] + points
                found = timeline.interpolate(values, wanted, firsts[part], lasts[part])
                found = found if spacing == 1 else change_rate(found, spacing, 1)
                windows[part] = found[:, :, : self.window]
        return windows

    def smooth(
        self, outputs: Floats, anchors: Floats, stretches: Ints, weights: Floats | None = None
    ) -> Floats:
        """Return each window's outputs as a triangular mean with its neighbours in its stretch.

        Args:
            outputs: (windows, outputs), in the order of their `anchors`.
            anchors: the place of each window.
            stretches: windows are averaged only with those that have the same number here.
            weights: how many rows each window stands for, if they are unevenly spaced.
        """
        weights = np.ones(len(anchors)) if weights is None else weights
        sums, totals = outputs * weights[:, None], weights.copy()
        for lag in range(1, len(anchors) if self.smoothing else 0):
            earlier, later = slice(None, -lag), slice(lag, None)
            closeness = np.maximum(1 - (anchors[later] - anchors[earlier]) / self.smoothing, 0)
            closeness *= stretches[later] == stretches[earlier]
            if not closeness.any():
                break
            for to, source in [(later, earlier), (earlier, later)][: 1 if self.causal else 2]:
                shares = closeness * weights[source]
                sums[to] += shares[:, None] * outputs[source]
                totals[to] += shares
        return np.asarray(sums / totals[:, None])


def clock_ticks(times: Floats, recordings: Ints) -> tuple[Ints, Ints, Floats]:
    """Return, for each reading of the clock, its first row, its count of rows and the next pause.

    The pause after a recording's last rows is NaN.
    """
    ticks = run_starts(times, recordings)
    pauses = np.diff(times[ticks], append=np.nan)
    pauses[np.searchsorted(ticks, recordings[recordings > 0]) - 1] = np.nan
    return ticks, np.diff(ticks, append=len(times)), pauses


def usual_interval(times: Floats, recordings: Ints) -> float | None:
    """Return the typical time per row, or None if the clock never advances."""
    _, rows, pauses = clock_ticks(times, recordings)
    rows, spacing = rows[pauses > 0], (pauses / rows)[pauses > 0]
    if not len(rows):
        return None
    middle = np.quantile(spacing, 0.5, method="lower")
    # The mean undoes jitter and rounded timestamps.
    near = np.abs(spacing - middle) < middle / 2
    return float(f"{np.average(spacing[near], weights=rows[near]):.6g}")


def run_starts(values: Floats | Ints, starts: Ints) -> Ints:
    """Return the first row of each run of equal values. A run also begins at each of `starts`."""
    is_first = np.r_[True, values[1:] != values[:-1]]
    is_first[starts[starts < len(values)]] = True
    return np.flatnonzero(is_first)
