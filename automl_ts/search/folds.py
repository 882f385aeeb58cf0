"""Poses the problem: numbers the classes and groups, and decides where cases are held out."""

import hashlib
from dataclasses import replace
from typing import Literal

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset, Schema, concatenate, require_labels
from automl_ts.errors import UserError
from automl_ts.metrics import tilt_for
from automl_ts.pipeline.fitter import GRAM_CASES
from automl_ts.pipeline.problem import Folds, Problem
from automl_ts.splits import ALWAYS_TRAINED, assign_folds, hold_out

FOLDS = 5
HOLDOUT_SHARE = 0.2
HOLDOUT_CASES = 3000


def pose(
    data: Dataset,
    *,
    metric: str = "accuracy",
    seed: int = 0,
    cognition: Dataset | float | None = None,
) -> Problem:
    """The problem that all of a run's trials share.

    `cognition` is a validation set that replaces the folds: more cases, or a share of `data`.
    """
    require_labels(data)
    trained = len(data)
    if isinstance(cognition, Dataset):
        data = concatenate(data, _checked_cognition(cognition, data))
    y = np.unique(np.asarray(data.labels), return_inverse=True)[1]
    groups = bound_together(data)
    if isinstance(cognition, Dataset):
        # Cases that repeat a training case or group would flatter every trial.
        kept = np.flatnonzero((np.arange(len(y)) < trained) | ~np.isin(groups, groups[:trained]))
        data = _without_repeats(data, kept, trained)
        y, groups = y[kept], groups[kept]
        folds = _held_out(len(y), np.arange(trained, len(y)), "cognition")
    elif cognition is not None:
        if not 0 < cognition < 1:
            raise UserError(f"A cognition share must lie between 0 and 1, not at {cognition}.")
        folds = _held_out(len(y), hold_out(y, groups, cognition, seed)[1], "cognition")
    else:
        folds = _default_folds(y, groups, seed)
    if not len(folds):
        _explain_no_folds(data, y, cognition is not None)
    return Problem(data, y, groups, folds, tilt_for(metric, y[folds.fitted]), seed)


def bound_together(data: Dataset) -> Ints:
    """A number per case, shared by the cases of a group and by exact duplicates."""
    root = list(range(len(data)))

    def find(case: int) -> int:
        while root[case] != case:
            root[case] = root[root[case]]
            case = root[case]
        return case

    # Adding 0.0 gives -0.0 the bytes of 0.0.
    contents = [hashlib.md5(case + 0.0, usedforsecurity=False).digest() for case in _cases(data)]
    for keys in (contents, [] if data.groups is None else data.groups.tolist()):
        first: dict[object, int] = {}
        for case, key in enumerate(keys):
            earlier, later = sorted((find(first.setdefault(key, case)), find(case)))
            root[later] = earlier
    return np.unique([find(case) for case in range(len(data))], return_inverse=True)[1]


def _cases(data: Dataset) -> Floats:
    return np.ascontiguousarray(np.where(np.isnan(data.values), np.inf, data.values))


def _default_folds(y: Ints, groups: Ints, seed: int) -> Folds:
    if len(y) > GRAM_CASES:
        held = hold_out(y, groups, min(HOLDOUT_SHARE, HOLDOUT_CASES / len(y)), seed)[1]
        # A few large groups may leave the holdout without some class; folds then serve better.
        if len(np.unique(y[held])) > max(1, 0.9 * y.max()):
            return _held_out(len(y), held, "holdout")
    of_case = assign_folds(y, groups, FOLDS, seed)
    scored = of_case != ALWAYS_TRAINED
    if len(np.unique(y[scored])) < 2:
        scored[:] = False
        of_case[:] = ALWAYS_TRAINED
    of_case[scored] = np.unique(of_case[scored], return_inverse=True)[1]
    return Folds(of_case, "folds")


def _held_out(cases: int, rows: Ints, kind: Literal["holdout", "cognition"]) -> Folds:
    of_case = np.full(cases, ALWAYS_TRAINED)
    of_case[rows] = 0
    return Folds(of_case, kind)


def _checked_cognition(cognition: Dataset, data: Dataset) -> Dataset:
    cognition = Schema.of(data).conform(cognition)
    if cognition.labels is None:
        raise UserError("The cognition set has no labels.")
    if strangers := set(cognition.classes.tolist()) - set(data.classes.tolist()):
        raise UserError(f"The cognition set has classes that training lacks: {sorted(strangers)}.")
    return cognition


def _without_repeats(data: Dataset, kept: Ints, trained: int) -> Dataset:
    if len(kept) == trained:
        raise UserError("Every cognition case repeats a training case, or is in a training group.")
    if len(kept) == len(data):
        return data
    note = f"{len(data) - len(kept)} cognition cases repeat a training case or group: left out."
    return replace(data.take(kept), notes=(*data.notes, note))


def _explain_no_folds(data: Dataset, y: Ints, cognition: bool) -> None:
    """Refuse, unless the cause is simply that each class has a single case."""
    if cognition:
        raise UserError("That cognition share holds no whole case or group. Give a larger one.")
    if data.groups is not None and len(np.unique(data.groups)) < len(y):
        raise UserError(
            "The groups coincide with the classes, so nothing can be validated: a model could "
            "tell the groups apart without learning the classes. Measure each class in more "
            "groups, name another column with --group or, if the cases really are independent, "
            "pass --group none."
        )
