"""Scores a finished model on test cases, and says which of them are not independent."""

from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.run.result import Result, Shared
from automl_ts.streams.answers import Slider
from automl_ts.streams.model import SlidingModel
from automl_ts.validation import Metric, Scores
from automl_ts.validation.repeats import repeated_recordings, repeats_of


def with_test_scores(result: Result, training: Dataset | Stream, test: Dataset | Stream) -> Result:
    """Return the result with its model's scores on test data, and on the independent part of it.

    Cognition cases count as training here, since they chose the model.
    """
    model, jobs, given = result.model, result.settings.jobs, result.model.read(test)
    metric = result.problem.metric
    scores = scores_with(metric, model, given, jobs)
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
            rest = scores_with(metric, model, _without(given, repeats.rows), jobs)
    shared = Shared(scores.cases - (rest.cases if rest else 0), repeats.groups, repeats.twins, rest)
    return replace(result, test=scores, test_shared=shared)


def scores_with(metric: Metric, model: Model, test: Dataset | Stream, jobs: int | None) -> Scores:
    """Return a model's usual scores and, if they lack it, that of a metric such as the AUC."""
    scores = model.evaluate(test := model.read(test), jobs=jobs)
    if hasattr(scores, metric.name):
        return scores
    if isinstance(test, Dataset):
        outputs, labels = model.outputs(test, jobs), np.asarray(test.labels)
    else:
        answers = Slider(model, cast(SlidingModel, model).log, jobs).answer(test)
        rows, labels = test.labelled()
        outputs = answers.outputs[answers.of_row[rows]]
    with suppress(UserError):  # A user's scorer may be undefined on these cases.
        if np.isfinite(score := model.task.score(metric, outputs, labels)):
            return replace(scores, own_metric={metric.name: score})
    return scores


def _plotted_predictions(result: Result, test: Dataset) -> tuple[tuple[str, float, float], ...]:
    """Predict an even sample of the test cases of a number, for the report's plot of them."""
    if result.model.task.has_classes:
        return ()
    rows = np.flatnonzero(~np.isnan(np.asarray(test.labels)))
    some = test.take(rows[:: -(-len(rows) // 1000)])
    predicted = result.model.task.predictions(result.model.outputs(some, result.settings.jobs))
    columns = some.ids, np.asarray(some.labels), predicted
    return tuple(zip(*(column.tolist() for column in columns), strict=True))


def _without(test: Dataset | Stream, rows: Ints) -> Dataset | Stream:
    """Return the test data without these cases, or a log without these recordings' labels."""
    is_kept = ~np.isin(np.arange(len(test.ids)), rows)
    if isinstance(test, Dataset):
        return test.take(np.flatnonzero(is_kept))
    blank = -1 if len(test.classes) else np.nan
    is_labelled = np.repeat(is_kept, np.diff(test.starts))
    return replace(test, targets=np.where(is_labelled, np.asarray(test.targets), blank))
