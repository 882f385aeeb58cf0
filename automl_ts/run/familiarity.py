"""Teaches a model what its training data looks like."""

from dataclasses import replace
from functools import partial

from automl_ts.model import Model
from automl_ts.model.novelty import fingerprints, fit_detector
from automl_ts.model.novelty.fingerprints import case_hashes
from automl_ts.pipeline.problem import Problem


def familiarised(model: Model, problem: Problem) -> Model:
    """Return the model with its novelty detector and the fingerprints of the problem's cases."""
    pipelines, probe = [m.pipeline for m in model.members], model.probe_cases
    detector = fit_detector(problem, pipelines, probe, partial(model.blend, jobs=1))
    return replace(model, detector=detector, fingerprints=fingerprints(case_hashes(problem.data)))
