"""Decides, from the held-out windows, whether a model of streams should smooth its answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automl_ts.model import Model
from automl_ts.pipeline.problem import Problem
from automl_ts.run.held_out import blended
from automl_ts.search.trial import Trial
from automl_ts.streams.windowing import MOST_ROWS
from automl_ts.validation.significance import paired_test

# The half-widths that are tried, in units of the spacing of the held-out windows.
_REACHES = (1.5, 2, 3, 5, 8)
_SIGNIFICANCE = 0.05


def with_smoothing(model: Model, problem: Problem, trials: Sequence[Trial]) -> Model:
    """With the smoothing of least loss, among those that clearly lower it and spare the score."""
    blend = blended(replace(model, windowing=None), problem, trials) if problem.sample else None
    if blend is None or not (model.windowing and problem.sample):
        return model
    sample, scorer, merit = problem.sample, problem.scorer(), problem.metric.merit
    # Any wider would erase a short event, even one too rare for validation to show it.
    widest = min(2 * sample.scales.event, 2 * sample.windows[0], MOST_ROWS)
    reaches = [0, *(r for share in _REACHES if (r := round(share * sample.spacing)) <= widest)]
    versions = np.stack([sample.smoothed(blend, problem.splits, reach) for reach in reaches])
    losses = scorer.losses(versions).by_case
    groups = problem.inner_groups[problem.splits.scored]
    gains, chances = paired_test(losses[0] - losses, scorer.shares(), groups)
    merits = np.array([merit(scorer.score(version)) for version in versions])
    best = np.argmax(gains * ((chances < _SIGNIFICANCE) & (merits > merits[0])))
    return replace(model, windowing=model.windowing.model_copy(update={"smoothing": reaches[best]}))
