"""The cases of one fit: those that it trains on, and those that it then predicts."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import Dataset, concatenate
from automl_ts.errors import ComponentError
from automl_ts.pipeline.perturbations import augmented
from automl_ts.pipeline.pipeline import Correction, LogScale
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import Prepare
from automl_ts.plugin.splits import merge_groups

# Weights make at most twice as many training cases, or this many if that is more.
_MOST_REPEATED = 400


@dataclass(frozen=True, eq=False)
class FoldCases:
    """The cases of one fold, or of the final fit, as a recipe's `prepare` step asks for them.

    What is trained on follows from the fold's training cases and the seed. A fold therefore gives
    the same model as a final fit on those cases alone.

    An *item* is a case or one of its augmented copies. Copy `c` of row `r`, among `n` rows, is item
    `c * n + r`, so the rows themselves are the first items.

    Attributes:
        fold: the fold's number, or None for the final fit.
        screening: whether the held-out cases are a subsample too.
        is_shared: whether this final fit also transforms the items of every fold.
    """

    problem: Problem
    prepare: Prepare
    fold: int | None
    screening: bool = False
    is_shared: bool = False

    @cached_property
    def trained(self) -> Ints:
        """The items that are trained on, each as often as the weight of its case says."""
        rows, weights = self._training_rows, self.problem.data.weights
        if weights is not None:
            rows = rows[weights[rows] > 0]
        rows = self._subsample(rows)
        if weights is not None:
            rows = np.repeat(rows, repeats_for(weights[rows]))
        copies = np.arange(1 + (self.prepare.copies or 0))
        return np.ravel(copies[:, None] * len(self.problem.y) + rows)

    @cached_property
    def predicted(self) -> Ints:
        """The items that are only transformed. For a fold, they are its held-out rows."""
        splits = self.problem.splits
        if self.fold is None:
            folds = range(len(splits) if self.is_shared else 0)
            items = [replace(self, fold=fold, is_shared=False).items for fold in folds]
            return np.setdiff1d(np.concatenate([self.trained, *items]), self.trained)
        rows = splits.folds[self.fold].held_out
        return np.intersect1d(rows, self._subsample(splits.scored)) if self.screening else rows

    @property
    def items(self) -> Ints:
        """The items that are trained on, then the others. Every stage's output has this order."""
        return np.concatenate([self.trained, self.predicted])

    @cached_property
    def rows(self) -> Ints:
        """The row of the problem that each training item comes from."""
        return self.trained % len(self.problem.y)

    @cached_property
    def parts(self) -> list[Dataset]:
        """The cases of the items that are trained on, then those of the others, if any."""
        return [self._cases(items) for items in (self.trained, self.predicted) if len(items)]

    @cached_property
    def groups(self) -> Ints:
        """A number for each training item's group, rising in the order of the cases."""
        return merge_groups(self.problem.inner_groups[self.rows])

    @cached_property
    def rescaling(self) -> Correction | LogScale | None:
        """What turns a head's outputs into the problem's targets, if it learns other numbers.

        A fold standardises its own targets, since the task did so over the held-out cases too.
        """
        problem = self.problem
        if self.prepare.target == "log":
            if problem.task.has_classes:
                raise ComponentError("prepare", "Classes cannot be put on a logarithmic scale.")
            zero = float(problem.task.encode(np.zeros(1))[0])
            return LogScale.of(problem.y[self._training_rows], zero)
        if problem.task.has_classes or self.fold is None or problem.splits.is_cognition:
            return None
        y = problem.y[self._training_rows]
        return Correction(np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1.0), y.mean(axis=0))

    @cached_property
    def y(self) -> Array:
        """The targets of the training items."""
        y = self.problem.y[self.rows]
        return self.rescaling.invert(y) if self.rescaling else y

    def places_of(self, items: Ints) -> Ints:
        """Return where these items stand among `items`, which must hold them all."""
        order = np.argsort(self.items)
        return order[np.searchsorted(self.items, items, sorter=order)]

    @property
    def _training_rows(self) -> Ints:
        splits = self.problem.splits
        return splits.fitted if self.fold is None else splits.folds[self.fold].trained

    def _cases(self, items: Ints) -> Dataset:
        problem = self.problem
        copies, rows = np.divmod(items, len(problem.y))
        parts = []
        for copy in np.unique(copies).tolist():
            cases = problem.data.take(own := rows[copies == copy])
            parts.append(
                augmented(cases, [(h, copy) for h in problem.hashes[own]]) if copy else cases
            )
        return reduce(concatenate, parts)

    def _subsample(self, rows: Ints) -> Ints:
        """Return the recipe's number of these rows, with every class in its proportion.

        The order is that of the cases' hashes, so the subsamples of all folds mostly coincide.
        """
        if not self.prepare.cases or self.prepare.cases >= len(rows):
            return rows
        problem = self.problem
        classes = np.unique(problem.task.class_codes(problem.y[rows]), return_inverse=True)[1]
        order, sizes = np.lexsort((problem.hashes[rows], classes)), np.bincount(classes)
        ranks = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
        turns = ranks / np.repeat(sizes, sizes)
        chosen = order[np.argsort(turns, kind="stable")[: max(self.prepare.cases, len(sizes))]]
        return np.asarray(rows[np.sort(chosen)])


def repeats_for(weights: Floats) -> Ints:
    """Return how often to train on each case, in proportion to its positive weight.

    Repeating cases makes every step honour the weights, whether or not it could take them as an
    argument. The counts are exact if the weights are small multiples of the least one. Otherwise
    each count is within one of its share.

    >>> repeats_for(np.array([0.5, 1.5, 1.0])).tolist()
    [1, 3, 2]
    """
    counts, most = weights / weights.min(), max(2 * len(weights), _MOST_REPEATED)
    if counts.sum() > most or not np.allclose(counts, counts.round()):
        counts = weights * (most / weights.sum())
    return np.diff(counts.cumsum().round(), prepend=0).astype(int)
