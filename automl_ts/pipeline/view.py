"""The rows that one recipe works on: all of them, unless it trains on a subsample."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data import Dataset
from automl_ts.pipeline.problem import Problem
from automl_ts.recipe import Prepare
from automl_ts.splits import subsample


@dataclass(frozen=True, eq=False)
class View:
    """Some cases of a problem.

    Attributes:
        key: begins the cache key of all that is computed from it.
        rows: its cases, as rows of the problem. The arrays below count from 0 within these.
        fitted: the cases that the final fit, and any shareable step, is fitted on.
        fold_of: each case's fold.
    """

    key: str
    rows: Ints
    data: Dataset
    y: Ints
    groups: Ints
    fitted: Ints
    fold_of: Ints

    @classmethod
    def of(cls, problem: Problem, prepare: Prepare, screening: bool = False) -> Self:
        """With `screening`, the held-out cases are a subsample too."""
        fitted, scored = problem.folds.fitted, problem.folds.scored
        if prepare.cases:
            # Drawn by class alone, the subsample could be just the held-out cases.
            strata = problem.y * (len(problem.folds) + 1) + problem.folds.of_case
            fitted = fitted[subsample(strata[fitted], prepare.cases, problem.seed)]
            if screening:
                scored = scored[subsample(problem.y[scored], prepare.cases, problem.seed)]
        rows = np.union1d(fitted, scored)
        return cls(
            key=f"{prepare} screening" if screening else str(prepare),
            rows=rows,
            data=problem.data if len(rows) == len(problem.data) else problem.data.take(rows),
            y=problem.y[rows],
            groups=problem.groups[rows],
            fitted=np.searchsorted(rows, fitted),
            fold_of=problem.folds.of_case[rows],
        )

    def trained(self, fold: int | None) -> Ints:
        """The training cases of a fold, or with None, of the final fit."""
        return self.fitted if fold is None else self.fitted[self.fold_of[self.fitted] != fold]

    def distinct(self, fold: int | None) -> int | None:
        """The fold; or None if its fit is the final one, as with a cognition set."""
        return fold if len(self.trained(fold)) < len(self.fitted) else None

    def held_out(self, fold: int) -> Ints:
        return np.flatnonzero(self.fold_of == fold)
