"""Teaches a model what its training data looks like."""

from dataclasses import replace

import numpy as np

from automl_ts.model import Model
from automl_ts.model.invariance import invariance_of
from automl_ts.model.prepare import middle
from automl_ts.novelty.learning import learn
from automl_ts.novelty.series import SeriesProfile
from automl_ts.novelty.spectra import SpectraProfile
from automl_ts.training.problem import Problem


def with_detector(model: Model, problem: Problem) -> Model:
    pipelines = [member.pipeline for member in model.members]
    detector = learn(
        SpectraProfile if problem.are_spectra else SeriesProfile,
        middle(problem.data, model.windowing.window if model.windowing else None),
        problem.y if len(model.classes) else np.zeros(len(problem.y), dtype=int),
        problem.splits,
        invariance_of(pipelines, model.schema.conform(model.probe)),
    )
    return replace(model, detector=detector)
