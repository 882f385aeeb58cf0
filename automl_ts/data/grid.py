"""Timestamped rows become series on a regular grid.

Each case's grid starts at its own first timestamp and advances by the training data's step, so
its values depend neither on the other cases nor on the order of the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data.axis import nearest_places
from automl_ts.data.dataset import Dataset
from automl_ts.data.limits import check_shape
from automl_ts.data.roles import Roles
from automl_ts.data.series import from_array
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError

# In steps: a timestamp this close to a grid point lies on it; one further than REACH leaves a gap.
_SNAP = 0.01
REACH = 0.75
# Steps that differ this much mean another unit of time, not another sampling rate.
_OTHER_UNIT = 30
# Where more rows than this share tie with the one before, the timestamps are coarser than the rows.
_TIED = 0.25


@dataclass(frozen=True)
class Points:
    """Rows sorted by case and time, no two of them at the same time in one case.

    Attributes:
        cases: each row's case, numbered from 0 with none left out.
        times: each row's time.
        channels: each channel's values, by row.
        repeats: how many rows were averaged away.
        lost: how many of those differed from the row before them.
    """

    cases: Ints
    times: Floats
    channels: list[Floats]
    repeats: int = 0
    lost: int = 0


def in_order(cases: Ints, times: Floats, channels: Sequence[Floats]) -> Points:
    """Sort rows, and average those that share a case and a time."""
    step = np.diff(cases)
    if np.all((step > 0) | ((step == 0) & (np.diff(times) > 0))):
        return Points(cases, times, list(channels))
    order = np.lexsort((times, cases))
    cases, times = cases[order], times[order]
    first = np.r_[True, (np.diff(cases) != 0) | (np.diff(times) != 0)]
    ordered = [values[order] for values in channels]
    lost = 0
    if not first.all():
        lost = int(np.count_nonzero(~first[1:] & _differs(ordered)))
        ordered = [_mean(values, np.cumsum(first) - 1) for values in ordered]
    return Points(cases[first], times[first], ordered, int((~first).sum()), lost)


def _differs(channels: Sequence[Floats]) -> Mask:
    """Whether each row after the first has another value than the one before it."""
    return np.asarray(np.any([np.abs(np.diff(values)) > 0 for values in channels], axis=0))


def spread_ties(
    cases: Ints, times: Floats, channels: Sequence[Floats], step: float | None
) -> Floats | None:
    """Finer times, if the timestamps lost their fractions while the rows kept their order.

    A model whose `step` is as coarse as the timestamps was trained on their averages.
    """
    if np.count_nonzero(np.diff(times) == 0) <= _TIED * len(times) and np.all(np.diff(cases) >= 0):
        return None
    order = np.argsort(cases, kind="stable")
    within, steps = np.diff(cases[order]) == 0, np.diff(times[order])
    tied = within & (steps == 0)
    if tied.sum() <= _TIED * len(times) or np.any(within & (steps < 0)):
        return None
    tick = usual_step(steps[within & ~tied])
    copies = not np.any(tied & _differs([values[order] for values in channels]))
    if tick is None or copies or (step is not None and tick < 1.5 * step):
        return None
    starts = np.flatnonzero(np.r_[True, ~tied])
    sizes = np.diff(starts, append=len(times))
    opens, closes = np.r_[True, ~within][starts], np.r_[~within, True][starts + sizes - 1]
    # A recording starts and ends within a tick, so there its rows keep the usual pace.
    inner = sizes[~(opens | closes)]
    pace = np.where(
        opens | closes, np.maximum(np.median(inner) if len(inner) else sizes.max(), sizes), sizes
    )
    late = np.where(opens & ~closes, pace - sizes, 0)
    places = np.arange(len(times)) - np.repeat(starts - late, sizes)
    spread = np.empty(len(times))
    # From the first timestamp on, since fractions added to a date would be rounded.
    origins = np.repeat(times[order][starts[opens]], np.bincount(cases))
    spread[order] = times[order] - origins + tick * places / np.repeat(pace, sizes)
    return spread


def _mean(values: Floats, runs: Ints) -> Floats:
    # Summed in order of value, so that even the rounding ignores the order of the rows.
    order = np.lexsort((values, runs))
    order = order[~np.isnan(values[order])]
    size = int(runs[-1]) + 1
    counts = np.bincount(runs[order], minlength=size)
    means: Floats = np.bincount(runs[order], values[order], size) / np.where(counts, counts, np.nan)
    return means


def usual_step(steps: Floats) -> float | None:
    """The typical one of some times between neighbouring rows, or None if there are none."""
    if not len(steps):
        return None
    steps = np.sort(steps)
    middle = steps[(len(steps) - 1) // 2]
    # The mean undoes jitter and rounded timestamps; the roundest number near it is the true rate.
    mean = float(steps[np.abs(steps - middle) < middle / 2].mean())
    rounded = (float(f"{mean:.{digits}g}") for digits in range(1, 6))
    return next((step for step in rounded if abs(step - mean) <= 1e-4 * mean), mean)


def on_grid(points: Points, ids: Array, step: float | None, stack: int = 1) -> Dataset:
    """Recordings, resampled at `step` or else at their own usual step.

    Each `stack` of them in succession are the channels of one case, and start together.
    """
    bounds = np.searchsorted(points.cases, np.arange(len(ids) + 1))
    starts = np.repeat(points.times[bounds[:-1]].reshape(-1, stack).min(axis=1), stack)
    with np.errstate(over="ignore"):
        elapsed = points.times - starts[points.cases]
    if not np.all(elapsed < 1e300):
        raise UserError("The times are too far apart to be timestamps.")
    step = agreed_step(usual_step(np.diff(points.times)[np.diff(points.cases) == 0]), step)
    places = elapsed / step
    nearest = np.rint(places)
    places = np.where(np.abs(places - nearest) <= _SNAP, nearest, places)
    lengths = _lengths(nearest[bounds[1:] - 1] + 1, np.diff(bounds), ids, step)
    check_shape(len(ids), len(points.channels), int(lengths.max()))

    values = np.full((len(ids), len(points.channels), lengths.max()), np.nan)
    slots = nearest.astype(np.intp)
    for channel, column in enumerate(points.channels):
        values[points.cases, channel, slots] = column
    irregular = np.unique(points.cases[places != nearest])
    for case in irregular:
        rows, grid = slice(bounds[case], bounds[case + 1]), np.arange(lengths[case])
        for channel, column in enumerate(points.channels):
            values[case, channel, grid] = resample(places[rows], column[rows], grid, REACH)

    origin = starts[0] if np.all(starts == starts[0]) else 0.0
    axis = origin + step * np.arange(lengths.max(), dtype=np.float64)
    dataset = replace(
        from_array(values),
        lengths=lengths,
        ids=ids,
        axis=axis,
        axis_name="time",
        roles=Roles(step=step),
    )
    if len(irregular):
        cases = counted(len(np.unique(irregular // stack)), "case")
        note = f"Interpolated {cases} with irregular times to steps of {step:g}."
        dataset = dataset.noting(Loss(note))
    return noting_repeats(dataset, points)


def agreed_step(own: float | None, trained: float | None) -> float:
    """The training data's step if there is one, and the data's own is in the same unit."""
    if own and trained and not 1 / _OTHER_UNIT < own / trained < _OTHER_UNIT:
        raise UserError(
            f"Its times advance in steps of {own:g}, but the training data's in steps of "
            f"{trained:g}. Give them in the same unit (dates and clock times count in seconds)."
        )
    return trained or own or 1.0


def _lengths(spans: Floats, rows: Ints, ids: Array, step: float) -> Ints:
    hollow = spans > np.maximum(100 * rows, 10_000)
    if hollow.any():
        case = hollow.argmax()
        raise UserError(
            f"Case {str(ids[case])!r} has {counted(rows[case], 'row')}, but its times span "
            f"{spans[case]:.3g} steps of {step:g}. Correct the stray timestamp, or give each "
            "recording its own id. To fit on a log with breaks, pass --layout stream."
        )
    return spans.astype(np.int64)


def resample(places: Floats, values: Floats, grid: Array, reach: Floats | float) -> Floats:
    """Values at the points of a grid, with a gap wherever none lies within `reach`."""
    known = ~np.isnan(values)
    if not known.any():
        return np.full(len(grid), np.nan)
    places = places[known]
    near = np.abs(places[nearest_places(grid, places)] - grid) <= reach
    return np.where(near, np.interp(grid, places, values[known]), np.nan)


def noting_repeats(dataset: Dataset, points: Points) -> Dataset:
    """The dataset, with a note if any of its rows were averaged."""
    if not points.repeats:
        return dataset
    rows = counted(points.repeats, "row")
    return dataset.noting(Loss(f"Averaged {rows} with others at the same {dataset.axis_name}."))


def with_step(dataset: Dataset, step: float) -> Dataset:
    """Recordings that were put on their own grid, moved to the training data's."""
    if dataset.roles.step is None or dataset.roles.step == step:
        return dataset
    cases, slots = np.nonzero(np.arange(dataset.length) < dataset.lengths[:, np.newaxis])
    points = Points(cases, slots * dataset.roles.step, list(dataset.values[cases, :, slots].T))
    moved = on_grid(points, dataset.ids, step)
    roles = replace(dataset.roles, step=step)
    return replace(
        dataset, values=moved.values, lengths=moved.lengths, axis=moved.axis, roles=roles
    )


def from_timed_cases(
    cases: Sequence[Sequence[tuple[Floats, Floats]]], step: float | None
) -> Dataset:
    """Cases in which each channel has its own times and values."""
    if len({len(case) for case in cases}) > 1:
        raise UserError("The cases have different numbers of channels.")
    owners, times, rows = [], [], []
    for number, case in enumerate(cases):
        moments = np.unique(np.concatenate([when for when, _ in case]))
        check_shape(len(cases), len(case), len(moments))
        block = np.full((len(case), len(moments)), np.nan)
        for channel, (when, values) in zip(block, case, strict=True):
            points = in_order(np.zeros(len(when), np.intp), when, [values])
            channel[np.searchsorted(moments, points.times)] = points.channels[0]
        owners.append(np.full(len(moments), number))
        times.append(moments - moments[0])
        rows.append(block)
    points = Points(np.concatenate(owners), np.concatenate(times), list(np.hstack(rows)))
    dataset = on_grid(points, np.arange(1, len(cases) + 1).astype(str), step)
    return replace(dataset, roles=replace(dataset.roles, layout="archive"))
