"""Turns the model of a sample of windows into a model of the log that they were cut from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Stream
from automl_ts.data.rates import change_rate
from automl_ts.model import Model
from automl_ts.model.novelty import fingerprints
from automl_ts.pipeline.motion import three_axis_sensors
from automl_ts.pipeline.problem import Problem
from automl_ts.streams.answers import LogSection
from automl_ts.streams.faults import IdleLimit, TiltLimit
from automl_ts.streams.model import LogModel, for_logs
from automl_ts.streams.sample import Sample, labelled_windows, row_strata
from automl_ts.streams.windows import MOST_ROWS, Timeline, Windowing, clock_ticks
from automl_ts.validation.significance import paired_test

# The half-widths of smoothing that are tried, in units of the spacing of the held-out windows.
_REACHES = (1.5, 2, 3, 5, 8)
_SIGNIFICANCE = 0.05

# Slower loggers are imitated by keeping one row in so many. The model bears that while, in every
# class, its outputs change by less than this share of their variance.
_SLOWDOWNS, _BEARABLE_CHANGE = (2, 3, 5, 8), 0.1
_RATE_MARGIN, _WINDOWS_TO_TRY_RATES = 1.25, 120


def log_model(
    model: Model, problem: Problem, sample: Sample, log: Stream, held_out: Floats | None
) -> Model:
    """Return the model of windows as a model of logs, with its step, smoothing and limits.

    Args:
        model: the members that the search chose.
        problem: what they were fitted on.
        sample: how that was cut from the log.
        log: the whole training log.
        held_out: the members' blended held-out outputs, if they were validated.
    """
    lengths = [recipe.prepare.window or problem.data.length for recipe in model.weights]
    step = sample.step or sample.scales.step(lengths, len(log.channels))
    windowing = Windowing(
        interval=sample.interval, window=max(lengths), step=step, causal=sample.causal
    )
    if held_out is not None:
        windowing = _with_best_smoothing(windowing, problem, sample, held_out)
    whole = _WholeLog(log, problem, windowing)
    starts, times = whole.timeline.starts, log.times / sample.interval
    tilts = (TiltLimit.of(axes, log.values, starts) for axes in three_axis_sensors(log.channels))
    section = LogSection(
        windowing=windowing,
        # In a channel that never rests for a whole window, the range rules already see a fault.
        idle_limits=tuple(
            IdleLimit.of(channel, log.values, times, starts)
            for channel, seen in enumerate(model.schema.envelopes)
            if seen.least_spread == 0 and seen.low < seen.high
        ),
        tilt_limits=tuple(filter(None, tilts)),
        slowest=whole.slowest_rate(model),
        # A number such as the life left is wanted at the last row, and the estimate is not for it.
        marks_ends=not (sample.causal or model.task.has_classes),
        tied_rows=int(clock_ticks(log.times, log.starts)[1].max()),
    )
    return for_logs(replace(model, fingerprints=fingerprints(log)), section)


def smoother(model: Model, problem: Problem, sample: Sample | None) -> Callable[[Floats], Floats]:
    """Return the function that smooths held-out outputs as the model smooths its answers."""
    if not (sample and isinstance(model, LogModel)):
        return np.asarray
    return partial(sample.smoothed, splits=problem.splits, windowing=model.log.windowing)


def _with_best_smoothing(
    windowing: Windowing, problem: Problem, sample: Sample, held_out: Floats
) -> Windowing:
    """Choose the smoothing of least loss, among those that clearly lower it and raise the score."""
    scorer, merit = problem.scorer(), problem.metric.merit
    # Any wider would erase a short event, even one too rare for validation to show it.
    widest = min(2 * sample.scales.event, 2 * sample.windows[0], MOST_ROWS)
    reaches = [0, *(r for share in _REACHES if (r := round(share * sample.spacing)) <= widest)]
    choices = [windowing.model_copy(update={"smoothing": reach}) for reach in reaches]
    versions = np.stack([sample.smoothed(held_out, problem.splits, choice) for choice in choices])
    losses = scorer.losses(versions).by_case
    groups = problem.inner_groups[problem.splits.scored]
    gains, chances = paired_test(losses[0] - losses, scorer.shares(), groups)
    merits = np.array([merit(scorer.score(version)) for version in versions])
    return choices[np.argmax(gains * ((chances < _SIGNIFICANCE) & (merits > merits[0])))]


@dataclass(frozen=True, eq=False)
class _WholeLog:
    """The training log, from which windows beyond the search's sample are drawn."""

    log: Stream
    problem: Problem
    windowing: Windowing

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.log.times, self.log.starts, self.windowing.interval)

    @cached_property
    def strata(self) -> Ints:
        return row_strata(self.log, self.problem.task)

    def slowest_rate(self, model: Model) -> float:
        """Return how many times slower than this log a logger can be before the answers change."""
        random, codes = np.random.default_rng(self.problem.seed), np.unique(self.strata.clip(0))
        rows = np.concatenate(
            [
                random.choice(own, -(-_WINDOWS_TO_TRY_RATES // len(codes)))
                for code in codes
                if len(own := np.flatnonzero(self.strata == code))
            ]
        )
        data = labelled_windows(self.log, self.timeline, self.windowing, rows)
        outputs, classes = model.blend(data), np.unique(self.strata[rows], return_inverse=True)[1]
        extents = self.windowing.extents(self.timeline, self.timeline.places[rows])
        slowest = max(1.0, float(np.quantile(self.timeline.spacing(*extents), 0.99)))
        for factor in _SLOWDOWNS:
            kept = np.pad(data.values[:, :, ::factor], ((0, 0), (0, 0), (0, 1)), "edge")
            slow = replace(data, values=change_rate(kept, factor, 1)[:, :, : data.length])
            changes = np.square(model.blend(slow) - outputs).sum(axis=1)
            worst = np.max(np.bincount(classes, changes) / np.bincount(classes))
            if worst > _BEARABLE_CHANGE * outputs.var(axis=0).sum():
                break
            slowest = max(slowest, factor)
        return _RATE_MARGIN * slowest
