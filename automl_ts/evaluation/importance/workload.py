"""Decides how much of the importance measurement fits the time: which members, and which cases."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.evaluation.importance.perturbation import Batch
from automl_ts.recipe import Recipe
from automl_ts.search.costs import WorkerState
from automl_ts.search.pool import WorkerPool
from automl_ts.training.problem import Problem

Members: TypeAlias = Mapping[Recipe, float]

FEWEST_CASES = 30
"""On fewer cases than this, unless they are all there is, finding nothing would mean nothing."""

# More members join only if this many cases can still be perturbed.
_AMPLE_CASES = 150
# Small data is gone through again with other donors, since one donor may resemble its case.
_AMPLE_DRAWS, _MOST_ROUNDS = 500, 8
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


def affordable_members(members: Members, pool: WorkerPool, sites: int, seconds: float) -> Members:
    """The weightiest members that leave time for ample cases; or else the cheapest, or none."""

    def duration(team: Members, cases: int) -> float:
        splits, cost = pool.problem.splits, price(team, pool)
        cases = min(cases, len(splits.scored))
        fits, work = len(splits) * cases / len(splits.scored), cases * (sites + 1) * cost.case
        # It may be quicker not to wait for the workers that are cold.
        return min(
            first + math.ceil(fits / workers) * cost.fold + work / workers
            for workers, first in enumerate(sorted(cost.first), 1)
        )

    team: dict[Recipe, float] = {}
    for recipe in sorted(members, key=lambda recipe: -members[recipe]):
        if duration(team | {recipe: members[recipe]}, _AMPLE_CASES) <= seconds:
            team[recipe] = members[recipe]
    if team:
        return team
    cheapest = {min(members, key=lambda recipe: duration({recipe: 1.0}, FEWEST_CASES)): 1.0}
    return cheapest if duration(cheapest, FEWEST_CASES) <= seconds else {}


def batches(problem: Problem) -> Iterator[Batch]:
    """All the work, in the order of its worth: fold by fold, then again with other donors."""
    random, splits = np.random.default_rng(problem.seed), problem.splits
    size = int(np.clip(_BATCH_VALUES // problem.shape.width, 1, _BATCH_CASES))
    for _ in range(min(_MOST_ROUNDS, math.ceil(_AMPLE_DRAWS / len(splits.scored)))):
        donors = _donors(problem.groups, random)
        for fold in range(len(splits)):
            held_out = random.permutation(splits.folds[fold].held_out)
            for rows in np.array_split(held_out, math.ceil(len(held_out) / size)):
                yield Batch(fold, rows, donors[rows])


def _donors(groups: Ints, random: np.random.Generator) -> Ints:
    """For each case, one from another group. Choosing by class would spoil the paired test."""
    order = np.argsort(groups, kind="stable")
    first = np.searchsorted(groups[order], groups)
    size = np.searchsorted(groups[order], groups, side="right") - first
    donors: Ints = order[(first + size + random.integers(len(groups) - size)) % len(groups)]
    return donors
