"""Writes a run's tables, figures and methods paragraph, as files for a paper."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from automl_ts.atomic import write_files
from automl_ts.data import csv_text, for_excel
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry
from automl_ts.report import plots, signals, trials, wording
from automl_ts.report.chart import NothingToPlot
from automl_ts.report.methods import methods, space_rows
from automl_ts.report.performance import HeldOut, Table
from automl_ts.report.runs import open_results, report_targets, with_importance
from automl_ts.report.variables import kept
from automl_ts.run.result import Band, Result
from automl_ts.run.targets import folder_names

# This file has a line for each file that was written, with its digest and its name.
_RECORD = ".automl-ts-export"
_DOTS_PER_INCH = 300


def export_run(run: Any, out: str | PathLike[str], plugins: Iterable[object] = ()) -> list[Path]:
    """Write a run's tables, figures and methods paragraph into a folder.

    If the run's importance is partial, it is first measured in full. A run's folder keeps that
    measurement, so that its report agrees with the export. Only files that an earlier export wrote,
    and that have not been edited since, are ever replaced. Several targets get a subfolder each.

    Args:
        run: a run's folder, a fitted estimator, or its `result_`.
        out: the folder to write to. It is made if it does not exist.
        plugins: the unpackaged specs or hook objects that a folder's run was fitted with.

    Returns:
        The paths of the files that were written.
    """
    (results, registry), folder = open_results(run, plugins), Path(out)
    if isinstance(run, str | PathLike) and any(map(_is_partial, results.values())):
        results = report_targets(Path(run), registry)
    if "" in results:
        return _export(results[""], folder, registry)
    rows = [{"target": name, **asdict(r.estimate)} for name, r in results.items() if r.estimate]
    files = {"targets.csv": _csv(rows)} if rows else {}
    write_files(folder, files, _RECORD)
    each = (_export(results[n], folder / own, registry) for n, own in folder_names(results).items())
    return [*(folder / name for name in files), *(path for paths in each for path in paths)]


def _export(result: Result, folder: Path, registry: Registry) -> list[Path]:
    result = with_importance(result, registry) if _is_partial(result) else result
    files = {"methods.txt": methods(result, registry.catalog).encode()}
    for plot in plots.ALL:
        with suppress(NothingToPlot):
            files |= plots.image_files(plot.__name__, plot(result), dpi=_DOTS_PER_INCH)
    files |= {f"{name}.csv": _csv(rows) for name, rows in tables(result, registry.catalog).items()}
    if study := wording.study_file(result.settings):
        files[wording.STUDY_FILE] = study.encode()
    write_files(folder, files, _RECORD)
    return [folder / name for name in sorted(files)]


def _is_partial(result: Result) -> bool:
    return bool(result.estimate) and not result.is_measured_in_full


def _csv(rows: Table) -> bytes:
    return for_excel(csv_text(rows[0], (row.values() for row in rows)), anywhere=True).encode()


def tables(result: Result, catalog: Catalog) -> dict[str, Table]:
    """Return the run's tables by name, without those that it has no rows for."""
    has_curve, curve = bool(result.importance_curve), result.learning_curve
    points = zip(curve.cases, curve.scores, strict=True) if curve else ()
    found: dict[str, Table] = {
        "estimate": [asdict(result.estimate)] if result.estimate else [],
        "importance": _bands(result.importance_curve or result.channel_importance),
        "channels": _bands(result.channel_importance * has_curve),
        "bands": _bands((result.importance or ()) * has_curve),
        "covariates": [
            {"covariate": k, "value": v} for k, v in result.covariate_importance.items()
        ],
        "learning_curve": [{"cases": cases, "score": score} for cases, score in points],
        "coefficients": list(_coefficients(result)),
        "variables": [asdict(one) | {"member": one.member + 1} for one in kept(result)],
        "sizes": [
            {
                "at_most": most,
                "variables": best.variables,
                "score": best.score,
                "trial": best.number,
            }
            for most, best in trials.best_by_size(result).items()
        ],
        "space": list(space_rows(result, catalog)),
        "leaderboard": result.leaderboard(),
    }
    with suppress(NothingToPlot):
        held_out = HeldOut.of(result)
        found |= {"predictions": held_out.predictions_table(), **held_out.scores()}
    return {name: rows for name, rows in found.items() if rows}


def _bands(bands: Iterable[Band]) -> Table:
    return [{k: v for k, v in asdict(band).items() if k != "channel_value"} for band in bands]


def _coefficients(result: Result) -> Iterator[dict[str, Any]]:
    data = result.problem.data
    names = [f"coefficient_{name}" for name in result.problem.task.class_names] or ["coefficient"]
    for member, coefficients in signals.linear_members(result).items():
        for channel, point in np.argwhere(~np.isnan(coefficients[..., 0])).tolist():
            place = {"channel": data.channels[channel], "position": float(data.axis[point])}
            weights = zip(names, coefficients[channel, point].tolist(), strict=True)
            yield {"member": member + 1, **place, **dict(weights)}
