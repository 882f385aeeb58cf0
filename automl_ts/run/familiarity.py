"""Teaches a model what its training data looks like."""

from dataclasses import replace

import numpy as np

from automl_ts.model import Model
from automl_ts.model.invariance import harmlessly_rounded, invariance_of
from automl_ts.model.novelty.detector import Detector
from automl_ts.model.novelty.fingerprints import fingerprints
from automl_ts.model.novelty.learning import learn
from automl_ts.model.novelty.series import SeriesProfile
from automl_ts.model.novelty.spectra import SpectraProfile
from automl_ts.pipeline.problem import Problem


def familiarised(model: Model, problem: Problem) -> Model:
    """Return the model with its novelty detector and the fingerprints of the problem's cases."""
    # The problem has the cognition cases too, which chose the model.
    known = fingerprints(problem.data)
    return replace(model, detector=_detector(model, problem), fingerprints=known)


def _detector(model: Model, problem: Problem) -> Detector | None:
    pipelines = [member.pipeline for member in model.members]
    data = problem.cases(model.schema.length)
    # Spectra are so smooth that rounding alone sets them apart. Any noise adds to a number's error.
    if problem.are_spectra and len(model.classes):
        data = harmlessly_rounded(model, data)
    return learn(
        SpectraProfile if problem.are_spectra else SeriesProfile,
        data,
        problem.y if len(model.classes) else np.zeros(len(problem.y), dtype=int),
        problem.splits,
        invariance_of(pipelines, model.schema.conform(model.probe)),
    )
