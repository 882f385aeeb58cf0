"""Decides how much of the importance measurement fits the time: which members, and which cases."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Recipe
from automl_ts.report.importance.perturbation import Batch
from automl_ts.search.costs import WorkerState
from automl_ts.search.pool import WorkerPool

Members: TypeAlias = Mapping[Recipe, float]

FEWEST_CASES = 30
"""On fewer cases than this, unless they are all there is, finding nothing would mean nothing."""

# More members join only if this many cases can still be perturbed.
_AMPLE_CASES = 150
_MOST_CASES = 1000
_BATCH_CASES, _BATCH_VALUES = 16, 2**19
# A declared cost covers fitting too, which is nearly all of a ranker's or a head's.
_PREDICTING_SHARE = 0.05


@dataclass(frozen=True)
class Price:
    """Predicted seconds on one core.

    Attributes:
        first: for what each worker does once: starting, and the stages that all folds share.
        fold: for fitting the members on one fold.
        case: for predicting one case.
    """

    first: tuple[float, ...]
    fold: float
    case: float


def price(members: Members, pool: WorkerPool) -> Price:
    """Stages that members have in common count once."""
    costs, graphs = pool.costs, [pool.costs.graph(recipe) for recipe in members]
    shared = frozenset(node.key for graph in graphs for node in graph if node.fitting == "shared")
    heads = frozenset(node.key for graph in graphs for node in (graph.ranker, graph.head) if node)

    def fitting(worker: WorkerState) -> float:
        seconds = 0.0
        for recipe in members:
            seconds += costs.refitting(recipe, worker)
            worker = costs.after(recipe, worker)
        return seconds

    ready = WorkerState(frozenset(n for recipe in members for n in recipe.names), started=True)
    fold = fitting(replace(ready, cached=shared))
    first = tuple(fitting(replace(s, cached=s.cached & shared)) - fold for s in pool.states)
    transforming = fitting(replace(ready, cached=heads))
    predicting = _PREDICTING_SHARE * (fitting(ready) - transforming)
    return Price(first, fold, (transforming + predicting) / pool.problem.shape.cases)


def ample_members(members: Members, pool: WorkerPool, sites: int, seconds: float) -> Members:
    """The weightiest members that leave time for ample cases at so many sites."""
    team: dict[Recipe, float] = {}
    for recipe in sorted(members, key=lambda recipe: -members[recipe]):
        if _duration(team | {recipe: members[recipe]}, pool, sites, _AMPLE_CASES) <= seconds:
            team[recipe] = members[recipe]
    return team


def cheapest_member(members: Members, pool: WorkerPool, sites: int, seconds: float) -> Members:
    """None, if even that one leaves no time for the fewest cases."""
    durations = {recipe: _duration({recipe: 1.0}, pool, sites, FEWEST_CASES) for recipe in members}
    cheapest = min(durations, key=durations.__getitem__)
    return {cheapest: members[cheapest]} if durations[cheapest] <= seconds else {}


def _duration(team: Members, pool: WorkerPool, sites: int, cases: int) -> float:
    splits, cost = pool.problem.splits, price(team, pool)
    cases = min(cases, len(splits.scored))
    fits = len(splits) * cases / min(_MOST_CASES, len(splits.scored))
    work = cases * (sites + 2) * cost.case
    # It may be quicker not to wait for the workers that are cold.
    return min(
        first + math.ceil(fits / workers) * cost.fold + work / workers
        for workers, first in enumerate(sorted(cost.first), 1)
    )


def batches(problem: Problem) -> Iterator[Batch]:
    """All the work, fold by fold. No case comes twice, and large data gives a part of each fold."""
    random, splits = np.random.default_rng(problem.seed), problem.splits
    size = int(np.clip(_BATCH_VALUES // problem.shape.width, 1, _BATCH_CASES))
    share, unseen = _MOST_CASES / len(splits.scored), splits.scored
    for number, fold in enumerate(splits.folds):
        rows = random.permutation(np.intersect1d(fold.held_out, unseen))
        unseen = np.setdiff1d(unseen, rows)
        if len(rows := rows[: math.ceil(share * len(rows))]):
            yield from (Batch(number, part) for part in np.array_split(rows, -(-len(rows) // size)))
