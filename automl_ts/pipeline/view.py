"""The cases that one recipe works on: the problem's, or a subsample, and copies of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import Dataset, concatenate
from automl_ts.pipeline.augmentation import warped
from automl_ts.pipeline.perturbations import OF_SPECTRA, at_random
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Prepare
from automl_ts.validation import Fold, Splits, subsample


@dataclass(frozen=True, eq=False)
class View:
    """Some cases of a problem.

    Attributes:
        rows: its cases, as rows of the problem, then the original of each warped copy. All else
            here counts from 0 within these.
        data: those cases, then a perturbed copy of each that is `perturbed`, which nothing fits on.
        tag: ends the cache key of all that is computed from it.
    """

    rows: Ints
    data: Dataset
    y: Array
    groups: Ints
    jumps: Floats
    splits: Splits
    perturbed: Ints
    tag: str

    @classmethod
    def of(cls, problem: Problem, prepare: Prepare, screening: bool = False) -> Self:
        """With `screening`, the held-out cases are a subsample too."""
        splits, strata, seed = problem.splits, problem.strata, problem.seed
        fitted, scored = splits.fitted, splits.scored
        if prepare.cases:
            # Drawn by strata alone, the subsample could be just the held-out cases.
            cells = strata * (len(splits) + 1) + splits.fold_of(len(strata))
            fitted = fitted[subsample(cells[fitted], prepare.cases, seed)]
            if screening:
                scored = scored[subsample(strata[scored], prepare.cases, seed)]
        real, originals = np.union1d(fitted, scored), np.tile(fitted, prepare.copies or 0)

        def within(some: Ints, others: Ints) -> Ints:
            return np.searchsorted(real, some[np.isin(some, others)])

        def training(some: Ints) -> Ints:
            """A warped copy is trained on where its original is, and is never held out."""
            copies = len(real) + np.flatnonzero(np.isin(originals, some))
            return np.concatenate([within(some, fitted), copies])

        folds = tuple(Fold(training(f.trained), within(f.held_out, real)) for f in splits.folds)
        data = problem.data if len(real) == len(problem.data) else problem.data.take(real)
        if len(originals):
            data = concatenate(data, warped(problem.data.take(originals), seed))
        perturbed = within(problem.perturbed_rows, real[:0] if screening else real)
        if len(perturbed):
            data = concatenate(
                data, at_random(data.take(perturbed), OF_SPECTRA, problem.spreads, seed)
            )
        rows = np.concatenate([real, originals])
        return cls(
            rows=rows,
            data=data,
            y=problem.y[rows],
            groups=problem.inner_groups[rows],
            jumps=problem.dependence.jumps[rows],
            splits=replace(splits, folds=folds, fitted=training(fitted)),
            perturbed=perturbed,
            tag=" (screening)" if screening else "",
        )

    def trained(self, fold: int | None) -> Ints:
        """The training cases of a fold, or with None, of the final fit."""
        return self.splits.fitted if fold is None else self.splits.folds[fold].trained

    def held_out(self, fold: int) -> Ints:
        """Places in `data`: the fold's held-out cases, then their perturbed copies."""
        rows = self.splits.folds[fold].held_out
        copies = len(self.rows) + np.flatnonzero(np.isin(self.perturbed, rows))
        return np.concatenate([rows, copies])

    def distinct(self, fold: int | None) -> int | None:
        """The fold; or None if its fit is the final one, as with a cognition set."""
        return fold if len(self.trained(fold)) < len(self.splits.fitted) else None
