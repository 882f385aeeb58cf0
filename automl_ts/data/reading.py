"""The way in: any file or Python object becomes a Dataset."""

import io
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.data.archives import read_arff, read_ts, read_ucr
from automl_ts.data.dataset import Dataset
from automl_ts.data.files import contents, split_name
from automl_ts.data.labels import one_for_each_case, unify_spellings
from automl_ts.data.options import Options
from automl_ts.data.series import from_python, settle_lengths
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
) -> Dataset:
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
    options = Options(label, id, time, group, channels, ignore, labels)
    dataset = settle_lengths(read_source(source, options))
    return dataset if is_frame(source) and labels is None else unify_spellings(dataset)


def as_dataset(X: Any, y: Any = None, groups: Any = None) -> Dataset:
    """A Dataset from a 2-D or 3-D array, a list of unequal arrays, a DataFrame or a Dataset."""
    dataset = X if isinstance(X, Dataset) else settle_lengths(from_object(X, Options()))
    if y is not None:
        dataset = replace(dataset, labels=one_for_each_case(y, len(dataset), "y"))
    if groups is not None:
        dataset = replace(dataset, groups=one_for_each_case(groups, len(dataset), "groups"))
    return dataset


def is_frame(source: Any) -> bool:
    """Whether this is a DataFrame, found without importing pandas."""
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def from_object(X: Any, options: Options) -> Dataset:
    """The cases in a Python object, with any padding still in place."""
    if isinstance(X, str | os.PathLike):
        raise UserError(f"X is a path. Pass automl_ts.read({os.fspath(X)!r}) instead.")
    return from_python(X)


def read_source(source: Any, options: Options) -> Dataset:
    """The cases in a source, with any padding still in place. Errors name the file."""
    path = Path(source)
    try:
        return _read_file(path, options)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _read_file(path: Path, options: Options) -> Dataset:
    raw = contents(path)
    suffix = split_name(path)[1]
    if suffix == ".ts":
        return read_ts(raw, options)
    if suffix == ".arff":
        return read_arff(raw, options)
    if suffix != ".csv":
        return read_ucr(raw, options)
    import pandas as pd

    label = options.learnt.label if options.learnt else options.label or "label"
    frame = pd.read_csv(io.BytesIO(raw), dtype={label: str})
    dataset = from_python(frame.select_dtypes("number").to_numpy())
    labels = frame[label].to_numpy(str) if label in frame else None
    return replace(dataset, labels=labels, roles=replace(dataset.roles, label=label))
