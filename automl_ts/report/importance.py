"""Measures a finished model on held-out cases: its importance, robustness and learning curve.

For importance, the model is shown one part of a case at a time, set into the mean case. Taking a
part away would show little, since a good model finds the target in many places and misses none.
docs/methods/importance.md has the method.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise, takewhile

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import stdtrit

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.errors import notify
from automl_ts.pipeline.perturbations import OF_SERIES, OF_SPECTRA
from automl_ts.pipeline.problem import Problem
from automl_ts.report.probing import (
    SHARES,
    Batch,
    Change,
    Patch,
    blanked,
    erased,
    perturbed,
    predict_changed,
    predict_with_less,
    thinned,
    unchanged,
)
from automl_ts.run.result import Band, Extent, LearningCurve, Result, Tolerance
from automl_ts.search.pool import WorkerPool
from automl_ts.search.workers.runner import Ended, Job
from automl_ts.validation import METRICS, Scorer
from automl_ts.validation.significance import mean_and_error, paired_test

# A model gets as many cases as keep (cases × values in a case × its variables) within _WORK.
_FEWEST_CASES, _MOST_CASES, _WORK = 60, 300, 8e8
# On fewer cases than this, unless they are all there is, finding nothing would mean nothing.
_USABLE_CASES = 30
_AMPLE_GROUPS = 20
_BATCH_CASES, _CURVES, _NARROWED_PEAKS = 20, 3, 3
# A window's share of the axis, and the factor by which each step narrows it.
_WIDTH, _NARROWING = 0.1, 0.63
# Shares of a peak's value that another peak needs to count, a neighbouring window to belong to the
# peak, and a narrower window to stand for it.
_MINOR, _SHOULDER, _KEPT = 0.25, 0.67, 0.5
# Rounding alone moves a model this far at a patch that it does not use.
_LEAST_VALUE = 1e-3


@dataclass(frozen=True)
class Reading:
    """A patch's importance, with its standard `error` on so many degrees of `freedom`."""

    patch: Patch
    value: float
    error: float
    freedom: int

    def margin(self, tests: int = 1) -> float:
        """Return half of the 95% interval, with Bonferroni's correction for so many tests."""
        return self.error * float(stdtrit(self.freedom, 1 - 0.025 / tests))

    def exceeds(self, level: float, tests: int) -> bool:
        """Whether the value is significantly above `level`, as one of so many tests."""
        return self.value - self.margin(tests) > max(level, _LEAST_VALUE)


def measure(result: Result, pool: WorkerPool, seconds: float = math.inf) -> Result:
    """Return the result with its robustness table, its importance and its learning curve.

    The work depends only on the data and the model. If `seconds` run out first, the result has
    what was measured by then, and its `extent` says that it is partial.
    """
    if result.estimate is None:
        return result
    problem, prober = result.problem, _Prober(result, pool, seconds)
    if (started := prober.start()) is None:
        return result
    channels = len(problem.data.channels)
    whole = prober.read([Patch(channel) for channel in range(channels)])
    whole.sort(key=lambda reading: -reading.value)
    # A log's windows slide, so no band of them means anything.
    curves = [] if result.log else _curves(prober, whole[:_CURVES])
    found = _bands(prober, curves, whole) if result.estimate.beats_chance else []
    whole = whole if channels > 1 or result.log else []
    band = partial(_band, problem.data, whole)
    return replace(
        result,
        tolerance=started[0],
        covariate_importance=started[1],
        importance=tuple(map(band, found)) if whole or curves else None,
        importance_curve=tuple(map(band, curves)),
        channel_importance=tuple(map(band, whole)),
        learning_curve=None if result.log else prober.learning_curve(),
        extent=Extent(1.0, was_hurried=prober.is_cut_short),
    )


