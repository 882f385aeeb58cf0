"""The scores in one table of results: tidy (a row per run) or wide (a column per method)."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Floats
from automl_ts.data.files import contents
from automl_ts.data.labels import folded
from automl_ts.data.sources import in_source
from automl_ts.data.tables import from_content
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.vocabulary import name_key
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

SHARES = ("accuracy", "balanced_accuracy")
"""Metrics from 0 to 1, where higher is better."""
ERRORS = ("rmse", "mae")
"""Costs in each data set's own units, of which only ratios can be compared."""
COSTS = (*ERRORS, "log_loss", "variables", "fit_seconds", "predict_seconds")
"""Metrics from 0 up, where lower is better."""
EXACT = 1e-6

_DATASET = ("dataset", "datasets", "dataset_name", "name", "problem")
_METHOD = ("arm", "method")
_CLASSES = ("class", "classes", "n_classes")
_SEED = ("seed", "resample", "fold")
_OTHERS = ("id", "type", "train", "test", "length", "channels")
_UNNAMED = re.compile(r"unnamed:? \d+", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((mean|average|avg|median|std|total|accuracy|wins?|ranks?|ar|gr|mpce)(\W+|$))+", re.IGNORECASE
)


@dataclass(frozen=True)
class Score:
    """One result, or with NaN as its `value`, one run that gave none.

    Attributes:
        source: the study, or else the file's name.
        status: why a run has no value. Empty for a gap in a wide table, where nothing was run.
        tolerance: how far rounding may have moved the value.
    """

    source: str
    method: str
    dataset: str
    value: float
    seed: str = ""
    status: str = ""
    tolerance: float = EXACT


@dataclass(frozen=True)
class Reported:
    """What one file holds.

    Attributes:
        classes: the data sets' numbers of classes, if it gives them.
        notes: what was skipped, in words.
    """

    scores: list[Score]
    classes: dict[str, int]
    notes: list[str]


def read_scores(path: Path, metric: str) -> Reported:
    with _opened(path) as table:
        if _find(table, *_METHOD) and _find(table, *_DATASET):
            scores = _tidy_scores(table, metric, path)
        else:
            table = _without_remarks(table)
            scores = _wide_scores(table, metric, path)
        return Reported(scores, _class_counts(table), [f"{path}: {note}" for note in table.notes])


def default_metric(path: Path) -> str:
    """RMSE if the file has that and no accuracy, or is named for it; otherwise accuracy."""
    with _opened(path) as table:
        accuracy, rmse = (any(_texts(table, name)) for name in ("accuracy", "rmse"))
        return "rmse" if not accuracy and (rmse or "rmse" in path.name.lower()) else "accuracy"


def read_class_counts(path: Path) -> dict[str, int]:
    with _opened(path) as table:
        if not (counts := _class_counts(table)):
            raise UserError("It has no column 'classes' with each data set's number of them.")
        return counts


@contextmanager
def _opened(path: Path) -> Iterator[Table]:
    """A file's table without its summary rows, such as "Mean". Errors get the file's name."""
    try:
        table = from_content(contents(path), one_header=True)
        datasets = _datasets(table)
        if not datasets.is_discrete:
            raise UserError(
                f"Column {datasets.name!r} should name the data sets, but it holds fractions. "
                "Give the names a column 'dataset', and every column a header."
            )
        names = datasets.texts()
        summing = np.array([bool(_SUMMARY.fullmatch(name)) for name in names])
        if summing.all():
            raise UserError(f"It has only summary rows: {listed(names)}.")
        if summing.any():
            note = f"Skipped as summary rows: {listed(names[summing])}."
            table = table.take(np.flatnonzero(~summing)).noting(note)
        yield table
    except UserError as error:
        raise in_source(path, error) from error


def _tidy_scores(table: Table, metric: str, path: Path) -> list[Score]:
    if (column := _find(table, metric)) is None:
        raise UserError(f"It has no column {metric!r}.")
    statuses = [folded(status) or "complete" for status in _texts(table, "status")]
    complete = np.flatnonzero([status == "complete" for status in statuses])
    values = np.full(len(table), np.nan)
    if len(complete):
        values[complete] = _values(column.take(complete), metric)
    rows = zip(
        [study or path.stem for study in _texts(table, "study")],
        _names(_find(table, *_METHOD) or table.columns[0]),
        _names(_datasets(table)),
        values,
        _texts(table, *_SEED),
        ["blank" if status == "complete" else status for status in statuses],
        strict=True,
    )
    return [Score(*row) for row in rows]


