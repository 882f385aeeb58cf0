"""The axis that cases share: telling coordinates from values, and moving values to other ones.

Recordings go on a regular grid of times, and spectra on shared coordinates. Each recording's grid
starts at its own first time and advances by the step in the roles, so its values depend neither on
the other cases nor on the order of the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data.dataset import Dataset, from_array
from automl_ts.data.limits import check_shape
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.rates import SLOWEST, change_rate, rate_note
from automl_ts.data.roles import Ranges, Roles
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError

# Numbers in the hundreds with no name or unit may be nanometres or wavenumbers.
UNNAMED_SPECTRAL = "spectral position"
# A point that lies more than this many steps from any value is a gap.
_REACH = 0.75
# On a grid that is coarser by more than this, interpolation would invent most of a spectrum.
_COARSEST = 4.2
# A time that is within this many steps of a grid point lies on it.
_SNAP = 0.01
# Steps that differ by the first ratio are another sampling rate, and by the second another unit.
_OTHER_RATE, _OTHER_UNIT = 1.2, 30
# Where more rows than this share tie with the one before, the timestamps are coarser than the rows.
_TIED = 0.25
# The share of the axis that each spectrum must span.
_COVERED = 0.9


def span(axis: Floats, unit: str = "") -> str:
    """Describe an axis in words, such as "900 to 1700 nm (401 points)"."""
    return f"{axis[0]:g} to {axis[-1]:g}{unit and ' '}{unit} ({counted(len(axis), 'point')})"


def looks_like_axis(numbers: Sequence[float], rows_below: Sequence[Sequence[float]]) -> bool:
    """Return whether a row of numbers is a header, and not a case that happens to rise."""
    if not runs_one_way(numbers):
        return False
    steps = np.diff(numbers)
    even = np.allclose(steps, steps[0], rtol=0.05, atol=0)
    below = [number for row in rows_below for number in row]
    apart = not below or np.abs(numbers).min() > np.abs(below).max()
    if even:
        return bool(len(numbers) > 6 or apart or (numbers[0] in (0, 1) and steps[0] == 1))
    firsts = [row[0] for row in rows_below if row]
    labelled = numbers[0] in firsts and all(first.is_integer() for first in firsts)
    unlike = 2 * sum(map(runs_one_way, rows_below)) < max(1, len(rows_below))
    return unlike and not labelled and bool(len(numbers) >= 12 or (apart and len(numbers) > 4))


def is_regular(steps: Floats) -> bool:
    """Return whether most steps are near the usual one, as a clock's are in spite of jitter."""
    usual = float(np.median(steps)) if len(steps) else 0.0
    return bool(usual and np.mean(np.abs(steps - usual) < abs(usual) / 3) >= 0.75)


def runs_one_way(numbers: Sequence[float] | Floats) -> bool:
    """Return whether numbers rise, or fall, at nearly every step."""
    values = np.asarray(numbers)
    if len(values) < 3:
        return False
    return bool(max(np.mean(values[1:] > values[:-1]), np.mean(values[1:] < values[:-1])) >= 0.95)


def nearest_places(wanted: Floats, ascending: Floats) -> Ints:
    """Return the index of the nearest value in `ascending` for each wanted one."""
    places = np.interp(wanted, ascending, np.arange(len(ascending)))
    return np.asarray(np.rint(places), dtype=np.intp)


def match_coordinates(wanted: Floats, given: Floats) -> Ints | None:
    """Return where each wanted coordinate lies in `given`, or None if one is not there.

    Headers get rounded, so coordinates within a quarter of the local spacing are the same.
    """
    if np.array_equal(wanted, given[: len(wanted)]):
        return np.arange(len(wanted))
    order = np.argsort(given, kind="stable")
    places = order[nearest_places(wanted, given[order])]
    spacing = np.abs(np.gradient(wanted)) if len(wanted) > 1 else 0.0
    return places if np.all(np.abs(given[places] - wanted) <= spacing / 4) else None


