"""Puts refitted pipelines together as a model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Schema
from automl_ts.model import Member, Model
from automl_ts.model.sharing import with_shared_stages
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.provenance import Provenance

_PROBE_CASES = 8


def assemble(
    weights: Mapping[Pipeline, float], problem: Problem, components: Mapping[str, Provenance]
) -> Model:
    windows = [pipeline.recipe.prepare.window or problem.data.length for pipeline in weights]
    data, fitted = problem.cases(max(windows)), problem.splits.fitted
    names = sorted({name for pipeline in weights for name in pipeline.recipe.names})
    return Model(
        task=problem.task,
        members=tuple(map(Member, with_shared_stages(weights), weights.values())),
        decision=problem.decision,
        schema=Schema.of(data if len(fitted) == len(data) else data.take(fitted)),
        components={name: components[name] for name in names},
        probe=_probe(replace(problem, data=data)),
    )


def _probe(problem: Problem) -> Floats:
    """Noisy blends of training cases: like the data, yet far from any one case or class."""
    random = np.random.default_rng(problem.seed)
    data = problem.data.take(random.permutation(problem.splits.fitted)[:32])
    preparer = Preparer(normalise="none").fit(data)
    series = preparer.transform(data) * preparer.spread_
    blends = np.tensordot(random.dirichlet(np.ones(len(data)), _PROBE_CASES), series, axes=1)
    probe: Floats = blends + 0.3 * series.std(axis=0) * random.normal(size=blends.shape)
    return probe
