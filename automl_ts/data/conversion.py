"""Converts Python's arrays and lists to cases, targets and covariates."""

import math
import os
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats
from automl_ts.data.dataset import Dataset, from_array, from_cases
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError
from automl_ts.plugin.spec import TaskName

_SHAPES = "Give (cases, time), (cases, channels, time), or a list with one array for each case."


def from_python(X: Any) -> Dataset:
    """Make unlabelled cases from a 2-D or 3-D array, or from a sequence of cases."""
    if isinstance(X, str | os.PathLike):
        raise UserError(f"X is a path. Pass automl_ts.read({os.fspath(X)!r}) instead.")
    if hasattr(X, "toarray"):
        raise UserError("A sparse matrix is not supported. Pass X.toarray().")
    if not isinstance(X, list | tuple):
        X = np.asanyarray(X)
    if isinstance(X, list | tuple) or (X.dtype == object and X.ndim == 1):
        cases = [as_floats(case) for case in X]
        if any(case.ndim not in (1, 2) for case in cases):
            raise UserError(f"X is not a collection of series. {_SHAPES}")
        return from_cases([list(np.atleast_2d(case)) for case in cases])
    values = as_floats(X)
    if values.ndim not in (2, 3):
        raise UserError(f"X has the shape {values.shape}. Reshape your data. {_SHAPES}")
    return from_array(values if values.ndim == 3 else values[:, np.newaxis])


def as_floats(values: Any) -> Floats:
    """Return any real numbers as an array of floats, with NaN where they are masked."""
    try:
        if not np.iscomplexobj(values):
            return np.asarray(np.ma.filled(np.asanyarray(values, dtype=np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise UserError(f"The values must be numbers: {error}.") from error
    raise UserError("Complex data not supported. Give its two parts as channels.")


def with_orientation_checked(dataset: Dataset, remedy: str) -> Dataset:
    """Note that an array may be (cases, time, channels), or ask about it if it plainly is.

    `remedy` tells the user how to turn it.
    """
    _, channels, length = dataset.values.shape
    if channels <= length or (channels < 16 and length > 1):
        return dataset
    some = np.nan_to_num(dataset.values[:50])
    smooth = np.mean(np.diff(some, axis=1) ** 2) < np.mean(np.var(some, axis=1))
    doubt = (
        f"The shape {dataset.values.shape} is read as {counted(channels, 'channel')} of "
        f"{counted(length, 'point')}. If time comes before channels, {remedy}."
    )
    if length == 1 or (channels >= 4 * length and length <= 16 and smooth):
        raise Rivals(doubt, [Answer("", {"layout": way}) for way in ("transposed", "wide")])
    return dataset.noting(Loss(doubt))


def is_frame(source: Any) -> bool:
    """Return whether this is a table of pandas, polars or Arrow, without importing any of them."""
    if (frames := sys.modules.get("pandas.core.frame")) and isinstance(source, frames.DataFrame):
        return True
    return hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema")


def one_for_each_case(values: Any, cases: int, name: str, *, gaps: bool = False) -> Array:
    """Return labels or groups as an array that keeps their type and value.

    With `gaps`, a missing number becomes NaN.
    """
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape != (cases,):
        raise UserError(f"There are {counted(cases, 'case')}, but {name} has shape {array.shape}.")
    # numpy would turn the 1 of [1, "a"] into text.
    items = values if isinstance(values, list | tuple) and np.ndim(values) == 1 else array.tolist()
    if gaps and any(map(_is_missing, items)) and not any(isinstance(item, str) for item in items):
        return np.array([math.nan if _is_missing(item) else item for item in items])
    for number, item in enumerate(items, 1):
        if _is_missing(item):
            raise UserError(f"Case {number} has {item!r} in {name}. Fill it in, or drop the case.")
    if len({isinstance(item, str) for item in items}) > 1:
        raise UserError(f"There are both text and numbers in {name}. Use one kind.")
    if array.dtype == object:
        array = np.array(items)
        if array.dtype == object or array.ndim != 1:
            raise UserError(f"Unknown label type in {name}. Use text, integers or booleans.")
    return array


def covariates_from_python(
    covariates: Any, cases: int, names: Collection[str] = ()
) -> dict[str, Array]:
    """Convert a DataFrame, a dict of columns or a 2-D array to columns of floats or of text.

    An array's columns take the `names` of a model's covariates, if there are as many.
    """
    if hasattr(covariates, "items"):
        pairs = covariates.items()
    elif is_frame(covariates):
        pairs = ((name, covariates[name]) for name in column_names(covariates))
    else:
        columns = np.atleast_2d(np.asarray(covariates, dtype=object).T)
        numbered = [f"covariate {number + 1}" for number in range(len(columns))]
        pairs = zip(names if len(names) == len(columns) else numbered, columns, strict=True)
    converted = {}
    for name, column in pairs:
        items = np.asarray(column, dtype=object)
        if items.shape != (cases,):
            raise UserError(
                f"There are {counted(cases, 'case')}, but the covariate {name!r} has the shape "
                f"{items.shape}."
            )
        if any(isinstance(item, str) for item in items):
            converted[str(name)] = np.array(["" if _is_missing(x) else str(x) for x in items])
        else:
            converted[str(name)] = np.array([np.nan if _is_missing(x) else x for x in items], float)
    return converted


def column_names(table: Any) -> tuple[str, ...]:
    """Return the names of the columns in a table of pandas, polars or Arrow."""
    return tuple(map(str, getattr(table, "column_names", None) or table.columns))


def _is_missing(item: Any) -> bool:
    if isinstance(item, float):
        return not math.isfinite(item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")


def targets_from_python(y: Any, cases: int, task: TaskName | None) -> tuple[Array, TaskName]:
    """Return targets that keep their type, and their task. Fractions imply regression."""
    if np.ndim(y) == 2 and np.shape(y)[1] > 1 and task != "classification":
        columns = np.asarray(y).T
        each = [one_for_each_case(column, cases, "y", gaps=True) for column in columns]
        return np.column_stack(each), "regression"
    labels = one_for_each_case(y, cases, "y", gaps=True)
    fractions = labels.dtype.kind == "f" and bool(np.any(labels % 1 > 0))
    if task == "regression" or (task is None and fractions):
        return labels, "regression"
    if fractions:
        raise UserError("Unknown label type: y is continuous, which calls for regression.")
    return one_for_each_case(y, cases, "y"), "classification"