def resample(places: Floats, values: Floats, grid: Array, reach: Floats | float) -> Floats:
    """Interpolate values to the points of a grid, with a gap wherever none lies within `reach`."""
    if not (known := ~np.isnan(values)).any():
        return np.full(len(grid), np.nan)
    places = places[known]
    near = np.abs(places[nearest_places(grid, places)] - grid) <= reach
    return np.where(near, np.interp(grid, places, values[known]), np.nan)


def interpolated(values: Floats, given: Floats, axis: Floats, cover: float) -> Floats | None:
    """Move spectra from one ascending axis to another.

    Returns None if `given` spans less than the share `cover` of `axis`, or is much coarser.
    """
    own = np.interp(axis, given, _spacing(given))
    reach = np.maximum(_spacing(axis), own) * _REACH
    nearest = np.abs(given[nearest_places(axis, given)] - axis)
    # A few points that a spectrum lacks are gaps, but a whole range is not covered.
    covered = nearest <= np.where((given[0] <= axis) & (axis <= given[-1]), 4 * reach, reach)
    if covered.mean() < cover or np.median(own) > _COARSEST * np.median(_spacing(axis)):
        return None
    return np.apply_along_axis(lambda series: resample(given, series, axis, reach), -1, values)


def within(axis: Floats, ranges: Ranges) -> Mask:
    """Return which coordinates lie in any of the ranges. Without ranges, all of them do."""
    if not ranges:
        return np.ones(len(axis), dtype=bool)
    inside = np.array([(low <= axis) & (axis <= high) for low, high in ranges])
    for (low, high), own in zip(ranges, inside, strict=True):
        if not own.any():
            raise UserError(f"--channels {low:g}..{high:g} is outside the axis, {span(axis)}.")
    return np.asarray(inside.any(axis=0))


def _spacing(axis: Floats) -> Floats:
    """Return each point's distance to its nearer neighbour, which a cut-out range leaves alone."""
    steps = np.abs(np.diff(axis))
    return np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]]) if len(steps) else axis * 0


@dataclass(frozen=True)
class Points:
    """Rows sorted by series and time, no two of them at the same time in one series.

    Attributes:
        series: each row's series, numbered from 0 with none left out.
        times: each row's time.
        channels: each channel's values, by row.
        notes: what was repaired, for the user.
        lost: how many rows were averaged with another that had different values.
    """

    series: Ints
    times: Floats
    channels: list[Floats]
    notes: tuple[str, ...] = ()
    lost: int = 0

    @property
    def bounds(self) -> Ints:
        """The first row of each series, and then the number of rows."""
        return np.searchsorted(self.series, np.arange(self.series[-1] + 2))


def in_order(series: Ints, times: Floats, channels: Sequence[Floats], roles: Roles) -> Points:
    """Sort rows, and average those that share a series and a time."""
    step = np.diff(series)
    if np.all((step > 0) | ((step == 0) & (np.diff(times) > 0))):
        return Points(series, times, list(channels))
    if np.any((step == 0) & (np.diff(times) < 0)) and not roles.spectral:
        roles.require("sort", "The rows are not in the order of their times")
    order = np.lexsort((times, series))
    series, times, ordered = series[order], times[order], [values[order] for values in channels]
    first = np.r_[True, (np.diff(series) != 0) | (np.diff(times) != 0)]
    if first.all():
        return Points(series, times, ordered)
    roles.require("average", "Some rows repeat a time of their case")
    note = Loss(f"Averaged {counted(int((~first).sum()), 'row')} with others at the same point.")
    means = [_mean(values, np.cumsum(first) - 1) for values in ordered]
    return Points(
        series[first], times[first], means, (note,), int(np.sum(~first[1:] & _differs(ordered)))
    )


