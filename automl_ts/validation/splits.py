"""Chooses the folds in which a run's cases are held out, by default or as `cv` asks.

Throughout, `strata` are what a split keeps in proportion: the classes, or ranges of a number.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from automl_ts.arrays import Array, Ints, Mask
from automl_ts.errors import UserError
from automl_ts.plugin.splits import (
    ALWAYS_TRAINED,
    assign_folds,
    blocks,
    largest_share,
    stratum_counts,
)
from automl_ts.validation.groups import Dependence

FOLDS, MOST_FOLDS = 5, 500
HOLDOUT_FROM, HOLDOUT_CASES = 2000, 3000
"""Above the first number of cases, folds are slow. A holdout needs at most the second."""
HOLDOUT_UNITS = 300
"""The fewest independent units in a holdout. They give an accuracy to within 6 points."""


class Fold(NamedTuple):
    """The sorted rows of one split. A row may be on neither side, as in a gap of time."""

    trained: Ints
    held_out: Ints


@dataclass(frozen=True, eq=False)
class Splits:
    """The folds that all of a run's trials share. There are none if nothing can be held out.

    Attributes:
        folds: the training and held-out rows of each fold.
        fitted: the rows that the final model is fitted on.
        scheme: the kind of splits, in a word.
        reason: why that kind was chosen, in a sentence.
    """

    folds: tuple[Fold, ...]
    fitted: Ints
    scheme: str
    reason: str

    @classmethod
    def of_numbers(cls, fold_of: Ints, scheme: str, reason: str) -> Self:
        """Build splits from each case's fold number. Each fold trains on all other cases."""
        folds = tuple(
            Fold(np.flatnonzero(fold_of != number), np.flatnonzero(fold_of == number))
            for number in np.unique(fold_of[fold_of != ALWAYS_TRAINED])
        )
        return cls(folds, np.arange(len(fold_of)), scheme, reason)

    def __len__(self) -> int:
        return len(self.folds)

    @cached_property
    def scored(self) -> Ints:
        """The rows that some fold holds out. Trials keep their outputs in this order."""
        return np.unique(np.concatenate([self.fitted[:0], *(f.held_out for f in self.folds)]))

    @property
    def is_cognition(self) -> bool:
        """Whether the user set cases aside to validate on, which nothing is ever fitted on."""
        return self.scheme == "cognition"

    @property
    def is_crossed(self) -> bool:
        """Whether held-out cases are predicted from each other, as in k folds."""
        first, last = self.folds[0], self.folds[-1]
        return all(np.isin(a.held_out, b.trained).any() for a, b in ((first, last), (last, first)))

    def scoring_only(self, is_scored: Mask) -> Self:
        """Return the splits in which only these cases are held out, and no fold is empty."""
        folds = (Fold(trained, held_out[is_scored[held_out]]) for trained, held_out in self.folds)
        return replace(self, folds=tuple(fold for fold in folds if len(fold.held_out)))

    def fold_of(self, cases: int) -> Ints:
        """Return the last fold that holds out each case, or `ALWAYS_TRAINED` if none does."""
        numbers = np.full(cases, ALWAYS_TRAINED)
        for number, fold in enumerate(self.folds):
            numbers[fold.held_out] = number
        return numbers


def default_splits(y: Array, strata: Ints, dependence: Dependence, seed: int) -> Splits:
    """Return five folds, or for large data one holdout, if it has enough units of every class."""
    cases, groups = len(y), dependence.groups
    splits = in_folds(FOLDS, y, strata, dependence, seed)
    parts = min(cases / HOLDOUT_CASES, (groups.max() + 1) / (1.5 * HOLDOUT_UNITS))
    if cases <= HOLDOUT_FROM or not splits.folds:
        return splits
    finer = in_folds(int(np.ceil(parts)), y, strata, dependence, seed) if parts > FOLDS else splits
    last = finer.folds[-1]
    units = len(np.unique(groups[last.held_out]))
    if units < HOLDOUT_UNITS:
        return replace(splits, reason="One holdout would have too few independent units.")
    if not np.isin(strata[splits.scored], strata[last.held_out]).all():
        return replace(splits, reason="One holdout would leave a class unscored.")
    reason = f"One holdout of {units:,} independent units is enough."
    return Splits((last,), splits.fitted, "holdout", reason)


