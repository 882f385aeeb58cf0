"""Learns an order of recipes from the evidence, and plays an order through within a budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.catalog import Catalog
from studies.portfolio.evidence import Evidence, Record

WORKERS = 2
AVERAGED = 3
OVERHEAD_SECONDS = 0.5  # Added to each cost, so that a trifling gain is not worth a free trial.


def played(
    order: Sequence[Recipe], evidence: Evidence, catalog: Catalog, seconds: float
) -> list[Record]:
    """The records that workers with `seconds` each get through, on an empty compiler cache.

    Every trial is charged its refit, although only the members are refitted.
    """
    spent = [0.0] * WORKERS
    known: list[set[str]] = [set() for _ in spent]
    records = []
    for record in filter(None, map(evidence.records.get, order)):
        worker, cost, names = int(np.argmin(spent)), record.cost, record.recipe.names
        needed = cost.validating + cost.refitting
        needed += sum(time for key, time in cost.branches.items() if key not in known[worker])
        needed += sum(catalog[name].warm_up for name in names - known[worker])
        if spent[worker] + needed <= seconds:
            spent[worker] += needed
            known[worker] |= {*names, *cost.branches}
            records.append(record)
    return records


@dataclass(frozen=True, eq=False)
class Table:
    """The evidence as arrays, from which the Brier score of any average follows at once.

    Attributes:
        losses: (data sets, candidates), out of fold. Infinite where the candidate did not run.
        products: (data sets, candidates, candidates): the mean inner product of the test errors.
        seconds: each candidate's mean cost, alone.
    """

    candidates: list[Recipe]
    losses: Floats
    products: Floats
    seconds: Floats

    @classmethod
    def of(cls, sets: Sequence[Evidence]) -> Self:
        records = [r for one in sets for r in one.records.values() if r.source == "portfolio"]
        candidates = list(dict.fromkeys(record.recipe for record in records))
        losses = np.full((len(sets), len(candidates)), np.inf)
        seconds = np.full_like(losses, np.nan)
        products = np.zeros((*losses.shape, len(candidates)))
        for row, one in enumerate(sets):
            ran = [i for i, recipe in enumerate(candidates) if recipe in one.records]
            records = [one.records[candidates[i]] for i in ran]
            losses[row, ran] = np.square(_errors([r.out_of_fold for r in records], one.y)).sum(1)
            seconds[row, ran] = [r.cost.validating + sum(r.cost.branches.values()) for r in records]
            errors = _errors([record.test for record in records], one.y_test)
            products[row][np.ix_(ran, ran)] = errors @ errors.T
        return cls(candidates, losses, products, np.nanmean(seconds, axis=0))

    def order(self, start: Sequence[Recipe], sets: Ints) -> list[Recipe]:
        """After `start`, the recipe that gains most a second on these `sets`, while any gains."""
        chosen = [self.candidates.index(recipe) for recipe in start]
        while others := [i for i in range(len(self.candidates)) if i not in chosen]:
            after = np.array([self._brier([*chosen, other], sets) for other in others])
            gains = (self._brier(chosen, sets) - after) / (self.seconds[others] + OVERHEAD_SECONDS)
            if gains.max() <= 0:
                break
            chosen.append(others[gains.argmax()])
        return [self.candidates[i] for i in chosen]

    def _brier(self, chosen: list[int], sets: Ints) -> float:
        """The test Brier score of averaging, on each set, the few that validated best."""
        losses = self.losses[sets][:, chosen]
        best = np.argsort(losses, axis=1)[:, :AVERAGED]
        ran = np.isfinite(np.take_along_axis(losses, best, axis=1))
        weights, members = ran / ran.sum(axis=1, keepdims=True), np.array(chosen)[best]
        products = self.products[sets[:, None, None], members[:, :, None], members[:, None, :]]
        return float(np.einsum("si,sij,sj->", weights, products, weights)) / len(sets)


def _errors(probabilities: Sequence[Floats], y: Ints) -> Floats:
    """A row per recipe, whose sum of squares is its Brier score."""
    errors = np.array(probabilities) - np.eye(probabilities[0].shape[1])[y]
    return np.asarray(errors.reshape(len(errors), -1) / np.sqrt(len(y)))
