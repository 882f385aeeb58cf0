"""A model's outputs for held-out cases, put together from its members' trials."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.model import Model
from automl_ts.run.result import Result
from automl_ts.search.trial import Trial


def blended(model: Model, trials: Sequence[Trial]) -> Floats | None:
    """Return the members' mean held-out outputs, or None if the members were not validated."""
    outputs = {trial.recipe: trial.outputs for trial in trials if trial.is_selectable}
    if not model.weights.keys() <= outputs.keys():
        return None
    return model.blended(np.asarray(outputs[recipe]) for recipe in model.weights)


def decided(result: Result) -> Floats | None:
    """Return the held-out outputs after the model's smoothing, class weights and threshold."""
    outputs = blended(result.model, result.trials)
    return None if outputs is None else result.model.decision(result.smoothed(outputs))


def with_intervals(result: Result) -> Result:
    """Return the result with prediction intervals that are set by its held-out errors."""
    if result.estimate is None or (outputs := decided(result)) is None:
        return result
    problem, model, rows = result.problem, result.model, result.problem.splits.scored
    seen = problem.metric.score(outputs, problem.y[rows], problem.weights[rows])
    # Only an error can scale the residuals. The ratio of two scores, such as R², may be anything.
    is_error = seen and not problem.metric.higher_is_better
    optimism = max(1.0, result.estimate.value / seen) if is_error else 1.0
    task = model.task.calibrated(outputs, problem.y[rows], problem.groups[rows], optimism)
    return replace(result, model=replace(model, task=task))
