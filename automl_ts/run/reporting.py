"""Writes a run's report, and completes it later with importance measured in full."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from automl_ts.atomic import write_text
from automl_ts.errors import UserError
from automl_ts.model import Scores, load
from automl_ts.plugin.registry import Registry
from automl_ts.report.estimate import Estimate
from automl_ts.report.importance import measure
from automl_ts.report.page import render
from automl_ts.report.result import Band, Result
from automl_ts.run.folder import RunFolder
from automl_ts.search.crew import Crew
from automl_ts.settings import Settings
from automl_ts.workers import open_workers


def report(path: Path, plugins: Iterable[object] = ()) -> Result:
    """Measure a finished run's importance in full, and write its summary and page again."""
    folder, plugins = RunFolder(path), list(plugins)
    if not folder.summary.exists():
        raise UserError(
            f"{path} holds no finished run. Make one with: automl-ts fit FILE --out RUN"
        )
    with folder:
        result = with_importance(_stored_result(folder, plugins), plugins)
        write_report(result, folder)
    return result


def with_importance(result: Result, plugins: Iterable[object] = ()) -> Result:
    """The result with its importance measured on every held-out case, however long that takes."""
    problem, settings = result.problem, result.settings
    with open_workers(settings, problem.data.values.nbytes) as workers:
        crew = Crew(
            workers, problem, Registry(plugins).catalog, device=settings.device, timed=False
        )
        return replace(result, importance=measure(result, crew))


def write_report(result: Result, folder: RunFolder) -> None:
    folder.write(result)
    write_text(folder.page, render(result))


def stored_importance(summary: Mapping[str, Any]) -> tuple[Band, ...] | None:
    bands = summary["importance"]
    return None if bands is None else tuple(Band(**band) for band in bands)


def _stored_result(folder: RunFolder, plugins: list[object]) -> Result:
    summary = json.loads(folder.summary.read_bytes())
    return Result(
        problem=folder.problem(),
        settings=replace(Settings.from_json(summary["settings"]), device="auto"),
        model=load(folder.model, plugins),
        trials=tuple(folder.trials()),
        skipped=summary["skipped"],
        refit_errors=summary["refit_errors"],
        stopped=summary["stopped"],
        seconds=summary["seconds"],
        estimate=summary["estimate"] and Estimate(**summary["estimate"]),
        importance=stored_importance(summary),
        test=Scores(**summary["test"]) if "test" in summary else None,
    )
