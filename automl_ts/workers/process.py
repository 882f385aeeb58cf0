"""One worker process that can be killed, and that a crash or a glut of memory ends alone."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import loky
import psutil
from threadpoolctl import threadpool_limits

from automl_ts.workers.base import T, WorkerLost

_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.05


class WorkerProcess:
    """A single-worker loky executor; a shared pool would lose every task with one of them."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._executor: Any = None
        self._state: object = None
        self._has_state = False

    def start(self) -> None:
        """Begin the imports now, so that they overlap whatever the caller does next."""
        if self._executor is None:
            environment = {f"{name}_NUM_THREADS": "1" for name in _THREAD_VARIABLES}
            # loky would take a growing cache for a leak, and replace the worker.
            environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e18"
            self._executor = loky.ProcessPoolExecutor(
                max_workers=1, env=environment, initializer=_settle_in, initargs=(os.getpid(),)
            )
            self._pid = self._executor.submit(os.getpid)
            self._executor.submit(_import_libraries)
            self._has_state = False

    def share(self, state: object) -> None:
        self._state, self._has_state = state, False

    def submit(self, task: Callable[[Any], T], threads: int) -> Future[T]:
        state = (self._state,)
        try:
            self.start()
            running = self._executor.submit(_run, task, threads, () if self._has_state else state)
        except loky.BrokenProcessPool:
            self.kill()
            self.start()
            running = self._executor.submit(_run, task, threads, state)
        self._has_state = True
        result: Future[T] = Future()
        threading.Thread(target=self._watch, args=(running, self._pid, result), daemon=True).start()
        return result

    def kill(self) -> None:
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.shutdown(kill_workers=True)

    def _watch(self, running: Future[T], pid: Future[int], result: Future[T]) -> None:
        """Pass the task's end on to `result`, and end the worker if it outgrows its memory."""
        cause = None
        # An address-space limit would be simpler, but torch cannot be imported under one.
        while not wait([running], _POLL_SECONDS).done and not running.cancelled():
            if pid.done() and not pid.cancelled() and not pid.exception():
                with suppress(psutil.Error):
                    process = psutil.Process(pid.result())
                    if process.memory_info().rss > self._memory:
                        cause = f"It outgrew its {self._memory / 1e9:.1f} GB of memory."
                        process.kill()
        try:
            result.set_result(running.result())
        except loky.BrokenProcessPool as error:
            result.set_exception(WorkerLost(cause or _how_it_died(error)))
        except BaseException as error:
            result.set_exception(error)


def _how_it_died(error: Exception) -> str:
    names = [s.name for s in signal.Signals if f"{s.name}(" in str(error)]
    return f"Its process crashed ({names[0] if names else error.__cause__ or 'it exited'})."


# The rest runs in the worker.
_state: Any = None


def _settle_in(parent: int) -> None:
    # Ctrl-C reaches the whole process group, and the parent decides what it ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What a component prints must not mix with results.
    os.dup2(2, 1)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_without, args=(parent,), daemon=True).start()


def _exit_without(parent: int) -> None:
    while os.getppid() == parent and psutil.pid_exists(parent):
        time.sleep(0.5)
    os._exit(1)


def _import_libraries() -> None:
    import automl_ts.plugin.bases  # noqa: F401


def _run(task: Callable[[Any], T], threads: int, new_state: tuple[object, ...]) -> T:
    global _state
    if new_state:
        (_state,) = new_state
    if threads == 1:
        return task(_state)
    with threadpool_limits(threads):
        return task(_state)
