"""What runs on a Dask worker: it keeps one worker process for as long as a client wants it.

Dask cannot stop a running task, and runs one that crashes four times. So trials are not Dask
tasks: they go to this process, through calls that `Client.run` makes on the worker's event loop.
"""

import asyncio
import pickle
import sys
from collections.abc import Mapping
from concurrent.futures import Future
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from automl_ts import resources
from automl_ts.search.workers.process import WorkerProcess


def build() -> str:
    """Return the versions that client and worker must share to unpack each other's data."""
    python = ".".join(map(str, sys.version_info[:2]))
    return f"automl-ts {version('automl-ts')} on Python {python}"


def arrive(name: str, lease: float, dask_worker: Any) -> tuple[str, int, int]:
    """Set up a host, and return this worker's build, cores and memory."""
    memory = min(filter(None, (dask_worker.memory_manager.memory_limit, resources.memory())))
    dask_worker.extensions[name] = Host(dask_worker.extensions, name, memory, lease)
    return build(), dask_worker.state.nthreads, memory


async def call(name: str, method: str, arguments: tuple[Any, ...], dask_worker: Any) -> Any:
    return await getattr(dask_worker.extensions[name], method)(*arguments)


class Host:
    """An extension of a Dask worker. It leaves after `lease` seconds without a renewal."""

    def __init__(self, extensions: dict[str, Any], name: str, memory: int, lease: float) -> None:
        self._extensions, self._name, self._lease = extensions, name, lease
        self._process = WorkerProcess(memory)
        self._pieces: list[bytes] = []
        self._outcome: Future[bytes] = Future()
        self._expiry = asyncio.get_running_loop().call_later(lease, self._leave)

    async def renew(self) -> None:
        self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(self._lease, self._leave)

    async def receive(self, piece: bytes) -> None:
        """Take one piece of the shared state, which the next task puts together."""
        self._pieces.append(piece)

    async def begin(self, task: bytes, threads: int, limit: float) -> None:
        if self._pieces:
            self._process.share(b"".join(self._pieces))
            self._pieces = []
        self._outcome = self._process.submit(task, threads, limit)

    async def outcome(self) -> bytes | Exception:
        try:
            return await asyncio.shield(asyncio.wrap_future(self._outcome))
        except Exception as error:
            # Returned, so that an error which is raised always means that the worker is lost.
            return error

    async def kill(self) -> None:
        self._process.kill()

    async def leave(self) -> None:
        self._leave()

    def close(self) -> None:
        """Dask calls this when the worker shuts down."""
        self._expiry.cancel()
        self._process.kill()

    def _leave(self) -> None:
        self.close()
        del self._extensions[self._name]


def lacking(_: object, *, specs: Mapping[str, bytes]) -> list[str]:
    """Return the names of the packed specs whose code this worker lacks. It runs as a task."""
    return [name for name, packed in specs.items() if not _is_here(packed)]


def _is_here(packed: bytes) -> bool:
    try:
        target = pickle.loads(packed).target
        # Importing every component would take seconds of the budget.
        return not isinstance(target, str) or find_spec(target.partition(":")[0]) is not None
    except (ImportError, AttributeError, ValueError):
        return False
