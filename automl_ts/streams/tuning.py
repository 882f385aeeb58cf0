"""Turns a model of windows into a model of the log that they were cut from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Stream
from automl_ts.model import Model
from automl_ts.model.novelty.fingerprints import fingerprints
from automl_ts.pipeline.problem import Problem
from automl_ts.streams.lulls import LullLimit
from automl_ts.streams.model import LogModel, LogSection, for_logs
from automl_ts.streams.sample import Sample
from automl_ts.streams.timeline import Timeline
from automl_ts.streams.windowing import MOST_ROWS
from automl_ts.validation.significance import paired_test

# The half-widths that are tried, in units of the spacing of the held-out windows.
_REACHES = (1.5, 2, 3, 5, 8)
_SIGNIFICANCE = 0.05


def log_model(
    model: Model, problem: Problem, sample: Sample, log: Stream, held_out: Floats | None
) -> Model:
    """Return the model with its step, smoothing and idle limits. `held_out` is its raw blend."""
    windowing = sample.windowing([r.prepare.window or problem.data.length for r in model.weights])
    if held_out is not None:
        reach = _best_smoothing(problem, sample, held_out)
        windowing = windowing.model_copy(update={"smoothing": reach})
    starts = Timeline.of(log.times, log.starts, sample.interval).starts
    limits = tuple(
        LullLimit.of(channel, log.values, log.times / sample.interval, starts)
        for channel, seen in enumerate(model.schema.envelopes)
        if seen.least_spread == 0 and seen.low < seen.high
    )
    model = replace(model, fingerprints=fingerprints(log))
    return for_logs(model, LogSection(windowing=windowing, idle_limits=limits))


def smoother(model: Model, problem: Problem, sample: Sample | None) -> Callable[[Floats], Floats]:
    """Return the function that smooths held-out outputs as the model smooths its answers."""
    if not (sample and isinstance(model, LogModel)):
        return np.asarray
    return partial(sample.smoothed, splits=problem.splits, reach=model.log.windowing.smoothing)


def _best_smoothing(problem: Problem, sample: Sample, blend: Floats) -> int:
    """Return the reach of least loss, among those that clearly lower it and spare the score."""
    scorer, merit = problem.scorer(), problem.metric.merit
    # Any wider would erase a short event, even one too rare for validation to show it.
    widest = min(2 * sample.scales.event, 2 * sample.windows[0], MOST_ROWS)
    reaches = [0, *(r for share in _REACHES if (r := round(share * sample.spacing)) <= widest)]
    versions = np.stack([sample.smoothed(blend, problem.splits, reach) for reach in reaches])
    losses = scorer.losses(versions).by_case
    groups = problem.inner_groups[problem.splits.scored]
    gains, chances = paired_test(losses[0] - losses, scorer.shares(), groups)
    merits = np.array([merit(scorer.score(version)) for version in versions])
    best = np.argmax(gains * ((chances < _SIGNIFICANCE) & (merits > merits[0])))
    return reaches[best]
