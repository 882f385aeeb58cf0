"""Reads tables of results, and joins them into one score for each data set and method.

A table is either tidy, with a row for each run, or wide, with a column for each method.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from automl_ts.arrays import Floats, Ints
from automl_ts.data.labels import folded
from automl_ts.data.parsing import read_table
from automl_ts.data.table import Column, Table
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, unknown
from automl_ts.validation.class_metrics import Share
from automl_ts.validation.regression import Error
from automl_ts.validation.scoring import METRICS, check_metric

_SHARES = {name for name, metric in METRICS.items() if isinstance(metric, Share)}
"""Metrics that lie between 0 and 1, and so may be given as percentages."""
_ERRORS = {name for name, metric in METRICS.items() if isinstance(metric, Error)}
"""Metrics in each data set's own units, of which only ratios can be compared."""
_COSTS = {"variables", "fit_seconds", "predict_seconds"} | {
    name for name, metric in METRICS.items() if not metric.higher_is_better
}
"""Metrics for which lower is better. For any other, higher is better."""
_EXACT = 1e-6

_DATASET = ("dataset", "datasets", "dataset_name", "name", "problem")
_METHOD = ("arm", "method")
_CLASSES = ("class", "classes", "n_classes")
_SEED = ("seed", "resample", "fold")
_IGNORED = ("id", "type", "train", "test", "length", "channels")
_UNNAMED = re.compile(r"unnamed:? \d+", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((mean|average|avg|median|std|total|accuracy|wins?|ranks?|ar|gr|mpce)(\W+|$))+", re.IGNORECASE
)


@dataclass(frozen=True)
class Results:
    """The scores that are compared. Each array is (data sets, methods).

    Attributes:
        metric: what the scores measure.
        datasets, methods: the names of the rows and of the columns.
        values: the mean score of the runs that completed, or NaN if every run failed.
        deviations: the standard deviation of those runs, or NaN if there are fewer than two.
        failures: the number of failed runs that count against the method.
        failed_shares: those failed runs as a share of the method's runs on that data set.
        tolerances: for each method, how far rounding may have moved its values.
        classes: each data set's number of classes, where that is known.
        left_out: each data set that does not count, with the methods that lack a result on it.
        notes: sentences on whatever failed, was left out or was renamed.
    """

    metric: str
    datasets: list[str]
    methods: list[str]
    values: Floats
    deviations: Floats
    failures: Ints
    failed_shares: Floats
    tolerances: Floats
    classes: Mapping[str, int]
    left_out: Mapping[str, list[str]]
    notes: list[str]

    @property
    def higher_is_better(self) -> bool:
        return self.metric not in _COSTS

    @property
    def is_relative(self) -> bool:
        """Whether the values have units, so that means are geometric and margins are ratios."""
        return self.metric in _ERRORS

    @cached_property
    def margins(self) -> Floats:
        """How much better method a is than b on data set d, at [d, a, b]. A tie is 0.

        A method with a larger share of failed runs loses, by more than any measured margin.
        """
        merits = self._on_scale(self.values) * (1 if self.higher_is_better else -1)
        # Rounding keeps equal margins equal, which Wilcoxon's test must rank as such.
        gaps = np.round(merits[:, :, None] - merits[:, None, :], 12)
        ties = _EXACT if self.is_relative else np.maximum.outer(self.tolerances, self.tolerances)
        gaps = np.where(np.abs(gaps) > ties, gaps, 0.0)
        sounder = np.sign(self.failed_shares[:, None, :] - self.failed_shares[:, :, None])
        return np.where(sounder, sounder * (np.abs(gaps).max() + 1), gaps)

    def means(self, values: Floats) -> list[float | None]:
        """Average each column over the data sets on which every method has a measured value."""
        measured = self._on_scale(values[~np.isnan(self.values).any(axis=1)])
        if not len(measured):
            return [None] * len(self.methods)
        means = measured.mean(axis=0)
        return list((np.exp(means) if self.is_relative else means).tolist())

    def _on_scale(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, np.finfo(float).tiny)) if self.is_relative else values