class _Prober:
    """Has the workers predict changed copies of the same held-out cases, until the time is up.

    Attributes:
        is_cut_short: whether any batch was left undone, for lack of time or because it failed.
    """

    def __init__(self, result: Result, pool: WorkerPool, seconds: float) -> None:
        self.problem, self.is_cut_short = result.problem, False
        self._model, self._pool = result.model, pool
        self._deadline = pool.budget.clock.now() + seconds
        variables = sum(member.pipeline.variables for member in result.model.members)
        cases = np.clip(_WORK / (self.problem.shape.width * variables), _FEWEST_CASES, _MOST_CASES)
        self._batches = list(batches(self.problem, int(cases)))
        self._anchors: dict[Batch, Floats] = {}
        # A job that takes this long has hung. A timed run reaches its deadline sooner.
        self._limit = 600 + 50 * max(trial.seconds for trial in result.trials)

    def start(self) -> tuple[Tolerance, dict[str, float]] | None:
        """Return the score under each perturbation, and the score lost without each covariate.

        This also keeps the outputs that later readings are relative to.
        """
        problem, weights = self.problem, list(self._model.weights.values())
        kinds = OF_SPECTRA if problem.are_spectra else OF_SERIES
        changes = {f"{k.name} of {k.size}": partial(perturbed, k, problem.spreads) for k in kinds}
        blanks = [partial(blanked, name) for name in problem.data.covariates]
        done = self._predict([erased, unchanged, *changes.values(), *blanks])
        if (rows := self._usable_rows(done)) is None:
            return None
        self._anchors = {batch: outputs[:, :2] for batch, outputs in done.items()}
        scorer = self._scorer(rows)
        blends = np.average(np.concatenate(list(done.values()), axis=2), 0, weights)[1:]
        scores, merit = [scorer.score(blend) for blend in blends], scorer.metric.merit
        table = dict(zip(["none", *changes], scores, strict=False))
        lost = (merit(scores[0]) - merit(score) for score in scores[len(table) :])
        by_covariate = dict(zip(problem.data.covariates, lost, strict=True))
        return Tolerance(scorer.metric.name, len(rows), table), by_covariate

    def read(self, patches: Sequence[Patch]) -> list[Reading]:
        """Return a reading for each patch, or none at all if too few cases could be predicted."""
        problem, done = self.problem, self._predict(patches) if patches else {}
        if (rows := self._usable_rows(done)) is None:
            return []
        outputs = np.concatenate([np.hstack([self._anchors[b], done[b]]) for b in done], axis=2)
        additive = problem.task.additive(outputs.reshape(-1, outputs.shape[-1]))
        blends = np.average(additive.reshape(outputs.shape), 0, list(self._model.weights.values()))
        weights = problem.scorer(np.arange(len(problem.y))).shares()[rows]
        targets, groups = problem.task.targets(problem.y[rows]), problem.inner_groups[rows]
        terms = covariance_terms(blends[1:] - blends[0], targets, weights)[1:]
        found = zip(patches, *mean_and_error(terms, weights, groups), strict=True)
        return [Reading(s, float(v), float(e), len(np.unique(groups)) - 1) for s, v, e in found]

    def learning_curve(self) -> LearningCurve | None:
        """Score the weightiest member after training it on fewer cases, if that can be done."""
        problem = self.problem
        recipe = max(self._model.members, key=lambda member: member.weight).pipeline.recipe
        if recipe.prepare.cases:  # It already leaves training cases unused.
            return None
        done = self._run(partial(predict_with_less, recipe=recipe))
        if (rows := self._usable_rows(done)) is None:
            return None
        outputs, folds = np.concatenate(list(done.values()), axis=1), {b.fold for b in done}
        cases = [
            round(np.mean([len(thinned(problem, f, share)) for f in folds])) for share in SHARES
        ]
        if cases[1] > 0.7 * cases[-1] or np.isnan(outputs[1:]).any():
            return None
        scorer, first = self._scorer(rows), int(np.isnan(outputs[0]).any())
        errors = np.square(outputs - problem.task.targets(problem.y[rows])).sum(axis=2)
        chance = paired_test(errors[[1]] - errors[-1], scorer.shares(), problem.groups[rows])[1]
        scores = tuple(map(scorer.score, outputs[first:]))
        return LearningCurve(
            scorer.metric.name, tuple(cases[first:]), scores, bool(chance[0] < 0.05)
        )

    def _scorer(self, rows: Ints) -> Scorer:
        # A user's own scorer is not kept with its run.
        task, metric = self.problem.task, self.problem.metric
        metric = metric if metric.name in METRICS else task.metric()
        return replace(self.problem.scorer(rows), metric=metric, decision=self._model.decision)

    def _predict(self, changes: Sequence[Change]) -> dict[Batch, Floats]:
        return self._run(partial(predict_changed, recipes=[*self._model.weights], changes=changes))

    def _usable_rows(self, done: dict[Batch, Floats]) -> Ints | None:
        rows = np.concatenate([np.empty(0, int), *(batch.rows for batch in done)])
        if len(rows) < min(_USABLE_CASES, len(self.problem.splits.scored)):
            return None
        varies = np.ptp(self.problem.y[rows]) and np.ptp(self.problem.inner_groups[rows])
        return rows if varies else None

    def _run(self, work: Callable[..., Floats]) -> dict[Batch, Floats]:
        """Return the outputs of the batches that were completed. None starts after a failure."""
        pool, done = self._pool, dict[Batch, Floats]()

        def next_job(slot: int) -> Job | None:
            # A worker gets the same batches in every pass, since it has fitted their folds.
            usable = pool.workers.usable
            share = np.array_split(np.array(self._batches), len(usable))[usable.index(slot)]
            batch = next((one for one in share if one not in [*done, *pool.running]), None)
            if batch is None or self.is_cut_short:
                return None
            return Job(batch, partial(work, batch=batch), partial(record, batch), self._limit)

        def record(batch: Batch, ended: Ended) -> None:
            if ended.outcome == "complete":
                done[batch] = ended.value
            elif not (ended.slot_lost or ended.was_stopped):
                self.is_cut_short = True
                notify(f"Importance could not be measured in full: {ended.error}")

        def is_over() -> bool:
            return pool.budget.clock.now() > self._deadline or pool.is_interrupted

        pool.run(next_job, is_over)
        pool.stop()
        self.is_cut_short = len(done) < len(self._batches)
        return {batch: done[batch] for batch in self._batches if batch in done}


