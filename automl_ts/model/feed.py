"""A model on a live log, which arrives in chunks."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Stream
from automl_ts.errors import notify
from automl_ts.model.ensemble import Ensemble
from automl_ts.model.logs import blank_assessment, is_too_short, judge_windows, parted, windowing_of
from automl_ts.streams.live import LiveStretch
from automl_ts.streams.timeline import Timeline

if TYPE_CHECKING:
    import pandas as pd


Columns = dict[str, list[Any]]


class Feed:
    """Answers each row as `predict_table(log, by="row")` would, once `delay` more have arrived.

    A break in time, or a new recording's id, settles all the rows before it. Each way in which the
    log is unlike the training data is told in a warning when it begins.

    Attributes:
        delay: in rows, at the training log's rate.
    """

    def __init__(self, model: Ensemble, jobs: int | None = 1) -> None:
        self._model, self._windowing = model, windowing_of(model)
        self.delay = self._windowing.delay
        self._blank, self._judge = blank_assessment(model), partial(judge_windows, model, jobs)
        self._width = model.task.width + len(self._blank.reasons)
        self._told: set[str] = set()
        self._stretch: LiveStretch | None = None
        self._recording = ""
        self._chunk: Stream | None = None

    def push(self, chunk: Any) -> "pd.DataFrame":
        """Take the next rows, and give the answers that they settle, of which there may be none.

        Args:
            chunk: a DataFrame with the training log's columns; or an array of (rows, channels),
                whose rows are taken to come at the training log's rate.
        """
        parts: list[Columns] = []
        if len(chunk):
            stream = self._model.schema.read_stream(chunk)
            for name, (first, end) in zip(
                stream.ids.tolist(), pairwise(stream.starts), strict=True
            ):
                parts += self._end() if name != self._recording else []
                self._recording, self._chunk = name, stream
                parts += self._take(stream, slice(first, end))
        return self._frame(parts)

    def close(self) -> "pd.DataFrame":
        """End the recording, and give the answers for its last rows. A new one may follow."""
        return self._frame(self._end())

    def _take(self, stream: Stream, rows: slice) -> list[Columns]:
        interval, times, values = (
            self._windowing.interval_of(stream),
            stream.times[rows],
            stream.values[rows],
        )
        kept = self._stretch.times if self._stretch else times[:0]
        if stream.time_form == "row" and len(kept):
            times = times + kept[-1] + 1
        starts = Timeline.of(np.r_[kept, times], np.zeros(1, int), interval).starts - len(kept)
        parts: list[Columns] = []
        for number, (first, end) in enumerate(pairwise(starts.clip(0))):
            parts += self._end() if number else []
            self._stretch = self._stretch or LiveStretch(
                self._windowing, interval, values.shape[1], self._width, self._judge
            )
            parts.append(self._columns(*self._stretch.extend(times[first:end], values[first:end])))
        return parts

    def _end(self) -> list[Columns]:
        stretch, self._stretch = self._stretch, None
        if not stretch:
            return []
        return [self._columns(*stretch.end(), bool(is_too_short(stretch.span, self._windowing)))]

    def _columns(self, times: Floats, judged: Floats, too_short: bool = False) -> Columns:
        outputs, assessment = parted(
            self._model, self._blank, judged, np.full(len(times), too_short)
        )
        marks = assessment.columns()
        for reason in marks["reason"]:
            if not reason:
                self._told.clear()
            elif reason not in self._told:
                notify(f"Unlike the training data, the feed now has {reason}.")
                self._told.add(reason)
        stamps = self._chunk.stamps(times) if self._chunk and len(times) else times
        keys = {"id": [self._recording] * len(times), "time": stamps.tolist()}
        return keys | {**self._model.task.columns(outputs), **marks}

    def _frame(self, parts: list[Columns]) -> "pd.DataFrame":
        import pandas as pd

        parts = parts or [self._columns(np.empty(0), np.empty((0, self._width)))]
        return pd.DataFrame({name: [v for part in parts for v in part[name]] for name in parts[0]})
