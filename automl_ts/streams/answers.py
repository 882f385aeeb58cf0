"""Slides a model of windows along a log, and gives its answers as tables and as scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data import Stream
from automl_ts.data.dataset import from_array
from automl_ts.data.rates import SLOWEST, rate_note
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, notify
from automl_ts.model.model import Answers, Model
from automl_ts.model.novelty import MOST_NOVELTY, Assessment
from automl_ts.pipeline.motion import turned
from automl_ts.streams.durations import seconds_in
from automl_ts.streams.faults import IdleLimit, SwapLimit, TiltLimit, Vector, whole_log_verdicts
from automl_ts.streams.windows import (
    BREAK,
    FASTEST,
    Timeline,
    Windowing,
    run_starts,
    usual_interval,
)
from automl_ts.validation import Metric, Scores

_WINDOW_FAULTS = (
    "too few rows between its breaks to be judged",
    "too slow a sampling rate for this model",
    "a centred window that runs past its last row",
)
STOPPED_CLOCK = "a clock that has stopped"
_TICKS_TO_JUDGE_RATE = 20
_BATCH_POINTS = 2**21


class LogSection(BaseModel):
    """What a model needs in order to go along a log. The model file has it as the section "log".

    Attributes:
        windowing: the windows, their step and their smoothing.
        idle_limits: how long the channels that rest at times may do so.
        tilt_limits: how far the sensors that feel gravity may be turned.
        swap_limits: how much the motion may look as if the sensors' axes were swapped.
        slowest: rows may be up to this many sampling intervals apart without being marked.
        marks_ends: whether to mark the answers whose windows run well past the last row.
        tied_rows: the most rows that shared one time in training.
        time_unit: the unit of the training log's times in words, or "" if it had no times.
        rotation: the matrix that turns each three-axis sensor back to how it was worn in
            training; None unless `update` found it turned.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    windowing: Windowing
    idle_limits: tuple[IdleLimit, ...] = ()
    tilt_limits: tuple[TiltLimit, ...] = ()
    swap_limits: tuple[SwapLimit, ...] = ()
    slowest: float = Field(default=SLOWEST, ge=1)
    marks_ends: bool = False
    tied_rows: int = Field(default=1, ge=1)
    time_unit: str = ""
    rotation: tuple[Vector, Vector, Vector] | None = None

    @property
    def limits(self) -> tuple[IdleLimit | TiltLimit | SwapLimit, ...]:
        """All the limits that are watched along a stretch."""
        return (*self.idle_limits, *self.tilt_limits, *self.swap_limits)

    def in_words(self, rows: int) -> str:
        """Return a length along the log as in "128 rows (2.56 s)", with the time if it is known."""
        time = f" ({rows * self.windowing.interval:g} {self.time_unit})"
        return counted(rows, "row") + (time if rows and self.time_unit else "")

    def turned_back(self, log: Stream) -> Stream:
        """Return the log as its sensors would have recorded it if worn as in training."""
        if self.rotation is None:
            return log
        values = turned(log.values.T[None], log.channels, np.array(self.rotation))
        return replace(log, values=values[0].T)


