"""A labelled log becomes the cases of a search: the longest window around each of some rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from automl_ts.arrays import Floats
from automl_ts.data import Dataset, Description, Stream, describe, require_labels
from automl_ts.data.series import from_array
from automl_ts.errors import UserError
from automl_ts.pipeline.problem import Problem
from automl_ts.streams.anchors import MOST, choose_anchors
from automl_ts.streams.durations import parse_length, seconds_per_unit
from automl_ts.streams.scales import Scales
from automl_ts.streams.smoothing import smooth
from automl_ts.streams.timeline import Timeline, usual_interval
from automl_ts.streams.validation import Anchors
from automl_ts.streams.windowing import MOST_ROWS, Windowing
from automl_ts.validation import TASKS, Dependence, Splits, Task, metric_for

_MOST_VALUES = 2**26


class Sample(BaseModel):
    """How the cases were drawn from a log. From `places` on, each list has an item per case.

    Attributes:
        interval: the log's time per row.
        windows: the lengths that the search compares, the longest first.
        step: the user's, in rows.
        facts: about the whole log.
        places, stretches: where each window's centre lies on the timeline.
        weights: how many labelled rows it stands for.
        inner_groups: what components keep whole when they tune themselves.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    interval: float
    windows: list[int]
    step: int | None
    scales: Scales
    facts: Description
    places: list[float]
    stretches: list[int]
    weights: list[float]
    inner_groups: list[int]

    @property
    def spacing(self) -> float:
        """The usual rows between neighbouring windows."""
        return float(
            np.quantile(np.diff(self.places), 0.5, weights=self.weights[1:], method="inverted_cdf")
        )

    def problem(self, data: Dataset, task: Task, metric: Any, splits: Splits, seed: int) -> Problem:
        """Return the search's problem, given the windows as `data` and a metric or its name."""
        y, weights = task.encode(np.asarray(data.labels)), np.array(self.weights)
        return Problem(
            data=data,
            task=task,
            metric=metric_for(task, metric, y, weights),
            y=y,
            dependence=Dependence(np.asarray(data.groups), np.zeros(len(y))),
            splits=splits,
            seed=seed,
            weights=weights,
            unit="row",
            windows=tuple(self.windows),
            tuning_groups=np.array(self.inner_groups),
        )

    def smoothed(self, outputs: Floats, splits: Splits, reach: int) -> Floats:
        """Held-out outputs, smoothed within each fold: the other folds' models saw its labels."""
        rows = splits.scored
        pieces = np.array(self.stretches) * len(splits) + splits.fold_of(len(self.places))
        # A rare class's windows lie closer together, and must not outvote their neighbours.
        weights = np.minimum(self.weights, self.spacing)
        return smooth(outputs, np.array(self.places)[rows], pieces[rows], reach, weights[rows])

    def windowing(self, windows: list[int]) -> Windowing:
        """For a model whose members read these lengths."""
        step = self.step or self.scales.step(windows, self.facts.channels)
        return Windowing(interval=self.interval, window=max(windows), step=step)


def sample_log(
    stream: Stream,
    *,
    window: int | str | None = None,
    step: int | str | None = None,
    metric: Any = None,
    cv: Any = None,
    seed: int = 0,
) -> tuple[Problem, Sample]:
    """Return a problem whose cases are windows of the log, and the record of how they were cut."""
    require_labels(stream)
    task = TASKS[stream.task].of(stream.classes if len(stream.classes) else stream.labelled()[1])
    interval = usual_interval(stream.times, stream.starts) or 1.0
    timeline = Timeline.of(stream.times, stream.starts, interval)
    labelled, labels = stream.labelled()
    strata = np.full(len(stream), -1)
    strata[labelled] = task.strata(task.encode(labels))
    scales = Scales.of(timeline, strata)
    natural = scales.windows(len(stream.channels))
    windows = [_in_rows("window", window, stream, interval)] if window else natural
    stride = _in_rows("step", step, stream, interval) if step else None
    _check_size(windows[0], len(stream.channels), int(np.diff(timeline.starts).max()))

    closest, furthest = max(1, min(*windows, *natural) // 4), max(*windows, *natural) // 2
    is_balanced = any(one.is_balanced for one in task.metrics if one.name == metric)
    rows, weights = choose_anchors(strata, closest, furthest, balanced=is_balanced)
    labels = labels[labelled.searchsorted(rows)]
    recordings = stream.starts.searchsorted(rows, "right") - 1
    groups = np.zeros(len(stream.ids)) if stream.groups is None else stream.groups
    places, stretches = timeline.places[rows], timeline.stretch_of(rows)
    validation = Anchors(
        places=places,
        y=task.encode(labels),
        classes=strata[rows] * bool(len(task.classes)),
        recordings=recordings,
        groups=np.unique(groups, return_inverse=True)[1][recordings],
    ).validation(windows, cv, seed)
    windows = windows[windows.index(validation.window) :]
    names = zip(stream.ids[recordings], stream.stamps(stream.times[rows]).tolist(), strict=True)
    data = replace(
        from_array(timeline.windows(stream.values, places, stretches, windows[0])),
        labels=labels,
        ids=np.array([f"{recording} at {time}" for recording, time in names]),
        groups=validation.units,
        channels=stream.channels,
        axis=interval * (np.arange(windows[0]) - windows[0] // 2),
        axis_name="time",
        notes=stream.notes,
        roles=stream.roles,
        task=stream.task,
    )
    sample = Sample(
        interval=interval,
        windows=windows,
        step=stride,
        scales=scales,
        facts=describe(stream),
        places=places.tolist(),
        stretches=stretches.tolist(),
        weights=weights.tolist(),
        inner_groups=validation.inner_groups.tolist(),
    )
    return sample.problem(data, task, metric, validation.splits, seed), sample


def _in_rows(name: str, length: int | str, stream: Stream, interval: float) -> int:
    amount, is_duration = parse_length(name, length)
    if is_duration:
        if stream.time_form == "row":
            raise UserError(f"The log has no times, so give the {name} in rows, not as {length}.")
        unit = seconds_per_unit(stream.roles.time or "") if stream.time_form == "number" else 1.0
        interval *= unit
        amount /= interval
    if not 1 <= round(amount) <= MOST_ROWS:
        rate = f", since the rows are {interval:g} s apart" if is_duration else ""
        raise UserError(
            f"A {name} of {length} is {amount:.3g} rows{rate}. Give 1 to {MOST_ROWS:,} rows."
        )
    return round(amount)


def _check_size(window: int, channels: int, longest_stretch: int) -> None:
    if window > longest_stretch:
        raise UserError(
            f"A window of {window:,} rows does not fit: no recording has more than "
            f"{longest_stretch:,} rows without a break in time."
        )
    if MOST * channels * window > _MOST_VALUES:
        raise UserError(
            f"A window of {window:,} rows × {channels} channels is too large. Give a --window of "
            f"at most {_MOST_VALUES // (MOST * channels):,} rows, or fewer --channels."
        )
