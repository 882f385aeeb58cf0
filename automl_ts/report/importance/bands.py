"""Which channels, and which bands of them, a model reads the target from in held-out cases."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from automl_ts.data import Dataset
from automl_ts.report.importance.measurement import BatchRunner
from automl_ts.report.importance.peaks import Peak, narrowed, peaks
from automl_ts.report.importance.readings import Reading, read
from automl_ts.report.importance.tolerance import tolerance_of
from automl_ts.report.importance.windows import Site, covering
from automl_ts.report.importance.workload import Members, ample_members, cheapest_member
from automl_ts.run.result import Band, Extent, Result
from automl_ts.search.pool import WorkerPool

# How many channels get a curve, when time is limited and when it is not.
_LEADING_CHANNELS, _MOST_CHANNELS = 3, 12
# How many windows hold each position.
_FINE, _COARSE = 4, 2
_NARROWING_SITES = 15  # about


@dataclass(frozen=True)
class _Plan:
    """Which `members` are measured, at which `windows`, and along how many channels."""

    members: Members
    windows: list[Site]
    curves: int


def measure(result: Result, pool: WorkerPool, seconds: float = math.inf) -> Result:
    """The result with its tolerance and importance, as far as `seconds` allow."""
    if result.estimate is None:
        return result
    channels, weights = len(result.problem.data.channels), result.model.weights
    whole = list(map(Site, range(channels))) if channels > 1 or result.log else []
    plan = _plan(result, pool, whole, seconds)
    if not plan.members:
        return result
    measurement = BatchRunner(plan.members, pool, seconds)
    # What an earlier measurement found must not pass for this one's.
    result = replace(result, importance=None, importance_curve=(), channel_importance=())
    result = replace(result, tolerance=tolerance_of(result, measurement))
    result = _with_bands(result, measurement, whole, plan)
    weight = 1.0 if measurement.members == weights else sum(measurement.members.values())
    was_hurried = measurement.was_hurried or plan != _plan(result, pool, whole, math.inf)
    return replace(result, extent=Extent(weight, was_hurried))


def _with_bands(result: Result, measurement: BatchRunner, whole: list[Site], plan: _Plan) -> Result:
    """Of several channels, each is first read whole, and the leading ones get a curve.

    One that matters, but in no band by itself, is given as a band over the whole axis. A log's
    windows slide, so no band of them means anything, and only its channels are measured.
    """
    data, channels, windows = result.problem.data, len(result.problem.data.channels), plan.windows
    reader = partial(read, result.problem, measurement)

    # Most folds are fitted during this part, so it gets more than its sites' share.
    by_channel = sorted(reader(whole, share=0.5), key=lambda reading: -reading.value)
    if whole and not by_channel:
        return result
    leading = [reading.site.channel for reading in by_channel[: plan.curves]] or [0]
    curves = _curves(reader, leading, windows, data.length) if windows else []
    if not (by_channel or curves):
        return result
    found: list[Peak] = []
    if result.estimate and result.estimate.beats_chance:
        family = channels * len(windows)
        found = narrowed(peaks(curves, family), partial(reader, share=0.5), family)
        located = {peak.site.channel for peak in found}
        diffuse = [r for r in by_channel if r.site.channel not in located and channels > 1]
        found += [Peak(r, r.site) for r in diffuse if r.exceeds(0, channels)]
    found.sort(key=lambda peak: -peak.top.value)
    band = partial(_band, data, by_channel)
    return replace(
        result,
        importance=tuple(band(peak.top, peak.site) for peak in found),
        importance_curve=tuple(band(reading, reading.site) for reading in curves),
        channel_importance=tuple(band(reading, reading.site) for reading in by_channel),
    )


def _curves(
    reader: Callable[..., list[Reading]], channels: list[int], windows: list[Site], length: int
) -> list[Reading]:
    """The curves of local shape; or of level, if broad features hold most and show more clearly."""
    sites = [replace(window, channel=channel) for channel in channels for window in windows]
    found = reader([*sites, *map(Site, channels)], share=0.75)
    shapes, whole = found[: len(sites)], found[len(sites) :]
    overlap = sum(len(window.window or ()) for window in windows) / length
    if sum(r.value for r in shapes) / overlap >= sum(r.value for r in whole) / 2:
        return shapes
    levels = reader([replace(site, with_level=True) for site in sites], share=0.75)
    return max(shapes, levels, key=lambda curve: max((r.clarity for r in curve), default=0))


def _plan(result: Result, pool: WorkerPool, whole: list[Site], seconds: float) -> _Plan:
    """What the time allows. Members come before a finer curve."""
    weights, data, is_log = result.model.weights, result.problem.data, bool(result.log)
    fine, coarse = ([] if is_log else covering(data.axis, n) for n in (_FINE, _COARSE))
    most = _MOST_CHANNELS if seconds == math.inf else _LEADING_CHANNELS
    curves = 0 if is_log else min(len(data.channels), most)

    def ample(windows: list[Site]) -> Members:
        sites = len(whole) + curves * len(windows) + _NARROWING_SITES * bool(windows)
        return ample_members(weights, pool, sites, seconds)

    if len(members := ample(fine)) == len(weights):
        return _Plan(members, fine, curves)
    least = len(whole) + curves * len(coarse)
    return _Plan(ample(coarse) or cheapest_member(weights, pool, least, seconds), coarse, curves)


def _band(data: Dataset, by_channel: Sequence[Reading], reading: Reading, site: Site) -> Band:
    axis, margin = data.axis[site.window or slice(None)], reading.margin()
    return Band(
        channel=data.channels[site.channel],
        start=float(axis.min()),
        end=float(axis.max()),
        value=reading.value,
        channel_value=next((r.value for r in by_channel if r.site.channel == site.channel), None),
        low=reading.value - margin,
        high=reading.value + margin,
    )