def in_folds(count: int, y: Array, strata: Ints, dependence: Dependence, seed: int) -> Splits:
    """Return up to `count` folds of consecutive units, or none if too little can be held out."""
    fold_of = assign_folds(strata, dependence.groups, count, seed, dependence.jumps)
    splits = Splits.of_numbers(fold_of, "folds", "Every case is held out in turn.")
    classes = _classes_of(y)
    if len(np.unique(classes[splits.scored])) < min(2, classes.max() + 1):
        return Splits((), splits.fitted, "none", "No two classes have a case to spare.")
    folds = _independent(splits.folds, dependence, classes)
    return replace(splits, folds=with_equal_training(folds, classes, dependence.groups))


def cognition_splits(fold: Fold) -> Splits:
    """Return the splits of a run that validates on one set, which is never trained on."""
    return Splits((fold,), fold.trained, "cognition", "A cognition set was given.")


def check_cv(cv: Any) -> None:
    """Raise a `UserError` unless `cv` is a way to choose the folds."""
    if isinstance(cv, str):
        is_known = cv in ("groups", "time")
    elif isinstance(cv, Integral):
        is_known = 2 <= int(cv) <= MOST_FOLDS
    else:
        is_known = cv is None or hasattr(cv, "split") or isinstance(cv, Iterable)
    if not is_known:
        raise UserError(
            f"cv must be a number of folds from 2 to {MOST_FOLDS}, groups or time, or in Python a "
            f"scikit-learn splitter, not {cv!r}."
        )


def chosen_splits(
    cv: Any,
    y: Array,
    strata: Ints,
    dependence: Dependence,
    order: Ints,
    declared: Array | None,
    seed: int,
) -> Splits:
    """Return the splits that `cv` asks for.

    `order` lists the rows in the order of acquisition, and `declared` holds the user's own groups.
    """
    if isinstance(cv, Integral):
        return in_folds(int(cv), y, strata, dependence, seed)
    classes, groups = _classes_of(y), dependence.groups
    if not isinstance(cv, str):
        scheme, reason = "splitter", "The folds were given."
        folds = _from_splitter(cv, y, groups if declared is None else declared)
    elif cv == "groups":
        scheme, reason, folds = cv, "Each group is held out in turn.", _by_group(classes, groups)
    else:
        scheme, reason = cv, "Each fold trains only on earlier cases."
        folds = _by_time(classes, groups, order)
    kept_folds = _independent(folds, dependence, classes)
    if not all(_can_train(fold, classes) for fold in kept_folds):
        raise UserError(
            "A fold of this cv has too little to train on: one class at most, once the cases that "
            "depend on its held-out ones are left out. Use a cv that keeps groups whole, such as "
            "--cv 5 or, if the cases really are independent, pass --group none."
        )
    if any(
        len(kept.trained) < len(fold.trained) for kept, fold in zip(kept_folds, folds, strict=True)
    ):
        reason += " Cases that depend on held-out ones were left out of training."
    splits = Splits(kept_folds, np.arange(len(y)), scheme, reason)
    # The user's own training sets stand, unless they are of the kind that biases a pooled score.
    if splits.is_crossed and not all(np.ptp(classes[fold.held_out]) for fold in folds):
        return replace(splits, folds=with_equal_training(kept_folds, classes, groups))
    return splits


def _by_group(classes: Ints, groups: Ints) -> tuple[Fold, ...]:
    if groups.max() + 1 == len(groups):
        raise UserError("--cv groups needs groups. Name their column with --group.")
    if groups.max() >= MOST_FOLDS:
        raise UserError(
            f"--cv groups would make {groups.max() + 1:,} folds, and {MOST_FOLDS} is the most. "
            "--cv 10 keeps groups whole too."
        )
    fold_of = np.where(largest_share(groups, classes) < 1, groups, ALWAYS_TRAINED)
    return Splits.of_numbers(fold_of, "", "").folds


def _by_time(classes: Ints, groups: Ints, order: Ints) -> tuple[Fold, ...]:
    """Cut the cases into blocks, and predict each but the first from the blocks before it."""
    changes = np.diff(groups[order], prepend=-1) != 0
    block = blocks(np.ones(len(order), int), 1.0 * changes, min(FOLDS + 1, len(order)))
    folds = [
        Fold(np.sort(order[block < number]), np.sort(order[block == number]))
        for number in range(1, block.max() + 1)
    ]
    folds = [fold for fold in folds if _can_train(fold, classes)]
    known = sum(np.isin(classes[fold.held_out], classes[fold.trained]).sum() for fold in folds)
    is_sorted = classes.max() > 0 and np.count_nonzero(np.diff(classes[order])) == classes.max()
    if is_sorted or not known:
        raise UserError(
            "--cv time trains on earlier cases, but here one class comes after another. Put the "
            "cases in the order of time, or leave --cv out: the default folds follow the order "
            "within each class."
        )
    return tuple(folds)


