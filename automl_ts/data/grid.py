"""Timestamped rows become series on a regular grid.

Each case's grid starts at its own first timestamp and advances by the training data's step, so
its values depend neither on the other cases nor on the order of the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.axis import nearest_places, span
from automl_ts.data.dataset import Dataset
from automl_ts.data.limits import check_shape
from automl_ts.data.roles import Roles
from automl_ts.data.series import from_array
from automl_ts.data.wording import counted
from automl_ts.errors import UserError

# In steps: a timestamp this close to a grid point lies on it; one further than _REACH leaves a gap.
_SNAP = 0.01
_REACH = 0.75
# Steps that differ this much mean another unit of time, not another sampling rate.
_OTHER_UNIT = 30
# The share of the axis that a spectrum must span.
_COVERED = 0.9


@dataclass(frozen=True)
class Points:
    """Rows sorted by case and time, no two of them at the same time in one case.

    Attributes:
        cases: each row's case, numbered from 0 with none left out.
        times: each row's time.
        channels: each channel's values, by row.
        repeats: how many rows were averaged away.
    """

    cases: Ints
    times: Floats
    channels: list[Floats]
    repeats: int


def in_order(cases: Ints, times: Floats, channels: Sequence[Floats]) -> Points:
    """Sort rows, and average those that share a case and a time."""
    step = np.diff(cases)
    if np.all((step > 0) | ((step == 0) & (np.diff(times) > 0))):
        return Points(cases, times, list(channels), 0)
    order = np.lexsort((times, cases))
    cases, times = cases[order], times[order]
    first = np.r_[True, (np.diff(cases) != 0) | (np.diff(times) != 0)]
    ordered = [values[order] for values in channels]
    if not first.all():
        ordered = [_mean(values, np.cumsum(first) - 1) for values in ordered]
    return Points(cases[first], times[first], ordered, int((~first).sum()))


def _mean(values: Floats, runs: Ints) -> Floats:
    # Summed in order of value, so that even the rounding ignores the order of the rows.
    order = np.lexsort((values, runs))
    order = order[~np.isnan(values[order])]
    size = int(runs[-1]) + 1
    counts = np.bincount(runs[order], minlength=size)
    means: Floats = np.bincount(runs[order], values[order], size) / np.where(counts, counts, np.nan)
    return means


def usual_step(points: Points) -> float | None:
    """The typical time between neighbouring rows, or None if no case has two."""
    steps = np.sort(np.diff(points.times)[np.diff(points.cases) == 0])
    if not len(steps):
        return None
    middle = steps[(len(steps) - 1) // 2]
    # The mean undoes jitter and rounded timestamps; the roundest number near it is the true rate.
    mean = float(steps[np.abs(steps - middle) < middle / 2].mean())
    rounded = (float(f"{mean:.{digits}g}") for digits in range(1, 6))
    return next((step for step in rounded if abs(step - mean) <= 1e-4 * mean), mean)


def on_grid(points: Points, ids: Array, step: float | None) -> Dataset:
    """Recordings, resampled at `step` or else at their own usual step."""
    bounds = np.searchsorted(points.cases, np.arange(len(ids) + 1))
    starts = points.times[bounds[:-1]]
    with np.errstate(over="ignore"):
        elapsed = points.times - starts[points.cases]
    if not np.all(elapsed < 1e300):
        raise UserError("The times are too far apart to be timestamps.")
    step = _agreed_step(usual_step(points), step)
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
            values[case, channel, grid] = _resample(places[rows], column[rows], grid, _REACH)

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
        cases = counted(len(irregular), "case")
        dataset = dataset.noting(f"Interpolated {cases} with irregular times to steps of {step:g}.")
    return _noting_repeats(dataset, points)


def _agreed_step(own: float | None, learnt: float | None) -> float:
    if own and learnt and not 1 / _OTHER_UNIT < own / learnt < _OTHER_UNIT:
        raise UserError(
            f"Its times advance in steps of {own:g}, but the training data's in steps of "
            f"{learnt:g}. Give them in the same unit (dates and clock times count in seconds)."
        )
    return learnt or own or 1.0


def _lengths(spans: Floats, rows: Ints, ids: Array, step: float) -> Ints:
    hollow = spans > np.maximum(100 * rows, 10_000)
    if hollow.any():
        case = hollow.argmax()
        raise UserError(
            f"Case {str(ids[case])!r} has {counted(rows[case], 'row')}, but its times span "
            f"{spans[case]:.3g} steps of {step:g}. Correct the stray timestamp, or give each "
            "recording its own id."
        )
    return spans.astype(np.int64)


def _resample(places: Floats, values: Floats, grid: Array, reach: Floats | float) -> Floats:
    known = ~np.isnan(values)
    if not known.any():
        return np.full(len(grid), np.nan)
    places = places[known]
    near = np.abs(places[nearest_places(grid, places)] - grid) <= reach
    return np.where(near, np.interp(grid, places, values[known]), np.nan)


def on_shared_axis(points: Points, ids: Array, name: str, learnt: Floats | None) -> Dataset:
    """Spectra: a coordinate means the same in every case, so nothing is shifted.

    The axis is the training data's, or else that of the case with the most points.
    """
    bounds = list(pairwise(np.searchsorted(points.cases, np.arange(len(ids) + 1))))
    axis = learnt
    if axis is None:
        most = max(end - start for start, end in bounds)
        axis = np.array(min(points.times[a:b].tolist() for a, b in bounds if b - a == most))
    check_shape(len(ids), len(points.channels), len(axis))
    values = np.full((len(ids), len(points.channels), len(axis)), np.nan)
    moved = 0
    for case, (start, end) in enumerate(bounds):
        given, block = points.times[start:end], [column[start:end] for column in points.channels]
        if np.array_equal(given, axis):
            values[case] = block
            continue
        moved += 1
        reach = np.abs(np.gradient(axis)) * _REACH if len(axis) > 1 else 0.0
        values[case] = [_resample(given, series, axis, reach) for series in block]
        if np.mean((given[0] - reach <= axis) & (axis <= given[-1] + reach)) < _COVERED:
            raise UserError(
                f"Case {str(ids[case])!r} covers {name} {span(given)}, but the "
                f"{'fullest case' if learnt is None else 'training data'} covers {span(axis)}."
            )
    dataset = replace(from_array(values), ids=ids, axis=axis, axis_name=name)
    if moved:
        dataset = dataset.noting(f"Interpolated {counted(moved, 'case')} to {name} {span(axis)}.")
    return _noting_repeats(dataset, points)


def _noting_repeats(dataset: Dataset, points: Points) -> Dataset:
    if not points.repeats:
        return dataset
    rows = counted(points.repeats, "row")
    return dataset.noting(f"Averaged {rows} with others at the same {dataset.axis_name}.")


def with_step(dataset: Dataset, step: float) -> Dataset:
    """Recordings that were put on their own grid, moved to the training data's."""
    if dataset.roles.step is None or dataset.roles.step == step:
        return dataset
    cases, slots = np.nonzero(np.arange(dataset.length) < dataset.lengths[:, np.newaxis])
    points = Points(cases, slots * dataset.roles.step, list(dataset.values[cases, :, slots].T), 0)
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
    points = Points(np.concatenate(owners), np.concatenate(times), list(np.hstack(rows)), 0)
    dataset = on_grid(points, np.arange(1, len(cases) + 1).astype(str), step)
    return replace(dataset, roles=replace(dataset.roles, layout="archive"))
