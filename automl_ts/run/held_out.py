"""A model's outputs for held-out cases, put together from its members' trials."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.run.result import Result
from automl_ts.search.trial import Trial
from automl_ts.validation.screening import Screening


def held_out_blend(model: Model, trials: Sequence[Trial]) -> Floats | None:
    """Return the members' mean held-out outputs, or None if the members were not validated."""
    outputs = {trial.recipe: trial.outputs for trial in trials if trial.is_selectable}
    if not model.weights.keys() <= outputs.keys():
        return None
    return model.blended(np.asarray(outputs[recipe]) for recipe in model.weights)


def held_out_outputs(result: Result) -> Floats | None:
    """Return the held-out outputs after the model's smoothing, class weights and threshold."""
    outputs = held_out_blend(result.model, result.trials)
    return None if outputs is None else result.model.decision(result.smoothed(outputs))


def with_intervals(result: Result) -> Result:
    """Return the result with prediction intervals that are set by its held-out errors."""
    if result.estimate is None or (outputs := held_out_outputs(result)) is None:
        return result
    problem, model, rows = result.problem, result.model, result.problem.splits.scored
    seen = problem.metric.score(outputs, problem.y[rows], problem.weights[rows])
    # Only an error can scale the residuals. The ratio of two scores, such as R², may be anything.
    is_error = seen and not problem.metric.higher_is_better
    optimism = max(1.0, result.estimate.value / seen) if is_error else 1.0
    task = model.task.calibrated(outputs, problem.y[rows], problem.groups[rows], optimism)
    return replace(result, model=replace(model, task=task))


def with_screening(result: Result, screening: Screening, given: Dataset | Stream) -> Result:
    """Return the result with its screening, and with its estimate if the cases left out count.

    The model never saw those cases, so its answers for them are held out too.
    """
    outputs, estimate = held_out_outputs(result), result.estimate
    if len(screening.left_out) and isinstance(given, Dataset) and estimate and outputs is not None:
        problem, model, cases = result.problem, result.model, given.take(screening.left_out)
        # An estimate of the precision at a set recall is not one of the run's metric.
        if estimate.metric == problem.metric.name:
            with suppress(UserError):  # A user's scorer may refuse such wild values.
                y = np.concatenate(
                    [problem.y[problem.splits.scored], model.task.encode(np.asarray(cases.labels))]
                )
                outputs = np.concatenate([outputs, model.outputs(model.read(cases))])
                is_kept = np.arange(len(y)) < len(y) - len(cases)
                without, with_all = (
                    problem.metric.score(outputs, y, 1.0 * counts)
                    for counts in (is_kept, is_kept | True)
                )
                screening = screening.with_estimates(estimate, with_all - without)
    return replace(result, screening=screening)
