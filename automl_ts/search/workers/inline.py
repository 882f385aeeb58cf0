"""Runs tasks in this process, for debugging and quick tests. No limit can be enforced."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from automl_ts import resources
from automl_ts.search.workers.base import T, Workers


class InlineWorkers(Workers):
    def __init__(self, jobs: int | None = None) -> None:
        self.slots = 1
        self.cores = resources.cores(jobs)
        self.memory = resources.memory()
        self._state: object = None

    def share(self, state: object) -> None:
        self._state = state

    def submit(
        self, slot: int, task: Callable[[Any], T], threads: int = 1, limit: float = math.inf
    ) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(task(self._state))
        except Exception as error:
            future.set_exception(error)
        return future

    def kill(self, slot: int) -> None:
        """Nothing is ever running: a task has ended by the time that `submit` returns."""

    def close(self) -> None:
        self._state = None
