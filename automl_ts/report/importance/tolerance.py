"""Scores a model on held-out cases under each small perturbation, one at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.perturbations import OF_SERIES, OF_SPECTRA, Perturbation
from automl_ts.pipeline.pipeline import Memo
from automl_ts.pipeline.recipe import Recipe
from automl_ts.report.importance.measurement import BatchRunner
from automl_ts.report.importance.perturbation import Batch, fold_pipeline
from automl_ts.run.result import Result, Tolerance
from automl_ts.validation import METRICS

_SHARE_OF_TIME = 0.25


def tolerance_of(result: Result, measurement: BatchRunner) -> Tolerance | None:
    """None if there was no time for it. It uses the fold models that importance needs anyway.

    It takes every member: one may survive a perturbation that ruins the blend.
    """
    problem, members = result.problem, result.model.weights
    if measurement.members != members:
        return None
    perturbations = OF_SPECTRA if problem.are_spectra else OF_SERIES
    done = measurement.run(perturbations, _SHARE_OF_TIME, _answers)
    if not done or measurement.members != members:
        return None
    rows = np.concatenate([batch.rows for batch, _ in done])
    # A user's own scorer is not kept with its run.
    metric = problem.metric if problem.metric.name in METRICS else problem.task.metric()
    scorer = replace(problem.scorer(rows), metric=metric, decision=result.model.decision)
    names = ["none", *(f"{one.name} of {one.size}" for one in perturbations)]
    scores = map(scorer.score, np.concatenate([outputs for _, outputs in done], axis=1))
    return Tolerance(metric.name, len(rows), dict(zip(names, scores, strict=True)))


def _answers(
    fitter: Fitter, *, members: Mapping[Recipe, float], batch: Batch, sites: Sequence[Perturbation]
) -> Floats:
    """(1 + perturbations, cases, width). Each series is changed upward or downward, at random."""
    problem, cases = fitter.problem, fitter.problem.data.take(batch.rows)
    signs = np.random.default_rng(batch.rows).choice([-1.0, 1.0], (*cases.values.shape[:2], 1))
    versions = [cases.values, *(one.change(cases.values, signs, problem.spreads) for one in sites)]
    copies = cases.take(np.tile(np.arange(len(cases)), len(versions)))
    copies, memo = replace(copies, values=np.concatenate(versions)), Memo()
    pipelines = (fold_pipeline(fitter, recipe, batch.fold) for recipe in members)
    own = [pipeline.outputs(copies, problem.task, memo) for pipeline in pipelines]
    blend = np.average(own, axis=0, weights=list(members.values()))
    return np.asarray(blend).reshape(len(versions), len(cases), -1)
