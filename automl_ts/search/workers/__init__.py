"""Where trials run: in this process, in local processes, or on a Dask cluster."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Self

from automl_ts import resources
from automl_ts.plugin import Spec
from automl_ts.search.workers.process import (
    POLL_SECONDS,
    T,
    WorkerProcess,
    in_background,
    pack,
    result_of,
    settle,
)

_LIBRARY_BYTES = 2**30
_COPIES_OF_THE_DATA = 6


class Workers(ABC):
    """Numbered slots, each of which runs one task at a time.

    Attributes:
        slots: how many there are.
        cores: how many cores one task may use if the other slots are idle.
        memory: the bytes that each slot may use.
        start_up: rough seconds before a new or killed slot begins its first task.
    """

    slots: int
    cores: int
    memory: int
    start_up: float = 0.0
    _state: Any = pack(None)

    @property
    def usable(self) -> list[int]:
        """The slots that still have a worker. Only a cluster can lose one for good."""
        return list(range(self.slots))

    def threads(self, tasks: int) -> int:
        """Return how many threads each task may use when this many run side by side."""
        return self.cores // max(1, min(tasks, self.slots))

    def share(self, state: object) -> None:
        """Set the argument of all later tasks. Each worker receives it once and keeps a copy."""
        self._state = pack(state)

    @abstractmethod
    def submit(
        self, slot: int, task: Callable[[Any], T], threads: int = 1, limit: float = math.inf
    ) -> Future[T]:
        """Run `task(state)`, with `threads` for its libraries. It may end in `WorkerLost`.

        `limit` is in seconds of work: time that the task spends waiting for a core is not counted.
        """

    @abstractmethod
    def kill(self, slot: int) -> None:
        """End the slot's task now. The slot stays usable, with a fresh copy of the state."""

    @abstractmethod
    def close(self) -> None:
        """End every task and worker. Calling it again does nothing."""

    def wait(self, futures: Iterable[Future[Any]]) -> None:
        """Return as soon as one of the futures is done, or else after a moment."""
        wait(futures, POLL_SECONDS, FIRST_COMPLETED)

    def require(self, specs: Iterable[Spec]) -> None:  # noqa: B027
        """Raise a `UserError` if some worker lacks the plugin of one of these components."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class InlineWorkers(Workers):
    """Runs tasks in this process, for debugging and quick tests. No limit can be enforced."""

    def __init__(self, jobs: int | None = None) -> None:
        self.slots = 1
        self.cores = resources.cores(jobs)
        self.memory = resources.memory()
        self._state = None

    def share(self, state: object) -> None:
        self._state = state

    def submit(
        self, slot: int, task: Callable[[Any], T], threads: int = 1, limit: float = math.inf
    ) -> Future[T]:
        return settle(Future(), lambda: task(self._state))

    def kill(self, slot: int) -> None:
        """Nothing is ever running: a task has ended by the time that `submit` returns."""

    def close(self) -> None:
        self._state = None


class LocalWorkers(Workers):
    """Runs tasks in one process per core, or in fewer if memory would not hold that many.

    The processes start at once, so that their imports overlap whatever the caller does next.
    """

    start_up = 1.5

    def __init__(self, jobs: int | None = None, data_bytes: int = 0) -> None:
        memory = resources.memory()
        self.cores = resources.cores(jobs)
        room = memory // (_LIBRARY_BYTES + _COPIES_OF_THE_DATA * data_bytes)
        self.slots = max(1, min(self.cores, room))
        self.memory = memory // self.slots
        self._processes = [WorkerProcess(self.memory) for _ in range(self.slots)]

    def submit(
        self, slot: int, task: Callable[[Any], T], threads: int = 1, limit: float = math.inf
    ) -> Future[T]:
        process = self._processes[slot] = self._processes[slot].revived()
        request = self._state, pack(task), threads, limit
        return in_background(lambda: result_of(process.run(*request)))

    def kill(self, slot: int) -> None:
        self._processes[slot].kill()

    def close(self) -> None:
        for process in self._processes:
            process.kill()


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