def _from_splitter(cv: Any, y: Array, groups: Array) -> tuple[Fold, ...]:
    rows = np.arange(len(y))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs: Iterator[Any] = (
                cv.split(rows[:, None], y, groups) if hasattr(cv, "split") else cv
            )
            folds = [
                Fold(np.unique(rows[trained]), np.unique(rows[held_out]))
                for trained, held_out in islice(pairs, MOST_FOLDS + 1)
            ]
    except (ValueError, TypeError, IndexError) as error:
        raise UserError(f"cv could not split these {len(y):,} cases: {error}") from error
    if not 0 < len(folds) <= MOST_FOLDS or not all(len(fold.held_out) for fold in folds):
        raise UserError(f"cv must give from 1 to {MOST_FOLDS} folds that each hold out a case.")
    return tuple(folds)


def with_equal_training(folds: tuple[Fold, ...], classes: Ints, groups: Ints) -> tuple[Fold, ...]:
    """Drop a training group of a class from each fold that has more of them than another fold.

    Holding out a subject makes its class rarer in training. A useless model then leans against the
    true class in every fold, and its pooled AUC can be 0. Single cases, and groups that hold
    several classes, are left as they are.
    """
    pairs = np.unique(groups * (classes.max() + 1) + classes)
    if not (folds and classes.any()) or not len(np.unique(groups)) == len(pairs) <= len(groups) / 2:
        return folds
    random, dropped = np.random.default_rng(0), np.zeros((len(folds), groups.max() + 1), bool)
    for code in np.unique(classes):
        own = [np.unique(groups[trained[classes[trained] == code]]) for trained, _ in folds]
        fewest = max(1, min(map(len, own)))
        for is_dropped, trained in zip(dropped, own, strict=True):
            is_dropped[random.permutation(trained)[fewest:][:1]] = True
    return tuple(
        Fold(trained[~is_dropped[groups[trained]]], held_out)
        for (trained, held_out), is_dropped in zip(folds, dropped, strict=True)
    )


def _classes_of(y: Array) -> Ints:
    """Return each case's class, counted from 0. A numeric target counts as one class."""
    return np.zeros(len(y), int) if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1]


def _independent(folds: Iterable[Fold], dependence: Dependence, classes: Ints) -> tuple[Fold, ...]:
    """Return the folds without the training cases that depend on held-out ones."""
    return tuple(Fold(dependence.independent(*fold, classes), fold.held_out) for fold in folds)


def _can_train(fold: Fold, classes: Ints) -> bool:
    return len(fold.trained) > 1 and bool(np.ptp(classes[fold.trained]) or not classes.any())


def hold_out(y: Array, groups: Array | None, share: float, seed: int) -> tuple[Ints, Ints]:
    """Hold out about `share` of each stratum in `y`, at random and in whole groups.

    Returns the training rows and the held-out rows.
    """
    group_of, members = stratum_counts(y, groups)
    total = members.sum(axis=0)
    wanted = np.floor(total * share)
    shortfall = round(total.sum() * share - wanted.sum())
    wanted[np.argsort(wanted - total * share, kind="stable")[:shortfall]] += 1
    taken = np.zeros_like(total)
    held = np.zeros(len(members), dtype=bool)
    for group in np.random.default_rng(seed).permutation(len(members)):
        counts = members[group]
        comes_closer = counts @ counts < 2 * counts @ (wanted - taken)
        if comes_closer and np.all(taken + counts < total):
            held[group] = True
            taken += counts
    return np.flatnonzero(~held[group_of]), np.flatnonzero(held[group_of])


def subsample(y: Array, size: int, seed: int) -> Ints:
    """Return `size` sorted rows in the proportions of the strata `y`, with one or more of each."""
    order = np.random.default_rng(seed).permutation(len(y))
    turn = np.empty(len(y))
    classes = np.unique(y)
    for label in classes:
        rows = order[y[order] == label]
        turn[rows] = np.arange(len(rows)) / len(rows)
    return np.sort(np.argsort(turn, kind="stable")[: max(size, len(classes))])
