"""The small changes that tomorrow's batch of measurements may bring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset

SHARE, POINTS = 0.1, 0.5


@dataclass(frozen=True)
class Perturbation:
    """`change` takes values, an amount from -1 to 1 for each series, and each channel's spread."""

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


_OFFSET = Perturbation("offset", f"{SHARE:.0%} of the spread", _offset)
_GAIN = Perturbation("gain", f"{SHARE:.0%}", _gain)
OF_SPECTRA = (
    _OFFSET,
    Perturbation("slope", f"{SHARE:.0%} of the spread", _slope),
    _GAIN,
    Perturbation("axis shift", f"{POINTS:g} points", _shift),
)
OF_SERIES = (_OFFSET, _GAIN, Perturbation("noise", f"{SHARE:.0%} of the spread", _noise))


def at_random(
    cases: Dataset, perturbations: Sequence[Perturbation], spreads: Floats, seed: int
) -> Dataset:
    """The cases with all of the perturbations at once, each by a random share of its size."""
    values, random = cases.values, np.random.default_rng(seed)
    for perturbation in perturbations:
        values = perturbation.change(values, random.uniform(-1, 1, (*values.shape[:2], 1)), spreads)
    return replace(cases, values=values)
