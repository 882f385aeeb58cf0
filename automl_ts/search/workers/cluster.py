"""Runs tasks on an existing Dask cluster.

Dask cannot stop a running task, and runs one that crashes four times. So trials are not Dask tasks.
Each Dask worker hosts a worker process, which `Client.run` reaches on that worker's event loop.
"""

import asyncio
import logging
import math
import pickle
import sys
import uuid
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from automl_ts import resources
from automl_ts.errors import UserError
from automl_ts.plugin import Spec
from automl_ts.search.workers import Workers
from automl_ts.search.workers.process import (
    T,
    WorkerLost,
    WorkerProcess,
    in_background,
    pack,
    result_of,
)

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 10.0
_CHECK_SECONDS = 0.5
LEASE_SECONDS = 30.0
"""How long either end may stay silent before the other gives up on it."""
_PARTING_SECONDS = 2.0
# Dask copies a message many times over, and answers nothing else meanwhile.
_PIECE_BYTES = 2**22


class Link:
    """The client's end of the connection to one Dask worker, on which it runs packed tasks.

    All of its methods run on the Dask client's event loop.

    Attributes:
        cores, memory: what the worker has, once the link is open.
    """

    cores: int
    memory: int

    def __init__(self, client: Any, address: str) -> None:
        self.address = address
        self._client = client
        self._name = f"automl-ts-{uuid.uuid4()}"
        self._state: bytes | None = None
        # Each call has its own connection, so a kill could otherwise overtake its task.
        self._turn = asyncio.Lock()
        self._lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    @property
    def is_lost(self) -> bool:
        return self._lost.done()

    async def open(self) -> None:
        try:
            arrival = self._on_worker(_set_up_host, self._name, LEASE_SECONDS)
            build, self.cores, self.memory = await asyncio.wait_for(arrival, LEASE_SECONDS)
        except Exception as error:
            self.lose()
            raise UserError(
                f"The Dask worker at {self.address} cannot run {_versions()}: {error!r}"
            ) from error
        self._renewing = asyncio.create_task(self._renew())
        if build != _versions():
            await self.close()
            raise UserError(f"The Dask worker at {self.address} has {build}, not {_versions()}.")

    async def run(self, state: bytes, task: bytes, threads: int, limit: float) -> Any:
        """Return a task's result. The state is sent first, unless the host has it already."""
        async with self._turn:
            if state is not self._state:
                for start in range(0, len(state), _PIECE_BYTES):
                    await self._call("receive", state[start : start + _PIECE_BYTES])
                self._state = state
            await self._call("begin", task, threads, limit)
        return result_of(await self._call("outcome"))

    async def kill(self) -> None:
        async with self._turn:
            with suppress(WorkerLost):
                await self._call("kill")

    async def close(self) -> None:
        with suppress(WorkerLost):
            await self._call("leave", timeout=_PARTING_SECONDS)
        self.lose()

    def lose(self, cause: str = "it was let go") -> None:
        """End every call that is waiting. A host that is still there leaves with its lease."""
        if not self.is_lost:
            self._lost.set_result(cause)

    async def _renew(self) -> None:
        with suppress(WorkerLost):
            while True:
                await asyncio.wait([self._lost], timeout=LEASE_SECONDS / 6)
                await self._call("renew", timeout=LEASE_SECONDS)

    async def _call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        if not self.is_lost:
            call = asyncio.create_task(self._on_worker(_call_host, self._name, method, arguments))
            await asyncio.wait([call, self._lost], timeout=timeout, return_when="FIRST_COMPLETED")
            if call.cancel() or call.cancelled():
                self.lose("it did not answer")
            elif error := call.exception():
                self.lose(type(error).__name__)
            else:
                return call.result()
        raise WorkerLost(f"The Dask worker at {self.address} was lost ({self._lost.result()}).")

    async def _on_worker(self, function: Callable[..., Any], *arguments: object) -> Any:
        replies = self._client.run(function, *arguments, workers=[self.address], asynchronous=True)
        return (await replies)[self.address]


