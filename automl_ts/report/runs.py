"""Opens a finished run, completes its measurements, and writes its report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from automl_ts.atomic import write_text
from automl_ts.data.wording import listed
from automl_ts.errors import UserError
from automl_ts.model import Model
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.provenance import changed_components, provenance_of
from automl_ts.plugin.registry import Registry
from automl_ts.report.importance import measure
from automl_ts.report.page import render
from automl_ts.report.trials import Effect, effects
from automl_ts.run.folder import RunFolder
from automl_ts.run.result import Result
from automl_ts.run.targets import save_targets, target_folders
from automl_ts.search.budget import Clock, Untimed
from automl_ts.search.pool import WorkerPool
from automl_ts.search.workers import open_workers


def open_result(source: Any, registry: Registry | None = None) -> Result:
    """Return the result in a run's folder or a fitted estimator. A `Result` stays as it is."""
    if isinstance(source, str | PathLike):
        with RunFolder.finished(Path(source)) as folder:
            return folder.result(folder.load_model(registry or Registry()))
    if isinstance(result := getattr(source, "result_", source), Mapping):
        raise UserError('This run has several targets. Name one, as in result_["fat"].')
    if not isinstance(result, Result):
        raise UserError(
            "This needs a run's folder, a fitted estimator or its result_. The "
            f"{type(source).__name__} that it was given holds no run."
        )
    return result


def open_results(source: Any, plugins: Iterable[object] = ()) -> tuple[dict[str, Result], Registry]:
    """Return the result of each of a run's targets, and a registry that has their components.

    The results are keyed by the name of the target, which is empty if there is only one.
    """
    registry = Registry([*plugins, *getattr(source, "all_plugins", ())])
    is_folder = isinstance(source, str | PathLike)
    several = target_folders(Path(source)) if is_folder else getattr(source, "result_", source)
    sources = several if several and isinstance(several, Mapping) else {"": source}
    results = {name: open_result(own, registry) for name, own in sources.items()}
    for name in {name for result in results.values() for name in result.model.components}:
        if name not in registry.catalog:
            registry.catalog.add(name)  # It may be one of scikit-learn's own estimators.
    return results, registry


def what_matters(source: Any) -> list[Effect]:
    """List how much each choice and parameter of a search changed the loss, the surest first.

    Args:
        source: a run's folder, a fitted estimator, or its `result_`.

    Example:
        >>> import numpy as np
        >>> from automl_ts import AutoClassifier
        >>> X, y = np.random.default_rng(0).normal(size=(40, 20)), np.arange(40) % 2
        >>> auto = AutoClassifier(trials=2, only="flatten", in_process=True).fit(X + y[:, None], y)
        >>> what_matters(auto)[0].verdict
        'not enough trials'
    """
    return effects(open_result(source).trials)


def report(path: Path, plugins: Iterable[object] | Registry = ()) -> Result:
    """Measure a finished run's importance in full, and write its summary and page again."""
    registry = Registry.of(plugins)
    with RunFolder.finished(path) as folder:
        result = with_importance(folder.result(folder.load_model(registry)), registry)
        return write_report(result, folder, registry.catalog)


def with_importance(result: Result, plugins: Iterable[object] | Registry = ()) -> Result:
    """Return the result with all of its measurements, however long they take."""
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
    """Write the page and the summary. With a `clock`, the run's seconds include this work."""
    began = clock.now() if clock else 0.0
    try:
        write_text(folder.page, render(result, catalog))
    finally:
        result = replace(result, seconds=result.seconds + (clock.now() - began if clock else 0.0))
        folder.write(result)
    return result


def report_targets(path: Path, plugins: Iterable[object] | Registry = ()) -> dict[str, Result]:
    """Do what `report` does for each target of a run. A lone target has the name ""."""
    registry = Registry.of(plugins)
    if not target_folders(path):
        return {"": report(path, registry)}
    with RunFolder.finished(path) as folder:
        results = {name: report(own, registry) for name, own in target_folders(path).items()}
        write_targets(results, folder, registry.catalog)
    return results


def write_targets(results: Mapping[str, Result], folder: RunFolder, catalog: Catalog) -> None:
    """Write the model, the tables and the page that several targets have together."""
    save_targets(results, folder)
    write_text(folder.page, render(list(results.values()), catalog))


def _require_same_plugins(model: Model, catalog: Catalog) -> None:
    """Importance refits the members, so with other code it would describe another model."""
    now = provenance_of(map(catalog.find, model.components))
    then = {name: source.code for name, source in model.components.items() if source.code}
    if changed := sorted(n for n in changed_components(then, now) if now[n].is_third_party):
        raise UserError(
            f"The code of {listed(changed)} has changed since this run. Run its fit command again, "
            "which redoes those trials and writes the report."
        )
