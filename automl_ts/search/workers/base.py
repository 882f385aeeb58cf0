"""The interface that every kind of worker has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Self, TypeVar

from automl_ts.plugin import Spec

T = TypeVar("T")
POLL_SECONDS = 0.05


class WorkerLost(Exception):
    """A worker ended in the middle of a task. The message says how."""


class TimedOut(WorkerLost):
    """A worker was ended because its task had used up its time limit."""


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

    @property
    def usable(self) -> list[int]:
        """The slots that have a worker. Only a cluster can lose one for good."""
        return list(range(self.slots))

    def threads(self, tasks: int) -> int:
        """The threads for each of this many tasks that run side by side."""
        return self.cores // max(1, min(tasks, self.slots))

    @abstractmethod
    def share(self, state: object) -> None:
        """Set what later tasks are called with. Each worker is sent it once, and keeps a copy."""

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
        """Return when one of them is done, or after a moment."""
        wait(futures, POLL_SECONDS, FIRST_COMPLETED)

    def require(self, specs: Iterable[Spec]) -> None:  # noqa: B027
        """Raise a `UserError` if some worker lacks the plugin of one of these components."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
