"""The client's end of one Dask worker. Everything here runs on the Dask client's event loop."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from automl_ts.errors import UserError
from automl_ts.search.workers import host
from automl_ts.search.workers.base import WorkerLost

LEASE_SECONDS = 30.0
"""How long either end may stay silent before the other gives up on it."""
_PARTING_SECONDS = 2.0
# Dask copies a message many times over, and answers nothing else meanwhile.
_PIECE_BYTES = 2**22


class Link:
    """Runs packed tasks on one worker's host, until either end is lost.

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
            arrival = self._on_worker(host.arrive, self._name, LEASE_SECONDS)
            build, self.cores, self.memory = await asyncio.wait_for(arrival, LEASE_SECONDS)
        except Exception as error:
            self.lose()
            raise UserError(
                f"The Dask worker at {self.address} cannot run {host.build()}: {error!r}"
            ) from error
        self._renewing = asyncio.create_task(self._renew())
        if build != host.build():
            await self.close()
            raise UserError(f"The Dask worker at {self.address} has {build}, not {host.build()}.")

    async def run(self, state: bytes, task: bytes, threads: int, limit: float) -> bytes:
        async with self._turn:
            if state is not self._state:
                for start in range(0, len(state), _PIECE_BYTES):
                    await self._call("receive", state[start : start + _PIECE_BYTES])
                self._state = state
            await self._call("begin", task, threads, limit)
        outcome: bytes | Exception = await self._call("outcome")
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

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
            call = asyncio.create_task(self._on_worker(host.call, self._name, method, arguments))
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
