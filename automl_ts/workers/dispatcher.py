"""Keeps track of which slot runs what, and ends tasks that pass their time limit."""

import math
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from automl_ts.errors import UserError
from automl_ts.workers.base import WorkerLost, Workers

Tag = TypeVar("Tag")
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Ended(Generic[Tag]):
    """A task's end: its `value` if it is complete, and else the `error`."""

    tag: Tag
    slot: int
    seconds: float
    outcome: Literal["complete", "failed", "timed_out"]
    value: Any = None
    error: str | None = None
    worker_lost: bool = False


@dataclass(frozen=True)
class _Running(Generic[Tag]):
    tag: Tag
    future: Future[Any]
    started: float
    limit: float


class Dispatcher(Generic[Tag]):
    """Runs tagged tasks on workers. As a context manager, it ends those left running."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self._running: dict[int, _Running[Tag]] = {}

    @property
    def idle(self) -> list[int]:
        return [slot for slot in self.workers.usable if slot not in self._running]

    @property
    def running(self) -> list[Tag]:
        return [running.tag for running in self._running.values()]

    def start(
        self,
        slot: int,
        tag: Tag,
        task: Callable[[Any], Any],
        *,
        limit: float = math.inf,
        threads: int = 1,
    ) -> None:
        started = time.monotonic()
        future = self.workers.submit(slot, task, threads)
        self._running[slot] = _Running(tag, future, started, limit)

    def next_ended(self, *, in_order: bool = False) -> Ended[Tag] | None:
        """Wait a moment for a task to end; with `in_order`, for the one that started first."""
        if not (self._running or self.workers.usable):
            raise UserError("Every worker was lost. Start some, and the same command resumes.")
        watched = list(self._running.items())[: 1 if in_order else None]
        wait([running.future for _, running in watched], _POLL_SECONDS, FIRST_COMPLETED)
        for slot, running in watched:
            if running.future.done() or time.monotonic() - running.started > running.limit:
                return self._end(slot)
        return None

    def stop(self, chosen: Callable[[Tag], bool] = lambda tag: True) -> list[Ended[Tag]]:
        """End every task whose tag is chosen. Those that are not done have timed out."""
        slots = [slot for slot, running in self._running.items() if chosen(running.tag)]
        return [self._end(slot) for slot in slots]

    def _end(self, slot: int) -> Ended[Tag]:
        running = self._running.pop(slot)
        seconds = time.monotonic() - running.started
        if running.future.done():
            return _ended(running, slot, seconds)
        self.workers.kill(slot)
        why = "at its time limit" if seconds > running.limit else "as the run had to end"
        error = f"It was stopped after {seconds:.1f} s, {why}."
        return Ended(running.tag, slot, seconds, "timed_out", None, error, worker_lost=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _ended(running: _Running[Tag], slot: int, seconds: float) -> Ended[Tag]:
    error = running.future.exception()
    if error is None:
        return Ended(running.tag, slot, seconds, "complete", running.future.result())
    lost = isinstance(error, WorkerLost)
    message = str(error) if lost else f"{type(error).__name__}: {error}"
    return Ended(running.tag, slot, seconds, "failed", None, message, lost)
