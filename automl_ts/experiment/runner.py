"""Runs a benchmark: every arm on every data set and seed, into one table that can be resumed."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from automl_ts.data import Dataset, Stream, concatenate
from automl_ts.errors import NoticeWarning, UserError, unknown
from automl_ts.experiment.benchmark import (
    Arm,
    Benchmark,
    Parts,
    fingerprint,
    parts_by_seed,
    read_benchmark,
)
from automl_ts.experiment.results import COLUMNS, ArmRun, ResultsTable, digest
from automl_ts.experiment.verdict import ablate
from automl_ts.launch import fit
from automl_ts.model import Model
from automl_ts.pipeline.fitter import Fitter
from automl_ts.pipeline.problem import Problem
from automl_ts.pipeline.recipe import parse_recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.provenance import provenance_of
from automl_ts.plugin.registry import Registry
from automl_ts.run.posing import as_log_if_asked, pose_problem
from automl_ts.run.result import Result
from automl_ts.run.settings import Settings
from automl_ts.search.budget import Clock
from automl_ts.search.space import Space
from automl_ts.search.workers import InlineWorkers, Workers, open_workers
from automl_ts.search.workers.runner import Ended, Job, JobRunner


def run_study(
    source: str | PathLike[str],
    data: str | PathLike[str],
    out: str | PathLike[str],
    *,
    arms: Sequence[str] | None = None,
    datasets: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    jobs: int | None = None,
    device: str = "auto",
    scheduler: Any = None,
    on_row: Callable[[Mapping[str, Any]], None] = lambda row: None,
) -> Path:
    """Make the runs of a benchmark file that its results still lack.

    Every arm is first checked against every data set, and a mistake raises a `UserError` before
    anything runs. A run that fails later gets a row with the status "failed".

    Args:
        source: the benchmark file.
        data: the folder that the data sets' paths start from.
        out: the folder for results.csv.
        arms, datasets: run only those with these names.
        seeds: seeds that replace the file's.
        jobs, device, scheduler: where to run, as for `fit`.
        on_row: is called with each new row of results.

    Returns:
        The path of results.csv.
    """
    benchmark = read_benchmark(source)
    chosen = {
        "arms": _chosen("arm", benchmark.arms, arms),
        "datasets": _chosen("data set", benchmark.datasets, datasets),
        "seeds": list(dict.fromkeys(seeds or benchmark.seeds)),
    }
    benchmark, catalog = benchmark.model_copy(update=chosen), Registry().catalog
    _check_names(benchmark, Path(data), catalog)
    place: dict[str, Any] = {"jobs": jobs, "device": device, "scheduler": scheduler}
    Settings(**place)  # It refuses a wrong value.
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
        with FileLock(Path(out) / ".lock", timeout=0):
            components = provenance_of(catalog.values())
            table = ResultsTable(Path(out) / "results.csv", Path(source).stem, components, on_row)
            _Runner(benchmark, Path(data), table, place, catalog).run()
            table.finish()
    except Timeout:
        raise UserError(f"Another benchmark is using {out}. Choose another folder.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {out}: {error.strerror}.") from error
    return table.path


def _chosen(what: str, tables: Mapping[str, Any], names: Sequence[str] | None) -> dict[str, Any]:
    if not tables:
        raise UserError(f"The benchmark file has no {what}.")
    for name in set(names or ()) - tables.keys():
        raise unknown(what, name, tables)
    return {name: table for name, table in tables.items() if not names or name in names}


def _check_names(benchmark: Benchmark, data: Path, catalog: Catalog) -> None:
    """Refuse components, parameters and files that do not exist."""
    for name, arm in benchmark.arms.items():
        try:
            arm.check(catalog)
        except UserError as error:
            raise UserError(f"arms.{name}: {error}") from None
    paths = (data / path for table in benchmark.datasets.values() for path in table.paths())
    if missing := [path for path in paths if not path.exists()]:
        others = f", nor {len(missing) - 1} more files of the benchmark" * (len(missing) > 1)
        raise UserError(f"There is no {missing[0]}{others}. To run some data sets, use --dataset.")


@dataclass(frozen=True)
class _Runner:
    """Makes the runs that a table lacks. `place` has the jobs, the device and the scheduler."""

    benchmark: Benchmark
    data: Path
    table: ResultsTable
    place: dict[str, Any]
    catalog: Catalog

    def run(self) -> None:
        runs = list(self._all_runs())
        self.table.forget_outdated(runs)
        runs = list(filter(self.table.lacks, runs))
        with warnings.catch_warnings(action="ignore"):  # The runs themselves will warn.
            for splits, some in self._with_data(runs):
                self._check_arms(splits[some[0].seed], some)
        budgeted = [run for run in runs if self.benchmark.arms[run.arm].is_budgeted]
        if others := [run for run in runs if run not in budgeted]:
            with open_workers(self.place["jobs"], self.place["scheduler"]) as workers:
                self._run_on(workers, others)
        # A search against the clock starts workers of its own, so such runs take turns.
        self._run_on(InlineWorkers(), budgeted)

    def _all_runs(self) -> Iterator[ArmRun]:
        for dataset, table in self.benchmark.datasets.items():
            contents = fingerprint(table, self.data)
            for name, arm in self.benchmark.arms.items():
                setup = digest([dataset, table, contents, name, arm])
                yield from (ArmRun(dataset, name, seed, setup) for seed in self.benchmark.seeds)

    def _with_data(self, runs: Sequence[ArmRun]) -> Iterator[tuple[dict[int, Parts], list[ArmRun]]]:
        """Yield each data set's splits together with its runs, so only one is in memory."""
        for dataset, table in self.benchmark.datasets.items():
            if some := [run for run in runs if run.dataset == dataset]:
                try:
                    splits = parts_by_seed(table, self.data, self.benchmark.seeds)
                except UserError as error:
                    raise UserError(f"datasets.{dataset}: {error}") from None
                yield splits, some

    def _check_arms(self, parts: Parts, runs: Sequence[ArmRun]) -> None:
        """Refuse an arm that does not suit a data set, by taking the first steps of its run."""
        posed = {}
        for name in dict.fromkeys(run.arm for run in runs):
            arm = self.benchmark.arms[name]
            key = arm.cognition, arm.metric, arm.cv, arm.window, arm.step, arm.causal
            try:
                if key not in posed:
                    posed[key] = _pose(_parts_for(arm, parts), arm.settings())
                problem = posed[key]
                if problem.windows and arm.judge:
                    raise UserError("Components are judged on whole cases, not on a log.")
                if not arm.baseline:
                    Space.of(arm.settings().scope, self.catalog, problem)
            except UserError as error:
                raise UserError(f"arms.{name} cannot run on {runs[0].dataset}: {error}") from None

    def _run_on(self, workers: Workers, runs: Sequence[ArmRun]) -> None:
        def jobs() -> Iterator[Job]:
            for splits, some in self._with_data(runs):
                workers.share(splits)
                yield from map(self._job, some)

        workers.require(self.catalog.values())
        runner, queue = JobRunner(workers, Clock()), jobs()
        runner.run(lambda slot: next(queue, None))
        runner.require_workers()

    def _job(self, run: ArmRun) -> Job:
        def record(ended: Ended) -> None:
            status = "failed" if ended.error else "complete"
            self.table.add(run, status, error=ended.error, **ended.value or {})

        arm = self.benchmark.arms[run.arm]
        alone = {"jobs": 1, "device": self.place["device"], "in_process": True}
        settings = arm.settings(seed=run.seed, **(self.place if arm.is_budgeted else alone))
        out = self.table.path.with_name(f"{run.setup}-{run.seed}") if arm.report else None
        return Job(run, partial(run_arm, arm, settings, out), record, arm.time_limit)


