"""What makes two commands one run. Only what the user gave counts, never what was inferred."""

import hashlib
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data import Dataset
from automl_ts.pipeline.problem import Problem
from automl_ts.plugin.splits import merge_groups


def identity_of(problem: Problem, resumed: Problem, asked: Any) -> dict[str, Any]:
    """`resumed` is the problem on its run's own folds. `asked` is a cv or a cognition share."""
    splits, data = problem.splits, problem.data
    if not isinstance(asked, Real | str | None):
        asked = _digest(fold.held_out for fold in splits.folds)
    return {
        "data": resumed.fingerprint(),
        "axis": hashlib.sha256(repr((data.channels, data.axis.tolist())).encode()).hexdigest(),
        "groups": "none" if data.roles.ungrouped else _digest([_declared(data)]),
        "validation": "cognition" if splits.is_cognition else "folds",
        "folds": "default" if asked is None else str(asked),
        "metric": problem.metric.name,
        "seed": problem.seed,
        "window": list(problem.windows) or None,
    }


def upgraded(
    stored: Mapping[str, Any], identity: Mapping[str, Any], then: Dataset, now: Dataset
) -> dict[str, Any]:
    """The identity of a run of format 1, whose groups the reader may since have joined."""
    if len(then) != len(now):
        return dict(stored)
    columns = [(data.roles.group or "").split(",")[0] for data in (then, now)]
    is_joined = np.array_equal(merge_groups(_declared(then), _declared(now)), _declared(now))
    return dict(stored) | {
        "groups": identity["groups"] if is_joined and columns[0] == columns[1] else None,
        "folds": identity["folds"] if stored["validation"] == "cognition" else "default",
    }


def _declared(data: Dataset) -> Ints:
    return np.arange(len(data)) if data.groups is None else merge_groups(data.groups)


def _digest(arrays: Iterable[Ints]) -> str:
    parts = (np.append(numbers, -1).astype("<i8").tobytes() for numbers in arrays)
    return hashlib.sha256(b"".join(parts)).hexdigest()
