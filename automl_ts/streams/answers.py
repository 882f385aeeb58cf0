"""A log's answers as the rows of a table: by row, window, segment or recording."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import Stream
from automl_ts.model.novelty.assessment import Assessment
from automl_ts.streams.timeline import run_starts
from automl_ts.streams.windowing import Grid
from automl_ts.validation import Task


@dataclass(frozen=True, eq=False)
class Answers:
    """The `outputs` and the `assessment` of each window of a `grid`, whose length is `window`."""

    stream: Stream
    grid: Grid
    window: int
    outputs: Floats
    assessment: Assessment

    def verdict(self) -> str:
        """On the log as a whole. Windows that overlap count as one."""
        return self.assessment.verdict(len(self.stream) / self.window, "windows")

    def table(self, task: Task, by: str) -> dict[str, list[Any]]:
        """The columns that `predict` writes. `start` and `end` are times of rows, both included."""
        stream, outputs, assessment = self.stream, self.outputs, self.assessment
        rows: Ints | slice = slice(None)
        if by == "row":
            order = stream.source_order()
            keys, rows = self._keys(time=order), self.grid.of_row[order]
        elif by == "window":
            keys = self._keys(**self._window_ends())
        else:
            keys, firsts = self._segments(task) if by == "segment" else self._recordings()
            outputs = self._means(outputs, firsts)
            assessment = assessment.having(self._means(assessment.evidence, firsts))
        places = {name: column.tolist() for name, column in keys.items()}
        return {**places, **task.columns(outputs[rows]), **assessment.columns(rows)}

    def _segments(self, task: Task) -> tuple[dict[str, Array], Ints]:
        """Their keys and first rows. One ends where the answer or its status changes."""
        codes = np.unique(task.predictions(self.outputs), return_inverse=True)[1]
        codes = 2 * codes + self.assessment.is_marked
        firsts = run_starts(codes[self.grid.of_row], self.grid.timeline.starts)
        return self._keys(start=firsts, end=np.r_[firsts[1:], len(self.stream)] - 1), firsts

    def _recordings(self) -> tuple[dict[str, Array], Ints]:
        return {"id": self.stream.ids}, self.stream.starts[:-1]

    def _keys(self, **rows: Ints) -> dict[str, Array]:
        """The recording of the first `rows`, and the times of them all."""
        stream = self.stream
        recordings = stream.starts.searchsorted(next(iter(rows.values())), "right") - 1
        times = {name: stream.stamps(stream.times[own]) for name, own in rows.items()}
        return {"id": stream.ids[recordings]} | times

    def _window_ends(self) -> dict[str, Ints]:
        timeline, stretches = self.grid.timeline, self.grid.stretches
        starts = self.grid.centres - self.window // 2
        lasts = timeline.places.searchsorted(starts + self.window - 1, "right") - 1
        lasts = np.minimum(lasts, timeline.starts[stretches + 1] - 1)
        firsts = np.clip(timeline.places.searchsorted(starts), timeline.starts[stretches], lasts)
        return {"start": firsts, "end": lasts}

    def _means(self, by_window: Floats, firsts: Ints) -> Floats:
        """Over the rows from each of `firsts` to the next. Each is the first row of a window."""
        rows = np.bincount(self.grid.of_row, minlength=len(by_window))[:, None]
        sums = np.add.reduceat(by_window * rows, self.grid.of_row[firsts])
        return np.asarray(sums / np.diff(firsts, append=len(self.stream))[:, None])