def run_arm(
    arm: Arm, settings: Settings, out: Path | None, splits: Mapping[int, Parts]
) -> dict[str, Any]:
    """Run one arm on the split for the settings' seed, and return its columns of results."""
    parts, registry, started = _parts_for(arm, splits[settings.seed]), Registry(), time.monotonic()
    row: dict[str, Any] = {
        "classes": len(parts.train.classes) or None,
        "train_cases": len(parts.train),
        "test_cases": len(parts.test),
    }
    if arm.baseline:
        return row | _baseline_columns(_pose(parts, settings), parts)
    if arm.recipe and isinstance(as_log_if_asked(parts.train, settings), Dataset):
        # It needs no validation, which would take five more fits.
        problem, recipe = _pose(parts, settings), parse_recipe(arm.recipe, registry.catalog)
        fitter = Fitter(problem, registry.catalog, device=settings.device)
        pipeline = fitter.fit(recipe, threads=settings.jobs or 1)
        model, tried = Model.assemble({pipeline: 1.0}, problem, registry.catalog), [recipe]
    else:
        result = fit(parts.train, settings, cognition=parts.cognition, out=out, plugins=registry)
        problem, model = result.problem, result.model
        tried = [*model.weights, *(trial.recipe for trial in result.trials)]
        row |= _search_columns(result)
    fitted = time.monotonic()
    with warnings.catch_warnings(action="ignore", category=NoticeWarning):  # About single cases.
        scores = model.evaluate(parts.test, jobs=settings.jobs, metric=(metric := problem.metric))
    row |= {
        name: scores.by(name) for name in (*COLUMNS, metric.name) if scores.by(name) is not None
    }
    row["predict_seconds"] = round(time.monotonic() - fitted, 3)
    if arm.judge and isinstance(parts.test, Dataset):
        row |= ablate(result, arm.judge, parts.test, registry.catalog)
    return row | {
        "metric": metric.name,
        "fit_seconds": round(fitted - started, 3),
        "variables": sum(member.pipeline.variables for member in model.members),
        "components": {name for recipe in tried for name in recipe.names},
        "recipe": " | ".join(map(str, model.weights)),
    }


