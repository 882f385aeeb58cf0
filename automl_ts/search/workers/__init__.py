"""Where trials run: in this process, in local processes, or on a Dask cluster."""

from typing import Any

from automl_ts.search.workers.base import InlineWorkers, LocalWorkers, Workers
from automl_ts.search.workers.process import WorkerLost

__all__ = ["InlineWorkers", "LocalWorkers", "WorkerLost", "Workers", "open_workers"]


def open_workers(
    jobs: int | None, scheduler: Any = None, in_process: bool = False, data_bytes: int = 0
) -> Workers:
    """Start the workers of a run.

    Args:
        jobs: the cores to use, or on a cluster the most workers. None takes all.
        scheduler: the address of a Dask scheduler, or a Dask client.
        in_process: whether to run tasks in this process.
        data_bytes: the size of the data, which limits how many processes fit in memory.
    """
    if scheduler is not None:
        from automl_ts.search.workers.cluster import DaskWorkers

        return DaskWorkers(scheduler, jobs)
    return InlineWorkers(jobs) if in_process else LocalWorkers(jobs, data_bytes)