def _without_remarks(table: Table) -> Table:
    """A column of words with no digit among them holds no method's results."""
    remarks = [
        column
        for column in table.without([_datasets(table), _find(table, *_SEED)]).columns
        if column.sample and not re.search(r"\d", "".join(column.encoded[1]))
    ]
    if not remarks:
        return table
    note = f"Skipped as columns of text: {listed(column.name for column in remarks)}."
    return table.without(remarks).noting(note)


def _wide_scores(table: Table, metric: str, path: Path) -> list[Score]:
    if metric != "accuracy" and metric not in path.name.lower():
        raise UserError(
            "It does not say what it measures, so it is read as accuracy. "
            f"If it holds {metric}, put that in the file's name."
        )
    datasets, seeded = _datasets(table), _find(table, *_SEED)
    runs = list(zip(_names(datasets), _texts(table, *_SEED), strict=True))
    others = [column for column in table.columns if _is_named(column, *_CLASSES, *_OTHERS)]
    scores = []
    for column in table.without([datasets, seeded, *others]).columns:
        if _UNNAMED.fullmatch(column.name):
            # Before the data sets' names, it is the row numbers that pandas and R write.
            if column.distinct and table.columns.index(column) > table.columns.index(datasets):
                row = int((column.texts() != "").argmax())
                raise column.error(row, "there is a result, but no method's name above it.")
            continue
        values = _values(column, metric)
        status, tolerance = "blank" if seeded else "", _tolerance(values)
        scores += [
            Score(path.stem, _one_line(column.name), dataset, value, seed, status, tolerance)
            for (dataset, seed), value in zip(runs, values, strict=True)
        ]
    return scores


def _class_counts(table: Table) -> dict[str, int]:
    if (column := _find(table, *_CLASSES)) is None:
        return {}
    counts = column.numbers()
    if (wrong := (counts < 1) | (counts % 1 > 0)).any():
        row = int(wrong.argmax())
        raise column.error(row, f"{counts[row]:g} is not a number of classes.")
    named = zip(_names(_datasets(table)), counts, strict=True)
    return {name: int(count) for name, count in named if not np.isnan(count)}


def _is_named(column: Column, *names: str) -> bool:
    return name_key(column.name) in map(name_key, names)


def _find(table: Table, *names: str) -> Column | None:
    """The first column with one of these names."""
    return next((column for column in table.columns if _is_named(column, *names)), None)


def _datasets(table: Table) -> Column:
    return _find(table, *_DATASET) or table.columns[0]


def _texts(table: Table, *names: str) -> list[str]:
    """The cells of an optional column."""
    column = _find(table, *names)
    return column.texts().tolist() if column else [""] * len(table)


def _names(column: Column) -> list[str]:
    column.require_filled("name")
    return [_one_line(name) for name in column.texts().tolist()]


def _one_line(name: str) -> str:
    return " ".join(name.split())


def _values(column: Column, metric: str) -> Floats:
    """A column's numbers. Shares are percentages if they say so, or if most are above 1."""
    texts = column.texts()
    values = replace(column, cells=pa.array(np.char.rstrip(texts, "%"))).numbers()
    percent = np.char.endswith(texts, "%")
    bare = values[~percent & ~np.isnan(values)]
    if metric in SHARES and len(bare) and np.median(bare) > 1:
        percent[:] = True
    values = np.where(percent, values / 100, values)
    if (wrong := (values < 0) | ((values > 1) & (metric in SHARES))).any():
        row = int(wrong.argmax())
        raise column.error(row, f"{str(texts[row])!r} is out of range for {metric}.")
    return values


def _tolerance(values: Floats) -> float:
    """Half of the last digit printed. Short numbers such as 0.9 are taken to have three."""
    for digits in (3, 4, 5):
        if not np.any(np.abs(values - values.round(digits)) >= 1e-12):
            return 0.5 * 10.0**-digits
    return EXACT