def _differs(channels: Sequence[Floats]) -> Mask:
    """Return whether each row after the first has another value than the one before it."""
    return np.asarray(np.any([np.abs(np.diff(values)) > 0 for values in channels], axis=0))


def _mean(values: Floats, runs: Ints) -> Floats:
    """Return the mean of the known values in each run of rows, or NaN if it has none."""
    # Summed in order of value, so that even the rounding ignores the order of the rows.
    order = np.lexsort((values, runs))
    order = order[~np.isnan(values[order])]
    counts = np.bincount(runs[order], minlength=runs[-1] + 1)
    return np.asarray(
        np.bincount(runs[order], values[order], len(counts)) / np.where(counts, counts, np.nan)
    )


def spread_ties(
    series: Ints, times: Floats, channels: Sequence[Floats], step: float | None
) -> Floats | None:
    """Return finer times if the timestamps lost their fractions while the rows kept their order.

    The rows that share a timestamp are spread evenly over its tick. None means that this does not
    apply, as for a model whose `step` is as coarse as the ticks, which was trained on averages.
    """
    if np.count_nonzero(np.diff(times) == 0) <= _TIED * len(times) and np.all(np.diff(series) >= 0):
        return None
    order = np.argsort(series, kind="stable")
    inside, steps = np.diff(series[order]) == 0, np.diff(times[order])
    tied = inside & (steps == 0)
    if tied.sum() <= _TIED * len(times) or np.any(inside & (steps < 0)):
        return None
    tick = usual_step(steps[inside & ~tied])
    copies = not np.any(tied & _differs([values[order] for values in channels]))
    if tick is None or copies or (step is not None and tick < 1.5 * step):
        return None
    starts = np.flatnonzero(np.r_[True, ~tied])
    sizes = np.diff(starts, append=len(times))
    opens, closes = np.r_[True, ~inside][starts], np.r_[~inside, True][starts + sizes - 1]
    # A recording starts and ends within a tick, so there its rows keep the usual pace.
    inner = sizes[~(opens | closes)]
    pace = np.where(
        opens | closes, np.maximum(np.median(inner) if len(inner) else sizes.max(), sizes), sizes
    )
    places = np.arange(len(times)) - np.repeat(
        starts - np.where(opens & ~closes, pace - sizes, 0), sizes
    )
    # Counted from the first timestamp, since fractions added to a date would be rounded.
    origins = np.repeat(times[order][starts[opens]], np.bincount(series))
    return np.asarray(times[order] - origins + tick * places / np.repeat(pace, sizes))[
        np.argsort(order)
    ]


