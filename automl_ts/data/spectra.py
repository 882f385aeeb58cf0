"""Spectra on one axis, where a coordinate means the same in every case."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from automl_ts.arrays import Array, Floats, Mask
from automl_ts.data.axis import span
from automl_ts.data.dataset import Dataset
from automl_ts.data.grid import REACH, Points, noting_repeats, resample
from automl_ts.data.limits import check_shape
from automl_ts.data.roles import Ranges
from automl_ts.data.series import from_array
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError

# The share of the axis that a spectrum must span.
_COVERED = 0.9
# On a grid that is coarser by more than this, interpolation would invent most of a spectrum.
_COARSEST = 4.2


def on_shared_axis(
    points: Points, ids: Array, name: str, wanted: Floats | None, ranges: Ranges = ()
) -> Dataset:
    """Spectra on the `wanted` axis, or else on the `ranges` of the case with the most points."""
    bounds = list(pairwise(np.searchsorted(points.cases, np.arange(len(ids) + 1))))
    axis = wanted
    if axis is None:
        own = [points.times[start:end] for start, end in bounds]
        most = max(map(len, own))
        axis = np.array(min(times.tolist() for times in own if len(times) == most))
        axis = axis[within(axis, ranges)]
    check_shape(len(ids), len(points.channels), len(axis))
    values = np.full((len(ids), len(points.channels), len(axis)), np.nan)
    moved = 0
    for case, (start, end) in enumerate(bounds):
        given, block = points.times[start:end], [column[start:end] for column in points.channels]
        if np.array_equal(given, axis):
            values[case] = block
            continue
        moved += not np.isin(axis, given).all()
        reach = _reach(axis, given)
        values[case] = [resample(given, series, axis, reach) for series in block]
        if np.mean(_covered(axis, given)) < _COVERED or _too_coarse(axis, given):
            whose = "fullest case" if wanted is None else "training data"
            raise UserError(
                f"Case {str(ids[case])!r} covers {name} {span(given)}, but the {whose} covers "
                f"{span(axis)}.{'' if wanted is not None else _common_range(points, bounds)}"
            )
    dataset = replace(from_array(values), ids=ids, axis=axis, axis_name=name)
    if moved:
        cases = counted(moved, "case")
        dataset = dataset.noting(Loss(f"Interpolated {cases} to {name} {span(axis)}."))
    return noting_repeats(dataset, points)


def _common_range(points: Points, bounds: list[tuple[int, int]]) -> str:
    low = np.ceil(max(points.times[start] for start, _ in bounds))
    high = np.floor(min(points.times[end - 1] for _, end in bounds))
    return f" --channels {low:.0f}..{high:.0f} keeps what all cases cover." if low < high else ""


def interpolated(dataset: Dataset, axis: Floats) -> Dataset | None:
    """The cases on another axis, or None unless their own covers it closely enough."""
    order = np.argsort(dataset.axis, kind="stable")
    given = dataset.axis[order]
    if not _covered(axis, given).all() or _too_coarse(axis, given):
        return None
    check_shape(len(dataset), len(dataset.channels), len(axis))
    reach = _reach(axis, given)
    values = [[resample(given, row[order], axis, reach) for row in case] for case in dataset.values]
    note = (
        f"Interpolated from {dataset.axis_name} {span(dataset.axis)} to the model's {span(axis)}."
    )
    lengths = np.full(len(dataset), len(axis))
    return replace(dataset, values=np.array(values), lengths=lengths, axis=axis).noting(Loss(note))


def within(axis: Floats, ranges: Ranges) -> Mask:
    """Which coordinates lie in any of the ranges, each of which must hold some; or all."""
    if not ranges:
        return np.ones(len(axis), dtype=bool)
    inside = np.array([(low <= axis) & (axis <= high) for low, high in ranges])
    for (low, high), own in zip(ranges, inside, strict=True):
        if not own.any():
            raise UserError(f"--channels {low:g}..{high:g} is outside the axis, {span(axis)}.")
    return np.asarray(inside.any(axis=0))


def _spacing(axis: Floats) -> Floats:
    """The distance from each point to its nearer neighbour, which a cut-out range leaves alone."""
    steps = np.abs(np.diff(axis))
    return np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]]) if len(steps) else axis * 0


def _reach(axis: Floats, given: Floats) -> Floats:
    """How far from each point of `axis` a value may lie without leaving a gap."""
    return np.asarray(np.maximum(_spacing(axis), np.interp(axis, given, _spacing(given))) * REACH)


def _covered(axis: Floats, given: Floats) -> Mask:
    reach = _reach(axis, given)
    after = np.searchsorted(given, axis).clip(max=len(given) - 1)
    nearest = np.minimum(np.abs(given[after] - axis), np.abs(given[(after - 1).clip(0)] - axis))
    inside = (given[0] <= axis) & (axis <= given[-1])
    # A few points that a spectrum lacks are gaps, but a whole range is not covered.
    return np.asarray(nearest <= np.where(inside, 4 * reach, reach))


def _too_coarse(axis: Floats, given: Floats) -> bool:
    own = np.interp(axis, given, _spacing(given))
    return bool(np.median(own) > _COARSEST * np.median(_spacing(axis)))
