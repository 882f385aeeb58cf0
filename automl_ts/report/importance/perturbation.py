"""Shows a model one stretch of a held-out case at a time, set in the mean case. Workers run this.

Taking a stretch away would show little: a good model reads the class in many places, and misses
none of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.pipeline import Memo, Pipeline
from automl_ts.pipeline.recipe import Recipe
from automl_ts.report.importance.windows import Site

# One prediction takes at most this many values and cases.
_MOST_VALUES, _MOST_CASES = 2**22, 400
_AVERAGED_CASES = 200


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows that one fold holds out."""

    fold: int
    rows: Ints


def responses(
    fitter: Fitter, *, members: Mapping[Recipe, float], batch: Batch, sites: Sequence[Site]
) -> Floats:
    """(1 + sites, cases, width): how far the whole case, and then each site, moves the scores."""
    task, data = fitter.problem.task, fitter.problem.data
    cases = data.take(batch.rows)
    background = shaped_like(cases, fitter.cache.get("mean case", lambda: mean_case(data)))
    deviations = cases.values - background
    pipelines = {recipe: fold_pipeline(fitter, recipe, batch.fold) for recipe in members}

    def scores(versions: list[Floats]) -> Floats:
        copies = cases.take(np.tile(np.arange(len(cases)), len(versions)))
        copies = replace(copies, values=np.concatenate(versions))
        memo: Memo = {}
        own = [task.additive(pipelines[recipe].outputs(copies, task, memo)) for recipe in members]
        blend = np.average(own, axis=0, weights=list(members.values()))
        return np.asarray(blend, np.float32).reshape(len(versions), len(cases), -1)

    step = max(1, min(_MOST_VALUES // cases.values.size, _MOST_CASES // len(cases)))
    found = [scores([background, cases.values])] + [
        scores([inserted(background, deviations, site) for site in sites[start : start + step]])
        for start in range(0, len(sites), step)
    ]
    return np.asarray(np.concatenate(found)[1:] - found[0][0])


def inserted(background: Floats, deviations: Floats, site: Site) -> Floats:
    """The background with each case's own shape at the site.

    A plain copy would leave steps at a window's ends, which any model notices. So the deviation
    fades out under a Hann taper twice as wide as the window. It also loses its straight-line fit,
    which in spectra is mostly baseline, unless the site keeps its level.
    """
    changed = background.astype(float)
    if site.window is None:
        changed[:, site.channel] += deviations[:, site.channel]
        return changed
    centre = (site.window.start + site.window.stop - 1) / 2
    offsets = (np.array(site.segment) - centre) / len(site.window)
    span = np.array(site.segment)[np.abs(offsets) < 1]
    taper = np.cos(np.pi / 2 * offsets[np.abs(offsets) < 1]) ** 2
    own = deviations[:, site.channel, span]
    changed[:, site.channel, span] += taper * (own if site.with_level else _detrended(own))
    return changed


def mean_case(data: Dataset) -> Floats:
    """(channels, time), from a sample of the cases, each stretched to the full length."""
    rows = np.random.default_rng(0).permutation(len(data))[:_AVERAGED_CASES]
    total, count = np.zeros((2, *data.values.shape[1:]))
    for row in rows:
        case = _at_length(data.values[row, :, : data.lengths[row]], data.length)
        total += np.nan_to_num(case)
        count += ~np.isnan(case)
    return np.asarray(total / count.clip(1))


def shaped_like(cases: Dataset, mean: Floats) -> Floats:
    """The mean case once for each of these, with its length and its gaps."""
    copies = np.full(cases.values.shape, np.nan)
    for copy, length in zip(copies, cases.lengths.tolist(), strict=True):
        copy[:, :length] = _at_length(mean, length)
    return np.where(np.isnan(cases.values), np.nan, copies)


def _at_length(case: Floats, length: int) -> Floats:
    if case.shape[1] == length and not np.isnan(case).any():
        return case
    return np.stack([_resampled(series, length) for series in case])


def _resampled(series: Floats, length: int) -> Floats:
    known = np.flatnonzero(~np.isnan(series))
    if not known.size:
        return np.full(length, np.nan)
    return np.asarray(np.interp(np.linspace(0, len(series) - 1, length), known, series[known]))


def _detrended(rows: Floats) -> Floats:
    """Each row less its least-squares line; 0 where it is NaN."""
    known = ~np.isnan(rows)

    def centred(values: Floats) -> Floats:
        values = np.where(known, values, 0)
        means = values.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)
        return np.asarray(known * (values - means))

    x, y = centred(np.arange(rows.shape[1], dtype=float)), centred(rows)
    slopes = (x * y).sum(axis=1) / (x * x).sum(axis=1).clip(1e-12)
    return np.asarray(y - slopes[:, None] * x)


@dataclass(frozen=True)
class _Cached:
    pipeline: Pipeline
    nbytes: int


def fold_pipeline(fitter: Fitter, recipe: Recipe, fold: int) -> Pipeline:
    def fit() -> _Cached:
        pipeline = fitter.fit(recipe, fold)
        # At worst a head keeps its input. It must be cached even so: every batch needs it.
        nbytes = 4 * pipeline.variables * len(fitter.problem.y)
        return _Cached(pipeline, min(nbytes, fitter.cache.capacity // 16))

    return fitter.cache.get(f"pipeline {recipe} @{fold}", fit).pipeline