class DaskWorkers(Workers):
    """Runs tasks on a Dask cluster. A worker that joins later replaces one that was lost.

    Args:
        scheduler: the address of the scheduler, or a Dask client, which is left open.
        jobs: the most workers to use.
    """

    start_up = 2.0

    def __init__(self, scheduler: Any, jobs: int | None = None) -> None:
        self._links: list[Link] = []
        self._specs: dict[str, Spec] = {}
        self._is_closed = False
        with ExitStack() as stack:
            self._client = _client_of(scheduler, stack)
            stack.callback(self._close_links)
            self._start(self._open(jobs)).result()
            stack.callback(self._start(self._replace_lost_workers()).cancel)
            self._closing = stack.pop_all()
        self.slots = len(self._links)
        self.cores = min(link.cores for link in self._links)
        self.memory = min(link.memory for link in self._links)

    @property
    def usable(self) -> list[int]:
        return [slot for slot, link in enumerate(self._links) if not link.is_lost]

    def threads(self, tasks: int) -> int:
        """Return all of a worker's cores, which it shares with no other worker."""
        return self.cores

    def require(self, specs: Iterable[Spec]) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._start(_all(map(self._check, self._links))).result()

    def submit(
        self, slot: int, task: Callable[[Any], T], threads: int = 1, limit: float = math.inf
    ) -> Future[T]:
        return self._start(self._links[slot].run(self._state, pack(task), threads, limit))

    def kill(self, slot: int) -> None:
        self._start(self._links[slot].kill())

    def close(self) -> None:
        self._closing.close()

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def _close_links(self) -> None:
        # Cancelling the loop that replaces workers is not enough: a reply can swallow that.
        self._is_closed = True
        self._start(_all(link.close() for link in self._links)).result()

    async def _open(self, jobs: int | None) -> None:
        for _ in range(round(CONNECT_SECONDS / _CHECK_SECONDS)):
            if addresses := await self._present():
                self._links = [Link(self._client, address) for address in addresses[:jobs]]
                return await _all(link.open() for link in self._links)
            await asyncio.sleep(_CHECK_SECONDS)
        raise UserError("The Dask scheduler has no workers. Start one with: dask worker ADDRESS")

    async def _present(self) -> list[str]:
        """Return the addresses of the scheduler's workers, or none if it does not answer."""
        try:
            threads = self._client.nthreads(asynchronous=True)
            return sorted(await asyncio.wait_for(threads, LEASE_SECONDS))
        except Exception:
            return []

    async def _check(self, link: Link) -> None:
        specs = {name: pack(spec) for name, spec in self._specs.items()}
        task = pack(partial(_missing_specs, specs=specs))
        with suppress(WorkerLost):
            if names := await link.run(pack(None), task, 1, math.inf):
                plugins = ", ".join(sorted({self._specs[name].plugin for name in names}))
                raise UserError(
                    f"The Dask worker at {link.address} lacks the plugin {plugins}. "
                    f"Install it there, or exclude {','.join(names)}."
                )

    async def _replace_lost_workers(self) -> None:
        """Keep asking which workers are present, since a call to a lost one fails slowly."""
        refused: set[str] = set()
        while not self._is_closed:
            await asyncio.sleep(_CHECK_SECONDS)
            present = await self._present()
            for link in self._links:
                if link.address not in present:
                    link.lose("it left the cluster")
            taken = {link.address for link in self._links if not link.is_lost} | refused
            free = [address for address in present if address not in taken]
            vacant = [slot for slot, link in enumerate(self._links) if link.is_lost]
            for slot, address in zip(vacant, free, strict=False):
                link = Link(self._client, address)
                try:
                    await link.open()
                    await self._check(link)
                    if not self._is_closed:
                        self._links[slot] = link
                except UserError as error:
                    logger.warning("%s", error)
                    refused.add(address)
                finally:
                    if self._links[slot] is not link:
                        await link.close()


async def _all(calls: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Make the calls side by side, and raise one error that gives every failure."""
    if errors := list(filter(None, await asyncio.gather(*calls, return_exceptions=True))):
        raise UserError("\n".join(map(str, errors))) from errors[0]


def _client_of(scheduler: Any, stack: ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("A cluster needs Dask: pip install distributed") from None
    if isinstance(scheduler, Client):
        if scheduler.status != "running" or scheduler.asynchronous:
            raise UserError("The Dask client must be open, and not asynchronous.")
        return scheduler
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"Cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
    stack.callback(client.close)
    return client


def _versions() -> str:
    """Return the versions that client and worker must share to unpack each other's data."""
    python = ".".join(map(str, sys.version_info[:2]))
    return f"automl-ts {version('automl-ts')} on Python {python}"


def _set_up_host(name: str, lease: float, dask_worker: Any) -> tuple[str, int, int]:
    """Set up a host, and return this worker's versions, cores and memory."""
    memory = min(filter(None, (dask_worker.memory_manager.memory_limit, resources.memory())))
    dask_worker.extensions[name] = Host(dask_worker.extensions, name, memory, lease)
    return _versions(), dask_worker.state.nthreads, memory


async def _call_host(name: str, method: str, arguments: tuple[Any, ...], dask_worker: Any) -> Any:
    return await getattr(dask_worker.extensions[name], method)(*arguments)


class Host:
    """An extension of a Dask worker, which keeps one worker process for one client.

    It leaves after `lease` seconds without a renewal.
    """

    def __init__(self, extensions: dict[str, Any], name: str, memory: int, lease: float) -> None:
        self._extensions, self._name, self._lease = extensions, name, lease
        self._process = WorkerProcess(memory)
        self._pieces: list[bytes] = []
        self._expiry = asyncio.get_running_loop().call_later(lease, self._leave)

    async def renew(self) -> None:
        self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(self._lease, self._leave)

    async def receive(self, piece: bytes) -> None:
        """Take one piece of the shared state, which the next task puts together."""
        self._pieces.append(piece)

    async def begin(self, task: bytes, threads: int, limit: float) -> None:
        if self._pieces:
            self._state = b"".join(self._pieces)
            self._pieces = []
        self._process = self._process.revived()
        self._outcome = in_background(partial(self._process.run, self._state, task, threads, limit))

    async def outcome(self) -> bytes:
        return await asyncio.shield(asyncio.wrap_future(self._outcome))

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


def _missing_specs(_: object, *, specs: Mapping[str, bytes]) -> list[str]:
    """Return the names of the packed specs whose code this worker lacks. It runs as a task."""
    return [name for name, packed in specs.items() if not _is_here(packed)]


def _is_here(packed: bytes) -> bool:
    try:
        target = pickle.loads(packed).target
        # Importing every component would take seconds of the budget.
        return not isinstance(target, str) or find_spec(target.partition(":")[0]) is not None
    except (ImportError, AttributeError, ValueError):
        return False