def read_results(
    paths: Sequence[Path],
    metric: str | None,
    methods: Sequence[str],
    classes: Path | None,
    skip_failed: bool,
) -> Results:
    """Join the tables. A data set counts only if every method was run on it."""
    files = [path / "results.csv" if path.is_dir() else path for path in paths]
    if not files:
        raise UserError("There are no results to compare.")
    metric = metric or _default_metric(files)
    if metric not in _COSTS:
        check_metric(metric)
    notes: list[str] = []
    runs = pd.concat([_read_runs(file, metric, notes) for file in files], ignore_index=True)
    runs["dataset"] = runs.groupby(runs["dataset"].str.lower())["dataset"].transform("first")
    counts = _read_class_counts([*files, *filter(None, [classes])], required=classes)
    runs, chosen = _choose_methods(runs, methods, notes)
    runs = _without_repeats(runs)

    is_scored = runs["value"].notna()
    # Where every method failed, the fault is the data set's.
    can_succeed = is_scored.groupby(runs["dataset"]).transform("any")
    runs["failed"] = (runs["status"] == "failed") & can_succeed & (not skip_failed)
    notes += _describe_unscored(runs[~is_scored & (runs["status"] != "")])
    cells = (
        runs[is_scored | runs["failed"]]
        .groupby(["dataset", "method"])
        .agg(
            values=("value", "mean"),
            deviations=("value", "std"),
            failures=("failed", "sum"),
            failed_shares=("failed", "mean"),
        )
    )

    def grid(column: str, datasets: Sequence[str]) -> pd.DataFrame:
        return cells[column].unstack().reindex(index=datasets, columns=chosen)

    ran = grid("failures", runs["dataset"].unique()).notna()
    if empty := ran.columns[~ran.any()].tolist():
        notes.append(f"Left out, with no result at all: {listed(empty)}.")
    ran = ran.drop(columns=empty)
    _check_comparable(ran, notes)
    chosen, datasets = ran.columns.tolist(), ran.index[ran.all(axis=1)].tolist()
    left_out = {name: row.index[~row].tolist() for name, row in ran.drop(datasets).iterrows()}
    notes += _describe_gaps(left_out)
    if partial := int(grid("values", datasets).isna().any(axis=1).sum()):
        notes.append(f"The means leave out {counted(partial, 'data set')} where a method failed.")
    return Results(
        metric=metric,
        datasets=datasets,
        methods=chosen,
        **{column: grid(column, datasets).to_numpy() for column in cells},
        tolerances=runs.groupby("method")["tolerance"].max()[chosen].to_numpy(),
        classes={name: counts[name.lower()] for name in datasets if name.lower() in counts},
        left_out=left_out,
        notes=notes,
    )


