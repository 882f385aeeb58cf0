"""Runs tasks on an existing Dask cluster."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from automl_ts.errors import UserError
from automl_ts.plugin import Spec
from automl_ts.search.workers import host
from automl_ts.search.workers.base import T, WorkerLost, Workers
from automl_ts.search.workers.link import LEASE_SECONDS, Link
from automl_ts.search.workers.serialization import pack, unpacked

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 10.0
_ROLL_CALL_SECONDS = 0.5


class DaskWorkers(Workers):
    """A slot for each Dask worker. One that joins later takes the place of one that was lost.

    Args:
        scheduler: its address, or a Dask client, which is left open.
        jobs: the most workers to use.
    """

    start_up = 2.0

    def __init__(self, scheduler: Any, jobs: int | None = None) -> None:
        self._links: list[Link] = []
        self._state = pack(None)
        self._specs: dict[str, Spec] = {}
        self._is_closed = False
        with ExitStack() as stack:
            self._client = _client_of(scheduler, stack)
            stack.callback(self._close_links)
            self._start(self._open(jobs)).result()
            stack.callback(self._start(self._call_the_roll()).cancel)
            self._closing = stack.pop_all()
        self.slots = len(self._links)
        self.cores = min(link.cores for link in self._links)
        self.memory = min(link.memory for link in self._links)

    @property
    def usable(self) -> list[int]:
        return [slot for slot, link in enumerate(self._links) if not link.is_lost]

    def threads(self, tasks: int) -> int:
        """Every worker has cores of its own."""
        return self.cores

    def require(self, specs: Iterable[Spec]) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._start(_all(map(self._check, self._links))).result()

    def share(self, state: object) -> None:
        self._state = pack(state)

    def submit(
        self, slot: int, task: Callable[[Any], T], threads: int = 1, limit: float = math.inf
    ) -> Future[T]:
        link = self._links[slot]
        return unpacked(self._start(link.run(self._state, pack(task), threads, limit)))

    def kill(self, slot: int) -> None:
        self._start(self._links[slot].kill())

    def close(self) -> None:
        self._closing.close()

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def _close_links(self) -> None:
        # Cancelling the roll call is not enough: a reply at that very moment swallows it.
        self._is_closed = True
        self._start(_all(link.close() for link in self._links)).result()

    async def _open(self, jobs: int | None) -> None:
        for _ in range(round(CONNECT_SECONDS / _ROLL_CALL_SECONDS)):
            if addresses := await self._present():
                self._links = [Link(self._client, address) for address in addresses[:jobs]]
                return await _all(link.open() for link in self._links)
            await asyncio.sleep(_ROLL_CALL_SECONDS)
        raise UserError("The Dask scheduler has no workers. Start one with: dask worker ADDRESS")

    async def _present(self) -> list[str]:
        """The workers that the scheduler knows of; none if it does not answer."""
        try:
            threads = self._client.nthreads(asynchronous=True)
            return sorted(await asyncio.wait_for(threads, LEASE_SECONDS))
        except Exception:
            return []

    async def _check(self, link: Link) -> None:
        specs = {name: pack(spec) for name, spec in self._specs.items()}
        task = pack(partial(host.lacking, specs=specs))
        with suppress(WorkerLost):
            outcome = unpacked(self._start(link.run(pack(None), task, 1, math.inf)))
            if names := await asyncio.wrap_future(outcome):
                plugins = ", ".join(sorted({self._specs[name].plugin for name in names}))
                raise UserError(
                    f"The Dask worker at {link.address} lacks the plugin {plugins}. "
                    f"Install it there, or exclude {','.join(names)}."
                )

    async def _call_the_roll(self) -> None:
        """A call to a worker that has gone would take half a minute to fail."""
        refused: set[str] = set()
        while not self._is_closed:
            await asyncio.sleep(_ROLL_CALL_SECONDS)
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
