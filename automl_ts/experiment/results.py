"""Tables of results, joined into one score per data set and method, with no gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from automl_ts.arrays import Floats
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, unknown
from automl_ts.experiment import ranks, scores


@dataclass(frozen=True)
class Results:
    """What is compared.

    Attributes:
        values: (data sets, methods), averaged over seeds.
        tolerances: for each method, how far rounding may have moved its values.
        classes: the data sets' numbers of classes, where known.
        left_out: each data set that does not count, with the methods that have no result on it.
        notes: whatever was left out or renamed, in words.
    """

    metric: str
    datasets: list[str]
    methods: list[str]
    values: Floats
    tolerances: Floats
    classes: Mapping[str, int]
    left_out: Mapping[str, list[str]]
    notes: list[str]

    @property
    def higher_is_better(self) -> bool:
        return self.metric in scores.SHARES

    @property
    def is_relative(self) -> bool:
        """Whether the values have units, so that means are geometric and margins are ratios."""
        return self.metric in scores.ERRORS

    @property
    def means(self) -> Floats:
        """Each method's."""
        if self.is_relative:
            return np.asarray(np.exp(self._logarithms.mean(axis=0)))
        return np.asarray(self.values.mean(axis=0))

    @cached_property
    def margins(self) -> Floats:
        """[d, a, b] is how much better method a is than b on data set d; 0 is a tie."""
        if self.is_relative:
            return ranks.margins(-self._logarithms, np.full(len(self.methods), scores.EXACT))
        merits = self.values if self.higher_is_better else -self.values
        return ranks.margins(merits, self.tolerances)

    @property
    def _logarithms(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.values, np.finfo(float).tiny)))


def read_results(
    paths: Sequence[Path],
    metric: str | None,
    methods: Sequence[str],
    classes: Path | None,
    skip_failed: bool = False,
) -> Results:
    """A data set counts only if every method has a result on it. The others are named."""
    files = [path / "results.csv" if path.is_dir() else path for path in paths]
    metric = metric or min(map(scores.default_metric, files), default="accuracy")
    if metric not in scores.SHARES + scores.COSTS:
        raise unknown("metric", metric, scores.SHARES + scores.COSTS)
    tables = [scores.read_scores(file, metric) for file in files]
    runs = _runs([score for table in tables for score in table.scores])
    notes = [note for table in tables for note in table.notes]
    runs, renamed = _told_apart(runs)
    chosen = _chosen(runs["method"].unique().tolist(), methods, renamed)
    runs = _without_repeats(runs[runs["method"].isin(chosen)])
    notes += [
        f"{name} differs between the tables, so each keeps its own: {', '.join(parts)}."
        for name, parts in renamed.items()
        if set(parts) & set(chosen)
    ]
    if not skip_failed:
        runs, penalties = _with_failures_scored(runs, metric)
        notes += penalties
    notes += _failures(runs)

    means = runs.groupby(["dataset", "method"])["value"].mean().unstack()
    means = means.reindex(index=runs["dataset"].unique(), columns=chosen)
    if empty := means.columns[means.isna().all()].tolist():
        notes.append(f"Left out, with no result at all: {listed(empty)}.")
    means = means.drop(columns=empty)
    complete = means.dropna()
    _check_comparable(means, notes)
    gaps = means.isna().drop(index=complete.index)
    left_out = {name: row.index[row].tolist() for name, row in gaps.iterrows()}
    known = [table.classes for table in tables]
    known += [scores.read_class_counts(classes)] if classes else []
    counts = {name.lower(): count for some in known for name, count in some.items()}
    return Results(
        metric=metric,
        datasets=complete.index.tolist(),
        methods=complete.columns.tolist(),
        values=complete.to_numpy(),
        tolerances=runs.groupby("method")["tolerance"].max()[complete.columns].to_numpy(),
        classes={name: counts[name.lower()] for name in complete.index if name.lower() in counts},
        left_out=left_out,
        notes=notes + _gaps(left_out),
    )


