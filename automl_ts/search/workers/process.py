"""A worker process that can be killed, and whose crash or excess of memory harms nothing else.

It is a plain subprocess. A process pool waits for ever on a worker that dies halfway through
sending its result, and cannot be started by a daemon, which a Dask worker is.

States, tasks and outcomes travel as bytes, so that only their two ends need the plugins. An
*outcome* is a packed pair of a task's result and its exception, one of which is None.
"""

import ctypes
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO, TypeVar

import cloudpickle
import psutil
from threadpoolctl import threadpool_limits

from automl_ts.errors import UserError

T = TypeVar("T")

POLL_SECONDS = 0.05
_METER_SECONDS = 0.5
_THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")),
    "VECLIB_MAXIMUM_THREADS",
)
_PR_SET_PDEATHSIG = 1


class WorkerLost(Exception):
    """A worker ended in the middle of a task. The message says how."""


class TimedOut(WorkerLost):
    """A worker was ended because its task had used up its time limit."""


def pack(value: object) -> bytes:
    """Pickle a value for another process, with the code of any class from a script."""
    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(f"Something cannot be sent between processes: {error}") from error


def result_of(outcome: bytes) -> Any:
    """Return the result in an outcome, or raise its exception."""
    value, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return value


def settle(future: Future[T], call: Callable[[], T]) -> Future[T]:
    """Make the call now, and return the future with its result or its exception."""
    try:
        future.set_result(call())
    except Exception as error:
        future.set_exception(error)
    return future


def in_background(call: Callable[[], T]) -> Future[T]:
    """Make the call in a thread. Unlike an executor's, it never keeps Python from exiting."""
    future: Future[T] = Future()
    threading.Thread(target=settle, args=(future, call), daemon=True).start()
    return future


class WorkMeter:
    """Counts the seconds that a process has used, leaving out those it spent waiting for a core.

    This tells a task that hangs from one on a busy machine. While a process computes, however
    slowly, it is charged its processor time. While it computes nothing at all it is asleep or
    deadlocked, and is charged the wall time.
    """

    def __init__(self, wall: float, processor: float) -> None:
        self._wall, self._processor, self._used = wall, processor, 0.0

    def read(self, wall: float, processor: float) -> float:
        """Return the seconds used so far, given the present readings of both clocks."""
        if (passed := wall - self._wall) >= _METER_SECONDS:
            self._used += min(processor - self._processor, passed) or passed
            self._wall, self._processor = wall, processor
        return self._used


class WorkerProcess:
    """One process, which runs packed tasks one at a time within some bytes of `memory`.

    Linux kills the process with the thread that started it, so make or revive it in one that lasts.
    """

    def __init__(self, memory: int) -> None:
        environment = dict.fromkeys(_THREAD_VARIABLES, "1")
        environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
        # Its own session keeps Ctrl-C from it, and lets one signal end whatever it starts.
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({os.getpid()})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        # On Windows a venv's python.exe only launches the worker, which therefore names itself.
        self._worker: int | None = None
        self._memory = memory
        self._ending = threading.Lock()
        self._cause: WorkerLost | None = None
        self._state: bytes | None = None

    def revived(self) -> "WorkerProcess":
        """Return this process if it is alive, and otherwise a new one to take its place."""
        if self._is_alive():
            return self
        self._end()
        return WorkerProcess(self._memory)

    def run(self, state: bytes, task: bytes, threads: int, limit: float) -> bytes:
        """Wait for a task's outcome, which holds a `WorkerLost` if the process ended first.

        The state is sent only if it is another object than that of the last task.
        """
        request = (None if state is self._state else state, task, threads)
        self._state = state
        try:
            self._worker = self._worker or pickle.load(self._process.stdout)
            outcome = in_background(partial(self._exchange, request))
            self._watch(outcome, limit)
            return outcome.result()
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            # One that is exiting closes its pipes first, and should keep its own status.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            return pack((None, self._end()))

    def kill(self) -> None:
        """End the process now, with any task that it is running."""
        self._end(WorkerLost("It was stopped."))

    def _is_alive(self) -> bool:
        with self._ending:
            return self._process.poll() is None

    def _end(self, cause: WorkerLost | None = None) -> WorkerLost:
        """Kill the process and its descendants, and return the earliest known cause."""
        with self._ending:
            if self._cause is None:
                _kill_with_descendants(self._process)
                # Leaving the block closes the pipes and waits.
                with suppress(OSError), self._process:
                    pass
                self._cause = cause or WorkerLost(_how_it_died(self._process.wait()))
            return self._cause

    def _exchange(self, request: object) -> bytes:
        _send(request, self._process.stdin)
        return bytes(pickle.load(self._process.stdout))

    def _watch(self, outcome: Future[bytes], limit: float) -> None:
        """Wait for an outcome, and end the process if it passes its limit of memory or of time."""
        # An address-space limit would be simpler, but torch cannot be imported under one.
        with suppress(psutil.Error):
            process, began = psutil.Process(self._worker), time.monotonic()
            meter = WorkMeter(began, sum(process.cpu_times()[:2]))
            while not wait([outcome], POLL_SECONDS).done:
                now = time.monotonic()
                if not self._is_alive():
                    self._end()
                elif process.memory_info().rss > self._memory:
                    self._end(WorkerLost(f"It outgrew its {self._memory / 1e9:.1f} GB of memory."))
                elif meter.read(now, sum(process.cpu_times()[:2])) > limit:
                    self._end(
                        TimedOut(f"It was stopped after {now - began:.1f} s, at its time limit.")
                    )


def _kill_with_descendants(process: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        return
    with suppress(psutil.Error):
        for descendant in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()
    with suppress(OSError):
        process.kill()


def _how_it_died(status: int) -> str:
    names = {-number: number.name for number in signal.Signals}
    return f"Its process crashed ({names.get(status, f'exit status {status}')})."


def _send(message: object, pipe: BinaryIO) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve(parent: int) -> None:
    """Be a worker process: read tasks on stdin, and write their outcomes on stdout."""
    requests, outcomes = _take_pipes()
    _end_with(parent)
    faulthandler.enable()
    # The task is settled, yet with two cases a class scikit-learn doubts it at every fit.
    warnings.filterwarnings("ignore", "The number of unique classes is greater than")
    with suppress(EOFError, BrokenPipeError):
        _send(os.getpid(), outcomes)
        # Every task needs scikit-learn, and the parent is still busy with its own imports.
        import_module("automl_ts.plugin.bases")
        while True:
            packed, task, threads = pickle.load(requests)
            if packed is not None:
                # A state that cannot be unpacked gives its error to each task that needs it.
                state: Future[Any] = Future()
                settle(state, partial(pickle.loads, packed))
            del packed
            _send(_outcome_of(task, state, threads), outcomes)


def _outcome_of(task: bytes, state: Future[Any], threads: int) -> bytes:
    try:
        call = partial(pickle.loads(task), state.result())
        with threadpool_limits(threads) if threads > 1 else nullcontext():
            return pack((call(), None))
    except Exception as error:
        return pack((None, error))


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Move the pipes out of reach of a component that prints or reads."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def _end_with(parent: int) -> None:
    # A service manager signals every process, and the parent decides what that ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # The watcher cannot run while a task holds the GIL; the kernel's signal still comes.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
