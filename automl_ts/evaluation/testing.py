"""Scores a finished model on test cases, and says which of them are not independent."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError
from automl_ts.evaluation.result import Result, Shared
from automl_ts.training.repeats import repeats_of


def tested(result: Result, test: Dataset | Stream) -> Result:
    """Cognition cases count as training here, since they chose the model."""
    model, jobs = result.model, result.settings.jobs
    result = replace(result, test=model.evaluate(test, jobs=jobs))
    if isinstance(test, Stream) or result.problem.sample:
        return result
    test = model.schema.conform(test)
    repeats = repeats_of(result.problem.data, test)
    if not len(repeats.rows):
        return result
    rest, scores = np.delete(np.arange(len(test)), repeats.rows), None
    if len(rest):
        with suppress(UserError):  # The rest may hold only classes that training lacks.
            scores = model.evaluate(test.take(rest), jobs=jobs)
    shared = Shared(len(repeats.rows), repeats.groups, repeats.twins, scores)
    return replace(result, test_shared=shared)
