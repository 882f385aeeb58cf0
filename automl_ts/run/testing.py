"""Scores a finished model on test cases, and says which of them are not independent."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError
from automl_ts.run.result import Result, Shared
from automl_ts.validation.repeats import repeated_recordings, repeats_of


def with_test_scores(result: Result, training: Dataset | Stream, test: Dataset | Stream) -> Result:
    """Return the result with its model's scores on test data, and on the independent part of it.

    Cognition cases count as training here, since they chose the model.
    """
    model, jobs, given = result.model, result.settings.jobs, result.model.read(test)
    metric = result.problem.metric
    scores = model.evaluate(given, jobs=jobs, metric=metric)
    if isinstance(given, Stream):
        log = training if isinstance(training, Stream) else Stream.of(training)
        repeats = repeated_recordings(log, given)
    else:
        repeats = repeats_of(result.problem.data, given)
        result = replace(result, test_predictions=_plotted_predictions(result, given))
    if not len(repeats.rows):
        return replace(result, test=scores)
    rest = None
    if len(repeats.rows) < len(given.ids):
        with suppress(UserError):  # The rest may hold no label that training had.
            rest = model.evaluate(without_cases(given, repeats.rows), jobs=jobs, metric=metric)
    shared = Shared(scores.cases - (rest.cases if rest else 0), repeats.groups, repeats.twins, rest)
    return replace(result, test=scores, test_shared=shared)


def _plotted_predictions(result: Result, test: Dataset) -> tuple[tuple[str, float, float], ...]:
    """Predict an even sample of the test cases of a number, for the report's plot of them."""
    if result.model.task.has_classes:
        return ()
    rows = np.flatnonzero(~np.isnan(np.asarray(test.labels)))
    some = test.take(rows[:: -(-len(rows) // 1000)])
    predicted = result.model.task.predictions(result.model.outputs(some, result.settings.jobs))
    columns = some.ids, np.asarray(some.labels), predicted
    return tuple(zip(*(column.tolist() for column in columns), strict=True))


def without_cases(data: Dataset | Stream, rows: Ints) -> Dataset | Stream:
    """Return labelled data without these cases, or a log without these recordings' labels."""
    is_kept = ~np.isin(np.arange(len(data.ids)), rows)
    if isinstance(data, Dataset):
        return data.take(np.flatnonzero(is_kept))
    blank = -1 if len(data.classes) else np.nan
    is_labelled = np.repeat(is_kept, np.diff(data.starts))
    return replace(data, targets=np.where(is_labelled, np.asarray(data.targets), blank))