def batches(problem: Problem, cases: int) -> Iterator[Batch]:
    """Draw about so many held-out cases. Each fold costs a fit of every member, so few are used.

    They are at least two, and as many more as it takes to hold the cases and enough groups.
    """
    random, unseen, folds = np.random.default_rng(problem.seed), problem.splits.scored, {}
    for number, fold in enumerate(problem.splits.folds):
        if len(rows := np.intersect1d(fold.held_out, unseen)):
            folds[number], unseen = random.permutation(rows), np.setdiff1d(unseen, rows)
        found = np.setdiff1d(problem.splits.scored, unseen)
        groups = len(np.unique(problem.inner_groups[found]))
        if len(found) >= cases and groups >= _AMPLE_GROUPS and len(folds) > 1:
            break
    for number, rows in folds.items():
        kept = rows[: math.ceil(len(rows) * cases / len(found))]
        parts = np.array_split(kept, math.ceil(len(kept) / _BATCH_CASES))
        yield from (Batch(number, part) for part in parts)


def covariance_terms(responses: Floats, targets: Floats, weights: Floats) -> Floats:
    """Return (versions, cases) terms whose weighted means are the covariances with the targets.

    They are scaled to make the first version's a correlation. Where a patch does not vary with the
    target the covariance is zero, however sharply the model reacts to that patch.

    Args:
        responses: (versions, cases, width): how far each version of a case moves the outputs.
        targets: (cases, width): the outputs of a perfect model.
        weights: how much each case counts.
    """
    shares = weights / weights.sum()
    responses = responses - np.einsum("c,vcw->vw", shares, responses)[:, None]
    targets = targets - shares @ targets
    scale = np.sqrt((shares @ responses[0] ** 2).sum() * (shares @ targets**2).sum())
    return np.asarray(np.einsum("vcw,cw->vc", responses, targets) / (scale or np.inf))


def segments(axis: Floats) -> list[range]:
    """Return the runs of positions between the regions that were excluded from an axis.

    >>> segments(np.array([1, 2, 3, 4, 20, 21, 22, 23]))
    [range(0, 4), range(4, 8)]
    """
    steps = np.abs(np.diff(axis))
    usual = median_filter(steps, size=9, mode="mirror")
    is_gap = (steps > 3 * usual) & (steps > 0.01 * steps.sum())
    ends = [0, *(np.flatnonzero(is_gap) + 1).tolist(), len(axis)]
    return [range(start, stop) for start, stop in pairwise(ends)]


def covering(axis: Floats) -> list[Patch]:
    """Cover an axis with windows that are a tenth of it wide, and overlap by half."""
    width = max(2, round(_WIDTH * len(axis)))
    return [w for run in segments(axis) for w in _tile(Patch(0, run, run), min(width, len(run)), 2)]


def narrower(patch: Patch) -> list[Patch]:
    """Return smaller windows at the start, middle and end of this one, if it can shrink."""
    width = int(_NARROWING * len(patch.window) + 0.1)
    return _tile(patch, width, overlap=3) if width >= 2 else []


def _tile(patch: Patch, width: int, overlap: int) -> list[Patch]:
    room = patch.window
    count = round(overlap * (len(room) - width) / width) + 1
    starts = np.unique(np.rint(np.linspace(room.start, room.stop - width, count)).astype(int))
    return [replace(patch, window=range(start, start + width)) for start in starts.tolist()]