def _choose_methods(
    runs: pd.DataFrame, wanted: Sequence[str], notes: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Keep the wanted methods. One on which two sources disagree becomes one for each source."""
    for name, own in runs.groupby("method", sort=False):
        means = own.groupby(["dataset", "source"])["value"].mean().groupby("dataset")
        if (means.max() - means.min() > _EXACT).any():
            runs.loc[own.index, "method"] = renamed = name + " (" + own["source"] + ")"
            parts = renamed.unique().tolist()
            wanted = [part for each in wanted for part in (parts if each == name else [each])]
            if not wanted or set(parts) & set(wanted):
                notes.append(f"{name} differs between the tables, so it becomes {listed(parts)}.")
    known = runs["method"].unique().tolist()
    for name in wanted:
        if name not in known:
            raise unknown("method", name, known)
    chosen = list(dict.fromkeys(wanted)) or known
    return runs[runs["method"].isin(chosen)], chosen


def _without_repeats(runs: pd.DataFrame) -> pd.DataFrame:
    """Count a run that is listed twice once, and refuse one that has two different results."""
    run = ["source", "method", "dataset", "seed"]
    runs = runs.drop_duplicates([*run, "value"]).copy()
    scored = runs.dropna(subset="value")
    for source, method, dataset, seed in scored.loc[scored.duplicated(run), run].to_numpy():
        raise UserError(
            f"{source} has two different results of {method} on {dataset}"
            f"{f' with seed {seed}' if seed else ''}. "
            "Give repeats their own seeds, and other benchmarks or files their own names."
        )
    return runs


def _describe_unscored(runs: pd.DataFrame) -> list[str]:
    return [
        f"{'Ranked last' if counts else 'Left out'} for {method}: "
        f"{counted(len(group), f'{status} run')}, "
        f"on {listed(group['dataset'].unique(), most=len(group))}."
        for (method, status, counts), group in runs.groupby(["method", "status", "failed"])
    ]


def _describe_gaps(left_out: Mapping[str, list[str]]) -> list[str]:
    lacking = pd.Series({dataset: listed(methods) for dataset, methods in left_out.items()})
    return [
        f"Left out {counted(len(datasets), 'data set')} with no result from {methods}: "
        f"{listed(datasets.index)}."
        for methods, datasets in lacking.groupby(lacking, sort=False)
    ]


def _check_comparable(ran: pd.DataFrame, notes: list[str]) -> None:
    if ran.shape[1] < 2:
        only = f"only {ran.columns[0]} has" if ran.shape[1] else "none has"
        raise UserError(" ".join([f"A comparison needs two methods, but {only} results.", *notes]))
    if not ran.all(axis=1).any():
        fewest = ", ".join(f"{name} has {n}" for name, n in ran.sum().nsmallest(6).items())
        raise UserError(
            f"No data set has a result from every method. Of {len(ran)}, {fewest}. "
            "Choose methods that share data sets, with --methods."
        )


@contextmanager
def _opened(path: Path) -> Iterator[Table]:
    """Open a file's table without its summary rows, such as "Mean". Errors name the file."""
    try:
        table = read_table(path)
        datasets = _dataset_column(table)
        if not datasets.is_discrete:
            raise UserError(
                f"Column {datasets.name!r} should name the data sets, but it holds fractions. "
                "Give the names a column 'dataset', and every column a header."
            )
        names = datasets.texts()
        is_summary = np.array([bool(_SUMMARY.fullmatch(name)) for name in names])
        if is_summary.all():
            raise UserError(f"It has only summary rows: {listed(names)}.")
        if is_summary.any():
            note = f"Skipped as summary rows: {listed(names[is_summary])}."
            table = table.take(np.flatnonzero(~is_summary)).noting(note)
        yield table
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _default_metric(files: Sequence[Path]) -> str:
    """Return the metric that the benchmarks chose their models by, or else accuracy or RMSE."""
    own, general = set(), set()
    for path in files:
        with _opened(path) as table:
            accuracy, rmse = (any(_texts(table, name)) for name in ("accuracy", "rmse"))
            is_rmse = not accuracy and (rmse or "rmse" in path.name.lower())
            general.add(usual := "rmse" if is_rmse else "accuracy")
            own |= set(filter(None, _texts(table, "metric"))) or {usual}
    return min(own if len(own) == 1 else general)


def _read_runs(path: Path, metric: str, notes: list[str]) -> pd.DataFrame:
    """Return a row for each run. One without a value has a `status`, unless it was never run."""
    with _opened(path) as table:
        notes += [f"{path}: {note}" for note in table.notes]
        runs = pd.DataFrame({"dataset": _names(_dataset_column(table))})
        runs = runs.assign(source=path.stem, seed=_texts(table, *_SEED))
        if (method := _find(table, *_METHOD)) and _find(table, *_DATASET):
            return _tidy_runs(table, runs.assign(method=_names(method)), metric)
        if metric != "accuracy" and metric not in path.name.lower():
            raise UserError(
                "It does not say what it measures, so it is read as accuracy. "
                f"If it holds {metric}, put that in the file's name."
            )
        columns, remarks = _method_columns(table)
        notes += [f"{path}: Skipped as columns of text: {listed(remarks)}."] if remarks else []
        runs["status"] = "blank" if _find(table, *_SEED) else ""
        named = ((" ".join(column.name.split()), _values(column, metric)) for column in columns)
        return pd.concat(runs.assign(method=n, value=v, tolerance=_rounding(v)) for n, v in named)


def _tidy_runs(table: Table, runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    if (column := _find(table, metric)) is None:
        raise UserError(f"It has no column {metric!r}.")
    statuses = np.array([folded(status) or "complete" for status in _texts(table, "status")])
    values = np.full(len(table), np.nan)
    if len(complete := np.flatnonzero(statuses == "complete")):
        values[complete] = _values(column.take(complete), metric)
    return runs.assign(
        source=[study or runs["source"][0] for study in _texts(table, "study")],
        value=values,
        status=np.where(statuses == "complete", "blank", statuses),
        tolerance=_EXACT,
    )


def _method_columns(table: Table) -> tuple[list[Column], list[str]]:
    """Return a wide table's columns of results, and the names of its columns of remarks."""
    datasets = _dataset_column(table)
    others = [table.find(name) for name in (*_SEED, *_CLASSES, *_IGNORED)]
    columns, remarks = [], []
    for column in table.without([datasets, *others]).columns:
        has_digits = bool(re.search(r"\d", "".join(column.texts())))
        if column.sample and not has_digits:
            remarks.append(column.name)
        elif not _UNNAMED.fullmatch(column.name):
            columns.append(column)
        # Before the data sets' names, an unnamed column is the row numbers that pandas and R write.
        elif has_digits and table.columns.index(column) > table.columns.index(datasets):
            row = int((column.texts() != "").argmax())
            raise column.error(row, "there is a result, but no method's name above it.")
    if not columns:
        raise UserError("It has no column of results.")
    return columns, remarks


def _read_class_counts(files: Sequence[Path], required: Path | None) -> dict[str, int]:
    """Return each data set's number of classes, by its name in lower case."""
    found: dict[str, int] = {}
    for path in files:
        with _opened(path) as table:
            if column := _find(table, *_CLASSES):
                counts = column.numbers()
                for row in np.flatnonzero((counts < 1) | (counts % 1 > 0)):
                    raise column.error(row, f"{counts[row]:g} is not a number of classes.")
                named = zip(_names(_dataset_column(table)), counts, strict=True)
                found |= {name.lower(): int(count) for name, count in named if count > 0}
            elif path == required:
                raise UserError("It has no column 'classes' with each data set's number of them.")
    return found


def _find(table: Table, *names: str) -> Column | None:
    return next(filter(None, map(table.find, names)), None)


def _dataset_column(table: Table) -> Column:
    return _find(table, *_DATASET) or table.columns[0]


def _texts(table: Table, *names: str) -> list[str]:
    """Return the cells of an optional column, which are all empty if the table lacks it."""
    column = _find(table, *names)
    return column.texts().tolist() if column else [""] * len(table)


def _names(column: Column) -> list[str]:
    column.require_filled("name")
    return [" ".join(name.split()) for name in column.texts().tolist()]


def _values(column: Column, metric: str) -> Floats:
    """Return a column's numbers. Shares are percentages if they say so, or if most exceed 1."""
    texts = column.texts()
    values = replace(column, cells=pa.array(np.char.rstrip(texts, "%"))).numbers()
    percent = np.char.endswith(texts, "%")
    bare = values[~percent & ~np.isnan(values)]
    if metric in _SHARES and len(bare) and np.median(bare) > 1:
        percent[:] = True
    values = np.where(percent, values / 100, values)
    is_wrong = (values < 0) & (metric in _SHARES | _COSTS) | (values > 1) & (metric in _SHARES)
    for row in np.flatnonzero(is_wrong):
        raise column.error(row, f"{str(texts[row])!r} is out of range for {metric}.")
    return values


def _rounding(values: Floats) -> float:
    """Return half of the last digit printed. Short numbers such as 0.9 are taken to have three."""
    for digits in (3, 4, 5):
        if not np.any(np.abs(values - values.round(digits)) >= 1e-12):
            return 0.5 * 10.0**-digits
    return _EXACT
