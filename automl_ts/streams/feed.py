"""A model on a live log, which arrives in chunks."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.data import Stream
from automl_ts.errors import notify
from automl_ts.streams.live import LiveStretch
from automl_ts.streams.logs import (
    blank_assessment,
    is_too_short,
    judge_windows,
    parted,
)
from automl_ts.streams.lulls import LullWatch
from automl_ts.streams.timeline import Timeline

if TYPE_CHECKING:
    import pandas as pd

    from automl_ts.streams.model import SlidingModel

Frames: TypeAlias = list["pd.DataFrame"]

_DAY = 86400


@dataclass(eq=False)
class _Recording:
    """One whose rows are arriving.

    Attributes:
        chunk: its first, which knows the form of its times.
        waiting: the number of each row that has no answer yet, and what each watch said of it.
        told: the ways in which it has been unlike the training data since it was last like it.
    """

    name: str
    chunk: Stream
    stretch: LiveStretch
    watches: list[LullWatch]
    waiting: deque[tuple[int, ...]] = field(default_factory=deque)
    told: set[str] = field(default_factory=set)


class Feed:
    """Answers each row as `predict_table(log, by="row")` would, once `delay` more have arrived.

    Each recording's id has a stream of its own, so several sensors' rows may be interleaved. A
    break in time settles all of a recording's rows before it. Answers are indexed by their row's
    number among all that were pushed. A channel that stands still for too long is marked only from
    the row at which that is known.

    Attributes:
        delay: in rows of one recording, at the training log's rate.
    """

    def __init__(self, model: "SlidingModel", jobs: int | None = 1) -> None:
        self._model, self._windowing = model, model.log.windowing
        self.delay = self._windowing.delay
        self._blank, self._judge = blank_assessment(model), partial(judge_windows, model, jobs)
        self._width = model.task.width + len(self._blank.reasons)
        self._recordings: dict[str, _Recording] = {}
        self._rows = 0

    def push(self, chunk: Any) -> "pd.DataFrame":
        """Take the next rows, and give the answers that they settle, of which there may be none.

        Args:
            chunk: a DataFrame with the training log's columns; or an array of (rows, channels),
                whose rows are taken to come at the training log's rate.
        """
        frames: Frames = []
        if len(chunk):
            stream = self._model.schema.read_stream(chunk, for_prediction=True)
            order = stream.source_order()
            owners = stream.starts.searchsorted(order, "right") - 1
            for owner, name in enumerate(stream.ids.tolist()):
                numbers = np.flatnonzero(owners == owner)
                frames += self._take(name, stream, order[numbers], self._rows + numbers)
            self._rows += len(stream)
        return self._joined(frames)

    def close(self, recording: str | None = None) -> "pd.DataFrame":
        """End the recording with this id, or all of them, and give their last rows' answers."""
        names = [name for name in self._recordings if recording is None or name == str(recording)]
        return self._joined([self._end(name) for name in names])

    def _take(self, name: str, stream: Stream, rows: Ints, numbers: Ints) -> Frames:
        interval = self._windowing.interval_of(stream)
        times, values = stream.times[rows], stream.values[rows]
        kept = self._recordings[name].stretch.times if name in self._recordings else times[:0]
        # Each chunk counts its rows from 0, and a clock from its own midnight.
        if stream.time_form == "row" and len(kept):
            times = times + kept[-1] + 1
        elif stream.time_form == "clock" and len(kept):
            times = times + _DAY * np.rint((kept[-1] - times[0]) / _DAY)
        starts = Timeline.of(np.r_[kept, times], np.zeros(1, int), interval).starts - len(kept)
        frames: Frames = []
        for turn, (first, end) in enumerate(pairwise(starts.clip(0))):
            frames += [self._end(name)] if turn else []
            if name not in self._recordings:
                sizes = values.shape[1], self._width
                stretch = LiveStretch(self._windowing, interval, *sizes, self._judge)
                watches = list(map(LullWatch, self._model.log.idle_limits))
                self._recordings[name] = _Recording(name, stream, stretch, watches)
            own = self._recordings[name]
            lulls = (
                w.exceeded(values[first:end], times[first:end] / interval) for w in own.watches
            )
            own.waiting.extend(zip(numbers[first:end].tolist(), *lulls, strict=True))
            settled, judged = own.stretch.extend(times[first:end], values[first:end])
            frames += [self._answers(own, settled, judged)] if len(settled) else []
        return frames

    def _end(self, name: str) -> "pd.DataFrame":
        own = self._recordings.pop(name)
        too_short = bool(is_too_short(own.stretch.span, self._windowing))
        return self._answers(own, *own.stretch.end(), too_short)

    def _answers(
        self, own: _Recording, times: Floats, judged: Floats, too_short: bool = False
    ) -> "pd.DataFrame":
        rows = [own.waiting.popleft() for _ in times]
        faults = np.array([(too_short, *lulls) for _, *lulls in rows], dtype=bool)
        faults = faults.reshape(len(rows), 1 + len(own.watches))
        frame = self._frame(own.name, own.chunk.stamps(times), judged, faults)
        frame.index = [number for number, *_ in rows]
        for reason in frame["reason"].tolist():
            if not reason:
                own.told.clear()
            elif reason not in own.told:
                notify(f"Unlike the training data, the feed now has {reason}.")
                own.told.add(reason)
        return frame

    def _frame(self, name: str, times: Any, judged: Floats, faults: Mask) -> "pd.DataFrame":
        import pandas as pd

        outputs, assessment = parted(self._model, self._blank, judged, faults)
        columns = {**self._model.task.columns(outputs), **assessment.columns()}
        return pd.DataFrame({"id": [name] * len(judged), "time": times, **columns})

    def _joined(self, frames: Frames) -> "pd.DataFrame":
        import pandas as pd

        if filled := [frame for frame in frames if len(frame)]:
            return pd.concat(filled).sort_index()
        # Cut from a made-up row, its columns have the types that others can be joined to.
        faults = np.zeros((1, 1 + len(self._model.log.idle_limits)), dtype=bool)
        return self._frame("", [0], np.ones((1, self._width)), faults)[:0]
