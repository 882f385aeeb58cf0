"""After the search on a sample of a log's windows, uses the rest of that log."""

import time
from dataclasses import replace

import numpy as np

from automl_ts.data import Stream
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry
from automl_ts.run.result import Result, held_out_blend
from automl_ts.streams.model import LogModel
from automl_ts.streams.training import HeldOutRows, WholeLog
from automl_ts.validation.class_metrics import Precision, Recall
from automl_ts.validation.classification import confusion_of
from automl_ts.validation.estimate import Estimate


def with_whole_log(result: Result, log: Stream, registry: Registry, seconds: float) -> Result:
    """Score a rare class on all held-out rows, and refit on more windows, within `seconds`."""
    model, sample, jobs = result.model, result.log, result.settings.jobs
    if not (sample and isinstance(model, LogModel) and seconds > 0):
        return result

    def announce(sentence: str) -> None:
        registry.notify("automl_ts_phase_started", description=sentence)

    whole = WholeLog(log, result.problem, sample, model.log.windowing, announce)
    began = time.monotonic()
    scanned = sample.hides_false_alarms and _with_label_free_features(model, registry.catalog)
    if scanned and (rows := whole.held_out_rows(scanned, 2 * seconds / 3, jobs)):
        result = _rescored(result, scanned, rows)
    model, windows = whole.refit(model, seconds - (time.monotonic() - began), jobs)
    return replace(result, model=model, refit_windows=windows)


def _with_label_free_features(model: LogModel, catalog: Catalog) -> LogModel | None:
    """Return the model of those members in which only a head of features saw labels, if any.

    The scan trains only the heads again in each fold, so any other member would leak.
    """

    def is_label_free(recipe: Recipe) -> bool:
        *earlier, head = (catalog[step.name] for step in recipe.steps())
        return not (head.is_network or any(spec.sees_labels for spec in earlier))

    kept = [member for member in model.members if is_label_free(member.pipeline.recipe)]
    total = sum(member.weight for member in kept)
    members = tuple(replace(member, weight=member.weight / total) for member in kept)
    return replace(model, members=members) if members else None


def _rescored(result: Result, scanned: LogModel, rows: HeldOutRows) -> Result:
    """Move each estimate by as much as its score on all rows differs from that on the sample."""
    problem, decision, point = result.problem, result.model.decision, result.operating_point
    sampled = held_out_blend(scanned, result.trials)
    if sampled is None or result.estimate is None:
        return result
    code = decision.threshold.code if decision.threshold else 0
    metrics = {metric.name: metric for metric in (Recall(code), Precision(code), problem.metric)}

    def moved(estimate: Estimate) -> Estimate:
        metric = metrics[estimate.metric]
        on_rows, on_sample = (
            replace(scorer, metric=metric, decision=decision).score(outputs)
            for scorer, outputs in (
                (rows.scorer, rows.outputs),
                (problem.scorer(), result.smoothed(sampled)),
            )
        )
        return estimate.shifted(on_rows - on_sample, metric)

    if point:
        point = replace(point, recall=moved(point.recall), precision=moved(point.precision))
    predicted = decision(rows.outputs).argmax(axis=1)
    counts = confusion_of(
        rows.scorer.y, predicted, problem.task.width, np.asarray(rows.scorer.weights)
    )
    confusion = np.rint(counts).astype(int).tolist()
    return replace(
        result, estimate=moved(result.estimate), operating_point=point, row_confusion=confusion
    )
