"""What a search asks of its workers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automl_ts.errors import ComponentError
from automl_ts.model.pipeline import Pipeline
from automl_ts.model.writing import require_storable
from automl_ts.plugin.context import Pruned
from automl_ts.recipe import Recipe
from automl_ts.search.pruning import Curve, Pruner
from automl_ts.training.fitter import Fitter, OutOfFold
from automl_ts.training.graph import Ability
from automl_ts.training.timing import Timing, attributed_to
from automl_ts.trial import Outcome


@dataclass(frozen=True)
class Reply:
    """A job's `value`, or its `error` and `culprit`; then what the scheduler learns from it."""

    outcome: Outcome
    value: Any = None
    error: str | None = None
    culprit: str | None = None
    curve: Curve = field(default_factory=dict)
    timings: tuple[Timing, ...] = ()
    abilities: Mapping[str, frozenset[Ability]] = field(default_factory=dict)
    cached: frozenset[str] = frozenset()


def validate(
    fitter: Fitter, *, recipe: Recipe, threads: int, screening: bool, curves: Sequence[Curve]
) -> Reply:
    pruner = Pruner(curves)

    def work() -> OutOfFold:
        return fitter.validate(recipe, threads=threads, screening=screening, listener=pruner)

    return replace(_reply(work, fitter), curve=pruner.curve)


def refit(fitter: Fitter, *, recipe: Recipe, threads: int, saving: bool) -> Reply:
    def work() -> Pipeline:
        pipeline, problem = fitter.fit(recipe, threads=threads), fitter.problem
        # A pipeline that cannot predict, or be saved, must not become a member.
        with attributed_to(recipe.head.name):
            pipeline.outputs(problem.data.take(np.arange(1)), problem.task)
        if saving:
            require_storable(pipeline, {name: fitter.catalog[name].plugin for name in recipe.names})
        return pipeline

    return _reply(work, fitter)


def _reply(work: Callable[[], object], fitter: Fitter) -> Reply:
    try:
        reply = Reply("complete", work())
    except Pruned as reason:
        reply = Reply("pruned", error=str(reason))
    except ComponentError as error:
        reply = Reply("failed", error=str(error), culprit=error.culprit)
    timings, cached = fitter.stopwatch.drain(), fitter.cache.keys()
    return replace(reply, timings=timings, abilities=dict(fitter.abilities), cached=cached)
