"""Which channels, and which bands of them, a model reads the target from in held-out cases."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from automl_ts.data import Dataset
from automl_ts.evaluation.importance.measurement import BatchRunner
from automl_ts.evaluation.importance.peaks import Peak, narrowed, peaks
from automl_ts.evaluation.importance.readings import Reading, read
from automl_ts.evaluation.importance.tolerance import tolerance_of
from automl_ts.evaluation.importance.windows import Site, covering
from automl_ts.evaluation.importance.workload import Members, ample_members, cheapest_member
from automl_ts.evaluation.result import Band, Result
from automl_ts.search.pool import WorkerPool

# How many channels get a curve, when time is limited and when it is not.
_LEADING_CHANNELS, _MOST_CHANNELS = 3, 12
# How many windows hold each position.
_FINE, _COARSE = 4, 2
_NARROWING_SITES = 15  # about


def measure(result: Result, pool: WorkerPool, seconds: float = math.inf) -> Result:
    """The result with its tolerance and importance, as far as `seconds` allow.

    Of several channels, each is first read whole, and the leading ones get a curve. One that
    matters, but in no band by itself, is given as a band over the whole axis. A log's
    windows slide, so no band of them means anything, and only its channels are measured.
    """
    if (estimate := result.estimate) is None:
        return result
    data, channels = result.problem.data, len(result.problem.data.channels)
    whole = list(map(Site, range(channels))) if channels > 1 or result.problem.sample else []
    searched = min(channels, _MOST_CHANNELS if seconds == math.inf else _LEADING_CHANNELS)
    members, windows = _plan(result, pool, len(whole), searched, seconds)
    if not members:
        return result
    measurement = BatchRunner(members, pool, seconds)
    result = replace(result, tolerance=tolerance_of(result, measurement))
    reader = partial(read, result.problem, measurement)

    # Most folds are fitted during this part, so it gets more than its sites' share.
    by_channel = sorted(reader(whole, share=0.5), key=lambda reading: -reading.value)
    if whole and not by_channel:
        return result
    leading = [reading.site.channel for reading in by_channel[:searched]] or [0]
    curves = _curves(reader, leading, windows, data.length) if windows else []
    if not (by_channel or curves):
        return result
    found: list[Peak] = []
    if estimate.beats_chance:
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


def _plan(
    result: Result, pool: WorkerPool, whole: int, searched: int, seconds: float
) -> tuple[Members, list[Site]]:
    """The members and the windows that the time allows. Members come before a finer curve."""
    weights, axis = result.model.weights, result.problem.data.axis
    fine, coarse = ([] if result.problem.sample else covering(axis, n) for n in (_FINE, _COARSE))

    def ample(windows: list[Site]) -> Members:
        sites = whole + searched * len(windows) + _NARROWING_SITES * bool(windows)
        return ample_members(weights, pool, sites, seconds)

    if len(members := ample(fine)) == len(weights):
        return members, fine
    least = whole + searched * len(coarse)
    return ample(coarse) or cheapest_member(weights, pool, least, seconds), coarse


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
