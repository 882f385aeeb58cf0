"""folds.npz: the groups and splits that a run's trials were validated on."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.atomic import replacing
from automl_ts.pipeline.problem import Problem
from automl_ts.validation import Decision, Dependence, Fold, Splits
from automl_ts.validation.splits import cognition_splits


@dataclass(frozen=True, eq=False)
class StoredSplits:
    """What the file holds.

    Attributes:
        undo: format 1 stored each trial's outputs after the class weights. This takes them off.
    """

    dependence: Dependence
    splits: Splits
    undo: Decision = field(default_factory=Decision)

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file, np.load(file) as stored:
            groups = stored["groups"]
            if "of_case" in stored:
                splits = _from_format_1(stored["of_case"], stored["kind"].item())
                weights = tuple((1 / stored["tilt"]).tolist()) if np.ptp(stored["tilt"]) else None
                return cls(
                    Dependence(groups, np.zeros(len(groups)), ("unchecked",)),
                    splits,
                    Decision(weights),
                )
            folds = tuple(Fold(*map(np.flatnonzero, sides)) for sides in stored["sides"])
            words = stored["scheme"].item(), stored["reason"].item()
            dependence = Dependence(groups, stored["jumps"], tuple(stored["findings"].tolist()))
            return cls(dependence, Splits(folds, stored["fitted"], *words))

    def write(self, path: Path) -> None:
        splits, cases = self.splits, np.arange(len(self.dependence.groups))
        sides = [[np.isin(cases, rows) for rows in fold] for fold in splits.folds]
        with replacing(path) as draft:
            np.savez_compressed(
                draft,
                groups=self.dependence.groups,
                jumps=self.dependence.jumps,
                findings=np.array(self.dependence.findings, dtype=str),
                sides=np.array(sides, dtype=bool),
                fitted=splits.fitted,
                scheme=splits.scheme,
                reason=splits.reason,
            )

    def applied_to(self, problem: Problem) -> Problem:
        return replace(problem, dependence=self.dependence, splits=self.splits)


def _from_format_1(fold_of: Ints, scheme: str) -> Splits:
    splits = Splits.of_numbers(fold_of, scheme, "These are the splits that the run began with.")
    return cognition_splits(*splits.folds) if splits.is_cognition else splits
