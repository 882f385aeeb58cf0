"""Turns the model of a sample of windows into a model of the log that they were cut from."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from automl_ts import resources
from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data import Stream
from automl_ts.data.dataset import from_array
from automl_ts.data.rates import change_rate
from automl_ts.model import Member, Model
from automl_ts.model.novelty import fingerprints
from automl_ts.pipeline.motion import three_axis_sensors
from automl_ts.pipeline.perturbations import augmented
from automl_ts.pipeline.pipeline import Memo, Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.context import FitContext, call_fit
from automl_ts.plugin.protocols import Relearning
from automl_ts.plugin.registry import Registry
from automl_ts.search.plan import read_portfolio
from automl_ts.streams.answers import LogSection
from automl_ts.streams.durations import time_unit
from automl_ts.streams.faults import IdleLimit, SwapLimit, TiltLimit
from automl_ts.streams.model import LogModel
from automl_ts.streams.sample import LEAST_GROWTH, Sample, labelled_windows, row_strata
from automl_ts.streams.splits import labelled_hashes
from automl_ts.streams.windows import MOST_ROWS, Timeline, Windowing, clock_ticks
from automl_ts.validation import Scorer
from automl_ts.validation.significance import paired_test

# The half-widths of smoothing that are tried, in units of the spacing of the held-out windows.
_REACHES = (1.5, 2, 3, 5, 8)
_SIGNIFICANCE = 0.05

# Slower loggers are imitated by keeping one row in so many. The model bears that while, in every
# class, its outputs change by less than this share of their variance.
_SLOWDOWNS, _BEARABLE_CHANGE = (2, 3, 5, 8), 0.1
_RATE_MARGIN, _WINDOWS_TO_TRY_RATES = 1.25, 120

# A run without a budget refits on this many times the sample.
_UNTIMED_GROWTH = 5
_REFIT_BATCH, _LEAST_SECONDS = 512, 10.0
# Held-out rows are scanned in pieces of this many windows. Without a budget, the scan ends after
# this many points. Pieces with a rare event come this many times sooner than others.
_SCAN_PIECE, _UNTIMED_SCAN_POINTS, _RARE_PRIORITY = 256, 2**24, 10


def log_model(
    model: Model,
    problem: Problem,
    sample: Sample,
    log: Stream,
    held_out: Floats | None,
    jobs: int | None,
) -> LogModel:
    """Return the model of windows as a model of logs, with its step, smoothing and limits.

    Args:
        model: the members that the search chose.
        problem: what they were fitted on.
        sample: how that was cut from the log.
        log: the whole training log.
        held_out: the members' blended held-out outputs, if they were validated.
        jobs: the cores to use; None for all.
    """
    lengths = [recipe.prepare.window or problem.data.length for recipe in model.weights]
    step = sample.step or sample.scales.step(lengths, len(log.channels))
    windowing = Windowing(
        interval=sample.interval, window=max(lengths), step=step, causal=sample.causal
    )
    if held_out is not None:
        windowing = _with_best_smoothing(windowing, problem, sample, held_out)
    whole = WholeLog(log, problem, sample, windowing)
    starts, times = whole.timeline.starts, log.times / sample.interval
    sensors = three_axis_sensors(log.channels)
    tilts = (TiltLimit.of(axes, log.values, starts) for axes in sensors)
    # The pattern grows with the square of the sensors, and the first few show a turn well enough.
    swap = sensors and SwapLimit.of(sum(sensors[:3], ()), log.values, starts)
    section = LogSection(
        windowing=windowing,
        # In a channel that never rests for a whole window, the range rules already see a fault.
        idle_limits=tuple(
            IdleLimit.of(channel, log.values, times, starts)
            for channel, seen in enumerate(model.schema.envelopes)
            if seen.least_spread == 0 and seen.low < seen.high
        ),
        tilt_limits=tuple(filter(None, tilts)),
        swap_limits=(swap,) if swap else (),
        slowest=whole.slowest_rate(model, jobs),
        # A number such as the life left is wanted at the last row, and the estimate is not for it.
        marks_ends=not (sample.causal or model.task.has_classes),
        time_unit=time_unit(log),
        tied_rows=int(clock_ticks(log.times, log.starts)[1].max()),
    )
    return LogModel.of(replace(model, fingerprints=fingerprints(labelled_hashes(log))), section)


def log_portfolio(registry: Registry, problem: Problem) -> list[Recipe]:
    """Return the recipes that go before the usual ones. The first also compares the windows."""
    recipes = list(read_portfolio(registry, "stream_portfolio"))
    if three_axis_sensors(problem.data.channels):
        recipes[1:1] = read_portfolio(registry, "motion_portfolio")
    return recipes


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
    losses = scorer.losses(versions)
    groups = problem.inner_groups[problem.splits.scored]
    gains, chances = paired_test(losses[0] - losses, scorer.shares(), groups)
    merits = np.array([merit(scorer.score(version)) for version in versions])
    return choices[np.argmax(gains * ((chances < _SIGNIFICANCE) & (merits > merits[0])))]


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """The answers for a log's held-out rows, far beyond those that the search's sample holds.

    Attributes:
        outputs: the smoothed outputs before the model's decision, for each window and label.
        scorer: has those labels, and the number of rows that each pair stands for.
    """

    outputs: Floats
    scorer: Scorer


@dataclass(frozen=True, eq=False)
class WholeLog:
    """The training log, from which windows beyond the search's sample are drawn.

    Attributes:
        log: the whole log.
        problem: the search's cases.
        sample: how those were cut from the log.
        windowing: the finished model's windows, step and smoothing.
        announce: is given a sentence as each long piece of work begins.
    """

    log: Stream
    problem: Problem
    sample: Sample
    windowing: Windowing
    announce: Callable[[str], None] = lambda sentence: None

    @cached_property
    def timeline(self) -> Timeline:
        """Where the log's rows lie in time."""
        return Timeline.of(self.log.times, self.log.starts, self.windowing.interval)

    @cached_property
    def strata(self) -> Ints:
        """Each row's class or part of the target's range; -1 if it is unlabelled."""
        return row_strata(self.log, self.problem.task, may_repeat=self.sample.repeated > 0)

    @cached_property
    def _pools(self) -> dict[int, Ints]:
        """The labelled rows of each stratum."""
        codes = np.flatnonzero(np.bincount(self.strata + 1)[1:])
        return {code: np.flatnonzero(self.strata == code) for code in codes.tolist()}

    def slowest_rate(self, model: Model, jobs: int | None) -> float:
        """Return how many times slower than this log a logger can be before the answers change."""
        random, pools = np.random.default_rng(self.problem.seed), self._pools.values()
        each = math.ceil(_WINDOWS_TO_TRY_RATES / len(pools))
        rows = np.concatenate([random.choice(pool, each) for pool in pools])
        data = labelled_windows(self.log, self.timeline, self.windowing, rows)
        outputs = model.blend(data, jobs)
        extents = self.windowing.extents(self.timeline, self.timeline.places[rows])
        slowest = max(1.0, float(np.quantile(self.timeline.spacing(*extents), 0.99)))
        for factor in _SLOWDOWNS:
            kept = np.pad(data.values[:, :, ::factor], ((0, 0), (0, 0), (0, 1)), "edge")
            slow = replace(data, values=change_rate(kept, factor, 1)[:, :, : data.length])
            changes = np.square(model.blend(slow, jobs) - outputs).sum(axis=1)
            worst = changes.reshape(len(pools), each).mean(axis=1).max()
            if worst > _BEARABLE_CHANGE * outputs.var(axis=0).sum():
                break
            slowest = max(slowest, factor)
        return _RATE_MARGIN * slowest

    def refit(
        self, model: LogModel, seconds: float, jobs: int | None, most: int | None = None
    ) -> tuple[LogModel, int | None]:
        """Fit the heads that can relearn on many more windows. Return the model, and their count.

        The heaviest member goes first, and each takes half of the time left, if that is ample.

        Args:
            model: the model as the search's sample gave it.
            seconds: the time that this may take. It is infinite in a run without a budget.
            jobs: the cores to use; None for all.
            most: the most windows to learn from. By default, as many as differ enough.
        """
        deadline, members = time.monotonic() + seconds, list(model.members)
        untimed = _UNTIMED_GROWTH * len(self.problem.y) if math.isinf(seconds) else math.inf
        distinct = self.sample.distinct_windows(self.windowing.window)
        if not most and distinct < LEAST_GROWTH * len(self.problem.y):
            return model, None
        most = most or int(min(distinct, untimed))
        able = [m for m in members if isinstance(m.pipeline.head.estimator, Relearning)]
        counts = []
        for turn, member in enumerate(sorted(able, key=lambda member: -member.weight)):
            self.announce(f"Refitting member {turn + 1} of {len(able)} on up to {most:,} windows.")
            left = deadline - time.monotonic()
            share = left if turn == len(able) - 1 else max(left / 2, min(left, _LEAST_SECONDS))
            member.pipeline.use_threads(resources.cores(jobs))
            head = copy.deepcopy(member.pipeline.head.estimator)
            batches = self._batches(member.pipeline, most, time.monotonic() + share)
            with suppress(_TooFewWindows), threadpool_limits(resources.cores(jobs)):
                if count := head.relearn(batches, len(self.problem.y)):
                    members[members.index(member)] = _with_head(member, head)
                    counts.append(count)
        return replace(model, members=tuple(members)), max(counts, default=None)

    def _batches(
        self, pipeline: Pipeline, most: int, deadline: float
    ) -> Iterator[tuple[Floats, Array]]:
        """Yield the head's inputs and targets for random rows, until the time is nearly up.

        The classes are mixed as in the search's sample, for which the model's decision was tuned.
        """
        random, began = np.random.default_rng(self.problem.seed), time.monotonic()
        mix = self.strata[self.timeline.row_at(np.array(self.sample.places))]
        least, done, possible = min(most, LEAST_GROWTH * len(mix)), 0, most
        while done < possible and least <= possible:
            counts = np.bincount(random.choice(mix, min(_REFIT_BATCH, most - done)))
            rows = np.concatenate(
                [random.choice(self._pools[code], counts[code]) for code in np.flatnonzero(counts)]
            )
            data = labelled_windows(self.log, self.timeline, self.windowing, rows)
            if (done // _REFIT_BATCH) % (1 + (pipeline.recipe.prepare.copies or 0)):
                data = augmented(data, [(done, row) for row in rows.tolist()])
            inputs, y = pipeline.inputs(data), self.problem.task.encode(np.asarray(data.labels))
            yield inputs, pipeline.log_scale.estimator.invert_any(y) if pipeline.log_scale else y
            done += len(rows)
            # Solving the equations takes as long as adding a third as many windows as features.
            pace = done / (time.monotonic() - began)
            possible = int(min(most, pace * (deadline - began) - inputs.shape[1] / 3))
        if done < least:
            raise _TooFewWindows

    def held_out_rows(self, model: Model, seconds: float, jobs: int | None) -> HeldOutRows | None:
        """Answer the held-out rows as in service, each with heads that its own fold trained.

        Where a class is rare, one window of the sample stands for more rows than a whole event
        has, so the sample cannot show how many alarms are false. If there is not time for every
        row, pieces of the log are drawn at random. The result is None if some class is missed.
        """
        problem, began, width = self.problem, time.monotonic(), self.problem.task.width
        anchors, of_row = self.windowing.anchors(self.timeline)
        pairs = (of_row * width + self.strata)[self.strata >= 0]
        # For each window, how many rows of each class it answers for.
        rows = np.bincount(pairs, minlength=len(anchors) * width).reshape(-1, width)
        outputs, weights = np.zeros(rows.shape), np.zeros(len(rows))
        folds, count = np.where(rows.any(axis=1), self._folds_at(anchors), -1), len(problem.splits)
        for fold, own in enumerate(self._fold_models(model)):
            self.announce(f"Scoring the held-out rows of fold {fold + 1} of {count}.")
            deadline = began + seconds * (fold + 1) / count
            most = _UNTIMED_SCAN_POINTS / count if math.isinf(seconds) else math.inf
            pieces, has_rare = self._pieces(np.flatnonzero(folds == fold), rows)
            for done, piece in enumerate(pieces, 1):
                outputs[piece] = self._smoothed_blend(own, anchors[piece], jobs)
                points = done * len(piece) * self.windowing.window * len(self.log.channels)
                if time.monotonic() > deadline or points > most:
                    break
            # Each piece also stands for the pieces of its kind that there was no time for.
            for piece, kind in zip(pieces[:done], has_rare, strict=False):
                weights[piece] = np.sum(has_rare == kind) / np.sum(has_rare[:done] == kind)
            if time.monotonic() > began + seconds:
                break
        windows, y = np.nonzero(rows * weights[:, None])
        counts, sampled = rows[windows, y] * weights[windows], problem.scorer()
        found = np.bincount(y, counts, width)
        totals = np.bincount(sampled.y, sampled.weights, width)
        if np.any((found == 0) & (totals > 0)):
            return None
        scorer = replace(sampled, y=y, weights=counts * totals[y] / found[y])
        return HeldOutRows(outputs[windows], scorer)

    def _fold_models(self, model: Model) -> Iterator[Model]:
        """Yield for each fold the model with heads that were fitted on its training windows."""
        from sklearn.base import clone

        problem, memo = self.problem, Memo()
        cases = problem.cases(self.windowing.window)
        features = [member.pipeline.inputs(cases, memo) for member in model.members]
        for trained, _ in problem.splits.folds:
            members, context = [], FitContext(groups=problem.inner_groups[trained])
            for member, X in zip(model.members, features, strict=True):
                head = clone(member.pipeline.head.estimator)
                call_fit(head.fit, X[trained], problem.y[trained], context)
                members.append(_with_head(member, head))
            yield replace(model, members=tuple(members))

    def _folds_at(self, anchors: Floats) -> Ints:
        """Return for each anchor the fold of the nearest sampled window in its own recording."""

        def spread_out(places: Floats) -> Floats:
            recordings = self.log.starts.searchsorted(self.timeline.row_at(places), "right")
            return np.asarray(places + recordings * self.timeline.places[-1])

        sampled = spread_out(np.array(self.sample.places))
        nearest = np.searchsorted((sampled[1:] + sampled[:-1]) / 2, spread_out(anchors))
        return np.asarray(self.problem.splits.fold_of(len(sampled))[nearest])

    def _pieces(self, windows: Ints, rows: Ints) -> tuple[list[Ints], Mask]:
        """Return runs of these windows in random order, and which hold the rarest class."""
        pieces = np.array_split(windows, 1 + len(windows) // _SCAN_PIECE)
        rarest = min(self._pools, key=lambda code: len(self._pools[code]))
        has_rare = np.array([rows[piece, rarest].any() for piece in pieces])
        turns = np.random.default_rng(self.problem.seed).random(len(pieces))
        order = np.argsort(turns / np.where(has_rare, _RARE_PRIORITY, 1))
        return [pieces[place] for place in order], has_rare[order]

    def _smoothed_blend(self, model: Model, anchors: Floats, jobs: int | None) -> Floats:
        if not len(anchors):
            return np.empty((0, model.task.width))
        windows = from_array(self.windowing.cut(self.timeline, self.log.values, anchors))
        stretches = self.timeline.stretch_at(anchors)
        return self.windowing.smooth(model.blend(windows, jobs), anchors, stretches)


def _with_head(member: Member, estimator: Any) -> Member:
    head = replace(member.pipeline.head, estimator=estimator)
    return replace(member, pipeline=replace(member.pipeline, head=head))


class _TooFewWindows(Exception):
    """Ends a refit for which time allows too few windows."""
