"""More training cases for small data: copies that are smoothly warped along the axis."""

from dataclasses import replace

import numpy as np

from automl_ts.data import Dataset

KNOTS = np.linspace(0, 1, 6)
SHIFT = 0.02
"""The standard deviation of each knot's move, as a share of the case's length."""


def warped(cases: Dataset, seed: int) -> Dataset:
    """Each case under a warp of its own, which its channels share."""
    random, values = np.random.default_rng(seed), cases.values.copy()
    for case, length in zip(values, cases.lengths, strict=True):
        axis = np.linspace(0, 1, length)
        places = np.interp(axis, KNOTS, random.normal(KNOTS, SHIFT))
        case[:, :length] = [np.interp(places, axis, series[:length]) for series in case]
    return replace(cases, values=values)
