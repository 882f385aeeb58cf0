"""Answers for one stretch of a log while its rows are still arriving."""

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.streams.smoothing import smooth
from automl_ts.streams.timeline import Timeline
from automl_ts.streams.windowing import Predictor, Windowing


class LiveStretch:
    """Gives each row the outputs that it would have in the whole log, as soon as they are settled.

    It keeps only the rows and the windows' outputs that a later answer can depend on.

    Attributes:
        times, values: the rows that are kept, the latest last.
        span: the sampling intervals from the stretch's first row to its latest.
    """

    def __init__(
        self, windowing: Windowing, interval: float, channels: int, width: int, predict: Predictor
    ) -> None:
        self._windowing, self._interval, self._predict = windowing, interval, predict
        self.times: Floats = np.empty(0)
        self.values: Floats = np.empty((0, channels))
        self.span = 0.0
        self._origin = 0.0  # The place of the first row that is kept.
        self._answered = 0  # Of the rows that are kept.
        self._windows = 0  # That have been predicted; the outputs are those of the last few.
        self._centres: Floats = np.empty(0)
        self._outputs: Floats = np.empty((0, width))

    def extend(self, times: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Take rows that follow with no break. Give the times and outputs of newly settled rows."""
        self.times, self.values = np.r_[self.times, times], np.r_[self.values, values]
        return self._settle(ends=False)

    def end(self) -> tuple[Floats, Floats]:
        """The times and outputs of the rows that are left."""
        return self._settle(ends=True)

    def _settle(self, *, ends: bool) -> tuple[Floats, Floats]:
        own = Timeline.of(self.times, np.zeros(1, int), self._interval)
        timeline = Timeline(own.places + self._origin, own.starts)
        self.span = float(timeline.places[-1])
        # Rows that share the latest time are not placed until the next time is known.
        latest = int(self.times.searchsorted(self.times[-1]))
        horizon = np.inf if ends else timeline.places[latest]
        self._predict_until(timeline, horizon)

        step, reach = self._windowing.step, self._windowing.smoothing
        waiting = timeline.places[self._answered :]
        is_settled = waiting // step * step + self._windowing.delay <= horizon
        places = waiting[is_settled & (waiting <= horizon)]
        smoothed = smooth(self._outputs, self._centres, np.zeros(len(self._centres), int), reach)
        outputs = smoothed[(places // step).astype(int) - self._windows + len(smoothed)]
        times = self.times[self._answered : self._answered + len(places)]
        self._answered += len(places)
        self._forget(timeline, min(latest, self._answered))
        return times, outputs

    def _predict_until(self, timeline: Timeline, horizon: float) -> None:
        windowing, last = self._windowing, timeline.places[-1]
        centres = np.arange(self._windows, last // windowing.step + 1) * windowing.step
        centres += windowing.step // 2
        centres = np.minimum(centres[centres + windowing.window // 2 <= horizon], last)
        if len(centres):
            stretches = np.zeros(len(centres), int)
            new = windowing.unsmoothed(timeline, self.values, centres, stretches, self._predict)
            self._centres, self._outputs = np.r_[self._centres, centres], np.r_[self._outputs, new]
            self._windows += len(centres)

    def _forget(self, timeline: Timeline, needed: int) -> None:
        """Drop what lies too far before the row `needed` to matter to it or to any later one."""
        windowing = self._windowing
        place = timeline.places[needed] - windowing.step
        recent = self._centres >= place - windowing.smoothing
        self._centres, self._outputs = self._centres[recent], self._outputs[recent]
        row = max(0, int(timeline.places.searchsorted(place - windowing.window)) - 1)
        row = int(self.times.searchsorted(self.times[row]))
        self.times, self.values = self.times[row:], self.values[row:]
        self._origin, self._answered = timeline.places[row], self._answered - row