def _parts_for(arm: Arm, parts: Parts) -> Parts:
    """Return the split with its cognition set added to training, unless the arm uses that set."""
    if arm.cognition and parts.cognition is None:
        raise UserError("It needs a cognition set, and the data set's split has none.")
    if arm.cognition or parts.cognition is None or isinstance(parts.train, Stream):
        return parts
    return replace(parts, train=concatenate(parts.train, parts.cognition), cognition=None)


def _pose(parts: Parts, settings: Settings) -> Problem:
    """Return the problem of a fixed recipe or a baseline, which train on every case."""
    return pose_problem(parts.train, replace(settings, screen=False), parts.cognition).problem


def _search_columns(result: Result) -> dict[str, Any]:
    scores = [t.score for t in result.trials if t.is_selectable and t.score is not None]
    estimate = result.estimate
    return {
        "trials": len(result.trials),
        "validation": max(scores, key=result.problem.metric.merit, default=None),
        "estimate": estimate and estimate.value,
        "estimate_low": estimate and estimate.low,
        "estimate_high": estimate and estimate.high,
    }


def _baseline_columns(problem: Problem, parts: Parts) -> dict[str, Any]:
    task, metric = problem.task, problem.metric
    trained, labels = (
        part.labelled()[1] if isinstance(part, Stream) else np.asarray(part.labels)
        for part in (parts.train, parts.test)
    )
    guess = task.metric().best_constant(task.targets(task.encode(trained)))
    outputs = np.tile(guess, (len(labels), 1))
    scores = task.scores(outputs, labels).to_json()
    own = {"metric": metric.name, metric.name: task.score(metric, outputs, labels)}
    return {name: scores[name] for name in COLUMNS if name in scores} | own
