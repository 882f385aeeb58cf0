"""The stretches of an axis at which importance is measured."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from automl_ts.arrays import Floats

_WIDTH, _LEAST_POINTS = 0.1, 2
_NARROWING = 0.63  # Two steps make a tenth of the axis 4%.
# A gap is this many times the steps around it, and this share of the whole axis.
_GAP_STEPS, _GAP_SHARE = 3, 0.01


@dataclass(frozen=True)
class Site:
    """A channel's `window` of positions, in its unbroken `segment`; or with None, all of it.

    Attributes:
        with_level: whether a case brings its level and slope there, and not only its shape.
    """

    channel: int
    window: range | None = None
    segment: range = range(0)
    with_level: bool = False


def segments(axis: Floats) -> list[range]:
    """The runs of positions between the regions that were excluded from an axis.

    >>> segments(np.array([1, 2, 3, 4, 20, 21, 22, 23]))
    [range(0, 4), range(4, 8)]
    """
    steps = np.abs(np.diff(axis))
    usual = median_filter(steps, size=9, mode="mirror")
    is_gap = (steps > _GAP_STEPS * usual) & (steps > _GAP_SHARE * steps.sum())
    ends = [0, *(np.flatnonzero(is_gap) + 1).tolist(), len(axis)]
    return [range(start, stop) for start, stop in pairwise(ends)]


def covering(axis: Floats, overlap: int) -> list[Site]:
    """Windows a tenth of the axis wide, of which `overlap` hold each position. None spans a gap."""
    sites = []
    for segment in segments(axis):
        width = min(len(segment), max(_LEAST_POINTS, round(_WIDTH * len(axis))))
        sites += _spread(Site(0, segment, segment), width, overlap)
    return sites


def narrower(site: Site) -> list[Site]:
    """Smaller windows at the start, middle and end of this one, if it can shrink."""
    length = len(site.window or ())
    width = int(_NARROWING * length + 0.1)
    return _spread(site, width, overlap=3) if _LEAST_POINTS <= width < length else []


def _spread(site: Site, width: int, overlap: int) -> list[Site]:
    room = site.window or range(0)
    count = round(overlap * (len(room) - width) / width) + 1
    starts = np.unique(np.rint(np.linspace(room.start, room.stop - width, count)).astype(int))
    return [replace(site, window=range(start, start + width)) for start in starts.tolist()]
