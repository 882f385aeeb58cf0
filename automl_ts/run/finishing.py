"""Turns a search's refitted members into a finished model, with its estimate."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset, Stream
from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.model.novelty import fingerprints, fit_detector
from automl_ts.model.novelty.fingerprints import case_hashes
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.provenance import Provenance
from automl_ts.run.operating_point import Tuner
from automl_ts.run.posing import Posed
from automl_ts.run.result import OperatingPoint, held_out_blend
from automl_ts.search.history import History
from automl_ts.streams.model import for_logs
from automl_ts.streams.training import log_model, smoother
from automl_ts.validation import Task
from automl_ts.validation.estimate import Estimate
from automl_ts.validation.screening import Screening


@dataclass(frozen=True)
class Finished:
    """A finished model, with the findings that came of finishing it. See `Findings`."""

    model: Model
    screening: Screening
    estimate: Estimate | None = None
    operating_point: OperatingPoint | None = None


def finish_model(
    members: Mapping[Pipeline, float],
    history: History,
    components: Mapping[str, Provenance],
    posed: Posed,
    tuner: Tuner,
    jobs: int | None = None,
) -> Finished:
    """Make a model of these weighted members, with all that it learns after they are fitted.

    From the training cases it learns its novelty limits. From the members' held-out outputs it
    learns its smoothing along a log, then its threshold, and then its prediction intervals.
    """
    problem = history.problem
    bare = Model.assemble(members, problem, history.space.catalog, components)
    blend = held_out_blend(bare, history.trials)
    pipelines = [member.pipeline for member in bare.members]
    detector = fit_detector(problem, pipelines, bare.probe_cases, partial(bare.blend, jobs=1))
    known = fingerprints(case_hashes(problem.data))
    model = for_logs(replace(bare, detector=detector, fingerprints=known))
    if posed.log and isinstance(posed.data, Stream):
        model = log_model(model, problem, posed.log, posed.data, blend, jobs)
    if blend is None:
        return Finished(model, posed.screening)

    tuner = replace(tuner, smoothed=smoother(model, problem, posed.log))
    model = replace(model, decision=tuner.scorer(smoothed := tuner.smoothed(blend)).decision)
    estimate, point = tuner.expected(model, history)
    if estimate is None:
        return Finished(model, posed.screening)
    outputs = model.decision(smoothed)
    model = replace(model, task=with_intervals(problem, outputs, estimate))
    screening = _with_both_estimates(posed, problem, model, outputs, estimate)
    return Finished(model, screening, estimate, point)


def with_intervals(problem: Problem, outputs: Floats, estimate: Estimate) -> Task:
    """Return the task with prediction intervals that are set by these held-out outputs."""
    rows = problem.splits.scored
    seen = problem.metric.score(outputs, problem.y[rows], problem.weights[rows])
    # Only an error can scale the residuals. The ratio of two scores, such as R², may be anything.
    is_error = seen and not problem.metric.higher_is_better
    optimism = max(1.0, estimate.value / seen) if is_error else 1.0
    return problem.task.calibrated(outputs, problem.y[rows], problem.groups[rows], optimism)


def _with_both_estimates(
    posed: Posed, problem: Problem, model: Model, outputs: Floats, estimate: Estimate
) -> Screening:
    """Return the screening with what the estimate would be if the cases left out were scored.

    The model never saw those cases, so its answers for them are held out too.
    """
    screening, metric = posed.screening, problem.metric
    # An estimate of the precision at a set recall is not one of the run's metric.
    if (
        len(screening.left_out)
        and isinstance(posed.given, Dataset)
        and estimate.metric == metric.name
    ):
        with suppress(UserError):  # A user's scorer may refuse such wild values.
            cases, kept = posed.given.take(screening.left_out), problem.y[problem.splits.scored]
            y = np.concatenate([kept, model.task.encode(np.asarray(cases.labels))])
            every = np.concatenate([outputs, model.outputs(model.read(cases))])
            with_all = metric.score(every, y, np.ones(len(y)))
            without = metric.score(outputs, kept, np.ones(len(kept)))
            return screening.with_estimates(estimate, with_all - without)
    return screening
