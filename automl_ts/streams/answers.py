"""A log's answers as the rows of a table: by row, window, segment or recording."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import Stream
from automl_ts.streams.timeline import run_starts
from automl_ts.streams.windowing import Grid
from automl_ts.tasks import Task


@dataclass(frozen=True, eq=False)
class Answers:
    """The `outputs` of each window of a `grid`, whose length is `window`."""

    stream: Stream
    grid: Grid
    window: int
    outputs: Floats

    def table(self, task: Task, by: str) -> dict[str, list[Any]]:
        """The columns that `predict` writes. `start` and `end` are times of rows, both included."""
        stream = self.stream
        if by == "row":
            rows = np.arange(len(stream))
            keys, outputs = self._keys(time=rows), self.outputs[self.grid.of_row]
        elif by == "window":
            keys, outputs = self._keys(**self._window_ends()), self.outputs
        elif by == "segment":
            codes = np.unique(task.predictions(self.outputs), return_inverse=True)[1]
            firsts = run_starts(codes[self.grid.of_row], self.grid.timeline.starts)
            lasts = np.r_[firsts[1:], len(stream)] - 1
            keys, outputs = self._keys(start=firsts, end=lasts), self._means(firsts)
        else:
            keys, outputs = {"id": stream.ids}, self._means(stream.starts[:-1])
        return {name: column.tolist() for name, column in keys.items()} | {**task.columns(outputs)}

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

    def _means(self, firsts: Ints) -> Floats:
        """Over the rows from each of `firsts` to the next."""
        sums = [np.add.reduceat(column[self.grid.of_row], firsts) for column in self.outputs.T]
        return np.asarray((sums / np.diff(firsts, append=len(self.stream))).T)
