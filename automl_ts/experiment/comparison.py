"""Compares methods over data sets, from a benchmark's results and from published tables."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.errors import UserError
from automl_ts.experiment import ranks
from automl_ts.experiment.tables import Results, read_results

FEW_METHODS = 6


@dataclass(frozen=True)
class MethodStanding:
    """How one method did over all data sets.

    Attributes:
        method: its name.
        mean: its mean score, which is geometric for RMSE and MAE. Only measured scores count, on
            the data sets where every method has one. It is None if there is no such data set.
        wins: the number of data sets on which no method is better.
        sole_wins: the number on which every other method is worse.
        rank, geometric_rank: the arithmetic and the geometric mean of its ranks. 1 is the best.
        per_class_error: the mean of (1 - accuracy) / classes, or None without the class counts.
        failed_runs: the number of failed runs that lowered its ranks.
    """

    method: str
    mean: float | None
    wins: int
    sole_wins: int
    rank: float
    geometric_rank: float
    per_class_error: float | None
    failed_runs: int


@dataclass(frozen=True)
class Pair:
    """How the `first` of two methods did against the `second`.

    Attributes:
        wins, ties, losses: the numbers of data sets on which it is better, level and worse.
        difference: its mean minus the second's or, for RMSE and MAE, that as a share of the
            second's. It is None if they have no means.
        p_value: the p-value of Wilcoxon's two-sided signed-rank test.
        p_holm: that p-value, adjusted for the number of all pairs.
    """

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    difference: float | None
    p_value: float
    p_holm: float


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Printed, it gives the tables that the command shows.

    Attributes:
        results: the scores that were compared, and notes on what was left out.
        alpha: the level of significance.
        standings: a summary of each method, from the best mean rank to the worst.
        pairs: a test of each pair of methods.
        friedman, friedman_p: the statistic and the p-value of Friedman's test.
        critical_difference: the smallest significant gap between mean ranks, by Nemenyi's test.
    """

    results: Results
    alpha: float
    standings: list[MethodStanding]
    pairs: list[Pair]
    friedman: float
    friedman_p: float
    critical_difference: float

    @property
    def leading_pairs(self) -> list[Pair]:
        """The pairs to show: all of them, or among many methods the first against each other."""
        if len(self.standings) <= FEW_METHODS:
            return self.pairs
        rivals = {pair.second: pair for pair in self.pairs if pair.first == self.results.methods[0]}
        return [rivals[s.method] for s in self.standings if s.method in rivals]

    def __str__(self) -> str:
        results = self.results
        left_out = f" ({len(results.left_out)} more lack a result)" if results.left_out else ""
        better = "higher" if results.higher_is_better else "lower"
        return "\n\n".join(
            [
                f"Methods: {len(results.methods)}. Data sets: {len(results.datasets)}{left_out}. "
                f"Metric: {results.metric}, where {better} is better.",
                _table_of_standings(self),
                f"Friedman: chi-square {self.friedman:.2f}, p = {self.friedman_p:.2g}.\n"
                f"Nemenyi: critical difference {self.critical_difference:.3f} at {self.alpha:g}.",
                _table_of_pairs(self),
            ]
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "metric": self.results.metric,
            "alpha": self.alpha,
            "datasets": self.results.datasets,
            "methods": [asdict(standing) for standing in self.standings],
            "friedman": {"statistic": self.friedman, "p_value": self.friedman_p},
            "critical_difference": self.critical_difference,
            "pairs": [asdict(pair) for pair in self.pairs],
            "left_out": dict(self.results.left_out),
            "notes": self.results.notes,
        }


def compare(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    methods: Sequence[str] = (),
    metric: str | None = None,
    classes: str | PathLike[str] | None = None,
    alpha: float = 0.05,
    skip_failed: bool = False,
) -> Comparison:
    """Rank methods over the data sets that they were all run on, and test their differences.

    Args:
        paths: benchmarks' folders, tidy tables with a row for each run, or wide tables with a
            column for each method.
        methods: compare only these, in this order.
        metric: the column of the tidy tables to compare. By default it is the benchmark's own
            metric, or else accuracy, or else rmse.
        classes: a table of each data set's number of classes, if the results lack them.
        alpha: the level of significance.
        skip_failed: leave failed runs out. By default, a method ranks last where it failed.

    >>> import tempfile
    >>> table = Path(tempfile.mkdtemp(), "accuracy.csv")
    >>> _ = table.write_text("dataset,old,new\\nBeef,0.7,0.8\\nWine,0.6,0.9\\n")
    >>> [(standing.method, standing.rank) for standing in compare(table).standings]
    [('new', 1.0), ('old', 2.0)]
    """
    if not 0 < alpha < 1:
        raise UserError(f"alpha must lie between 0 and 1, not at {alpha}.")
    files = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    results = read_results(files, metric, methods, Path(classes) if classes else None, skip_failed)
    datasets, count = results.values.shape
    statistic, p_value = ranks.friedman(ranks.average_ranks(results.margins))
    return Comparison(
        results=results,
        alpha=alpha,
        standings=sorted(_standings(results), key=lambda standing: standing.rank),
        pairs=_pairs(results),
        friedman=statistic,
        friedman_p=p_value,
        critical_difference=ranks.critical_difference(datasets, count, alpha),
    )