def _curves(prober: _Prober, channels: Sequence[Reading]) -> list[Reading]:
    """Read the windows of these channels by their shape, or by their level if that shows more."""
    windows = covering(prober.problem.data.axis)
    patches = [replace(w, channel=whole.patch.channel) for whole in channels for w in windows]
    shapes = prober.read(patches)
    # Two windows hold each position, so this is whether shapes explain half of the whole.
    if sum(reading.value for reading in shapes) >= sum(whole.value for whole in channels):
        return shapes
    levels = prober.read([replace(patch, with_level=True) for patch in patches])
    return max(shapes, levels, key=_clarity)


def _clarity(curve: Sequence[Reading]) -> float:
    return max((r.value / (r.error + _LEAST_VALUE) for r in curve), default=-math.inf)


def _bands(prober: _Prober, curves: Sequence[Reading], whole: Sequence[Reading]) -> list[Reading]:
    """Return the peaks, and the channels that matter but have no peak, the highest first."""
    tests = len(whole) * len(covering(prober.problem.data.axis))
    # A broad peak has been widened, so it is not in the curves, and it is not narrowed.
    found = [
        _narrowed(prober, peak, tests) if place < _NARROWED_PEAKS and peak in curves else peak
        for place, peak in enumerate(peaks(curves, tests))
    ]
    located = {peak.patch.channel for peak in found}
    others = [r for r in whole if len(whole) > 1 and r.patch.channel not in located]
    found += [r for r in others if r.value >= _MINOR * whole[0].value and r.exceeds(0, len(whole))]
    return sorted(found, key=lambda reading: -reading.value)


def peaks(curves: Sequence[Reading], tests: int) -> list[Reading]:
    """Find the peaks that stand clearly above their curve's lower quartile, the highest first.

    A broad peak's patch is widened to its shoulders. A peak that is higher than all the clear ones
    need only be clearly above zero, or a lower peak would be named as the strongest.
    """
    floors: dict[Reading, float] = {}
    for _, channel in groupby(curves, key=lambda reading: reading.patch.channel):
        curve = list(channel)
        floor = float(np.quantile([reading.value for reading in curve], 0.25))
        for _, segment in groupby(curve, key=lambda reading: reading.patch.segment):
            floors |= {
                top: floor for top in _maxima(list(segment)) if _SHOULDER * top.value > floor
            }
    clear = [top for top, floor in floors.items() if top.exceeds(floor, tests)]
    highest = max((top.value for top in clear), default=math.inf)
    clear += [top for top in floors if top.value > highest and top.exceeds(0, tests)]
    least, chosen = _MINOR * max((top.value for top in clear), default=0), list[Reading]()
    for top in sorted(clear, key=lambda top: -top.value):
        taken = {p for o in chosen if o.patch.channel == top.patch.channel for p in o.patch.window}
        if top.value >= least and taken.isdisjoint(top.patch.window):
            chosen.append(top)
    return chosen


def _maxima(curve: list[Reading]) -> Iterator[Reading]:
    values, centres = np.array([(r.value, np.median(r.patch.window)) for r in curve]).T
    for at, top in enumerate(curve):
        if top.value > 0 and top.value >= values[max(0, at - 1) : at + 2].max():
            is_shoulder = (_SHOULDER * top.value <= values) & (values <= top.value)
            left, right = (
                len([*takewhile(bool, s)]) for s in (is_shoulder[at::-1], is_shoulder[at:])
            )
            window, start = top.patch.window, int(centres[at - left + 1])
            if left + right > 3:  # Three windows or more are nearly as high, so the peak is broad.
                window = range(start, max(int(centres[at + right - 1]), start + len(window)) + 1)
            yield replace(top, patch=replace(top.patch, window=window))


def _narrowed(prober: _Prober, peak: Reading, tests: int) -> Reading:
    """Narrow a peak to its best part, step by step, while that part keeps half of its value."""
    while parts := prober.read(narrower(peak.patch)):
        best = max(parts, key=lambda part: part.value)
        if best.value < _KEPT * peak.value or not best.exceeds(0, tests):
            break
        peak = replace(peak, patch=best.patch)
    return peak


def _band(data: Dataset, whole: Sequence[Reading], reading: Reading) -> Band:
    patch, value, margin = reading.patch, reading.value, reading.margin()
    axis = data.axis[patch.window or slice(None)]
    ends = float(axis.min()), float(axis.max())
    channel_value = next((r.value for r in whole if r.patch.channel == patch.channel), None)
    return Band(
        data.channels[patch.channel], *ends, value, channel_value, value - margin, value + margin
    )
