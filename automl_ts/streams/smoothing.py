"""Averages the answers of neighbouring windows."""

import numpy as np

from automl_ts.arrays import Floats, Ints


def smooth(
    outputs: Floats, places: Floats, stretches: Ints, reach: float, weights: Floats | None = None
) -> Floats:
    """Each row of `outputs` as a mean within its stretch, under a triangle of half-width `reach`.

    Args:
        outputs: (windows, outputs), in order of place.
        weights: how many rows each window speaks for, if they are unevenly spaced.
    """
    weights = np.ones(len(places)) if weights is None else weights
    sums, totals = outputs * weights[:, None], weights.copy()
    for lag in range(1, len(places)):
        earlier, later = slice(None, -lag), slice(lag, None)
        closeness = np.maximum(1 - (places[later] - places[earlier]) / max(reach, 1e-9), 0)
        closeness *= stretches[later] == stretches[earlier]
        if not closeness.any():
            break
        for to, source in ((earlier, later), (later, earlier)):
            shares = closeness * weights[source]
            sums[to] += shares[:, None] * outputs[source]
            totals[to] += shares
    return np.asarray(sums / totals[:, None])
