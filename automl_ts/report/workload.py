"""Decides how much of the importance measurement fits the time: which members, and which cases."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.pipeline.problem import Problem
from automl_ts.recipe import Recipe
from automl_ts.report.disturbance import Batch
from automl_ts.search.costs import Warmth, stages_of
from automl_ts.search.crew import Crew

Members: TypeAlias = Mapping[Recipe, float]

FEWEST_CASES = 30
"""On fewer cases than this, unless they are all there is, finding nothing would mean nothing."""

# More members join only if this many cases can still be disturbed.
_AMPLE_CASES = 150
# Small data is gone through again with other donors, since one donor may resemble its case.
_AMPLE_DRAWS, _MOST_ROUNDS = 500, 8
_BATCH_CASES, _BATCH_VALUES = 16, 2**19
# A declared cost covers fitting too, which is nearly all of a ranker's or a classifier's.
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


def price(members: Members, crew: Crew) -> Price:
    """Stages that members have in common count once."""
    costs, shape = crew.costs, crew.costs.problem.shape
    stages = [(r, stage) for r in members for stage in stages_of(r, costs.catalog, shape)]
    shared = frozenset(stage.key for _, stage in stages if stage.shared)
    heads = frozenset(stage.key for r, stage in stages if stage.step in (r.ranker, r.classifier))

    def fitting(warmth: Warmth) -> float:
        seconds = 0.0
        for recipe in members:
            seconds += costs.refitting(recipe, warmth)
            warmth = costs.after(recipe, warmth)
        return seconds

    ready = Warmth(frozenset(name for recipe in members for name in recipe.names), started=True)
    fold = fitting(replace(ready, keys=shared))
    first = tuple(fitting(replace(w, keys=w.keys & shared)) - fold for w in crew.warmth)
    transforming = fitting(replace(ready, keys=heads))
    classifying = _PREDICTING_SHARE * (fitting(ready) - transforming)
    return Price(first, fold, (transforming + classifying) / shape.cases)


def affordable_members(members: Members, crew: Crew, sites: int, seconds: float) -> Members:
    """The weightiest members that leave time for ample cases; or else the cheapest, or none."""

    def duration(team: Members, cases: int) -> float:
        folds, cost = crew.costs.problem.folds, price(team, crew)
        cases = min(cases, len(folds.scored))
        fits, work = len(folds) * cases / len(folds.scored), cases * (sites + 1) * cost.case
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
    random, folds = np.random.default_rng(problem.seed), problem.folds
    size = int(np.clip(_BATCH_VALUES // problem.shape.width, 1, _BATCH_CASES))
    for _ in range(min(_MOST_ROUNDS, math.ceil(_AMPLE_DRAWS / len(folds.scored)))):
        donors = _donors(problem.groups, random)
        for fold in range(len(folds)):
            held_out = random.permutation(np.flatnonzero(folds.of_case == fold))
            for rows in np.array_split(held_out, math.ceil(len(held_out) / size)):
                yield Batch(fold, rows, donors[rows])


def _donors(groups: Ints, random: np.random.Generator) -> Ints:
    """For each case, one from another group. Choosing by class would spoil the paired test."""
    order = np.argsort(groups, kind="stable")
    first = np.searchsorted(groups[order], groups)
    size = np.searchsorted(groups[order], groups, side="right") - first
    donors: Ints = order[(first + size + random.integers(len(groups) - size)) % len(groups)]
    return donors
