"""Arrays and DataFrames, with targets and groups beside them, become a Dataset."""

from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset
from automl_ts.data.groups import with_bound_ids
from automl_ts.data.labels import covariates_from_python, one_for_each_case
from automl_ts.data.options import Options
from automl_ts.data.reading import read_training
from automl_ts.data.series import check_orientation, from_python, settle_lengths
from automl_ts.data.sources import is_frame
from automl_ts.data.stream import Stream
from automl_ts.data.targets import targets_from_python, with_targets_only, with_task
from automl_ts.data.wording import Loss, listed, warn
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName


def as_dataset(
    X: Any,
    y: Any = None,
    groups: Any = None,
    task: TaskName | None = None,
    covariates: Any = None,
    sample_weight: Any = None,
) -> Dataset:
    """A Dataset from a 2-D or 3-D array, a list of unequal arrays, a DataFrame or a Dataset.

    Unless `task` is given, fractions in `y` mean regression. A 2-D `y` holds several numeric
    targets. `covariates` is a DataFrame, a dict of columns or an array with a row for each case.
    """
    if isinstance(X, Stream):
        raise UserError("A Stream takes neither y nor groups. Give its roles and task to read().")
    if isinstance(X, Dataset) and covariates is not None:
        X, covariates = replace(X, covariates=covariates_from_python(covariates, len(X))), None
    is_unchanged = y is None and groups is None and sample_weight is None
    if isinstance(X, Dataset) and is_unchanged and task in (None, X.task):
        return X
    dataset = X if isinstance(X, Dataset) else _from_object(X, y is not None, task)
    heard = len(dataset.notes) if isinstance(X, Dataset) else 0
    if isinstance(groups, str) and groups == "none":
        dataset, groups = replace(dataset, roles=replace(dataset.roles, ungrouped=True)), None
    if is_frame(X):
        y, groups = in_case_order(y, X, dataset, "y"), in_case_order(groups, X, dataset, "groups")
        sample_weight = in_case_order(sample_weight, X, dataset, "sample_weight")
    if sample_weight is not None:
        dataset = replace(dataset, weights=_checked_weights(sample_weight, len(dataset)))
    if covariates is not None:
        dataset = replace(dataset, covariates=covariates_from_python(covariates, len(dataset)))
    if y is not None:
        labels, task = targets_from_python(y, len(dataset), task)
        dataset = replace(dataset, labels=labels, target_names=_target_names(y, labels))
    if groups is not None:
        dataset = replace(dataset, groups=one_for_each_case(groups, len(dataset), "groups"))
        dataset = replace(dataset, roles=replace(dataset.roles, ungrouped=False))
    dataset = with_targets_only(with_task(with_bound_ids(dataset), task or dataset.task))
    warn(dataset.notes[heard:])
    return dataset


def _checked_weights(given: Any, cases: int) -> Array:
    weights = np.array(np.asarray(given), dtype=float)
    if weights.shape != (cases,):
        raise UserError(f"sample_weight needs {cases} numbers, but has the shape {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise UserError("Each sample weight must be finite and not negative, and not all zero.")
    return weights


def _target_names(y: Any, labels: Array) -> tuple[str, ...]:
    if hasattr(y, "columns"):
        return tuple(map(str, y.columns))
    if labels.ndim == 2:
        return tuple(f"target {number}" for number in range(1, labels.shape[1] + 1))
    return (y.name,) if isinstance(getattr(y, "name", None), str) else ()


def _from_object(X: Any, has_targets: bool, task: TaskName | None) -> Dataset:
    if not is_frame(X):
        return settle_lengths(check_orientation(from_python(X), "pass X.transpose(0, 2, 1)"))
    data = read_training(X, Options(task=task, has_targets=has_targets))
    if isinstance(data, Stream):
        raise UserError("X is a stream, with a label in each row. Pass automl_ts.read(X) instead.")
    unused = [name for name in data.roles.ignored if name in map(str, X.columns)]
    if unused and has_targets:
        raise UserError(
            f"Every column of X must count, but {listed(unused)} would be left out, as neither "
            "signal, id, time nor group. Drop them; or pass X.to_numpy() if all are signal; or "
            "name the roles with automl_ts.read(X, ...)."
        )
    return data.noting(Loss(f"Left out the columns {listed(unused)}.")) if unused else data


def in_case_order(values: Any, frame: Any, dataset: Dataset, name: str) -> Any:
    """Labels or groups for a DataFrame's cases. Unless those are its rows, they go by id."""
    if values is None or (dataset.roles.layout == "wide" and len(dataset) == len(frame)):
        return values
    keyed = {str(key): value for key, value in values.items()} if hasattr(values, "items") else {}
    if not keyed.keys() >= set(dataset.ids.tolist()):
        raise UserError(
            f"The rows of X are not cases (its layout is {dataset.roles.layout}), so {name} must "
            "be a dict or a Series keyed by case id. Or use read(X, label=...)."
        )
    return [keyed[key] for key in dataset.ids.tolist()]
