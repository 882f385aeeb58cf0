"""How a model cuts a log into windows, and carries their answers back to its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Stream
from automl_ts.errors import UserError
from automl_ts.streams.smoothing import smooth
from automl_ts.streams.timeline import BREAK, Timeline, usual_interval

Predictor: TypeAlias = Callable[[Floats], Floats]
"""From (windows, channels, time) to (windows, outputs)."""

MOST_ROWS = 2**16
"""The limit on a window, a step and the smoothing."""
BATCH_POINTS = 2**21
_TICKS_TO_JUDGE_RATE = 20


@dataclass(frozen=True, eq=False)
class Grid:
    """The windows along a log. Each answers for the rows within half a step of its centre.

    Attributes:
        centres: each window's place on the timeline.
        stretches: the stretch that each lies in.
        of_row: for each row, the window that answers for it.
    """

    timeline: Timeline
    centres: Floats
    stretches: Ints
    of_row: Ints


class Windowing(BaseModel):
    """What a model of streams stores. Lengths are in rows, at the training log's rate.

    Attributes:
        interval: the time per row, in the units of the training log's clock.
        window: the longest that any member reads.
        step: from one window's centre to the next.
        smoothing: an answer is a mean over the windows whose centres are closer than this.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    interval: float = Field(gt=0)
    window: int = Field(ge=1, le=MOST_ROWS)
    step: int = Field(ge=1, le=MOST_ROWS)
    smoothing: int = Field(default=0, ge=0, le=MOST_ROWS)

    @property
    def delay(self) -> int:
        """The most rows that must follow a row before its answer is known."""
        return self.step // 2 + self.window // 2 + self.smoothing

    def interval_of(self, stream: Stream) -> float:
        """The training log's interval in this log's times, which may be row numbers."""
        if stream.time_form == "row":
            return 1.0
        if np.count_nonzero(np.diff(stream.times)) >= _TICKS_TO_JUDGE_RATE:
            own = usual_interval(stream.times, stream.starts) or self.interval
            if not self.interval / (20 * BREAK) < own < self.interval * BREAK:
                raise UserError(
                    f"Its times advance in steps of {own:g}, but the training log's in steps of "
                    f"{self.interval:g}. Give them in the same unit (dates and clock times count "
                    "in seconds), and at a similar rate."
                )
        return self.interval

    def grid(self, timeline: Timeline) -> Grid:
        firsts, lasts = timeline.firsts, timeline.lasts
        counts = ((lasts - firsts) // self.step).astype(int) + 1
        earlier = np.cumsum(counts) - counts
        stretches = np.repeat(np.arange(len(counts)), counts)
        edges = firsts[stretches] + self.step * (np.arange(counts.sum()) - earlier[stretches])
        centres = np.minimum(edges + self.step // 2, lasts[stretches])
        return Grid(timeline, centres, stretches, edges.searchsorted(timeline.places, "right") - 1)

    def outputs(self, grid: Grid, values: Floats, predict: Predictor) -> Floats:
        """(windows, outputs) for a whole log, smoothed."""
        outputs = self.unsmoothed(grid.timeline, values, grid.centres, grid.stretches, predict)
        return smooth(outputs, grid.centres, grid.stretches, self.smoothing)

    def unsmoothed(
        self,
        timeline: Timeline,
        values: Floats,
        centres: Floats,
        stretches: Ints,
        predict: Predictor,
    ) -> Floats:
        """Windows are cut in batches, so that memory does not grow with their overlap."""
        size = max(1, BATCH_POINTS // (self.window * values.shape[1]))
        batches = (slice(start, start + size) for start in range(0, len(centres), size))
        return np.concatenate(
            [
                predict(timeline.windows(values, centres[b], stretches[b], self.window))
                for b in batches
            ]
        )
