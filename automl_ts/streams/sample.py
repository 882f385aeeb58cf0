"""Turns a labelled log into an ordinary problem, whose cases are a sample of its windows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, Description, Stream, describe, require_labels
from automl_ts.data.dataset import from_array
from automl_ts.errors import UserError
from automl_ts.pipeline.problem import Problem
from automl_ts.streams.answers import row_names
from automl_ts.streams.durations import parse_length, seconds_in
from automl_ts.streams.splits import LogSplitter, hidden_groups, repeated_rows
from automl_ts.streams.windows import MOST_ROWS, Timeline, Windowing, run_starts, usual_interval
from automl_ts.validation import TASK_TYPES, Dependence, Splits, Task, metric_for

MOST_WINDOWS = 1800
"""The size of the search's sample. Up to here, a ridge is solved exactly and quickly."""
LEAST_PER_CLASS = 100
BURST = 8
"""On a long log, windows are drawn in bursts of this many, within which smoothing can be judged."""
LEAST_GROWTH = 2
"""A refit on fewer windows than this many times the sample gains nothing."""

WINDOWS_PER_LENGTH = 16
"""Windows that begin closer together than a length divided by this teach nothing new."""

_WHOLE_LOG_SHARE = 0.15
# The sample is too coarse if one window stands for this share of the rarest class's rows.
_COARSEST_SHARE = 0.2
# The search compares the longest window divided by each of these.
_DIVISORS = (1, 2, 4, 16, 64)
_SHORTEST, _LONGEST = 4, 1024
# Labels that flicker say little about how much signal it takes to judge a row.
_LEAST_CONTEXT = 64
# Where the label never changes, validation cannot see that long windows blur a change.
_LONGEST_UNCHANGING = 256
# The points in a window, over all its channels: by default, and at the most.
_USUAL_POINTS, _MOST_POINTS = 2**13, 2**26 // MOST_WINDOWS
# The points of windows that each row of a log may cost in prediction, where its events allow.
_POINTS_PER_ROW = 48


