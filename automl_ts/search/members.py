"""From a finished search to a model: chooses the members, refits them, and puts them together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Schema
from automl_ts.errors import UserError
from automl_ts.model import Member, Model
from automl_ts.model.sharing import with_shared_stages
from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.provenance import Provenance
from automl_ts.search.plan import STRONG_PART, recipes_in
from automl_ts.search.refit import Refitter

_PROBE_CASES = 8


def validated_members(refitter: Refitter) -> dict[Pipeline, float]:
    """The selected recipes, refitted. If time runs out, the selection is among those that are."""
    history = refitter.history
    refitter.finish(history.picked)
    picks = history.picks()
    if not all(pick.recipe in history.pipelines for pick in picks):
        picks = history.picks(refitted=True)
    if not picks:
        raise _no_model(refitter)
    return {history.pipelines[pick.recipe]: pick.weight for pick in picks}


def unvalidated_members(refitter: Refitter, portfolio: Sequence[Recipe]) -> dict[Pipeline, float]:
    """Where nothing can be held out, the portfolio's order decides."""
    history, space = refitter.history, refitter.history.space
    starts = filter(space.allows, map(space.catalog.recipe, space.scope.start))
    recipes = [*starts, *recipes_in(space, portfolio), *filter(None, [space.plainest()])]
    count = STRONG_PART if history.rule == "ensemble" else 1

    def wanted() -> list[Recipe]:
        return [r for r in dict.fromkeys(recipes) if r not in history.refit_errors][:count]

    refitter.finish(wanted)
    pipelines = [history.pipelines[recipe] for recipe in wanted() if recipe in history.pipelines]
    if not pipelines:
        raise _no_model(refitter)
    return dict.fromkeys(pipelines, 1 / len(pipelines))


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


def _no_model(refitter: Refitter) -> UserError:
    history = refitter.history
    refitter.pool.require_workers()
    if refitter.pool.is_interrupted:
        return UserError("The run was interrupted before any trial was complete.")
    errors = [t.error for t in history.trials if t.error] + list(history.refit_errors.values())
    causes = list(dict.fromkeys(errors)) or [f"{k} {v}" for k, v in history.skipped().items()]
    return UserError("No recipe could be fitted." + "".join(f"\n  {c}" for c in causes[:5]))
