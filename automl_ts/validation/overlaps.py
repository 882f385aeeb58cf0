"""Finds windows that were cut from one recording and overlap, in any order.

A window overlaps another if it starts with a stretch from inside it. Stretches are compared by the
direction of their differences, which survives the scaling of each window by itself.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.validation.probe import unit_rows

LEAST_SHARE = 0.25
"""The share of the cases that must overlap by one shift, since windows have a regular step."""
_STRETCH = 8
_LEAST_COSINE = 0.9999
_SAMPLE, _SAMPLED_VALUES, _SHIFTS = 64, 2**18, 4
_DIRECTIONS = np.random.default_rng(0).normal(size=(_STRETCH, 4))


@dataclass(frozen=True, eq=False)
class Timeline:
    """Where overlapping windows lie in their recordings.

    Attributes:
        recordings: for each case, the row of the first window in its recording.
        starts: for each case, how many positions after that window it starts.
        length: the number of positions in a window.
    """

    recordings: Ints
    starts: Ints
    length: int

    def overlapping(self, rows: Ints, others: Ints) -> Mask:
        """Return which of the rows share a position with any of the others."""
        times = self.recordings * (self.starts.max() + self.length) + self.starts
        taken = np.sort(times[others])
        before = np.searchsorted(taken, times[rows] - self.length, side="right")
        return np.asarray(before < np.searchsorted(taken, times[rows] + self.length))


def find_timeline(values: Floats) -> Timeline | None:
    """Return where the cases lie in time, or None unless they are windows that overlap."""
    cases = np.arange(len(values))
    parent, shift = cases.copy(), np.zeros(len(values), int)
    if values.shape[2] <= _STRETCH + 1:
        return None
    sample = cases[:: -(-len(cases) // np.clip(_SAMPLED_VALUES // values.shape[2], 8, _SAMPLE))]
    series = values[:, (np.abs(np.diff(values[sample])) > 0).sum(axis=(0, 2)).argmax()]
    heads = _keys(series[:, : _STRETCH + 1])[:, 0]
    hits = np.isin(_keys(series[sample]), heads[heads != 0]).mean(axis=0)
    for step in 1 + np.flatnonzero(hits[1:] >= LEAST_SHARE)[:_SHIFTS]:
        inner = _keys(series[:, step : step + _STRETCH + 1])[:, 0]
        order = np.argsort(inner)
        earlier = order[np.searchsorted(inner[order], heads).clip(max=len(cases) - 1)]
        later = np.flatnonzero((inner[earlier] == heads) & (heads != 0) & (earlier != cases))
        later = later[_agree(series[earlier[later], step:], series[later, :-step])]
        if len(later) >= LEAST_SHARE * len(cases):
            later = later[shift[later] == 0]
            parent[later], shift[later] = earlier[later], step
    for _ in range(len(cases).bit_length()):
        parent, shift = parent[parent], shift + shift[parent]
    # A strictly periodic signal leads round in a circle, and says nothing of what came first.
    circular = shift[parent] > 0
    parent[circular], shift[circular] = cases[circular], 0
    return Timeline(parent, shift, values.shape[2]) if shift.any() else None


def _keys(series: Floats) -> Ints:
    """Hash the stretch that starts at each position of each series. A flat one gives 0."""
    stretches = sliding_window_view(_steps(series), _STRETCH, axis=1)
    cells = np.rint(32 * unit_rows(stretches) @ _DIRECTIONS).astype(np.int64)
    return np.asarray(cells @ 1024 ** np.arange(cells.shape[-1]))


def _agree(first: Floats, second: Floats) -> Mask:
    """Return whether each pair of rows differs only in level and scale, and is not flat."""
    missing = np.isnan(first) | np.isnan(second)
    one, other = (unit_rows(_steps(np.where(missing, np.nan, rows))) for rows in (first, second))
    varied = np.count_nonzero(one, axis=1) >= _STRETCH
    return np.asarray(varied & (np.einsum("ij,ij->i", one, other) > _LEAST_COSINE))


def _steps(series: Floats) -> Floats:
    return np.nan_to_num(np.diff(series.astype(float)))
