"""Lets members share the stages that are provably the same, so that each is run and saved once."""

import copy
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import joblib

from automl_ts.pipeline.pipeline import FittedBranch, Pipeline, Stage


def with_shared_stages(pipelines: Iterable[Pipeline]) -> Iterator[Pipeline]:
    """Equal names prove nothing: two fits of a step that draws at random differ."""
    known: dict[Hashable, Stage] = {}

    def shared(branch: FittedBranch) -> FittedBranch:
        return FittedBranch(tuple(known.setdefault(_contents(s), s) for s in branch.stages))

    for pipeline in pipelines:
        yield replace(pipeline, branches=tuple(map(shared, pipeline.branches)))


def _contents(stage: Stage) -> Hashable:
    """Equal only for the same component, parameters and fitted state."""
    try:
        estimator = copy.copy(stage.estimator)
        if hasattr(estimator, "n_jobs"):
            estimator.n_jobs = 1
        return stage.name, joblib.hash(estimator, "sha1")
    except Exception:
        return stage  # What cannot be compared is not shared.
