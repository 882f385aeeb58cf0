"""Runs tasks in processes on this machine."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from automl_ts import resources
from automl_ts.search.workers.base import T, Workers
from automl_ts.search.workers.process import WorkerProcess
from automl_ts.search.workers.serialization import pack, unpacked

_LIBRARY_BYTES = 2**30
_COPIES_OF_THE_DATA = 6


class LocalWorkers(Workers):
    """One process per core, or fewer if memory would not hold that many.

    They start at once, so that their imports overlap whatever the caller does next.
    """

    start_up = 1.5

    def __init__(self, jobs: int | None = None, data_bytes: int = 0) -> None:
        memory = resources.memory()
        self.cores = resources.cores(jobs)
        room = memory // (_LIBRARY_BYTES + _COPIES_OF_THE_DATA * data_bytes)
        self.slots = max(1, min(self.cores, room))
        self.memory = memory // self.slots
        self._processes = [WorkerProcess(self.memory) for _ in range(self.slots)]

    def share(self, state: object) -> None:
        packed = pack(state)
        for process in self._processes:
            process.share(packed)

    def submit(
        self, slot: int, task: Callable[[Any], T], threads: int = 1, limit: float = math.inf
    ) -> Future[T]:
        return unpacked(self._processes[slot].submit(pack(task), threads, limit))

    def kill(self, slot: int) -> None:
        self._processes[slot].kill()

    def close(self) -> None:
        for process in self._processes:
            process.kill()
