"""Coordinates along the axis: what they measure, and whether two sets of them agree."""

import numpy as np

from automl_ts.arrays import Floats, Ints


def match_coordinates(wanted: Floats, given: Floats) -> Ints | None:
    """Where each wanted coordinate lies in `given`, or None if one is not there.

    Headers get rounded, so coordinates within a quarter of the local spacing are the same.
    """
    if np.array_equal(wanted, given[: len(wanted)]):
        return np.arange(len(wanted))
    order = np.argsort(given, kind="stable")
    nearest = np.rint(np.interp(wanted, given[order], np.arange(len(given)))).astype(np.intp)
    places = order[nearest]
    spacing = np.abs(np.gradient(wanted)) if len(wanted) > 1 else 0.0
    return places if np.all(np.abs(given[places] - wanted) <= spacing / 4) else None
