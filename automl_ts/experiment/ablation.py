"""What some components add to a run: two ensembles from one pool of trials, with and without them.

Two separate searches would differ by their luck and by what fitted their budgets, and a component
would get the credit for that even where it is in neither model.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.errors import UserError
from automl_ts.model import Member, Model
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.run.result import Result
from automl_ts.search.selection import Selector, rule_for
from automl_ts.search.trial import Trial
from automl_ts.validation import known_groups

_RESAMPLES = 200


@dataclass(frozen=True)
class Ablation:
    """One run's evidence.

    Attributes:
        judged_trials: the complete trials that had the components.
        judged_weight: their share of the ensemble that may use them.
        gain, gain_error: that ensemble's test score over the other's, and the standard error of
            this. Where lower is better, it is the share by which the score fell.
    """

    judged_trials: int
    judged_weight: float
    gain: float
    gain_error: float


def ablate(result: Result, names: Collection[str], test: Dataset, catalog: Catalog) -> Ablation:
    if result.log:
        raise UserError("Components are judged on whole cases, not on a continuous log.")
    fitter = Fitter(result.problem, catalog, device=result.settings.device)
    pool = [
        t for t in result.trials if t.is_selectable and str(t.recipe) not in result.refit_errors
    ]
    ran = sum(not trial.recipe.names.isdisjoint(names) for trial in pool)
    if ran:
        pool += _twins(pool, names, fitter)
    others = [trial for trial in pool if trial.recipe.names.isdisjoint(names)]
    if not others:
        raise UserError(f"No trial did without {', '.join(names)}, so there is nothing to compare.")
    having = _model_of(pool, result, fitter)
    weight = sum(w for recipe, w in having.weights.items() if not recipe.names.isdisjoint(names))
    if not weight:
        return Ablation(ran, 0.0, 0.0, 0.0)
    lacking = _model_of(others, replace(result, model=having), fitter)
    return Ablation(ran, weight, *_paired_gain(having, lacking, test, result))


def _model_of(trials: Sequence[Trial], result: Result, fitter: Fitter) -> Model:
    """The model that the run would have made of these trials. Its own members are reused."""
    problem = result.problem
    rule = rule_for(problem, ensemble=result.settings.ensemble)
    selector = Selector(trials, problem.scorer(), rule, problem.groups[problem.splits.scored])
    fitted = {member.pipeline.recipe: member.pipeline for member in result.model.members}
    members = (
        Member(fitted.get(recipe) or fitter.fit(recipe), weight)
        for recipe, weight in selector.members().items()
    )
    return replace(result.model, members=tuple(members))


def _twins(pool: Sequence[Trial], names: Collection[str], fitter: Fitter) -> list[Trial]:
    """Each recipe that joins them to other branches, with only those others.

    Without its twin, a component would be credited with all the work of its partners.
    """
    twins: dict[Recipe, Trial] = {}
    tried, scorer = {trial.recipe for trial in pool}, fitter.problem.scorer()
    for trial in pool:
        rest = [b for b in trial.recipe.branches if all(s.name not in names for s in b.steps)]
        twin = replace(trial.recipe, branches=tuple(rest))
        if rest and twin.names.isdisjoint(names) and twin not in tried and twin not in twins:
            outputs = fitter.validate(twin).outputs
            twins[twin] = replace(trial, recipe=twin, outputs=outputs, loss=scorer.loss(outputs))
    return list(twins.values())


def _paired_gain(first: Model, second: Model, test: Dataset, result: Result) -> tuple[float, float]:
    """By the run's metric if test data is scored by it, and else by the task's default."""
    task, test = result.problem.task, first.schema.conform(test)
    labels, outputs = np.asarray(test.labels), (first.outputs(test), second.outputs(test))
    is_scored = result.problem.metric.name in task.scores(outputs[0], labels).to_json()
    metric = result.problem.metric if is_scored else task.metric()

    def gain(rows: Ints) -> float:
        ours, theirs = (task.scores(o[rows], labels[rows]).to_json()[metric.name] for o in outputs)
        return float(ours - theirs if metric.higher_is_better else (theirs - ours) / (theirs or 1))

    groups = known_groups(test.values, test.groups)
    gains: Floats = np.array([gain(rows) for rows in _resamples(groups, result.problem.seed)])
    return gain(np.arange(len(test))), float(gains.std())


def _resamples(groups: Ints, seed: int) -> Iterator[Ints]:
    """The rows of whole groups, drawn with replacement."""
    random, count = np.random.default_rng(seed), int(groups.max()) + 1
    for _ in range(_RESAMPLES):
        drawn = np.bincount(random.integers(count, size=count), minlength=count)
        yield np.repeat(np.arange(len(groups)), drawn[groups])
