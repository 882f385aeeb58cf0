"""One split's stored trials, and what the engine's own rules make of any subset of them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from automl_ts.arrays import Floats, Ints
from automl_ts.pipeline.recipe import Recipe
from automl_ts.search.trial import Source, Trial
from automl_ts.validation import Regression, Scorer


def read_index(data: Path) -> pd.DataFrame:
    """The problems by name, each with its `kind`, its `family` and its `baseline` RMSE."""
    index = pd.read_csv(data / "regression" / "INDEX.csv", index_col="name")
    index["baseline"] = index["rmse_pls"].fillna(index["rmse_drcif"])
    return index.dropna(subset="baseline")


@dataclass
class Evidence:
    """Standardised targets, and each trial's outputs for the held-out and the test cases.

    Attributes:
        spread: what 1 stands for, in the target's units.
    """

    y: Floats
    groups: Ints
    y_test: Floats
    spread: float
    trials: list[Trial] = field(default_factory=list)
    tests: list[Floats] = field(default_factory=list)

    @property
    def scorer(self) -> Scorer:
        task = Regression(0.0, self.spread)
        return Scorer(task, task.metric(), self.y)

    def add(self, recipe: Recipe, sampled: bool, held_out: Floats, test: Floats) -> Trial:
        source: Source = "search" if sampled else "portfolio"
        loss = self.scorer.loss(held_out)
        trial = Trial(len(self.trials), recipe, source, "complete", 0, 0, loss, outputs=held_out)
        self.trials.append(trial)
        self.tests.append(test)
        return trial

    def test_outputs(self, trials: Sequence[Trial], weights: Floats) -> Floats:
        return np.tensordot(weights, [self.tests[trial.number] for trial in trials], axes=1)

    def rmse(self, outputs: Floats) -> float:
        return self.spread * float(np.sqrt(np.mean((outputs[:, 0] - self.y_test) ** 2)))

    def save(self, path: Path) -> None:
        np.savez(
            path,
            y=self.y,
            groups=self.groups,
            y_test=self.y_test,
            spread=self.spread,
            recipes=[json.dumps(trial.recipe.to_json()) for trial in self.trials],
            sampled=[trial.source == "search" for trial in self.trials],
            held_out=np.array([trial.outputs for trial in self.trials]),
            tests=self.tests,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            evidence = cls(stored["y"], stored["groups"], stored["y_test"], float(stored["spread"]))
            columns = (stored[name] for name in ("recipes", "sampled", "held_out", "tests"))
            for text, *rest in zip(*columns, strict=True):
                evidence.add(Recipe.from_json(json.loads(text)), *rest)
        return evidence
