"""What is stored for each data set: every trial's probabilities and cost."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.atomic import replacing
from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.trial import Source, Trial
from automl_ts.validation import Scorer


@dataclass(frozen=True)
class Cost:
    """Seconds of one core.

    Attributes:
        branches: for each branch, what a worker pays the first time that it meets it.
        validating, refitting: with the branches in the cache.
    """

    branches: dict[str, float]
    validating: float
    refitting: float


@dataclass(frozen=True, eq=False)
class Record:
    """One recipe on one data set. The probabilities are (cases, classes)."""

    recipe: Recipe
    source: Source
    cost: Cost
    out_of_fold: Floats
    test: Floats
    perturbed: Floats | None = None

    def trial(self, number: int, scorer: Scorer) -> Trial:
        return Trial(
            number,
            self.recipe,
            self.source,
            "complete",
            seconds=self.cost.validating,
            finished_at=0.0,
            loss=scorer.loss(self.out_of_fold),
            outputs=self.out_of_fold,
            perturbed=self.perturbed,
        )


@dataclass(frozen=True, eq=False)
class Evidence:
    """One data set's records. `y` goes with their `out_of_fold`, and `y_test` with their `test`."""

    y: Ints
    y_test: Ints
    records: dict[Recipe, Record] = field(default_factory=dict)

    @property
    def sampled(self) -> list[Record]:
        return [record for record in self.records.values() if record.source == "search"]

    def of(self, recipes: Iterable[Recipe]) -> list[Record]:
        """The records of those recipes that ran."""
        return [self.records[recipe] for recipe in recipes if recipe in self.records]

    def save(self, path: Path) -> None:
        records = self.records.values()
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(
                file,
                y=self.y,
                y_test=self.y_test,
                index=json.dumps([(r.recipe.to_json(), r.source, asdict(r.cost)) for r in records]),
                out_of_fold=np.array([record.out_of_fold for record in records], np.float32),
                test=np.array([record.test for record in records], np.float32),
                perturbed=np.array([r.perturbed for r in records if r.perturbed is not None]),
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            index = json.loads(str(stored["index"]))
            rows = zip_longest(index, stored["out_of_fold"], stored["test"], stored["perturbed"])
            records = [
                Record(Recipe.from_json(recipe), source, Cost(**cost), *outputs)
                for (recipe, source, cost), *outputs in rows
            ]
            return cls(stored["y"], stored["y_test"], {r.recipe: r for r in records})