def _standings(results: Results) -> list[MethodStanding]:
    places = ranks.average_ranks(results.margins)
    errors: list[float | None] = [None] * len(results.methods)
    if results.metric == "accuracy" and results.classes.keys() == set(results.datasets):
        counts = np.array([results.classes[name] for name in results.datasets])
        errors = results.means((1 - results.values) / counts[:, None])
    return [
        MethodStanding(
            method=results.methods[m],
            mean=mean,
            wins=int(np.sum(results.margins[:, m].min(axis=1) == 0)),
            sole_wins=int(np.sum(places[:, m] == 1)),
            rank=float(places[:, m].mean()),
            geometric_rank=float(np.exp(np.log(places[:, m]).mean())),
            per_class_error=errors[m],
            failed_runs=int(results.failures[:, m].sum()),
        )
        for m, mean in enumerate(results.means(results.values))
    ]


def _pairs(results: Results) -> list[Pair]:
    margins, means = results.margins, results.means(results.values)
    pairs = list(combinations(range(len(results.methods)), 2))
    p_values = np.array([ranks.wilcoxon(margins[:, a, b]) for a, b in pairs])

    def difference(first: float | None, second: float | None) -> float | None:
        if first is None or second is None:
            return None
        return first / second - 1 if results.is_relative else first - second

    return [
        Pair(
            first=results.methods[a],
            second=results.methods[b],
            wins=int(np.sum(margins[:, a, b] > 0)),
            ties=int(np.sum(margins[:, a, b] == 0)),
            losses=int(np.sum(margins[:, a, b] < 0)),
            difference=difference(means[a], means[b]),
            p_value=float(p_value),
            p_holm=float(p_holm),
        )
        for (a, b), p_value, p_holm in zip(pairs, p_values, ranks.holm(p_values), strict=True)
    ]


def _table_of_standings(found: Comparison) -> str:
    results = found.results
    table = _table(
        [
            "method",
            "geometric mean" if results.is_relative else "mean",
            "wins",
            "sole wins",
            "rank",
            "geometric rank",
            "per-class error",
            "",
        ],
        [
            [
                s.method,
                _number(s.mean, ".4g" if results.is_relative else ".4f"),
                str(s.wins),
                str(s.sole_wins),
                f"{s.rank:.3f}",
                f"{s.geometric_rank:.3f}",
                _number(s.per_class_error, ".4f"),
                f"{s.failed_runs} failed" if s.failed_runs else "",
            ]
            for s in found.standings
        ],
    )
    uncounted = [name for name in results.datasets if name not in results.classes]
    if uncounted and results.metric == "accuracy":
        table += f"\nThe per-class error needs --classes: {uncounted[0]} has no class count."
    return table


def _table_of_pairs(found: Comparison) -> str:
    table = _table(
        ["first", "second", "win/tie/loss", "difference", "Wilcoxon p", "Holm p", ""],
        [
            [
                p.first,
                p.second,
                f"{p.wins}/{p.ties}/{p.losses}",
                _number(p.difference, "+.1%" if found.results.is_relative else "+.4f"),
                f"{p.p_value:.2g}",
                f"{p.p_holm:.2g}",
                "significant" if p.p_holm < found.alpha else "",
            ]
            for p in found.leading_pairs
        ],
        names=2,
    )
    if len(found.leading_pairs) < len(found.pairs):
        table += f"\nHolm's correction counts all {len(found.pairs)} pairs, which --json lists."
    return table


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _table(header: list[str], rows: list[list[str]], names: int = 1) -> str:
    """Lay out plain columns that never wrap or cut a name. The first `names` are aligned left."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[i]) if i < names else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in [header, *rows]
    )