def usual_step(steps: Floats) -> float | None:
    """Return the typical step, given the times between neighbouring rows, or None without any."""
    if not len(steps):
        return None
    steps = np.sort(steps)
    middle = steps[(len(steps) - 1) // 2]
    # The mean undoes jitter and rounded timestamps; the roundest number near it is the true rate.
    mean = float(steps[np.abs(steps - middle) < middle / 2].mean())
    rounded = (float(f"{mean:.{digits}g}") for digits in range(1, 6))
    return next((step for step in rounded if abs(step - mean) <= 1e-4 * mean), mean)


def _own_step(points: Points, longest: float) -> float | None:
    """Return the usual step, or the mean one if the clock is too uneven to have a usual one.

    Rows that come in bursts have mostly short steps, and a grid of those would invent points.
    The step is also long enough, within reason, to fit the `longest` time into the most rows.
    """
    usual = usual_step(steps := np.diff(points.times)[np.diff(points.series) == 0])
    if usual is None or len(steps) <= 30 or is_regular(steps):
        return usual
    mean = steps[steps <= 10 * np.percentile(steps, 90)].mean()
    # A steady clock that lost some rows steps by whole multiples.
    is_whole = np.abs(steps / usual - np.maximum(np.rint(steps / usual), 1)) < 0.1
    if mean < _OTHER_RATE * usual or is_whole.mean() >= 0.75:
        return usual
    return float(np.clip(longest / (np.diff(points.bounds).max() - 1), mean, 1.5 * mean))


def on_grid(points: Points, ids: Array, roles: Roles, *, in_seconds: bool = False) -> Dataset:
    """Put recordings on a grid at the step in the roles, or else at their own usual step.

    If there are several series for each id, they are its channels, and start together.
    """
    bounds, stack = points.bounds, (int(points.series[-1]) + 1) // len(ids)
    starts = np.repeat(points.times[bounds[:-1]].reshape(-1, stack).min(axis=1), stack)
    with np.errstate(over="ignore"):
        elapsed = points.times - starts[points.series]
    own = _own_step(points, elapsed.max())
    if own and roles.step and not 1 / _OTHER_UNIT < own / roles.step < _OTHER_UNIT:
        raise UserError(
            f"Its times advance in steps of {own:g}, but the training data's in steps of "
            f"{roles.step:g}. Give them in the same unit (dates and clock times count in seconds)."
        )
    if own and roles.step and own > 1.001 * SLOWEST * roles.step and is_regular(np.diff(elapsed)):
        raise UserError(
            f"Its sampling rate is too low: its times advance in steps of {own:g}, and the "
            f"training data's in steps of {roles.step:g}. Record it faster, or train at this rate."
        )
    step = roles.step or own or 1.0
    nearest = np.rint(places := elapsed / step)
    places = np.where(np.abs(places - nearest) <= _SNAP, nearest, places)
    _check_leaps(
        points, nearest[bounds[1:] - 1], np.repeat(ids, stack), roles, max(1, (own or 0) / step)
    )
    lengths = nearest[bounds[1:] - 1].astype(np.int64) + 1
    check_shape(len(ids), stack * len(points.channels), int(lengths.max()))

    values = np.full((len(lengths), len(points.channels), lengths.max()), np.nan)
    for channel, column in enumerate(points.channels):
        values[points.series, channel, nearest.astype(np.intp)] = column
    notes, irregular = list(points.notes), set(np.unique(points.series[places != nearest]).tolist())
    for series in sorted(irregular | set(np.flatnonzero(lengths > _OTHER_RATE * np.diff(bounds)))):
        rows = slice(bounds[series], bounds[series + 1])
        block = np.array([column[rows] for column in points.channels])
        if interval := _other_rate(places[rows]):
            roles.require("resample", "The recordings differ in their sampling rate")
            notes.append(Loss(rate_note(interval * step, step, in_seconds=in_seconds)))
            irregular.discard(series)
        grid = np.arange(lengths[series])
        values[series, :, grid] = _resampled(places[rows], block, grid, interval).T
    if irregular:
        roles.require("interpolate", "The times are not evenly spaced")
        cases = counted(len({series // stack for series in irregular}), "case")
        notes.append(Loss(f"Interpolated {cases} with irregular times to steps of {step:g}."))
    return replace(
        from_array(values.reshape(len(ids), -1, lengths.max())),
        lengths=lengths.reshape(len(ids), -1).max(axis=1),
        ids=ids,
        axis=(starts[0] if np.all(starts == starts[0]) else 0.0) + step * np.arange(lengths.max()),
        axis_name="time",
        roles=replace(roles, step=step),
        notes=tuple(dict.fromkeys(notes))[:8],
    )


def _other_rate(places: Floats) -> float | None:
    """Return a recording's own interval in grid steps, if it is regular and far from 1."""
    steps = np.diff(places)
    is_near = (steps > 1 / _OTHER_RATE) & (steps < _OTHER_RATE)
    if len(steps) <= 30 or 2 * np.count_nonzero(is_near) > len(steps) or not is_regular(steps):
        return None
    interval = usual_step(steps)
    return interval if interval and not 1 / _OTHER_RATE < interval < _OTHER_RATE else None


def _resampled(places: Floats, block: Floats, grid: Ints, interval: float | None) -> Floats:
    """Move (channels, rows) to a grid. At another rate they are filtered against aliasing."""
    if interval:
        own = places[0] + interval * np.arange(round((places[-1] - places[0]) / interval) + 1)
        block = np.array([resample(places, series, own, _REACH * interval) for series in block])
        block = change_rate(block, interval, 1.0)
        places = places[0] + np.arange(block.shape[1])
    return np.array(
        [resample(places, series, grid, 1.5 if interval else _REACH) for series in block]
    )


def _check_leaps(points: Points, spans: Floats, ids: Array, roles: Roles, pace: float) -> None:
    """Refuse a recording that a stray time would fill with far more points than it has rows."""
    rows = np.diff(points.bounds)
    for series in np.flatnonzero(~(spans <= pace * np.maximum(10 * rows, 200)))[:1]:
        times = points.times[points.series == series]
        leap = int(np.diff(times).argmax()) if len(times) > 1 else -1
        answers = {"ignore": roles.time, "layout": "stream"} if roles.time else {}
        raise Rivals(
            f"Case {str(ids[series])!r} has {counted(rows[series], 'row')}, but its time leaps "
            f"from {times[leap]:.12g} to {times[leap + 1]:.12g}. Correct the stray time, or give "
            "each recording its own id.",
            [Answer("", {name: value}) for name, value in answers.items()],
            confirm=True,
        )


def with_step(dataset: Dataset, roles: Roles) -> Dataset:
    """Move recordings from their own regular grid to the step in the roles."""
    if dataset.roles.step in (None, roles.step):
        return dataset
    cases, slots = np.nonzero(np.arange(dataset.length) < dataset.lengths[:, np.newaxis])
    points = Points(cases, slots * dataset.roles.step, list(dataset.values[cases, :, slots].T))
    moved = on_grid(points, dataset.ids, roles)
    return replace(
        dataset.noting(*moved.notes),
        values=moved.values,
        lengths=moved.lengths,
        axis=moved.axis,
        roles=replace(dataset.roles, step=roles.step),
    )


def on_shared_axis(
    points: Points, ids: Array, roles: Roles, name: str, wanted: Floats | None
) -> Dataset:
    """Put spectra on the `wanted` axis, or else on that of the case with the most points."""
    own = [points.times[start:end] for start, end in pairwise(points.bounds)]
    if (axis := wanted) is None:
        most = max(map(len, own))
        axis = np.array(min(times.tolist() for times in own if len(times) == most))
        axis = axis[within(axis, roles.ranges)]
    check_shape(len(own), len(points.channels), len(axis))
    values, moved = np.full((len(own), len(points.channels), len(axis)), np.nan), 0
    for series, (start, end) in enumerate(pairwise(points.bounds)):
        block, given = np.array([column[start:end] for column in points.channels]), own[series]
        found = block if np.array_equal(given, axis) else interpolated(block, given, axis, _COVERED)
        if found is None:
            low, high = np.ceil(max(x[0] for x in own)), np.floor(min(x[-1] for x in own))
            shared = [Answer("what all cases cover", {"channels": f"{low:.0f}..{high:.0f}"})]
            raise Rivals(
                f"Case {str(ids[series * len(ids) // len(own)])!r} covers {name} {span(given)}, "
                f"but the {'fullest case' if wanted is None else 'training data'} covers "
                f"{span(axis)}.",
                shared if low < high and wanted is None else [],
                confirm=True,
            )
        values[series] = found
        moved += found is not block and not np.isin(axis, given).all()
    dataset = from_array(values.reshape(len(ids), -1, len(axis))).noting(*points.notes)
    if moved:
        roles.require("interpolate", "The spectra are on different grids")
        note = f"Interpolated {counted(moved, 'case')} to {name} {span(axis)}."
        dataset = dataset.noting(Loss(note))
    return replace(dataset, ids=ids, axis=axis, roles=roles)
