"""Changes to a series that a new batch of measurements may bring, and warps for augmentation.

This is the one definition of an offset, a slope and a gain.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset

SHARE = 0.1
"""The full size of an offset, a slope or noise as a share of the spread, and of a gain."""
POINTS = 0.5
"""The full size of a shift along the axis."""

_WARP_KNOTS = np.linspace(0, 1, 6)
_WARP_SHIFT = 0.02  # The standard deviation of a knot's move, as a share of the case's length.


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
