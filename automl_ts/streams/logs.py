"""Runs a model along a continuous log, and scores it there."""

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from automl_ts.arrays import Floats, Mask
from automl_ts.data import Dataset, Stream
from automl_ts.data.series import from_array
from automl_ts.data.wording import counted, listed
from automl_ts.errors import notify
from automl_ts.model.novelty import MOST_NOVELTY
from automl_ts.model.novelty.assessment import Assessment
from automl_ts.streams.answers import Answers
from automl_ts.streams.events import count_events
from automl_ts.streams.lulls import lull_reasons
from automl_ts.streams.timeline import Timeline
from automl_ts.streams.windowing import Windowing
from automl_ts.validation import Scores

if TYPE_CHECKING:
    from automl_ts.streams.model import SlidingModel

TOO_SHORT = "too few rows between its breaks to be judged"


def judge_windows(model: "SlidingModel", jobs: int | None, windows: Floats) -> Floats:
    """The members' blend, then the evidence of novelty, so that one smoothing serves both."""
    data: Dataset = from_array(windows)
    return np.hstack([model.blend(data, jobs), model.assess(data).evidence])


def blank_assessment(model: "SlidingModel") -> Assessment:
    """Of no windows, but with the reasons that `judge_windows` has columns for."""
    assessment = model.assess(model.schema.conform(model.probe[:1]))
    return assessment.having(assessment.evidence[:0])


def parted(
    model: "SlidingModel", blank: Assessment, judged: Floats, faults: Mask
) -> tuple[Floats, Assessment]:
    """The model's outputs and the assessment, from what `judge_windows` gave.

    Args:
        faults: what no window shows by itself: a column for `TOO_SHORT`, then for each of `lulls`.
    """
    blends, evidence = np.hsplit(judged, [model.task.width])
    is_first = faults & (faults.cumsum(axis=1) == 1)
    evidence = np.hstack([evidence * ~faults.any(axis=1, keepdims=True), MOST_NOVELTY * is_first])
    reasons = [
        *blank.reasons,
        TOO_SHORT,
        *lull_reasons(model.log.idle_limits, model.schema.channels),
    ]
    return model.decision(blends), Assessment(evidence, reasons, blank.usual)


def is_too_short(span: Floats | float, windowing: Windowing) -> Mask:
    """Whether most of a window in a stretch of this span would be its mirror images."""
    return np.asarray(span + 1 < windowing.window / 3)


def answer_log(model: "SlidingModel", stream: Stream, jobs: int | None) -> Answers:
    """Stretches that are unlike the training log are named in a `NoticeWarning`."""
    windowing = model.log.windowing
    interval = windowing.interval_of(stream)
    timeline = Timeline.of(stream.times, stream.starts, interval)
    grid = windowing.grid(timeline)
    judged = windowing.outputs(grid, stream.values, partial(judge_windows, model, jobs))
    too_short = is_too_short(timeline.lasts - timeline.firsts, windowing)[grid.stretches]
    middles = timeline.places.searchsorted(grid.centres)
    lulls = (
        limit.exceeded(stream.values, stream.times / interval, timeline.starts)[middles]
        for limit in model.log.idle_limits
    )
    faults = np.column_stack([too_short, *lulls])
    outputs, assessment = parted(model, blank_assessment(model), judged, faults)
    for fault, windows in assessment.by_reason().items():
        rows = np.flatnonzero(windows[grid.of_row])
        if len(rows):
            firsts = rows[np.diff(rows, prepend=-2) > 1]
            names = stream.ids[stream.starts.searchsorted(firsts, "right") - 1]
            places = map("{} at {}".format, names, stream.stamps(stream.times[firsts]).tolist())
            notify(
                f"Unlike the training data, the log has {fault}, around "
                f"{counted(len(rows), 'row')}: from {listed(list(places))}."
            )
    return Answers(stream, grid, windowing.window, outputs, assessment)


def score_log(model: "SlidingModel", stream: Stream, jobs: int | None) -> Scores:
    """By labelled row, with the events of each class."""
    rows, labels = stream.labelled()
    answers = answer_log(model, stream, jobs)
    scores = model.task.scores(answers.outputs[answers.grid.of_row[rows]], labels)
    marked = int(answers.assessment.is_marked[answers.grid.of_row[rows]].sum())
    scores = replace(scores, unlike_training=marked, batch=answers.verdict())
    if not len(model.task.classes):
        return replace(scores, events={})
    known, given = model.task.classes.astype(str), stream.classes.astype(str)
    names = np.union1d(known, given)
    truth = np.r_[names.searchsorted(given), -1][stream.targets]
    predicted = names.searchsorted(model.task.predictions(answers.outputs).astype(str))
    predicted, starts = predicted[answers.grid.of_row], answers.grid.timeline.starts
    events = count_events(truth, predicted, starts, len(names), bridged=answers.window)
    return replace(scores, events=dict(zip(names.tolist(), map(asdict, events), strict=True)))
