"""Where trials run: in this process, in local processes, or on a Dask cluster."""

from automl_ts.run.settings import Settings
from automl_ts.search.workers.base import WorkerLost, Workers
from automl_ts.search.workers.inline import InlineWorkers
from automl_ts.search.workers.local import LocalWorkers

__all__ = ["InlineWorkers", "LocalWorkers", "WorkerLost", "Workers", "open_workers"]


def open_workers(settings: Settings, data_bytes: int = 0) -> Workers:
    """The workers that the settings ask for, each with room for `data_bytes` of data."""
    if settings.scheduler is not None:
        from automl_ts.search.workers.cluster import DaskWorkers

        return DaskWorkers(settings.scheduler, settings.jobs)
    if settings.in_process:
        return InlineWorkers(settings.jobs)
    return LocalWorkers(settings.jobs, data_bytes)
