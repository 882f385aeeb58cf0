"""What makes two commands one run. Only what the user gave counts, never what was inferred."""

import hashlib
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data import Dataset
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.splits import merge_groups


def identity_of(problem: Problem, resumed: Problem, asked: Any) -> dict[str, Any]:
    """Return the facts about a problem that must match a folder's, for its run to be resumed.

    Args:
        problem: the problem that the present data and options give.
        resumed: that problem with the groups and folds that are stored in the folder.
        asked: the user's `cv`, or the share of the cases that `--cognition` holds out.
    """
    splits, data = problem.splits, problem.data
    if not isinstance(asked, Real | str | None):
        asked = _digest(fold.held_out for fold in splits.folds)
    return {
        "data": resumed.fingerprint(),
        "axis": hashlib.sha256(repr((data.channels, data.axis.tolist())).encode()).hexdigest(),
        "groups": "none" if data.roles.ungrouped else _digest([declared_groups(data)]),
        "validation": "cognition" if splits.is_cognition else "folds",
        "folds": "default" if asked is None else str(asked),
        "metric": problem.metric.name,
        "seed": problem.seed,
        "window": list(problem.windows) or None,
    }


def declared_groups(data: Dataset) -> Ints:
    """Return a number for each case's group as the user gave it. By default each has its own."""
    return np.arange(len(data)) if data.groups is None else merge_groups(data.groups)


def _digest(arrays: Iterable[Ints]) -> str:
    parts = (np.append(numbers, -1).astype("<i8").tobytes() for numbers in arrays)
    return hashlib.sha256(b"".join(parts)).hexdigest()
