"""Writes a run's report, and completes it later with importance measured in full."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from automl_ts.atomic import write_text
from automl_ts.data.wording import listed
from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.provenance import changed_components, provenance_of
from automl_ts.plugin.registry import Registry
from automl_ts.report.importance.bands import measure
from automl_ts.report.page import render
from automl_ts.run.folder import RunFolder
from automl_ts.run.result import Result
from automl_ts.search.budget import Clock, Untimed
from automl_ts.search.pool import WorkerPool
from automl_ts.search.workers import open_workers


def report(path: Path, plugins: Iterable[object] | Registry = ()) -> Result:
    """Measure a finished run's importance in full, and write its summary and page again."""
    registry = Registry.of(plugins)
    with RunFolder.finished(path) as folder:
        result = with_importance(folder.result(folder.load_model(registry)), registry)
        return write_report(result, folder, registry.catalog)


def with_importance(result: Result, plugins: Iterable[object] | Registry = ()) -> Result:
    """The result with its importance measured in full, however long that takes."""
    problem, settings, catalog = result.problem, result.settings, Registry.of(plugins).catalog
    _require_same_plugins(result.model, catalog)
    with open_workers(
        settings.jobs, settings.scheduler, settings.in_process, problem.data.values.nbytes
    ) as workers:
        pool = WorkerPool(workers, problem, catalog, Untimed(Clock()), settings.device)
        return measure(result, pool)


def write_report(
    result: Result, folder: RunFolder, catalog: Catalog, clock: Clock | None = None
) -> Result:
    """With a `clock`, the run's seconds count the writing of the page."""
    began = clock.now() if clock else 0.0
    try:
        write_text(folder.page, render(result, catalog))
    finally:
        result = replace(result, seconds=result.seconds + (clock.now() - began if clock else 0.0))
        folder.write(result)
    return result


def _require_same_plugins(model: Model, catalog: Catalog) -> None:
    """Importance refits the members, so with other code it would describe another model."""
    now = provenance_of(catalog[name] for name in model.components)
    then = {name: source.code for name, source in model.components.items() if source.code}
    if changed := sorted(n for n in changed_components(then, now) if now[n].is_third_party):
        raise UserError(
            f"The code of {listed(changed)} has changed since this run. Run its fit command again, "
            "which redoes those trials and writes the report."
        )
