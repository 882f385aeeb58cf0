"""What workers are asked to do. A component's failure comes back as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from automl_ts.errors import UserError
from automl_ts.model.file import require_storable
from automl_ts.pipeline.fitted import Pipeline
from automl_ts.pipeline.fitter import Fitter, OutOfFold
from automl_ts.pipeline.timing import StepError, Timing, blaming
from automl_ts.plugin.context import Pruned
from automl_ts.recipe import Recipe
from automl_ts.search.pruning import Referee


@dataclass(frozen=True)
class Reply:
    """A task's result, with what the scheduler learns from it."""

    outcome: Literal["complete", "failed", "pruned"]
    error: str | None = None
    out_of_fold: OutOfFold | None = None
    pipeline: Pipeline | None = None
    curve: Mapping[int, float] = field(default_factory=dict)
    timings: tuple[Timing, ...] = ()
    cached: frozenset[str] = frozenset()


def validate(
    fitter: Fitter,
    *,
    recipe: Recipe,
    threads: int,
    screening: bool,
    curves: Sequence[Mapping[int, float]],
) -> Reply:
    referee = Referee(curves)
    try:
        result = fitter.validate(recipe, threads=threads, screening=screening, listener=referee)
        reply = Reply("complete", out_of_fold=result, curve=referee.curve)
    except Pruned as reason:
        reply = Reply("pruned", str(reason), curve=referee.curve)
    except StepError as error:
        reply = Reply("failed", str(error))
    return _with_news(reply, fitter)


def refit(fitter: Fitter, *, recipe: Recipe, threads: int, saving: bool) -> Reply:
    try:
        pipeline = fitter.fit(recipe, threads=threads)
        # A pipeline that cannot predict, or be saved, must not become a member.
        with blaming(recipe.classifier):
            pipeline.predict_proba(fitter.problem.data.take(np.arange(1)))
        if saving:
            require_storable(pipeline, fitter.catalog)
        reply = Reply("complete", pipeline=pipeline)
    except (StepError, UserError) as error:
        reply = Reply("failed", str(error))
    return _with_news(reply, fitter)


def _with_news(reply: Reply, fitter: Fitter) -> Reply:
    return replace(reply, timings=fitter.stopwatch.drain(), cached=fitter.cache.keys())