@dataclass(frozen=True, eq=False)
class Slider:
    """Applies a model of windows along a log. A whole log and a live feed both go through it.

    All that is found in a window is one row of an array, so that one smoothing serves it all: the
    members' blend, then the evidence of novelty, then a 0 or 1 for each fault of the window.
    """

    model: Model
    section: LogSection
    jobs: int | None

    @property
    def width(self) -> int:
        """The number of columns that `findings` gives."""
        return self.model.task.width + len(self._of_probe.reasons) + len(_WINDOW_FAULTS)

    def findings(self, timeline: Timeline, values: Floats, anchors: Floats) -> Floats:
        """Return a row of findings, not yet smoothed, for the window at each anchor."""
        section, windowing, parts = self.section, self.section.windowing, []
        size = max(1, _BATCH_POINTS // (windowing.window * values.shape[1]))
        for batch in np.split(anchors, range(size, len(anchors), size)):
            data = from_array(windowing.cut(timeline, values, batch))
            firsts, lasts = windowing.extents(timeline, batch)
            faults = (
                # Causal windows were validated on the short pasts that each recording begins with.
                lasts - firsts + 1 < windowing.window / (16 if windowing.causal else 3),
                timeline.spacing(firsts, lasts) > section.slowest,
                section.marks_ends & (lasts - batch < windowing.window // 4),
            )
            blend = self.model.blend(data, self.jobs)
            evidence = self.model.assess(data, blend).evidence
            parts.append(np.column_stack([blend, evidence, *faults]))
        return np.concatenate(parts)

    def conclude(self, findings: Floats, watched: Mask) -> tuple[Floats, Assessment]:
        """Return the model's outputs and their assessment, from smoothed findings.

        Args:
            findings: (answers, `width`).
            watched: a column for each of the section's limits, and one for a stopped clock.
        """
        model = self.model
        blend, evidence, faults = np.hsplit(findings, [model.task.width, -len(_WINDOW_FAULTS)])
        of_limits = (limit.reason(model.schema.channels) for limit in self.section.limits)
        scores = MOST_NOVELTY * np.hstack([faults > 0.5, watched]).T
        found = dict(zip((*_WINDOW_FAULTS, *of_limits, STOPPED_CLOCK), scores, strict=True))
        return model.decision(blend), replace(self._of_probe, evidence=evidence).overruled(found)

    def interval_in(self, log: Stream) -> float:
        """Return the model's sampling interval in this log's times, which may be row numbers."""
        return 1.0 if log.time_form == "row" else self.section.windowing.interval

    def check_rate(self, log: Stream, times: Floats, starts: Ints) -> bool:
        """Name another rate, or refuse another unit. Return whether the times sufficed to tell."""
        if np.count_nonzero(np.diff(times)) < _TICKS_TO_JUDGE_RATE:
            return False
        interval = self.interval_in(log)
        own = usual_interval(times, starts) or interval
        if not interval / FASTEST < own < interval * BREAK:
            raise UserError(
                f"Its times advance in steps of {own:g}, but the training log's in steps of "
                f"{interval:g}. Give them in the same unit (dates and clock times count in "
                "seconds), and at a similar rate."
            )
        if abs(np.log(own / interval)) > 0.1:
            notify(rate_note(own * seconds_in(log), interval * seconds_in(log)))
        return True

    def timeline_of(self, log: Stream) -> Timeline:
        """Check a whole log's rate, and place its rows in the model's sampling intervals."""
        self.check_rate(log, log.times, log.starts)
        return Timeline.of(log.times, log.starts, self.interval_in(log))

    def answer(self, log: Stream) -> "LogAnswers":
        """Return the answers along a whole log."""
        windowing, timeline = self.section.windowing, self.timeline_of(log)
        log, times = self.section.turned_back(log), log.times / self.interval_in(log)
        anchors, of_row = windowing.anchors(timeline)
        findings = self.findings(timeline, log.values, anchors)
        findings = windowing.smooth(findings, anchors, timeline.stretch_at(anchors))
        watched = np.zeros((len(anchors), len(self.section.limits) + 1), dtype=bool)
        for column, limit in enumerate(self.section.limits):
            verdicts = whole_log_verdicts(limit, log.values, times, timeline.starts)
            watched[:, column] = np.concatenate(list(verdicts))[timeline.row_at(anchors)]
        outputs, assessment = self.conclude(findings, watched)
        return LogAnswers(log, self.model.task, outputs, assessment, windowing, timeline, of_row)

    @cached_property
    def _of_probe(self) -> Assessment:
        """The assessment of a made-up window, which lists the reasons that the model can give."""
        return self.model.assess(self.model.schema.conform(self.model.probe[:1]))


@dataclass(frozen=True, eq=False)
class LogAnswers(Answers):
    """A model's smoothed answers for the windows along a whole log, which is its `data`.

    Attributes:
        of_row: for each row of the log, the number of the window that answers for it.
    """

    windowing: Windowing
    timeline: Timeline
    of_row: Ints

    def in_order(self) -> Floats:
        """Return the outputs for each row, in the order in which the source has them."""
        return np.asarray(self.outputs[self.of_row[self.data.source_order()]])

    def table(self, by: str | None) -> dict[str, list[Any]]:
        """Return the columns that `predict` writes, by "row", "window", "segment" or "case"."""
        log, outputs, assessment = self.data, self.outputs, self.assessment
        by = by or ("segment" if self.task.has_classes else "row")
        chosen: Ints | slice = slice(None)
        if by == "row":
            order = log.source_order()
            keys, chosen = self._keys(time=order), self.of_row[order]
        elif by == "window":
            extents = self.windowing.extents(
                self.timeline, self.windowing.anchors(self.timeline)[0]
            )
            lasts = self.timeline.row_at(extents[1])
            keys = self._keys(
                start=self.timeline.places.searchsorted(extents[0]).clip(max=lasts), end=lasts
            )
        else:
            keys, firsts = {"id": log.ids.tolist()}, log.starts[:-1]
            if by == "segment":
                # A segment ends where the answer or its status changes.
                codes = 2 * outputs.argmax(axis=1) + assessment.is_marked
                firsts = run_starts(codes[self.of_row], self.timeline.starts)
                keys = self._keys(start=firsts, end=np.r_[firsts[1:], len(log)] - 1)
            outputs = self._means(outputs, firsts)
            assessment = replace(assessment, evidence=self._means(assessment.evidence, firsts))
        return {**keys, **self.task.columns(outputs[chosen]), **assessment.columns(chosen)}

    def scores(self, metric: Metric | None) -> Scores:
        """Return the scores over the labelled rows, with the events of each class."""
        log, task, events = self.data, self.task, {}
        if task.has_classes:
            names = np.union1d(task.classes.astype(str), log.classes.astype(str))
            truth = np.r_[names.searchsorted(log.classes.astype(str)), -1][log.targets]
            predicted = names.searchsorted(task.predictions(self.outputs).astype(str))[self.of_row]
            starts, window = self.timeline.starts, self.windowing.window
            counts = count_events(truth, predicted, starts, len(names), bridged=window)
            events = dict(zip(names.tolist(), counts, strict=True))
        return replace(super().scores(metric), events=events)

    def _labelled(self) -> tuple[Ints, Array]:
        rows, labels = self.data.labelled()
        return self.of_row[rows], labels

    def _finding(self, reason: str, marked: Mask) -> str:
        if not len(rows := np.flatnonzero(marked[self.of_row])):
            return ""  # These windows lie between the rows of a slow log.
        firsts = row_names(self.data, rows[np.diff(rows, prepend=-2) > 1])
        return f"the log has {reason}, around {counted(len(rows), 'row')}: from {listed(firsts)}"

    def _verdict(self) -> str:
        return self.assessment.verdict(len(self.data) / self.windowing.window, "windows")

    def _keys(self, **rows: Ints) -> dict[str, list[Any]]:
        """Return a column of times for each of `rows`, after a column of their recordings' ids."""
        times = {name: times_of(self.data, own) for name, own in rows.items()}
        return {"id": ids_of(self.data, next(iter(rows.values())))} | times

    def _means(self, by_window: Floats, firsts: Ints) -> Floats:
        """Return the mean over the rows from each of `firsts`, which begin cells, to the next."""
        rows = np.bincount(self.of_row, minlength=len(by_window))[:, None]
        sums = np.add.reduceat(by_window * rows, self.of_row[firsts])
        return np.asarray(sums / np.diff(firsts, append=len(self.data))[:, None])


def count_events(
    truth: Ints, predicted: Ints, starts: Ints, classes: int, bridged: int = 0
) -> list[dict[str, int]]:
    """Count each class's events, which are the runs of its label.

    An event is *found* if any of its rows is predicted rightly, and else *missed*. A predicted
    segment is *invented* if it holds labelled rows, but none of its own class.

    Args:
        truth: each row's class, or -1 where it is unlabelled.
        predicted: each row's predicted class.
        starts: the first row of each stretch. No event goes on from one to the next.
        classes: the number of classes.
        bridged: an event goes on across up to this many unlabelled rows.
    """
    rows, is_right = np.flatnonzero(truth >= 0), truth == predicted
    is_apart = (np.diff(rows) > bridged + 1) | (np.diff(starts.searchsorted(rows, "right")) > 0)
    runs = run_starts(truth[rows], np.flatnonzero(is_apart) + 1)
    events, is_found = truth[rows[runs]], np.logical_or.reduceat(is_right[rows], runs)
    segments = run_starts(predicted, starts)
    is_invented = np.logical_or.reduceat(truth >= 0, segments)
    is_invented &= ~np.logical_or.reduceat(is_right, segments)
    kinds = events[is_found], events[~is_found], predicted[segments[is_invented]]
    counts = np.column_stack([np.bincount(codes, minlength=classes) for codes in kinds])
    return [dict(zip(("found", "missed", "invented"), own, strict=True)) for own in counts.tolist()]


def times_of(log: Stream, rows: Ints) -> list[Any]:
    """Return the times of these rows exactly as the source has them, or else their numbers."""
    times = (log.times if log.time_values is None else log.time_values)[rows]
    return list((times.astype(int) if log.time_form == "row" else times).tolist())


def ids_of(log: Stream, rows: Ints) -> list[str]:
    """Return the id of the recording that each of these rows belongs to."""
    return list(log.ids[log.starts.searchsorted(rows, "right") - 1].tolist())


def row_names(log: Stream, rows: Ints) -> list[str]:
    """Return a name for each of these rows, such as "P01 at 12.5"."""
    return list(map("{} at {}".format, ids_of(log, rows), times_of(log, rows)))
