"""Puts fitted pipelines together as a model."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

import joblib
import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset, Schema
from automl_ts.model.ensemble import Member, essentials_of
from automl_ts.model.model import Model
from automl_ts.pipeline.pipeline import FittedBranch, Pipeline, Stage
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin import Spec
from automl_ts.plugin.provenance import Provenance, provenance_of

_PROBE_CASES, _PROBE_SOURCES, _PROBE_NOISE = 8, 32, 0.3


def assemble(
    weights: Mapping[Pipeline, float],
    problem: Problem,
    catalog: Mapping[str, Spec],
    components: Mapping[str, Provenance] | None = None,
) -> Model:
    """Return the model of some pipelines. It has no novelty detector or intervals yet.

    Args:
        weights: each pipeline, with its share of the model.
        problem: what they were fitted on.
        catalog: the specs of their components.
        components: where the code of those components came from, if that is known already.
    """
    windows = [pipeline.recipe.prepare.window or problem.data.length for pipeline in weights]
    data, fitted = problem.cases(max(windows)), problem.splits.fitted
    data = data if len(fitted) == len(data) else data.take(fitted)
    names = sorted({name for pipeline in weights for name in pipeline.recipe.names})
    components = components or provenance_of(catalog[name] for name in names)
    return Model(
        task=problem.task,
        members=tuple(map(Member, with_shared_stages(weights), weights.values())),
        decision=problem.decision,
        schema=Schema.of(data),
        components={name: components[name] for name in names},
        specs={name: essentials_of(catalog[name]) for name in names},
        probe=_make_probe(data, problem.seed),
    )


def with_shared_stages(pipelines: Iterable[Pipeline]) -> Iterator[Pipeline]:
    """Yield the pipelines with their equal stages made one, so that each is run and saved once."""
    known: dict[Hashable, Stage] = {}

    def shared(branch: FittedBranch) -> FittedBranch:
        return FittedBranch(tuple(known.setdefault(_contents(s), s) for s in branch.stages))

    for pipeline in pipelines:
        yield replace(pipeline, branches=tuple(map(shared, pipeline.branches)))


def _contents(stage: Stage) -> Hashable:
    """Return a key for a stage's fitted state. Its name would not do: random fits differ."""
    try:
        estimator = copy.copy(stage.estimator)
        if hasattr(estimator, "n_jobs"):
            estimator.n_jobs = 1
        return stage.name, joblib.hash(estimator, "sha1")
    except Exception:
        return stage  # What cannot be compared is not shared.


def _make_probe(training: Dataset, seed: int) -> Floats:
    """Return noisy blends of training cases, which are like the data but far from any one case."""
    random = np.random.default_rng(seed)
    data = training.take(random.permutation(len(training))[:_PROBE_SOURCES])
    preparer = Preparer(normalise="none").fit(data)
    preparer.length_ = training.length
    series = preparer.transform(data) * preparer.spread_
    blends = np.tensordot(random.dirichlet(np.ones(len(data)), _PROBE_CASES), series, axes=1)
    return np.asarray(blends + _PROBE_NOISE * series.std(axis=0) * random.normal(size=blends.shape))
