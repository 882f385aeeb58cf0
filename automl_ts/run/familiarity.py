"""Teaches a model what its training data looks like."""

from dataclasses import replace

import numpy as np

from automl_ts.data import Dataset, Stream
from automl_ts.model import Model
from automl_ts.model.invariance import harmlessly_rounded, invariance_of
from automl_ts.model.novelty.detector import Detector
from automl_ts.model.novelty.fingerprints import fingerprints
from automl_ts.model.novelty.learning import learn
from automl_ts.model.novelty.series import SeriesProfile
from automl_ts.model.novelty.spectra import SpectraProfile
from automl_ts.pipeline.prepare import middle
from automl_ts.pipeline.problem import Problem
from automl_ts.streams.lulls import LullLimit
from automl_ts.streams.timeline import Timeline


def familiarised(model: Model, problem: Problem, data: Dataset | Stream) -> Model:
    """`data` is what the problem was made from. Of a log, the problem keeps only some windows."""
    model = replace(model, detector=_detector(model, problem))
    if isinstance(data, Stream):
        return replace(model, lulls=_lull_limits(model, data), fingerprints=fingerprints(data))
    # The problem has the cognition cases too, which chose the model.
    return replace(model, fingerprints=fingerprints(problem.data))


def _detector(model: Model, problem: Problem) -> Detector | None:
    pipelines = [member.pipeline for member in model.members]
    data = middle(problem.data, model.windowing.window if model.windowing else None)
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


def _lull_limits(model: Model, log: Stream) -> tuple[LullLimit, ...]:
    """For the channels that rest for whole windows. In the others, the range rules see a fault."""
    assert model.windowing
    interval = model.windowing.interval
    starts = Timeline.of(log.times, log.starts, interval).starts
    return tuple(
        LullLimit.of(channel, log.values, log.times / interval, starts)
        for channel, seen in enumerate(model.schema.envelopes)
        if seen.least_spread == 0 and seen.low < seen.high
    )
