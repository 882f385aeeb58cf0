"""Finds the peaks of an importance curve, and narrows them to what the cases support."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile

import numpy as np

from automl_ts.report.importance.readings import Reading
from automl_ts.report.importance.windows import Site, narrower

# Shares of a peak's value.
_LEAST_PEAK = 0.25  # of the highest: for another peak to count
_SHOULDER = 0.75  # for a neighbouring window to belong to it
_KEPT = 0.5  # for a narrower window to stand for it

_MOST_NARROWED = 5


@dataclass(frozen=True)
class Peak:
    """The curve's `top` there, and the `site` that it is put down to."""

    top: Reading
    site: Site


def peaks(curves: Sequence[Reading], family: int) -> list[Peak]:
    """Those that clearly stand above their curve's lower quartile, the highest first.

    One that is higher than all of them need only be clearly above zero, or a lower peak would be
    named as the strongest.
    """
    floors: dict[Peak, float] = {}
    for _, channel in groupby(curves, key=lambda reading: reading.site.channel):
        curve = list(channel)
        floor = float(np.quantile([reading.value for reading in curve], 0.25))
        for _, segment in groupby(curve, key=lambda reading: reading.site.segment):
            floors |= {p: floor for p in _maxima(list(segment)) if _SHOULDER * p.top.value > floor}
    found = [peak for peak, floor in floors.items() if peak.top.exceeds(floor, family)]
    highest = max((peak.top.value for peak in found), default=np.inf)
    found += [peak for peak in floors if peak.top.value > highest and peak.top.exceeds(0, family)]
    chosen: list[Peak] = []
    for peak in sorted(found, key=lambda peak: -peak.top.value):
        is_minor = chosen and peak.top.value < _LEAST_PEAK * chosen[0].top.value
        if not (is_minor or any(_overlap(peak.site, other.site) for other in chosen)):
            chosen.append(peak)
    return chosen


def narrowed(
    found: Sequence[Peak], read: Callable[[list[Site]], list[Reading]], family: int
) -> list[Peak]:
    """Step by step, each leading peak's best part, while that keeps half of its value."""
    sites = {peak: peak.site for peak in found}
    shrinking = [peak for peak in found[:_MOST_NARROWED] if peak.site == peak.top.site]
    while shrinking:
        parts = {peak: narrower(sites[peak]) for peak in shrinking}
        readings = read([site for own in parts.values() for site in own])
        shrinking = []
        for peak, own in parts.items():
            best = max((r for r in readings if r.site in own), key=lambda r: r.value, default=None)
            if best and best.value >= _KEPT * peak.top.value and best.exceeds(0, family):
                sites[peak] = best.site
                shrinking.append(peak)
    return [replace(peak, site=site) for peak, site in sites.items()]


def _maxima(curve: list[Reading]) -> list[Peak]:
    return [
        Peak(top, _extent(curve, place))
        for place, top in enumerate(curve)
        if top.value >= max(other.value for other in curve[max(0, place - 1) : place + 2])
    ]


def _extent(curve: list[Reading], place: int) -> Site:
    """The top's window, or the stretch of the curve that is nearly as high, if that is wider."""
    top = curve[place]
    ends = []
    for side in (curve[place::-1], curve[place:]):
        *_, last = top, *takewhile(lambda r: _SHOULDER * top.value <= r.value <= top.value, side)
        ends.append(_window(last.site)[len(_window(last.site)) // 2])
    stretch = range(ends[0], ends[1] + 1)
    return replace(top.site, window=max(_window(top.site), stretch, key=len))


def _overlap(one: Site, other: Site) -> bool:
    first, second = _window(one), _window(other)
    return one.channel == other.channel and first.start < second.stop and second.start < first.stop


def _window(site: Site) -> range:
    return site.window or range(0)
