"""Compares methods over data sets, from our own tables of results and from published ones."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.errors import UserError
from automl_ts.experiment import ranks
from automl_ts.experiment.results import Results, read_results

FEW_METHODS = 6


@dataclass(frozen=True)
class MethodStanding:
    """One method, over all data sets.

    Attributes:
        mean: geometric for RMSE and MAE, whose units differ between data sets.
        wins: the data sets where none is better; on `sole_wins` of them, none is level either.
        per_class_error: the mean of (1 - accuracy) / classes; None without class counts.
    """

    method: str
    mean: float
    wins: int
    sole_wins: int
    rank: float
    geometric_rank: float
    per_class_error: float | None


@dataclass(frozen=True)
class Pair:
    """Two methods, seen from the `first`.

    Attributes:
        difference: its mean minus the second's; for RMSE and MAE, as a share of the second's.
        p_value: of Wilcoxon's two-sided signed-rank test.
        p_holm: that, adjusted for the number of all pairs.
    """

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    difference: float
    p_value: float
    p_holm: float


@dataclass(frozen=True)
class Comparison:
    """What `compare` finds. `standings` run from the best mean rank to the worst."""

    results: Results
    alpha: float
    standings: list[MethodStanding]
    pairs: list[Pair]
    friedman: float
    friedman_p: float
    critical_difference: float

    @property
    def leading_pairs(self) -> list[Pair]:
        """All pairs of a few methods; of many, the first method against each, strongest first."""
        if len(self.standings) <= FEW_METHODS:
            return self.pairs
        rivals = {pair.second: pair for pair in self.pairs if pair.first == self.results.methods[0]}
        return [rivals[s.method] for s in self.standings if s.method in rivals]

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
    """Compare methods on the data sets where all of them have a result.

    Args:
        paths: tidy tables (a row per run), wide ones (a column per method), or studies' folders.
        methods: only these, in this order.
        metric: the tidy tables' column to compare; by default accuracy, or else rmse.
        classes: a table of each data set's number of classes, where the results lack them.
        alpha: the level of significance.
        skip_failed: leave failed runs out, in place of scoring them below all others.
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
    margins = results.margins
    places = ranks.average_ranks(margins)
    counts = [results.classes.get(name) for name in results.datasets]
    countable = results.metric == "accuracy" and None not in counts
    return [
        MethodStanding(
            method=method,
            mean=float(results.means[m]),
            wins=int(np.sum(margins[:, m].min(axis=1) == 0)),
            sole_wins=int(np.sum(places[:, m] == 1)),
            rank=float(places[:, m].mean()),
            geometric_rank=float(np.exp(np.log(places[:, m]).mean())),
            per_class_error=float(np.mean((1 - values) / np.array(counts))) if countable else None,
        )
        for m, (method, values) in enumerate(zip(results.methods, results.values.T, strict=True))
    ]


def _pairs(results: Results) -> list[Pair]:
    margins = results.margins
    pairs = list(combinations(range(len(results.methods)), 2))
    p_values = np.array([ranks.wilcoxon(margins[:, a, b]) for a, b in pairs])
    means = results.means
    return [
        Pair(
            first=results.methods[a],
            second=results.methods[b],
            wins=int(np.sum(margins[:, a, b] > 0)),
            ties=int(np.sum(margins[:, a, b] == 0)),
            losses=int(np.sum(margins[:, a, b] < 0)),
            difference=float(
                means[a] / means[b] - 1 if results.is_relative else means[a] - means[b]
            ),
            p_value=float(p_value),
            p_holm=float(p_holm),
        )
        for (a, b), p_value, p_holm in zip(pairs, p_values, ranks.holm(p_values), strict=True)
    ]
