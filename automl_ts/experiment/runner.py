"""Runs a study: every arm on every data set and seed, into one table that can be resumed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from automl_ts.errors import UserError, unknown
from automl_ts.experiment.arms import run_arm
from automl_ts.experiment.splitting import Parts, fingerprint, missing_files, parts_by_seed
from automl_ts.experiment.study_file import Arm, Study, read_study
from automl_ts.experiment.table import ArmRun, ResultsTable, digest
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.provenance import provenance_of
from automl_ts.plugin.registry import Registry
from automl_ts.run.settings import Settings
from automl_ts.search.budget import Clock
from automl_ts.search.workers import open_workers
from automl_ts.search.workers.runner import Ended, Job, JobRunner

T = TypeVar("T")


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
    """Run what `out`/results.csv still lacks, and return its path.

    `arms` and `datasets` choose among the study's, and `seeds` replaces its seeds.
    """
    study = read_study(source)
    chosen = {
        "arms": _chosen("arm", study.arms, arms),
        "datasets": _chosen("data set", study.datasets, datasets),
    }
    study = study.model_copy(update=chosen | {"seeds": list(seeds or study.seeds)})
    catalog = Registry().catalog
    _check_components(study, catalog)
    if not Path(data).is_dir():
        raise UserError(f"There is no data folder {data}.")
    place = Settings(jobs=jobs, device=device, scheduler=scheduler)
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
        with FileLock(Path(out) / ".lock", timeout=0):
            components = provenance_of(catalog.values())
            table = ResultsTable(Path(out) / "results.csv", Path(source).stem, components, on_row)
            _Runner(study, Path(data), table, place, catalog).run()
            table.finish()
    except Timeout:
        raise UserError(f"Another study is using {out}. Choose another folder.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {out}: {error.strerror}.") from error
    return table.path


@dataclass(frozen=True)
class _Runner:
    study: Study
    data: Path
    table: ResultsTable
    place: Settings
    catalog: Catalog

    def run(self) -> None:
        runs = list(self._runs())
        self.table.forget_outdated(runs)
        runs = list(filter(self.table.lacks, runs))
        budgeted = [run for run in runs if _is_budgeted(self.study.arms[run.arm])]
        if side_by_side := [run for run in runs if run not in budgeted]:
            self._run_side_by_side(side_by_side)
        place = {name: getattr(self.place, name) for name in ("jobs", "device", "scheduler")}
        for splits, some in self._with_data(budgeted):
            for run in some:
                arm = self.study.arms[run.arm]
                settings = arm.settings(seed=run.seed, **place)
                out = self.table.path.with_name(f"{run.setup}-{run.seed}") if arm.report else None
                try:
                    columns = run_arm(arm, splits[run.seed], settings, out)
                except Exception as error:
                    self.table.add(run, "failed", error=f"{type(error).__name__}: {error}")
                else:
                    self.table.add(run, "complete", **columns)

    def _run_side_by_side(self, runs: Sequence[ArmRun]) -> None:
        with open_workers(self.place.jobs, self.place.scheduler, self.place.in_process) as workers:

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

        arm = self.study.arms[run.arm]
        settings = arm.settings(seed=run.seed, jobs=1, device=self.place.device, in_process=True)
        return Job(run, partial(_run_here, arm=arm, settings=settings), record, arm.time_limit)

    def _runs(self) -> Iterable[ArmRun]:
        for dataset, table in self.study.datasets.items():
            contents = fingerprint(table, self.data)
            for name, arm in self.study.arms.items():
                setup = digest([dataset, table, contents, name, arm])
                yield from (ArmRun(dataset, name, seed, setup) for seed in self.study.seeds)

    def _with_data(self, runs: Sequence[ArmRun]) -> Iterable[tuple[dict[int, Parts], list[ArmRun]]]:
        """Each data set's splits and runs. One that cannot be read is recorded and passed over."""
        for dataset, table in self.study.datasets.items():
            if not (some := [run for run in runs if run.dataset == dataset]):
                continue
            missing = missing_files(table, self.data)
            try:
                if missing:
                    raise UserError(f"The data folder has no {missing[0]}.")
                splits = parts_by_seed(table, self.data, self.study.seeds)
            except UserError as error:
                for run in some:
                    self.table.add(run, "missing" if missing else "failed", error=str(error))
            else:
                yield splits, some


def _run_here(splits: Mapping[int, Parts], *, arm: Arm, settings: Settings) -> dict[str, Any]:
    return run_arm(arm, splits[settings.seed], settings)


def _is_budgeted(arm: Arm) -> bool:
    return not (arm.recipe or arm.baseline) and arm.settings().budget is not None


def _chosen(what: str, tables: Mapping[str, T], names: Sequence[str] | None) -> dict[str, T]:
    if not tables:
        raise UserError(f"The study file has no {what}.")
    for name in set(names or ()) - tables.keys():
        raise unknown(what, name, tables)
    return {name: table for name, table in tables.items() if not names or name in names}


def _check_components(study: Study, catalog: Catalog) -> None:
    """A misspelt name should stop a study now, and not fail each of its runs."""
    for name, arm in study.arms.items():
        try:
            arm.check(catalog)
        except UserError as error:
            raise UserError(f"arms.{name}: {error}") from None
