"""The work that a search asks of a fitter: validating a recipe, and refitting it."""

import math
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from automl_ts.errors import ComponentError
from automl_ts.model.file import require_storable
from automl_ts.pipeline.fitter import Fitter, OutOfFold, Timing, attributed_to
from automl_ts.pipeline.graph import Ability
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.context import Pruned
from automl_ts.search.trial import Outcome
from automl_ts.search.workers.process import pack

_LATENCY_REPEATS = 10


@dataclass(frozen=True)
class Reply:
    """The result of a job, with what the scheduler can learn from it.

    Attributes:
        value: the held-out outputs or the pipeline, if the job is complete.
        error, culprit: why the job is not complete, and the component that raised the error.
        measures: the fitted pipeline's "latency" and "size", if they were asked for.
        timings, abilities: how long each step took, and the protocols that its component follows.
        cached: the keys that the fitter's cache now holds.
    """

    outcome: Outcome
    value: Any = None
    error: str | None = None
    culprit: str | None = None
    measures: Mapping[str, float] = field(default_factory=dict)
    timings: tuple[Timing, ...] = ()
    abilities: Mapping[str, frozenset[Ability]] = field(default_factory=dict)
    cached: frozenset[str] = frozenset()


def validate(
    fitter: Fitter,
    *,
    recipe: Recipe,
    folds: Sequence[int],
    threads: int = 1,
    screening: bool = False,
    measure: bool = False,
    seconds: float = math.inf,
) -> Reply:
    """Validate a recipe on some folds. A fit that reports its progress is ended after `seconds`."""
    deadline, measures = time.monotonic() + seconds, dict[str, float]()

    def listen(done: float, loss: float) -> None:
        if time.monotonic() > deadline:
            raise Pruned("It overran its share of the budget.")

    def work() -> OutOfFold:
        if measure:
            pipeline = fitter.fit(recipe)
            predict = _prediction(pipeline, fitter)
            measures["latency"] = min(timeit.repeat(predict, number=1, repeat=_LATENCY_REPEATS))
            measures["size"] = len(pack(pipeline))
        return fitter.validate(
            recipe, folds=folds, threads=threads, screening=screening, listener=listen
        )

    return replace(_reply(work, fitter), measures=measures)


def refit(fitter: Fitter, *, recipe: Recipe, threads: int, saving: bool) -> Reply:
    """Fit a recipe on all the training cases, and check that it can predict and be saved."""

    def work() -> Pipeline:
        pipeline = fitter.fit(recipe, threads=threads)
        _prediction(pipeline, fitter)()
        if saving:
            cases = fitter.problem.data.take(slice(4))
            require_storable(pipeline, fitter.catalog, cases, fitter.problem.task)
        return pipeline

    return _reply(work, fitter)


def _prediction(pipeline: Pipeline, fitter: Fitter) -> Callable[[], None]:
    """Return a function that predicts one case."""
    case = fitter.problem.data.take(slice(1))

    def predict() -> None:
        with attributed_to(pipeline.recipe.head.name):
            pipeline.outputs(case, fitter.problem.task)

    return predict


def _reply(work: Callable[[], object], fitter: Fitter) -> Reply:
    try:
        reply = Reply("complete", work())
    except Pruned as reason:
        reply = Reply("pruned", error=str(reason))
    except ComponentError as error:
        reply = Reply("failed", error=str(error), culprit=error.culprit)
    timings, fitter.timings = tuple(fitter.timings), []
    return replace(
        reply, timings=timings, abilities=dict(fitter.abilities), cached=fitter.cache.keys()
    )
