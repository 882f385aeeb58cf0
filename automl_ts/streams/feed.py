"""Answers a live log, whose rows arrive in chunks, just as the whole log would be answered."""

from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Stream
from automl_ts.errors import notify
from automl_ts.streams.answers import Slider, times_of
from automl_ts.streams.windows import BREAK, Timeline, Windowing

if TYPE_CHECKING:
    import pandas as pd

# In sampling intervals: the least wait once a row has come late, and the latest that one may come.
# A longer step back in time is a break.
_LEAST_WAIT, _LATEST = 10, 100
_DAY = 86400
# A clock has stopped when more rows share one time than this, and twice those in training.
_STOPPED_ROWS = 1000
_ONE_RECORDING = np.zeros(1, dtype=int)


class LiveStretch:
    """Computes the findings for one stretch of a log, each as soon as no later row can change it.

    It keeps only the rows and the windows that a later answer can depend on.

    Args:
        windowing: the model's windows, step and smoothing.
        interval: the model's sampling interval, in the units of the rows' times.
        channels: the number of channels.
        width: the number of columns that `find` gives.
        find: a function from a timeline, its values and some anchors to a row for each anchor.

    Attributes:
        times: the times of the rows that are kept, the latest last.
        values: their (rows, channels).
    """

    def __init__(
        self,
        windowing: Windowing,
        interval: float,
        channels: int,
        width: int,
        find: Callable[[Timeline, Floats, Floats], Floats],
    ) -> None:
        self._windowing, self._interval, self._find = windowing, interval, find
        self.times, self.values = np.empty(0), np.empty((0, channels))
        self._origin = 0.0  # The place of the first row that is kept.
        self._answered = 0  # How many of the kept rows have their answer.
        self._windows = 0  # How many windows were cut. Only the latest few are kept.
        self._anchors, self._findings = np.empty(0), np.empty((0, width))

    def extend(self, times: Floats, values: Floats, *, ends: bool = False) -> Floats:
        """Take rows that follow with no break, and return the findings of those now settled."""
        self.times, self.values = np.r_[self.times, times], np.r_[self.values, values]
        own = Timeline.of(self.times, _ONE_RECORDING, self._interval)
        timeline = Timeline(own.places + self._origin, own.starts)
        # Rows that share the latest time cannot be placed until the next time is known.
        latest = int(self.times.searchsorted(self.times[-1]))
        horizon = np.inf if ends else timeline.places[latest]
        self._cut_until(timeline, horizon)

        windowing, waiting = self._windowing, timeline.places[self._answered :]
        cells = (waiting // windowing.step).astype(int)
        cells = cells[np.maximum(cells * windowing.step + windowing.delay, waiting) <= horizon]
        smoothed = windowing.smooth(
            self._findings, self._anchors, np.zeros(len(self._anchors), int)
        )
        self._answered += len(cells)
        self._forget(timeline, min(latest, self._answered))
        return np.asarray(smoothed.take(cells - self._windows + len(smoothed), axis=0))

    def _cut_until(self, timeline: Timeline, horizon: float) -> None:
        windowing, last = self._windowing, timeline.places[-1]
        anchors = np.arange(self._windows, last // windowing.step + 1) * windowing.step
        anchors += 0 if windowing.causal else windowing.step // 2
        anchors = np.minimum(anchors[anchors + windowing.ahead <= horizon], last)
        if len(anchors):
            self._findings = np.r_[self._findings, self._find(timeline, self.values, anchors)]
            self._anchors = np.r_[self._anchors, anchors]
            self._windows += len(anchors)

    def _forget(self, timeline: Timeline, needed: int) -> None:
        """Drop what lies too far before the row `needed` to matter to it or to any later one."""
        place = timeline.places[needed] - self._windowing.step
        recent = self._anchors >= place - self._windowing.smoothing
        self._anchors, self._findings = self._anchors[recent], self._findings[recent]
        row = max(0, int(timeline.places.searchsorted(place - self._windowing.window)) - 1)
        row = int(self.times.searchsorted(self.times[row]))
        self.times, self.values = self.times[row:], self.values[row:]
        self._origin, self._answered = timeline.places[row], self._answered - row


class _Row(NamedTuple):
    """A row of a feed: its time as a number and as it was given, its values, and its index."""

    time: float
    given_time: Any
    values: Floats
    number: int


class _Recording:
    """Puts the rows of one recording in order, divides them at breaks, and collects their answers.

    Attributes:
        answered: for each row that is settled, the row, its findings and the watches' verdicts.
        lateness: the sampling intervals for which rows are held back, in case earlier ones follow.
        latest: the row that arrived last.
        last_line: that row as its chunk had it.
        first_times: the times so far, until there are enough to judge the rate by.
        told: the faults that were named since the recording was last like the training data.
    """

    def __init__(self, slider: Slider, interval: float) -> None:
        self._slider, self._interval = slider, interval
        self.answered: list[tuple[_Row, Floats, list[bool]]] = []
        self.lateness = 0
        self.latest: _Row | None = None
        self.last_line: Any = None
        self.first_times: Floats | None = np.empty(0)
        self.told: set[str] = set()
        self._held: list[_Row] = []
        self._newest = -np.inf
        self._waiting: deque[tuple[_Row, list[bool]]] = deque()
        self._begin_stretch()

    def take(self, rows: list[_Row]) -> None:
        """Take the rows of one chunk, in the order in which they arrived."""
        for row in rows:
            if (behind := (self._newest - row.time) / self._interval) > _LATEST:
                self.end()
            elif behind > 0:
                self.lateness = max(self.lateness, _LEAST_WAIT, min(round(2 * behind), _LATEST))
            self._held.append(row)
            self.latest, self._newest = row, max(self._newest, row.time)
        self._release(self._newest - self.lateness * self._interval)

    def end(self) -> None:
        """Settle all the rows so far, as at a break."""
        self._release(np.inf)
        self._end_stretch()
        self._newest = -np.inf

    def _release(self, until: float) -> None:
        """Pass the held rows up to this time on to the stretch, or to new ones after breaks."""
        self._held.sort(key=lambda row: row.time)
        rows = [row for row in self._held if row.time <= until]
        self._held = self._held[len(rows) :]
        if not rows:
            return
        times, values = np.array([row.time for row in rows]), np.array([row.values for row in rows])
        if len(kept := self._stretch.times):
            # A row that came too late to be put in order shares the answer of the latest one.
            values[times < kept[-1]], times = self._stretch.values[-1], times.clip(kept[-1])
        starts = Timeline.of(np.r_[kept, times], _ONE_RECORDING, self._interval).starts
        for turn, (a, b) in enumerate(pairwise((starts - len(kept)).clip(0))):
            if turn:
                self._end_stretch()
            self._extend(rows[a:b], times[a:b], values[a:b])
        if self._has_stopped():
            self._end_stretch()

    def _begin_stretch(self) -> None:
        slider, section = self._slider, self._slider.section
        sizes = len(slider.model.schema.channels), slider.width
        self._stretch = LiveStretch(section.windowing, self._interval, *sizes, slider.findings)
        self._watches = [limit.watch() for limit in section.limits]

    def _extend(self, rows: list[_Row], times: Floats, values: Floats) -> None:
        verdicts = [watch(values, times / self._interval) == 1 for watch in self._watches]
        self._waiting.extend((row, own) for row, *own in zip(rows, *verdicts, strict=True))
        self._settle(self._stretch.extend(times, values), has_stopped=False)

    def _end_stretch(self) -> None:
        if self._waiting:
            stretch, has_stopped = self._stretch, self._has_stopped()
            findings = stretch.extend(stretch.times[:0], stretch.values[:0], ends=True)
            self._settle(findings, has_stopped)
        self._begin_stretch()

    def _settle(self, findings: Floats, has_stopped: bool) -> None:
        for found in findings:
            row, verdicts = self._waiting.popleft()
            self.answered.append((row, found, [*verdicts, has_stopped]))

    def _has_stopped(self) -> bool:
        times, limit = self._stretch.times, max(_STOPPED_ROWS, 2 * self._slider.section.tied_rows)
        return bool(np.count_nonzero(times == times[-1]) > limit)


class Feed:
    """A live log. Each row gets the answer that `predict_frame(log, by="row")` would give it.

    Get one from `Model.feed`. Several recordings may be interleaved, if their rows have ids. The
    answers are indexed by their row's number among all the rows that were pushed.

    A break in time settles all of a recording's earlier rows. Once a row has come late, the feed
    waits a little longer for each answer, so that it can put late rows in order. A dead or turned
    sensor is marked only from the row at which that is known.
    """

    def __init__(self, slider: Slider) -> None:
        self._slider = slider
        self._read = partial(slider.model.schema.read_stream, for_prediction=True)
        self._recordings: dict[str, _Recording] = {}
        self._pushed = 0

    @property
    def delay(self) -> int:
        """The most rows of a recording that follow a row before its answer, at the model's rate."""
        lateness = max((own.lateness for own in self._recordings.values()), default=0)
        return self._slider.section.windowing.delay + lateness

    def push(self, chunk: Any) -> "pd.DataFrame":
        """Take the next rows, and return the answers that they settle. There may be none.

        Args:
            chunk: a DataFrame with the training log's columns; or an array of (rows, channels),
                whose rows are taken to come at the training log's rate.
        """
        if len(chunk):
            log = self._slider.section.turned_back(self._read(chunk))
            order = log.source_order()
            owners = log.starts.searchsorted(order, "right") - 1
            for owner, name in enumerate(log.ids.tolist()):
                numbers = np.flatnonzero(owners == owner)
                self._take(name, chunk, log, order[numbers], numbers)
            self._pushed += len(log)
        return self._answers()

    def close(self, recording: str | None = None) -> "pd.DataFrame":
        """End one recording or all of them, and return the answers for their last rows.

        Args:
            recording: the id of the recording to end. None ends them all.
        """
        names = [name for name in self._recordings if recording is None or name == str(recording)]
        for name in names:
            self._recordings[name].end()
        answers = self._answers()
        for name in names:
            del self._recordings[name]
        return answers

    def _take(self, name: str, chunk: Any, log: Stream, rows: Ints, numbers: Ints) -> None:
        interval = self._slider.interval_in(log)
        own = self._recordings.setdefault(name, _Recording(self._slider, interval))
        times = log.times[rows]
        if own.latest:
            pause = times[0] - own.latest.time
            # A chunk counts its rows from 0 and a clock from its own midnight, and it may be too
            # short to show whether a date has the day or the month first.
            if log.time_form == "row":
                times = times - pause + 1
            elif log.time_form == "clock":
                times = times - _DAY * np.rint(pause / _DAY)
            elif log.time_form == "date" and abs(pause) > max(_DAY / 2, BREAK * interval):
                times = times - pause + self._pause_between(own, chunk, numbers[0], pause)
        own.last_line = chunk[numbers[-1] :][:1]
        if own.first_times is not None:
            first = np.sort(np.r_[own.first_times, times])
            is_known = self._slider.check_rate(log, first, _ONE_RECORDING)
            own.first_times = None if is_known else first[-_STOPPED_ROWS:]
        given = times.astype(int).tolist() if log.time_form == "row" else times_of(log, rows)
        own.take(list(map(_Row, times, given, log.values[rows], (self._pushed + numbers).tolist())))

    def _pause_between(self, own: _Recording, chunk: Any, row: int, apparent: float) -> float:
        """Return the time from a recording's last row to this row, when both are read together."""
        import pandas as pd

        if not isinstance(chunk, pd.DataFrame) or self._slider.model.schema.roles.channel:
            return apparent
        both = self._read(pd.concat([own.last_line, chunk[row:][:1]]))
        return float(np.diff(both.times[both.source_order()])[0])

    def _answers(self) -> "pd.DataFrame":
        """Return the answers that have been settled since the last call, and warn of new faults."""
        answered = []
        for name, own in self._recordings.items():
            answered += [(row.number, name, row.given_time, *rest) for row, *rest in own.answered]
            own.answered.clear()
        if not answered:
            return self._no_answers.copy()
        frame = self._table(sorted(answered))
        for name, reason in zip(frame["id"].tolist(), frame["reason"].tolist(), strict=True):
            told = self._recordings[name].told
            if not reason:
                told.clear()
            elif reason not in told:
                notify(f"Unlike the training data, the feed now has {reason}.")
                told.add(reason)
        return frame

    @cached_property
    def _no_answers(self) -> "pd.DataFrame":
        """An empty table. It is cut from a made-up row, so that its columns have their types."""
        watched = [False] * (len(self._slider.section.limits) + 1)
        return self._table([(0, "", 0, np.ones(self._slider.width), watched)])[:0]

    def _table(self, answered: list[Any]) -> "pd.DataFrame":
        import pandas as pd

        numbers, ids, times, findings, watched = map(list, zip(*answered, strict=True))
        outputs, assessment = self._slider.conclude(np.array(findings), np.array(watched))
        answers = {**self._slider.model.task.columns(outputs), **assessment.columns()}
        return pd.DataFrame({"id": ids, "time": times, **answers}, index=numbers)
