"""A run's tables, each as its columns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any, TypeAlias

import numpy as np

from automl_ts.plugin.catalog import Catalog
from automl_ts.report.charts import best_by_size
from automl_ts.report.coefficients import kept
from automl_ts.report.explanations import linear_members
from automl_ts.report.export.search import space_rows
from automl_ts.report.residuals import Residuals
from automl_ts.run.held_out import HeldOut, decided
from automl_ts.run.result import Band, Result

Columns: TypeAlias = dict[str, list[Any]]


def tables(result: Result, catalog: Catalog) -> dict[str, Columns]:
    """By name. A table that this run has nothing for is left out."""
    found = {
        "estimate": _columns([asdict(result.estimate)] if result.estimate else []),
        "predictions": _predictions(result),
        **(_of_classes(result) if len(result.model.classes) else _of_a_number(result)),
        "importance": _bands(result.importance_curve or result.channel_importance),
        "channels": _bands(result.channel_importance if result.importance_curve else ()),
        "bands": _bands(result.importance if result.importance and result.importance_curve else ()),
        "coefficients": _columns(_coefficients(result)),
        "variables": _columns(asdict(one) | {"member": one.member + 1} for one in kept(result)),
        "sizes": _columns(
            {
                "at_most": most,
                "variables": best.variables,
                "score": best.score,
                "trial": best.number,
            }
            for most, best in best_by_size(result).items()
        ),
        "space": _columns(space_rows(result, catalog)),
        "leaderboard": _columns(result.leaderboard()),
    }
    return {name: columns for name, columns in found.items() if columns}


def _predictions(result: Result) -> Columns:
    """A row for each held-out case, or window of a log. Replicates share an id, but no `case`."""
    if (outputs := decided(result)) is None:
        return {}
    problem, data, rows = result.problem, result.problem.data, result.problem.splits.scored
    columns = {"id": data.ids[rows].tolist()}
    if result.log:
        columns["rows"] = problem.weights[rows].tolist()
    else:
        columns["case"] = (rows + 1).tolist()
    if data.groups is not None:
        columns["group"] = data.groups[rows].tolist()
    truth = np.asarray(data.labels)[rows].tolist()
    return columns | {"truth": truth, **result.model.task.columns(outputs)}


def _of_classes(result: Result) -> dict[str, Columns]:
    if (held_out := HeldOut.of(result)) is None:
        return {}
    curves, names = held_out.roc(), held_out.classes
    scores = (
        {"class": name, **own, "roc_auc": curves[name].area if name in curves else None}
        for name, own in held_out.class_scores().items()
    )
    points = (
        {"class": name, "threshold": threshold, "false_positive_rate": x, "true_positive_rate": y}
        for name, curve in curves.items()
        for threshold, x, y in np.array([curve.thresholds, curve.false, curve.true]).T.tolist()
    )
    counts = zip(names, held_out.confusion.T.tolist(), strict=True)
    return {
        "scores": _columns(scores),
        "confusion": {"truth": names} | {f"predicted_{name}": column for name, column in counts},
        "roc": _columns(points),
    }


def _of_a_number(result: Result) -> dict[str, Columns]:
    residuals = Residuals.of(result)
    return {"scores": _columns([residuals.scores.to_json()])} if residuals else {}


def _bands(bands: Iterable[Band]) -> Columns:
    names = ("channel", "start", "end", "value", "low", "high")
    return _columns({name: getattr(band, name) for name in names} for band in bands)


def _coefficients(result: Result) -> Iterator[dict[str, Any]]:
    data = result.problem.data
    names = [f"coefficient_{name}" for name in result.model.classes.tolist()] or ["coefficient"]
    for member in linear_members(result):
        for channel, point in np.argwhere(~np.isnan(member.coefficients[..., 0])).tolist():
            place = {"channel": data.channels[channel], "position": float(data.axis[point])}
            weights = zip(names, member.coefficients[channel, point].tolist(), strict=True)
            yield {"member": member.place + 1, **place, **dict(weights)}


def _columns(rows: Iterable[Mapping[str, Any]]) -> Columns:
    columns: Columns = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return columns
