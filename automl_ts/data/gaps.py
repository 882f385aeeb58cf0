"""Fills the gaps in series."""

import numpy as np

from automl_ts.arrays import Floats, Ints


def fill_gaps(values: Floats, lengths: Ints) -> None:
    """Interpolate in place, within each case's length. An empty series becomes 0."""
    inside = np.arange(values.shape[2]) < lengths[:, None, None]
    for case, channel in np.argwhere((np.isnan(values) & inside).any(axis=2)):
        series = values[case, channel, : lengths[case]]
        known = np.flatnonzero(~np.isnan(series))
        series[:] = np.interp(np.arange(len(series)), known, series[known]) if known.size else 0
