"""Changes to a series that a new batch of measurements may bring, and the copies that augment it.

This is the one definition of an offset, a slope and a gain.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset
from automl_ts.pipeline.motion import three_axis_sensors, turned

SHARE = 0.1
"""The full size of an offset, a slope or noise as a share of the spread, and of a gain."""
POINTS = 0.5
"""The full size of a shift along the axis."""

_WARP_KNOTS = np.linspace(0, 1, 6)
_WARP_SHIFT = 0.02  # The standard deviation of a knot's move, as a share of the case's length.
# The standard deviations of a copy's turn about each axis, in degrees, and of its log gain.
_TURN, _LOG_GAIN = 15.0, 0.1


@dataclass(frozen=True)
class Perturbation:
    """One kind of change to a series.

    Attributes:
        name: what the report calls it.
        size: its full size, in words.
        change: returns the changed values. It takes the values as (cases, channels, time), each
            series' amount as a multiple of the full size, and each channel's spread.
    """

    name: str
    size: str
    change: Callable[[Floats, Floats, Floats], Floats]


def _offset(values: Floats, amounts: Floats, spreads: Floats) -> Floats:
    return values + SHARE * amounts * spreads


def _slope(values: Floats, amounts: Floats, spreads: Floats) -> Floats:
    return values + SHARE * amounts * spreads * np.linspace(-1, 1, values.shape[2])


def _gain(values: Floats, amounts: Floats, spreads: Floats) -> Floats:
    return values * (1 + SHARE * amounts)


def _shift(values: Floats, amounts: Floats, spreads: Floats) -> Floats:
    padded = np.pad(values, ((0, 0), (0, 0), (1, 1)), mode="edge")
    steps = np.where(amounts > 0, padded[:, :, 2:], padded[:, :, :-2]) - values
    return np.asarray(values + POINTS * np.abs(amounts) * np.nan_to_num(steps))


def _noise(values: Floats, amounts: Floats, spreads: Floats) -> Floats:
    return values + SHARE * amounts * spreads * np.random.default_rng(0).normal(size=values.shape)


OFFSET = Perturbation("offset", f"{SHARE:.0%} of the spread", _offset)
SLOPE = Perturbation("slope", f"{SHARE:.0%} of the spread", _slope)
GAIN = Perturbation("gain", f"{SHARE:.0%}", _gain)
OF_SPECTRA = (OFFSET, SLOPE, GAIN, Perturbation("axis shift", f"{POINTS:g} points", _shift))
OF_SERIES = (OFFSET, GAIN, Perturbation("noise", f"{SHARE:.0%} of the spread", _noise))


def augmented(cases: Dataset, seeds: Sequence[Any]) -> Dataset:
    """Return a copy of each case: remounted if it has three-axis sensors, and otherwise warped."""
    return (_remounted if three_axis_sensors(cases.channels) else warped)(cases, seeds)


def warped(cases: Dataset, seeds: Sequence[Sequence[int]]) -> Dataset:
    """Return the cases, each smoothly warped along its axis as its own seed decides.

    The channels of a case move together.
    """
    values = cases.values.copy()
    for case, length, seed in zip(values, cases.lengths, seeds, strict=True):
        axis = np.linspace(0, 1, length)
        knots = np.random.default_rng(seed).normal(_WARP_KNOTS, _WARP_SHIFT)
        places = np.interp(axis, _WARP_KNOTS, knots)
        case[:, :length] = [np.interp(places, axis, series[:length]) for series in case]
    return replace(cases, values=values)


def _remounted(cases: Dataset, seeds: Sequence[Any]) -> Dataset:
    """Return each case as if its sensors had been worn a little askew, with another gain."""
    from scipy.spatial.transform import Rotation

    draws = np.array([np.random.default_rng(seed).normal(size=4) for seed in seeds])
    turns = Rotation.from_rotvec(_TURN * draws[:, :3], degrees=True).as_matrix()
    gains = np.exp(_LOG_GAIN * draws[:, 3:, None])
    return replace(cases, values=turned(cases.values, cases.channels, gains * turns))