@dataclass(frozen=True)
class Scales:
    """Typical lengths in a log, in rows. The default window and step follow from them.

    Attributes:
        event: the run that a labelled row typically lies in, for the class where that is shortest.
        brief: the median run, for the class where that is shortest.
        stretch: the stretch that a labelled row typically lies in.
        labelled: how many rows have a label.
        changing: whether the label ever changes within a stretch.
    """

    event: int
    brief: int
    stretch: int
    labelled: int
    changing: bool

    @classmethod
    def of(cls, timeline: Timeline, strata: Ints) -> Self:
        """Measure a log, given each row's class in `strata`, or -1 where it is unlabelled."""
        starts = run_starts(strata, timeline.starts)
        labelled = strata[starts] >= 0
        starts, runs = starts[labelled], np.diff(starts, append=len(strata))[labelled]
        classes, stretches = strata[starts], timeline.stretch_at(timeline.places[starts])
        by_class = [runs[classes == code] for code in np.unique(classes)]
        return cls(
            event=min(int(_median(lengths, weights=lengths)) for lengths in by_class),
            brief=min(int(_median(lengths)) for lengths in by_class),
            stretch=int(_median(np.diff(timeline.starts)[stretches], weights=runs)),
            labelled=int(runs.sum()),
            changing=bool(np.any((np.diff(classes) != 0) & (np.diff(stretches) == 0))),
        )

    def windows(self, channels: int) -> list[int]:
        """Return the lengths that are worth comparing, the longest first.

        The longest shows a short event with what comes before and after it, yet leaves the log
        enough windows that share no row.
        """
        wanted = max(4 * self.event, _LEAST_CONTEXT) if self.changing else _LONGEST_UNCHANGING
        affordable = max(_USUAL_POINTS // channels, _LEAST_CONTEXT)
        most = min(wanted, affordable, _LONGEST, self.stretch // 2, self.labelled // 12)
        longest = 2 ** int(np.log2(max(most, _SHORTEST)))
        return [length for divisor in _DIVISORS if (length := longest // divisor) >= _SHORTEST]

    def step(self, windows: list[int], channels: int, *, causal: bool = False) -> int:
        """Return a step that places the ends of brief events, and lets the `windows` overlap."""
        affordable = max(windows) * channels // _POINTS_PER_ROW
        if causal:  # Until the next step an answer only grows older, so steps are far shorter.
            return max(1, min(affordable, self.brief, max(windows)) // 8)
        wanted = np.clip(affordable, self.brief // 4, self.brief // 2)
        return int(max(1, min(wanted, max(windows) // 4), min(windows) // 16))


class Sample(BaseModel):
    """The record of how a problem's cases were cut from a log. A run's folder keeps it.

    Attributes:
        interval: the log's time per row.
        windows: the lengths that the search compares, the longest first.
        step: the step in rows, or None if it is chosen once the members' windows are known.
        causal: whether each window ends at its row. Otherwise it is centred on it.
        scales: the log's typical lengths.
        facts: a description of the whole log.
        repeated: how many labelled rows were left out as copies of earlier ones.
        places: for each case, where its row lies on the timeline.
        stretches: for each case, the number of its stretch.
        weights: for each case, how many labelled rows it stands for.
        inner_groups: for each case, the group that a component keeps whole when it tunes itself.
        hidden: any undeclared groups that were bound, in words, with the sentence that says why.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    interval: float
    windows: list[int]
    step: int | None
    causal: bool = False
    scales: Scales
    facts: Description
    repeated: int = 0
    places: list[float]
    stretches: list[int]
    weights: list[float]
    inner_groups: list[int]
    hidden: dict[str, str] = {}

    @property
    def spacing(self) -> float:
        """The usual number of rows between neighbouring cases."""
        return _median(np.diff(self.places), weights=self.weights[1:])

    @property
    def hides_false_alarms(self) -> bool:
        """Whether a class is so rare that one wrong window would decide its precision."""
        rarest = min(filter(None, self.facts.class_sizes), default=np.inf)
        return (
            max(self.weights) > _COARSEST_SHARE * rarest and max(self.weights) > self.scales.event
        )

    @property
    def reserved_share(self) -> float:
        """The share of a budget to keep, after the search, for going through the whole log."""
        is_long = self.distinct_windows(self.windows[0]) > LEAST_GROWTH * len(self.places)
        return _WHOLE_LOG_SHARE * (is_long + self.hides_false_alarms)

    def distinct_windows(self, window: int) -> int:
        """Return how many windows of this length are worth learning from."""
        if len(self.places) < 0.9 * MOST_WINDOWS:  # The sample already lies as close as is useful.
            return len(self.places)
        return self.scales.labelled * WINDOWS_PER_LENGTH // max(window, WINDOWS_PER_LENGTH)

    def problem(self, data: Dataset, task: Task, metric: Any, splits: Splits, seed: int) -> Problem:
        """Return the search's problem, given the windows as `data` and a metric or its name."""
        y, weights = task.encode(np.asarray(data.labels)), np.array(self.weights)
        return Problem(
            data=data,
            task=task,
            metric=metric_for(task, metric, y, weights),
            y=y,
            dependence=Dependence(
                np.asarray(data.groups),
                np.zeros(len(y)),
                tuple(self.hidden.values()),
                tuple(self.hidden),
                drifts=splits.scheme in ("blocks", "time"),
            ),
            splits=splits,
            seed=seed,
            weights=weights,
            unit="row",
            windows=tuple(self.windows),
            tuning_groups=np.array(self.inner_groups),
        )

    def smoothed(self, outputs: Floats, splits: Splits, windowing: Windowing) -> Floats:
        """Smooth held-out outputs within each fold, since the other folds trained on its labels."""
        rows = splits.scored
        pieces = np.array(self.stretches) * len(splits) + splits.fold_of(len(self.places))
        # A rare class's windows lie closer together, and must not outvote their neighbours.
        weights = np.minimum(self.weights, self.spacing)
        return windowing.smooth(outputs, np.array(self.places)[rows], pieces[rows], weights[rows])


def sample_log(
    log: Stream,
    *,
    window: int | str | None = None,
    step: int | str | None = None,
    causal: bool | None = None,
    metric: Any = None,
    cv: Any = None,
    seed: int = 0,
) -> tuple[Problem, Sample]:
    """Return a problem whose cases are windows of the log, and the record of how they were cut.

    The options are those of a run. `causal` defaults to True for a number, and False for classes.
    """
    require_labels(log)
    task = TASK_TYPES[log.task].of(log.classes if len(log.classes) else log.labelled()[1])
    causal = not task.has_classes if causal is None else causal
    interval = usual_interval(log.times, log.starts) or 1.0
    timeline, strata = Timeline.of(log.times, log.starts, interval), row_strata(log, task)
    scales = Scales.of(timeline, strata)
    natural = scales.windows(len(log.channels))
    windows = [_in_rows("window", window, log, interval)] if window else natural
    _check_size(windows[0], len(log.channels), int(np.diff(timeline.starts).max()))
    stride = _in_rows("step", step, log, interval) if step else None
    if causal:
        stride = stride or scales.step(windows, len(log.channels), causal=True)
    windowing = Windowing(interval=interval, window=windows[0], step=stride or 1, causal=causal)

    closest, furthest = max(1, min(*windows, *natural) // 4), max(*windows, *natural) // 2
    is_balanced = any(one.is_balanced for one in task.metrics if one.name == metric)
    rows, weights = choose_rows(strata, closest, furthest, balanced=is_balanced)
    anchors = anchors_for(rows, timeline, windowing)
    recordings = log.starts.searchsorted(rows, "right") - 1
    groups = np.zeros(len(log.ids)) if log.groups is None else log.groups
    splitter = LogSplitter(
        places=anchors,
        y=task.encode(labels_of(log, rows)),
        classes=strata[rows] * task.has_classes,
        recordings=recordings,
        groups=np.unique(groups, return_inverse=True)[1][recordings],
    )
    folds, found = splitter.split(windows, cv, seed), None
    if not log.roles.ungrouped and cv != "time":
        found = hidden_groups(
            log, rows, labelled_windows(log, timeline, windowing, rows), task, folds.units
        )
    if found:
        regrouped = replace(splitter, groups=found.groups).split(windows, cv, seed)
        # Too few groups of some class cannot be held out, and the concerns then say what was.
        folds, found = (regrouped, found) if regrouped.splits.scheme == "groups" else (folds, None)
    windowing = windowing.model_copy(update={"window": folds.window})
    data = replace(
        labelled_windows(log, timeline, windowing, rows),
        ids=np.array(row_names(log, rows)),
        groups=folds.units,
        notes=log.notes,
    )
    sample = Sample(
        interval=interval,
        windows=windows[windows.index(folds.window) :],
        step=stride,
        causal=causal,
        scales=scales,
        facts=describe(log),
        repeated=len(log.labelled()[0]) - scales.labelled,
        places=timeline.places[rows].tolist(),
        stretches=timeline.stretch_at(anchors).tolist(),
        weights=weights.tolist(),
        inner_groups=folds.inner_groups.tolist(),
        hidden={found.candidate.name: found.sentence()} if found else {},
    )
    return sample.problem(data, task, metric, folds.splits, seed), sample


def row_strata(log: Stream, task: Task, *, may_repeat: bool = True) -> Ints:
    """Return each row's class or, for a number, its part of the range; -1 if it is unlabelled.

    A row that repeats an earlier part of the log counts as unlabelled, so that no fold is scored
    on a copy of what it has learnt. The search for those is skipped unless the log `may_repeat`.
    """
    if task.has_classes:
        strata = np.array(log.targets, dtype=int)
    else:
        strata, (rows, labels) = np.full(len(log), -1), log.labelled()
        strata[rows] = task.strata(task.encode(labels))
    if may_repeat:
        strata[repeated_rows(log)] = -1
    return strata


def labels_of(log: Stream, rows: Ints) -> Any:
    """Return the labels of these rows, which must all have one."""
    targets = np.asarray(log.targets)[rows]
    return log.classes[targets] if len(log.classes) else targets


def anchors_for(rows: Ints, timeline: Timeline, windowing: Windowing) -> Floats:
    """Return the anchors of the windows from which these rows are learnt and scored.

    A causal window is the very one that would answer for the row in service, which may be up to a
    step old. So the estimate allows for that.
    """
    places = timeline.places[rows]
    return windowing.anchor_of(timeline, places) if windowing.causal else places


def labelled_windows(log: Stream, timeline: Timeline, windowing: Windowing, rows: Ints) -> Dataset:
    """Return a case for each of these labelled rows. Its axis is the time from its anchor."""
    return replace(
        from_array(windowing.cut(timeline, log.values, anchors_for(rows, timeline, windowing))),
        labels=labels_of(log, rows),
        channels=log.channels,
        axis=windowing.interval * windowing.offsets,
        axis_name="time",
        roles=log.roles,
        task=log.task,
        target_units=log.target_units,
        origin=log.origin,
    )


def choose_rows(
    strata: Ints, closest: int, furthest: int, *, balanced: bool = False
) -> tuple[Ints, Floats]:
    """Return the sorted rows to cut windows for, and how many labelled rows each stands for.

    A rare class gets more than its share, so that short events are both learnt and scored.

    Args:
        strata: each row's class, or -1 where it is unlabelled.
        closest: the fewest rows between neighbours, except in a rare class.
        furthest: the most rows between neighbours. A log too long for that is drawn in bursts.
        balanced: whether every class matters alike, which gives a rare one still more.
    """
    sizes = np.bincount(strata + 1)[1:]
    total = min(MOST_WINDOWS, sizes.sum() / closest)
    most = MOST_WINDOWS if balanced else LEAST_PER_CLASS
    least = int(np.clip(total / (2 * np.count_nonzero(sizes)), 2, most))
    is_rare = sizes * total < least * sizes.sum()
    parts = [
        _evenly(np.flatnonzero(strata == code), least) for code in np.flatnonzero(is_rare * sizes)
    ]
    common = np.flatnonzero(np.r_[~is_rare, False][strata])
    count = int(min(MOST_WINDOWS - sum(map(len, parts)), len(common) / closest))
    if count * furthest >= len(common):
        parts.append(_evenly(common, count))
    else:
        offsets = furthest * (np.arange(BURST) - BURST // 2)
        middles = _evenly(np.arange(len(common)), max(1, count // BURST))
        parts.append(common[np.clip(middles[:, None] + offsets, 0, len(common) - 1).ravel()])
    rows = np.unique(np.concatenate(parts))
    # Even spacing can fall in step with the labels, and pass over a whole class.
    for code in np.setdiff1d(np.flatnonzero(sizes), strata[rows]):
        rows = np.union1d(rows, _evenly(np.flatnonzero(strata == code), least))
    return rows, sizes[strata[rows]] / np.bincount(strata[rows])[strata[rows]]


def _evenly(rows: Ints, count: int) -> Ints:
    count = min(count, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)] if count else rows[:0]


def _median(values: Any, weights: Any = None) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _in_rows(name: str, length: int | str, log: Stream, interval: float) -> int:
    amount, is_duration = parse_length(name, length)
    if is_duration:
        if log.time_form == "row":
            raise UserError(f"The log has no times, so give the {name} in rows, not as {length}.")
        interval *= seconds_in(log)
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
    if channels * window > _MOST_POINTS:
        raise UserError(
            f"A window of {window:,} rows × {channels} channels is too large. Give a --window of "
            f"at most {_MOST_POINTS // channels:,} rows, or fewer --channels."
        )
