"""Turns a search's refitted members into a finished model, with its estimate."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from automl_ts.data import Dataset, Stream
from automl_ts.model import Model, assemble
from automl_ts.model.novelty import fingerprints, fit_detector
from automl_ts.model.novelty.fingerprints import case_hashes
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.plugin.provenance import Provenance
from automl_ts.run.held_out import held_out_blend
from automl_ts.run.operating_point import Tuner
from automl_ts.run.result import OperatingPoint
from automl_ts.search.history import History
from automl_ts.streams.model import for_logs
from automl_ts.streams.sample import Sample
from automl_ts.streams.training import log_model, smoother
from automl_ts.validation.estimate import Estimate


def finish_model(
    members: Mapping[Pipeline, float],
    history: History,
    components: Mapping[str, Provenance],
    tuner: Tuner,
    data: Dataset | Stream,
    log: Sample | None,
    jobs: int | None = None,
) -> tuple[Model, Estimate | None, OperatingPoint | None]:
    """Return the model of these weighted members, its estimate, and its operating point."""
    problem = history.problem
    model = assemble(members, problem, history.space.catalog, components)
    pipelines = [member.pipeline for member in model.members]
    detector = fit_detector(problem, pipelines, model.probe_cases, partial(model.blend, jobs=1))
    known = fingerprints(case_hashes(problem.data))
    model = for_logs(replace(model, detector=detector, fingerprints=known))
    if log and isinstance(data, Stream):
        model = log_model(model, problem, log, data, held_out_blend(model, history.trials), jobs)
    tuner = replace(tuner, smoothed=smoother(model, problem, log))
    model = tuner.tuned(model, history.trials)
    return model, *tuner.expected(model, history)
