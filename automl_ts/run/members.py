"""From a finished search to a model: chooses the members, refits them, and puts them together."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Schema
from automl_ts.errors import UserError
from automl_ts.model import Member, Model
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.catalog import Catalog
from automl_ts.recipe import Recipe
from automl_ts.report.estimate import Estimate, estimate
from automl_ts.search.clock import Clock
from automl_ts.search.crew import Crew
from automl_ts.search.ledger import Ledger
from automl_ts.search.plan import recipes_in
from automl_ts.search.refit import Refitter
from automl_ts.trial import Trial

_UNVALIDATED_MEMBERS = 5
_PROBE_CASES = 8


def validated_members(ledger: Ledger, crew: Crew, clock: Clock, deadline: float) -> list[Member]:
    """The selected recipes, refitted. If time runs out, the selection is among those that are."""
    Refitter(ledger, crew, clock).finish(ledger.picked, deadline)
    picks = ledger.picks()
    if not all(pick.recipe in ledger.pipelines for pick in picks):
        fitted = _fitted(ledger)
        picks = ledger.selector(fitted).picks() if fitted else []
    if not picks:
        raise _no_model(ledger, crew, clock)
    return [Member(ledger.pipelines[pick.recipe], pick.weight) for pick in picks]


def estimate_for(members: Sequence[Member], ledger: Ledger) -> Estimate:
    """What to expect of these members. A model that lacks some picks never gets their score."""
    problem = ledger.problem
    groups = problem.groups[problem.folds.scored]
    estimates = [estimate(ledger.selector(), groups, problem.seed)]
    if {pick.recipe for pick in ledger.picks()} != {m.pipeline.recipe for m in members}:
        # Taken alone, this one would forget how many trials those few were chosen from.
        estimates.append(estimate(ledger.selector(_fitted(ledger)), groups, problem.seed))
    worse = min if ledger.scorer.higher_is_better else max
    return worse(estimates, key=lambda one: one.value)


def unvalidated_members(
    portfolio: Sequence[Recipe], ledger: Ledger, crew: Crew, clock: Clock, deadline: float
) -> list[Member]:
    """Where nothing can be held out, the portfolio's order decides."""
    space = ledger.space
    starts = filter(space.allows, map(space.catalog.recipe, space.scope.start))
    recipes = [*starts, *recipes_in(space, portfolio)]
    recipes += filter(None, map(space.plainest_with, space.choices["classifier"][:1]))
    count = _UNVALIDATED_MEMBERS if ledger.rule == "ensemble" else 1

    def wanted() -> list[Recipe]:
        return [r for r in dict.fromkeys(recipes) if r not in ledger.refit_errors][:count]

    Refitter(ledger, crew, clock).finish(wanted, deadline)
    pipelines = [ledger.pipelines[recipe] for recipe in wanted() if recipe in ledger.pipelines]
    if not pipelines:
        raise _no_model(ledger, crew, clock)
    return [Member(pipeline, 1 / len(pipelines)) for pipeline in pipelines]


def assemble(members: Sequence[Member], problem: Problem, catalog: Catalog) -> Model:
    data = problem.data
    if problem.folds.kind == "cognition":
        data = data.take(problem.folds.fitted)
    names = sorted({name for member in members for name in member.pipeline.recipe.names})
    plugins = {name: catalog[name].plugin for name in names}
    return Model(problem.data.classes, tuple(members), Schema.of(data), plugins, _probe(problem))


def _fitted(ledger: Ledger) -> list[Trial]:
    return [trial for trial in ledger.candidates() if trial.recipe in ledger.pipelines]


def _probe(problem: Problem) -> Floats:
    """Noisy blends of training cases: like the data, yet far from any one case or class."""
    random = np.random.default_rng(problem.seed)
    data = problem.data.take(random.permutation(problem.folds.fitted)[:32])
    preparer = Preparer(normalise="none").fit(data)
    series = preparer.transform(data) * preparer.spread_
    blends = np.tensordot(random.dirichlet(np.ones(len(data)), _PROBE_CASES), series, axes=1)
    probe: Floats = blends + 0.3 * series.std(axis=0) * random.normal(size=blends.shape)
    return probe


def _no_model(ledger: Ledger, crew: Crew, clock: Clock) -> UserError:
    if not crew.workers.usable:
        return UserError("Every worker was lost. Start some, and the same command resumes.")
    if clock.interrupted.is_set():
        return UserError("The run was interrupted before any trial was complete.")
    errors = [t.error for t in ledger.trials if t.error] + list(ledger.refit_errors.values())
    causes = list(dict.fromkeys(errors)) or [f"{k} {v}" for k, v in ledger.skipped().items()]
    return UserError("No recipe could be fitted." + "".join(f"\n  {c}" for c in causes[:5]))
