"""The way in: any file or Python object becomes a Dataset."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.archives import is_ucr, read_arff, read_ts, read_ucr
from automl_ts.data.dataset import Dataset
from automl_ts.data.files import contents, split_name
from automl_ts.data.groups import with_bound_ids
from automl_ts.data.labels import one_for_each_case, unify_spellings
from automl_ts.data.numpy_files import is_numpy, read_numpy, read_numpy_labels
from automl_ts.data.options import Options
from automl_ts.data.roles import TaskName
from automl_ts.data.series import from_python, settle_lengths
from automl_ts.data.stream import Stream
from automl_ts.data.targets import implied_task, other_reading, with_targets_only, with_task
from automl_ts.errors import UserError


def read(
    source: Any,
    *,
    label: str | None = None,
    id: str | None = None,
    time: str | None = None,
    group: str | None = None,
    channels: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    labels: Any = None,
    layout: str | None = None,
    task: TaskName | None = None,
) -> Any:
    """Read a file, a folder of recordings or a DataFrame. Roles left out are inferred.

    Args:
        source: a path or a DataFrame.
        label: the column of classes.
        id: the column that names each case.
        time: the column that orders a case's rows, in a long or transposed table.
        group: the column whose values keep cases in one fold, or "none".
        channels: the columns that hold the signal, as names or comma-separated text.
        ignore: columns to leave out, in the same form.
        labels: a separate table of ids and labels, as a path or a DataFrame.
    """
    options = Options(label, id, time, group, channels, ignore, labels, layout, task)
    dataset: Any = read_source(source, options)
    if isinstance(dataset, Stream):
        return dataset
    dataset = replace(dataset, roles=replace(dataset.roles, ungrouped=options.ungrouped))
    dataset = with_bound_ids(settle_lengths(dataset))
    if task is None and dataset.task == "regression":
        task = "regression"
    elif task is None and dataset.labels is not None and dataset.roles.layout != "archive":
        task = implied_task(dataset.classes.tolist(), len(dataset))
    dataset = with_targets_only(with_task(dataset, task))
    if options.task is None:
        dataset = dataset.noting(*other_reading(dataset.classes))
    given_in_python = is_frame(source if labels is None else labels)
    return dataset if given_in_python else unify_spellings(dataset)


def as_dataset(X: Any, y: Any = None, groups: Any = None, task: TaskName | None = None) -> Dataset:
    """A Dataset from a 2-D or 3-D array, a list of unequal arrays, a DataFrame or a Dataset."""
    dataset = X if isinstance(X, Dataset) else settle_lengths(from_object(X, Options()))
    by_id = is_frame(X) and dataset.roles.layout != "wide"
    if y is not None:
        dataset = replace(
            dataset, labels=_for_cases(y, dataset, "y", by_id, task != "classification")
        )
    if groups is not None:
        dataset = replace(dataset, groups=_for_cases(groups, dataset, "groups", by_id, False))
    if isinstance(X, Dataset) and y is None and groups is None and task in (None, X.task):
        return X
    if y is not None:
        dataset = replace(dataset, task="classification")
    return with_targets_only(with_task(with_bound_ids(dataset), task))


def _for_cases(values: Any, dataset: Dataset, name: str, by_id: bool, gaps: bool) -> Array:
    """Where rows are not cases, position would attach labels to the wrong ones."""
    if by_id:
        keyed = (
            {str(key): value for key, value in values.items()} if hasattr(values, "items") else {}
        )
        if not keyed.keys() >= set(dataset.ids.tolist()):
            raise UserError(
                f"The rows of X are not cases (its layout is {dataset.roles.layout}), so {name} "
                "must be a dict or a Series keyed by case id. Or use read(X, label=...)."
            )
        values = [keyed[key] for key in dataset.ids.tolist()]
    return one_for_each_case(
        values,
        len(dataset),
        name,
        gaps=gaps and name == "y" and np.asarray(values).dtype.kind == "f",
    )


def is_frame(source: Any) -> bool:
    """Whether this is a DataFrame, found without importing pandas."""
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def from_object(X: Any, options: Options) -> Dataset:
    """The cases in a Python object, with any padding still in place."""
    if isinstance(X, str | os.PathLike):
        raise UserError(f"X is a path. Pass automl_ts.read({os.fspath(X)!r}) instead.")
    return read_source(X, options) if is_frame(X) else from_python(X)


def read_source(source: Any, options: Options) -> Dataset:
    """The cases in a file, folder or DataFrame, with any padding still in place."""
    if is_frame(source):
        from automl_ts.data.tables import read_frame

        return read_frame(source, options)
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"read takes a path or a DataFrame, not {type(source).__name__}.")
    path = Path(source)
    try:
        if not path.is_dir():
            return _read_file(path, options)
        from automl_ts.data.tables import read_folder

        return read_folder(path, options)
    except UserError as error:
        raise in_source(source, error) from error


def in_source(source: Any, error: UserError) -> UserError:
    """The same error, with the name of the file that it is about."""
    return UserError(str(error) if is_frame(source) else f"{source}: {error}")


def _read_file(path: Path, options: Options) -> Dataset:
    content = contents(path)
    if isinstance(content, bytes):
        if is_numpy(content):
            return _without_columns(read_numpy(content), options)
    else:
        suffix, start = split_name(path)[1], content[:100_000].lower()
        if suffix == ".arff" or re.search(r"^@relation\s", start, re.MULTILINE):
            return _without_columns(read_arff(content), options)
        if suffix == ".ts" or re.search(r"^@problemname\s", start, re.MULTILINE):
            return _without_columns(read_ts(content, options), options)
        had_columns = options.learnt and options.learnt.layout not in ("array", "archive")
        if not (options.given or had_columns) and is_ucr(content):
            return read_ucr(content, options)
    from automl_ts.data.tables import from_content, read_table

    table = from_content(content, options.learnt)
    del content  # It is as large as the array that is about to be built.
    return read_table(table, options, split_name(path)[0])


def _without_columns(dataset: Dataset, options: Options) -> Dataset:
    """Apply the options to a format that names no columns: only a label table can bring some."""
    if options.ungrouped:
        dataset = replace(dataset, groups=None)
    if isinstance(options.labels, str | os.PathLike) and str(options.labels).endswith(".npy"):
        try:
            return replace(dataset, labels=read_numpy_labels(Path(options.labels), len(dataset)))
        except UserError as error:
            raise in_source(options.labels, error) from error
    if options.labels is not None:
        from automl_ts.data.tables import add_label_table

        return add_label_table(dataset, options)
    if options.given:
        raise UserError(f"This format has no named columns, so {options.given[0]} does not apply.")
    return dataset
