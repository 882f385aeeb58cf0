"""Predicts changed copies of held-out cases. Workers run this for `report.importance`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.data.dataset import fill_gaps
from automl_ts.errors import ComponentError
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.perturbations import Perturbation
from automl_ts.pipeline.pipeline import Memo, Pipeline
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.validation import Splits, hold_out

SHARES = (0.25, 0.5, 0.75, 1.0)
"""The shares of the training cases at which the learning curve is measured."""

# One prediction takes at most this many values and cases.
_MOST_VALUES, _MOST_CASES = 2**22, 400
_AVERAGED_CASES = 200

Change: TypeAlias = Callable[[Dataset, Dataset], Dataset]
"""Makes a changed copy of some cases, from those cases and from the mean case in their shape."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Some of the `rows` that one `fold` holds out."""

    fold: int
    rows: Ints


@dataclass(frozen=True)
class Patch:
    """A part of a case. Called as a `Change`, it sets that part of each case into the mean case.

    Attributes:
        channel: the channel's number.
        window: positions on the axis. If it is empty, the patch is the whole channel.
        segment: the unbroken stretch of the axis in which the window lies.
        with_level: whether a case brings its level and slope there, and not only its shape.
    """

    channel: int
    window: range = range(0)
    segment: range = range(0)
    with_level: bool = False

    def __call__(self, cases: Dataset, mean: Dataset) -> Dataset:
        values, own = mean.values.copy(), (cases.values - mean.values)[:, [self.channel]]
        if not self.window:
            values[:, [self.channel]] += own
            return replace(mean, values=values)
        # A plain copy would leave steps at the window's ends, which any model notices. So it fades
        # out under a Hann taper that is twice as wide as the window.
        offsets = (np.array(self.segment) - np.mean(self.window)) / len(self.window)
        span, offsets = np.array(self.segment)[abs(offsets) < 1], offsets[abs(offsets) < 1]
        fill_gaps(own, cases.lengths)
        own = np.nan_to_num(own[:, 0, span])
        if not self.with_level:  # In spectra, the straight-line fit is mostly baseline.
            line = np.vander(offsets, 2)
            own -= own @ line @ np.linalg.pinv(line)
        values[:, self.channel, span] += np.cos(np.pi / 2 * offsets) ** 2 * own
        return replace(mean, values=values)


def unchanged(cases: Dataset, mean: Dataset) -> Dataset:
    """The `Change` that leaves the cases as they are."""
    return cases


def erased(cases: Dataset, mean: Dataset) -> Dataset:
    """The `Change` that leaves nothing of a case's signal but its length and its gaps."""
    return mean


def perturbed(how: Perturbation, spreads: Floats, cases: Dataset, mean: Dataset) -> Dataset:
    """With its first two arguments bound, the `Change` that perturbs each series up or down."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (*cases.values.shape[:2], 1))
    return replace(cases, values=how.change(cases.values, signs, spreads))


def blanked(covariate: str, cases: Dataset, mean: Dataset) -> Dataset:
    """With its first argument bound, the `Change` that makes a covariate count as its mean."""
    column = cases.covariates[covariate]
    blanks = np.full_like(column, np.nan if column.dtype.kind == "f" else "")
    return replace(cases, covariates={**cases.covariates, covariate: blanks})


def predict_changed(
    fitter: Fitter, *, recipes: Sequence[Recipe], batch: Batch, changes: Sequence[Change]
) -> Floats:
    """Return (recipes, changes, cases, width) outputs, from fits that never saw these cases."""
    task, data = fitter.problem.task, fitter.problem.data
    cases = data.take(batch.rows)
    mean = shaped_like(cases, fitter.cache.get("mean case", lambda: mean_case(data)))
    pipelines = [_fold_pipeline(fitter, recipe, batch.fold) for recipe in recipes]

    def predict(some: Sequence[Change]) -> Floats:
        copies, memo = cases.take(np.tile(np.arange(len(cases)), len(some))), Memo()
        versions = [change(cases, mean) for change in some]
        columns = {n: np.concatenate([v.covariates[n] for v in versions]) for n in data.covariates}
        copies = replace(
            copies, values=np.concatenate([v.values for v in versions]), covariates=columns
        )
        outputs = np.array([pipeline.outputs(copies, task, memo) for pipeline in pipelines])
        return outputs.reshape(len(recipes), len(some), len(cases), -1).astype(np.float32)

    step = max(1, min(_MOST_VALUES // cases.values.size, _MOST_CASES // len(cases)))
    return np.hstack([predict(changes[at : at + step]) for at in range(0, len(changes), step)])


def predict_with_less(fitter: Fitter, *, recipe: Recipe, batch: Batch) -> Floats:
    """Return (shares, cases, width) outputs, from fits on each of the `SHARES` of a fold.

    The outputs are NaN for a share on which the recipe cannot be fitted.
    """
    task, cases = fitter.problem.task, fitter.problem.data.take(batch.rows)
    outputs = np.full((len(SHARES), len(cases), task.width), np.nan)
    for place, share in enumerate(SHARES):
        with suppress(ComponentError):
            outputs[place] = _fold_pipeline(fitter, recipe, batch.fold, share).outputs(cases, task)
    return outputs


def thinned(problem: Problem, fold: int, share: float) -> Ints:
    """Return a share of a fold's training rows, in whole groups."""
    rows = problem.splits.folds[fold].trained
    kept, _ = hold_out(problem.strata[rows], problem.groups[rows], 1 - share, problem.seed + fold)
    return np.asarray(rows[kept])


def mean_case(data: Dataset) -> Floats:
    """Return (channels, time): the mean of a sample of the cases, stretched to the full length."""
    some = data.take(np.random.default_rng(0).permutation(len(data))[:_AVERAGED_CASES])
    preparer = Preparer().fit(some)
    mean = preparer.transform(some).mean(axis=0, dtype=float)
    return np.asarray(mean * preparer.spread_ + preparer.mean_)


def shaped_like(cases: Dataset, mean: Floats) -> Dataset:
    """Return a copy of the mean case for each of the cases, with that case's length and gaps."""
    values, axis = np.full(cases.values.shape, np.nan), np.linspace(0, 1, mean.shape[1])
    for copy, length in zip(values, cases.lengths.tolist(), strict=True):
        copy[:, :length] = [np.interp(np.linspace(0, 1, length), axis, series) for series in mean]
    return replace(cases, values=np.where(np.isnan(cases.values), np.nan, values))


@dataclass(frozen=True)
class _Cached:
    pipeline: Pipeline
    nbytes: int


def _fold_pipeline(fitter: Fitter, recipe: Recipe, fold: int, share: float = 1.0) -> Pipeline:
    def fit() -> _Cached:
        if share < 1:
            splits = Splits((), thinned(fitter.problem, fold, share), "none", "")
            less = replace(fitter.problem, splits=splits, cache_name=None)
            size = fitter.cache.capacity // 4
            own = Fitter(less, fitter.catalog, cache_bytes=size, device=fitter.device)
            pipeline = own.fit(recipe)
        else:
            pipeline = fitter.fit(recipe, fold)
        # At worst a head keeps its input. It must be cached even so: every batch needs it.
        nbytes = 4 * pipeline.variables * len(fitter.problem.y)
        return _Cached(pipeline, min(nbytes, fitter.cache.capacity // 32))

    return fitter.cache.get(f"pipeline {recipe} @{fold} {share}", fit).pipeline
