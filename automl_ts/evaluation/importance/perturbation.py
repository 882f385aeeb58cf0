"""Perturbs held-out cases, one stretch at a time, and measures the harm. Workers run this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.model.pipeline import Memo, Pipeline
from automl_ts.recipe import Recipe
from automl_ts.tasks.losses import SquaredErrors
from automl_ts.training.fitter import Fitter

WINDOWS = 10
"""A window is the axis divided by this."""

# One prediction takes at most this many values and cases.
_MOST_VALUES, _MOST_CASES = 2**22, 400


@dataclass(frozen=True)
class Site:
    """What is perturbed: a channel's `window` of positions, or with None, all of it."""

    channel: int
    window: range | None = None


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows that one fold holds out, each with the row that it borrows from."""

    fold: int
    rows: Ints
    donors: Ints


def windows(length: int) -> list[range]:
    """Half-overlapping windows that cover the axis."""
    width = min(length, max(2, round(length / WINDOWS)))
    starts = np.linspace(0, length - width, round(2 * (length - width) / width) + 1)
    return [range(start, start + width) for start in np.rint(starts).astype(int).tolist()]


def differences(cases: Dataset, donors: Dataset) -> Floats:
    """Each donor less its case, across gaps and at the case's length. NaN past that length."""
    if not (np.isnan(cases.values).any() or np.isnan(donors.values).any()):
        return donors.values - cases.values
    found = np.full(cases.values.shape, np.nan)
    for case, channel in np.ndindex(found.shape[:2]):
        length = int(cases.lengths[case])
        own, other = (
            _resampled(data.values[case, channel, : data.lengths[case]], length)
            for data in (cases, donors)
        )
        found[case, channel, :length] = other - own
    return found


def _resampled(series: Floats, length: int) -> Floats:
    known = np.flatnonzero(~np.isnan(series))
    if not known.size:
        return np.full(length, np.nan)
    return np.asarray(np.interp(np.linspace(0, len(series) - 1, length), known, series[known]))


def perturbed(values: Floats, difference: Floats, site: Site) -> Floats:
    """The cases with their donors' shape at the site.

    A plain swap would leave steps at a window's ends, which any model notices. So the difference
    loses its straight-line fit, and fades out under a Hann taper twice as wide as the window.
    """
    changed = values.astype(float)
    if site.window is None:
        changed[:, site.channel] += np.nan_to_num(difference[:, site.channel])
        return changed
    centre = (site.window.start + site.window.stop - 1) / 2
    offsets = (np.arange(values.shape[2]) - centre) / len(site.window)
    span = np.flatnonzero(np.abs(offsets) < 1)
    taper = np.cos(np.pi / 2 * offsets[span]) ** 2
    changed[:, site.channel, span] += taper * _detrended(difference[:, site.channel, span])
    return changed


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


def rises(
    fitter: Fitter, *, members: Mapping[Recipe, float], batch: Batch, sites: Sequence[Site]
) -> Floats:
    """(sites, cases): how far each case's squared error rises when it is perturbed at each site."""
    problem = fitter.problem
    cases = problem.data.take(batch.rows)
    difference = differences(cases, problem.data.take(batch.donors))
    pipelines = {recipe: _fold_pipeline(fitter, recipe, batch.fold) for recipe in members}
    step = max(1, min(_MOST_VALUES // cases.values.size, _MOST_CASES // len(cases)))
    versions, blends = [None, *sites], []
    for start in range(0, len(versions), step):
        values = [
            perturbed(cases.values, difference, site) if site else cases.values
            for site in versions[start : start + step]
        ]
        copies = cases.take(np.tile(np.arange(len(cases)), len(values)))
        copies = replace(copies, values=np.concatenate(values))
        memo: Memo = {}
        answers = [pipelines[recipe].outputs(copies, problem.task, memo) for recipe in members]
        blends.append(np.average(answers, axis=0, weights=list(members.values())))
    outputs = problem.decision(np.concatenate(blends)).reshape(len(versions), len(cases), -1)
    losses = SquaredErrors(outputs, problem.task.targets(problem.y[batch.rows])).by_case
    return np.asarray(losses[1:] - losses[0])


@dataclass(frozen=True)
class _Cached:
    pipeline: Pipeline
    nbytes: int


def _fold_pipeline(fitter: Fitter, recipe: Recipe, fold: int) -> Pipeline:
    def fit() -> _Cached:
        pipeline = fitter.fit(recipe, fold)
        # At worst a head keeps its input. It must be cached even so: every batch needs it.
        nbytes = 4 * pipeline.variables * len(fitter.problem.y)
        return _Cached(pipeline, min(nbytes, fitter.cache.capacity // 16))

    return fitter.cache.get(f"pipeline {recipe} @{fold}", fit).pipeline