def _runs(found: list[scores.Score]) -> pd.DataFrame:
    if not found:
        raise UserError("There are no results to compare.")
    runs = pd.DataFrame(map(vars, found))
    runs["dataset"] = runs.groupby(runs["dataset"].str.lower())["dataset"].transform("first")
    return runs


def _told_apart(runs: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Where two sources disagree on a method, they mean two methods, each named by its source."""
    by_source = runs.groupby(["method", "dataset", "source"])["value"].mean()
    spread = by_source.groupby(["method", "dataset"]).agg(["min", "max"])
    clashes = spread.index[spread["max"] - spread["min"] > scores.EXACT].unique("method")
    qualified = runs["method"] + " (" + runs["source"] + ")"
    renamed = {name: qualified[runs["method"] == name].unique().tolist() for name in clashes}
    return runs.assign(
        method=qualified.where(runs["method"].isin(clashes), runs["method"])
    ), renamed


def _chosen(known: list[str], wanted: Sequence[str], renamed: dict[str, list[str]]) -> list[str]:
    names = [part for name in wanted for part in renamed.get(name, [name])]
    for name in names:
        if name not in known:
            raise unknown("method", name, known)
    return list(dict.fromkeys(names)) or known


def _without_repeats(runs: pd.DataFrame) -> pd.DataFrame:
    """A run that is listed twice counts once; with two different results, it is a mistake."""
    run = ["source", "method", "dataset", "seed"]
    runs = runs.drop_duplicates([*run, "value"])
    scored = runs.dropna(subset="value")
    for source, method, dataset, seed in scored.loc[scored.duplicated(run), run].head(1).to_numpy():
        raise UserError(
            f"{source} has two different results of {method} on {dataset}"
            f"{f' with seed {seed}' if seed else ''}. "
            "Give repeats their own seeds, and other studies or files their own names."
        )
    return runs


def _with_failures_scored(runs: pd.DataFrame, metric: str) -> tuple[pd.DataFrame, list[str]]:
    """A failed run is worse than any that ended, unless none on its data set did."""
    worst = runs.groupby("dataset")["value"].transform("max")
    has_failed = runs["value"].isna() & (runs["status"] == "failed") & worst.notna()
    is_share = metric in scores.SHARES
    notes = [
        f"Counted as {'0' if is_share else 'twice the worst result'} for {method}: "
        f"{counted(len(group), 'failed run')}, "
        f"on {listed(group['dataset'].unique(), most=len(group))}."
        for method, group in runs[has_failed].groupby("method")
    ]
    return runs.assign(value=runs["value"].mask(has_failed, 0.0 if is_share else 2 * worst)), notes


def _failures(runs: pd.DataFrame) -> list[str]:
    failed = runs[runs["value"].isna() & (runs["status"] != "")]
    return [
        f"Not in the means of {method}: {counted(len(group), f'{status} run')}, "
        f"on {listed(group['dataset'].unique(), most=len(group))}."
        for (method, status), group in failed.groupby(["method", "status"])
    ]


def _check_comparable(means: pd.DataFrame, notes: list[str]) -> None:
    if means.shape[1] < 2:
        only = f"only {means.columns[0]} has" if means.shape[1] else "none has"
        raise UserError(" ".join([f"A comparison needs two methods, but {only} results.", *notes]))
    if means.dropna().empty:
        counts = means.count().nsmallest(6)
        fewest = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise UserError(
            f"No data set has a result from every method. Of {len(means)}, {fewest}. "
            "Choose methods that share data sets, with --methods."
        )


def _gaps(left_out: Mapping[str, list[str]]) -> list[str]:
    by_methods: dict[tuple[str, ...], list[str]] = {}
    for dataset, methods in left_out.items():
        by_methods.setdefault(tuple(methods), []).append(dataset)
    return [
        f"Left out {counted(len(datasets), 'data set')} with no result from {listed(methods)}: "
        f"{listed(datasets)}."
        for methods, datasets in by_methods.items()
    ]
