"""The program of a worker process. It reads tasks on stdin, and writes outcomes on stdout."""

import ctypes
import faulthandler
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from importlib import import_module
from typing import Any, BinaryIO

import psutil
from threadpoolctl import threadpool_limits

from automl_ts.search.workers.process import pack_outcome

_PR_SET_PDEATHSIG = 1


class _State:
    """The shared state. The first task unpacks it, so that a failure is that task's error."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed

    @cached_property
    def value(self) -> Any:
        value = pickle.loads(self._packed)
        del self._packed
        return value

    def run(self, task: bytes, threads: int) -> object:
        call = partial(pickle.loads(task), self.value)
        with threadpool_limits(threads) if threads > 1 else nullcontext():
            return call()


def main(parent: int) -> None:
    requests, outcomes = _take_pipes()
    _end_with(parent)
    faulthandler.enable()
    # The task is settled, yet with two cases a class scikit-learn doubts it at every fit.
    warnings.filterwarnings("ignore", "The number of unique classes is greater than")
    with suppress(EOFError, BrokenPipeError):
        pickle.dump(os.getpid(), outcomes)
        outcomes.flush()
        # Every task needs scikit-learn, and the parent is still busy with its own imports.
        import_module("automl_ts.plugin.bases")
        while True:
            packed, task, threads = pickle.load(requests)
            if packed is not None:
                state = _State(packed)
            del packed
            pickle.dump(pack_outcome(partial(state.run, task, threads)), outcomes)
            outcomes.flush()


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


if __name__ == "__main__":
    main(int(sys.argv[1]))
