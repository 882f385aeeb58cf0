"""Runs the batches of an importance measurement on the workers, for as long as time allows."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from automl_ts.arrays import Floats
from automl_ts.report.disturbance import Batch, Site, rises
from automl_ts.report.workload import Members, batches, price
from automl_ts.search.crew import Crew
from automl_ts.workers.dispatcher import Dispatcher, Ended

# A batch has hung after this many times its predicted seconds, plus some: (timed, untimed).
_PATIENCE = {True: (4, 2.0), False: (20, 60.0)}
# For noticing the deadline, and ending what still runs.
_CLOSING_SECONDS = 0.15

# A batch, and its predicted seconds.
_Tag: TypeAlias = tuple[Batch, float]


class Survey:
    """Disturbs cases at given sites. A member that fails or hangs is left out from then on.

    An untimed crew spends predicted seconds, not real ones, so that its results repeat.
    """

    def __init__(self, members: Members, crew: Crew, seconds: float) -> None:
        self._members, self._crew = members, crew
        self._price = price(members, crew)
        self._seconds, self._began = seconds - _CLOSING_SECONDS, time.monotonic()
        self._folds: list[set[int]] = [set() for _ in range(crew.workers.slots)]
        self._planned = 0.0
        self._predicted, self._measured = 0.1, 0.1

    def run(self, sites: Sequence[Site], share: float = 1.0) -> list[tuple[Batch, Floats]]:
        """The batches that fit a `share` of the time left, each with its `rises`."""
        seconds = share * (self._seconds - self._spent())
        deadline = self._spent() + seconds
        queue = list(batches(self._crew.costs.problem))
        if not self._crew.timed:
            queue = self._within(queue, len(sites), seconds)
        done: dict[Batch, Floats] = {}
        while self._members and (failed := self._work(queue, sites, done, deadline)):
            sound = self._sound_members(failed, sites, deadline)
            if sound == self._members:
                queue.remove(failed.tag[0])
            self._members = sound
        return [(batch, done[batch]) for batch in queue if batch in done]

    def _work(
        self, queue: list[Batch], sites: Sequence[Site], done: dict[Batch, Floats], deadline: float
    ) -> Ended[_Tag] | None:
        """Fill `done`. At a failure, start no more, and return it."""
        pending, failed = [batch for batch in queue if batch not in done], None
        with Dispatcher[_Tag](self._crew.workers) as dispatcher:
            while True:
                for slot in dispatcher.idle:
                    if not failed and (batch := self._next(slot, pending, len(sites), deadline)):
                        pending.remove(batch)
                        self._start(dispatcher, slot, self._members, batch, sites, deadline)
                if not dispatcher.running:
                    return failed
                if ended := dispatcher.next_ended():
                    self._hear(ended)
                    if ended.outcome == "complete":
                        done[ended.tag[0]] = ended.value
                    elif self._left(deadline) > 0:
                        failed = ended

    def _sound_members(
        self, failed: Ended[_Tag], sites: Sequence[Site], deadline: float
    ) -> Members:
        """Those that get through the failed batch alone."""
        # A lone member has had its try, unless its worker left the cluster.
        if len(self._members) == 1 and failed.slot in self._crew.workers.usable:
            return {}
        batch, sound = failed.tag[0], {}
        with Dispatcher[_Tag](self._crew.workers) as dispatcher:
            for recipe, weight in self._members.items():
                if (idle := dispatcher.idle) and self._left(deadline) > 0:
                    self._start(dispatcher, idle[0], {recipe: weight}, batch, sites, deadline)
                    while not (ended := dispatcher.next_ended()):
                        pass
                    self._hear(ended)
                    if ended.outcome == "complete":
                        sound[recipe] = weight
        return sound

    def _next(self, slot: int, pending: list[Batch], sites: int, deadline: float) -> Batch | None:
        """The first batch that can finish, preferring folds that no other worker has fitted."""
        others = set().union(*self._folds) - self._folds[slot]
        pace = self._measured / self._predicted
        for batch in sorted(pending, key=lambda batch: batch.fold in others):
            if pace * self._cost(batch, sites, self._folds[slot], slot) <= self._left(deadline):
                return batch
        return None

    def _start(
        self,
        dispatcher: Dispatcher[_Tag],
        slot: int,
        members: Members,
        batch: Batch,
        sites: Sequence[Site],
        deadline: float,
    ) -> None:
        cost = self._cost(batch, len(sites), self._folds[slot], slot)
        factor, grace = _PATIENCE[self._crew.timed]
        if not self._folds[slot]:
            grace += 2 * self._crew.workers.start_up
        limit = min(factor * cost + grace, self._left(deadline))
        self._folds[slot].add(batch.fold)
        task = partial(rises, members=members, batch=batch, sites=sites)
        dispatcher.start(slot, (batch, cost), task, limit=limit)

    def _hear(self, ended: Ended[_Tag]) -> None:
        if ended.worker_lost:
            self._crew.forget([ended.slot])
            self._folds[ended.slot].clear()
            self._price = price(self._members, self._crew)
        elif ended.outcome == "complete":
            self._predicted += ended.tag[1]
            self._measured += ended.seconds

    def _within(self, queue: list[Batch], sites: int, seconds: float) -> list[Batch]:
        """The leading batches whose predicted seconds, shared among the workers, fit."""
        slots, fitted, spent = self._crew.workers.slots, set().union(*self._folds), 0.0
        for place, batch in enumerate(queue):
            cost = self._cost(batch, sites, fitted) / slots
            if spent + cost > seconds:
                queue = queue[:place]
                break
            spent += cost
            fitted.add(batch.fold)
        self._planned += spent
        return queue

    def _cost(self, batch: Batch, sites: int, fitted: set[int], slot: int = 0) -> float:
        seconds = len(batch.rows) * (sites + 1) * self._price.case
        seconds += 0 if batch.fold in fitted else self._price.fold
        return seconds + (0 if fitted else self._price.first[slot])

    def _spent(self) -> float:
        return time.monotonic() - self._began if self._crew.timed else self._planned

    def _left(self, deadline: float) -> float:
        return deadline - self._spent() if self._crew.timed else math.inf
