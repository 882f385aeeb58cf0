"""Which channels, and which bands of them, a model relies on in cases that it did not train on."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from automl_ts.evaluation.importance.measurement import Measurement
from automl_ts.evaluation.importance.perturbation import Site, windows
from automl_ts.evaluation.importance.workload import FEWEST_CASES, affordable_members
from automl_ts.evaluation.result import Band, Result
from automl_ts.evaluation.significance import paired_test
from automl_ts.search.pool import WorkerPool

_ALPHA = 0.05
# A model that is always right loses a trace of confidence wherever it is perturbed.
_LEAST_RISE = 1e-4
# When time is limited, only this many channels are searched for bands.
_LEADING_CHANNELS = 3


def measure(
    result: Result, pool: WorkerPool, seconds: float | None = None
) -> tuple[Band, ...] | None:
    """The bands that matter, largest first; None if they could not be measured in `seconds`.

    Of several channels, each is first swapped whole, and only those that matter are searched. One
    that matters, but in no band by itself, is given as a band over the whole axis. A log's
    windows slide, so no band of them means anything, and only its channels are measured.
    """
    if result.estimate is None:
        return None
    data = result.problem.data
    channels, spans = len(data.channels), [] if result.problem.sample else windows(data.length)
    if not result.estimate.beats_chance or (channels == 1 and not spans):
        return ()
    searched = channels if seconds is None else min(channels, _LEADING_CHANNELS)
    swaps = [Site(channel) for channel in range(channels)] if channels > 1 else []
    sites, seconds = len(swaps) + searched * len(spans), math.inf if seconds is None else seconds
    members = affordable_members(result.model.weights, pool, sites, seconds)
    if not members:
        return None
    measurement = Measurement(members, pool, seconds)

    whole: Mapping[Site, float] | None = {}
    if swaps:
        # Folds are fitted during this first part, so it gets more than its sites' share.
        whole = _significant(result, measurement, swaps, channels, max(0.5, len(swaps) / sites))
    if whole is None:
        return None
    leading = sorted(whole, key=whole.__getitem__, reverse=True)[:searched] if swaps else [Site(0)]
    places = [Site(site.channel, span) for site in leading for span in spans]
    local = _significant(result, measurement, places, channels * len(spans)) if places else {}
    if local is None and not swaps:
        return None
    return _bands(result, _apart(local or {}), whole)


def _significant(
    result: Result, measurement: Measurement, sites: Sequence[Site], family: int, share: float = 1.0
) -> dict[Site, float] | None:
    """The rise at each site that passes Bonferroni's correction for a `family` of tests."""
    problem, done = result.problem, measurement.run(sites, share)
    rows = np.concatenate([batch.rows for batch, _ in done] or [np.empty(0, int)])
    # Folds differ in size, so what was planned for the fewest cases may give somewhat fewer.
    if len(np.unique(rows)) < 0.75 * min(FEWEST_CASES, len(problem.splits.scored)):
        return None
    weights = problem.scorer(np.arange(len(problem.y))).shares()[rows] / np.bincount(rows)[rows]
    rises = np.concatenate([values for _, values in done], axis=1)
    means, chances = paired_test(rises, weights, problem.inner_groups[rows])
    passed = (chances < _ALPHA / family) & (means >= _LEAST_RISE)
    return {sites[place]: float(means[place]) for place in np.flatnonzero(passed)}


def _apart(rises: Mapping[Site, float]) -> dict[Site, float]:
    """Of windows that overlap, the one that matters most."""
    chosen: dict[Site, float] = {}
    taken: set[tuple[int, int]] = set()
    for site in sorted(rises, key=rises.__getitem__, reverse=True):
        window = site.window or range(0)
        # Rounding may make windows that only meet share one position.
        cells = {(site.channel, position) for position in window}
        if len(cells & taken) <= len(window) // 4:
            chosen[site] = rises[site]
            taken |= cells
    return chosen


def _bands(
    result: Result, local: Mapping[Site, float], whole: Mapping[Site, float]
) -> tuple[Band, ...]:
    data, located = result.problem.data, {site.channel for site in local}
    diffuse = {site: rise for site, rise in whole.items() if site.channel not in located}
    bands = []
    for site, rise in {**local, **diffuse}.items():
        axis = data.axis[site.window or slice(None)]
        channel, swapped = data.channels[site.channel], whole.get(Site(site.channel))
        bands.append(Band(channel, float(axis.min()), float(axis.max()), rise, swapped))
    return tuple(sorted(bands, key=lambda band: -band.value))
