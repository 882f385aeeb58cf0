"""What a search asks of its workers."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automl_ts.errors import ComponentError
from automl_ts.model.writing import require_storable
from automl_ts.pipeline.fitter import Fitter, OutOfFold
from automl_ts.pipeline.graph import Ability
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.recipe import Recipe
from automl_ts.pipeline.timing import Timing, attributed_to
from automl_ts.plugin import Params
from automl_ts.plugin.context import Pruned
from automl_ts.search.trial import Outcome


@dataclass(frozen=True)
class Reply:
    """A job's `value`, or its `error` and `culprit`; then what the scheduler learns from it."""

    outcome: Outcome
    value: Any = None
    error: str | None = None
    culprit: str | None = None
    defaults: Mapping[str, Params] = field(default_factory=dict)
    timings: tuple[Timing, ...] = ()
    abilities: Mapping[str, frozenset[Ability]] = field(default_factory=dict)
    cached: frozenset[str] = frozenset()


def validate(
    fitter: Fitter, *, recipe: Recipe, folds: int, threads: int, screening: bool, seconds: float
) -> Reply:
    """Validate on the first `folds`. A fit that reports its progress is ended after `seconds`."""
    deadline = time.monotonic() + seconds

    def listen(done: float, loss: float) -> None:
        if time.monotonic() > deadline:
            raise Pruned(f"It overran its share of the budget, {seconds:.0f} s.")

    def work() -> OutOfFold:
        return fitter.validate(
            recipe, folds=range(folds), threads=threads, screening=screening, listener=listen
        )

    reply = _reply(work, fitter)
    # A component that cannot be imported has already failed the trial.
    with suppress(Exception):
        return replace(reply, defaults={n: fitter.catalog.defaults(n) for n in recipe.names})
    return reply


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
