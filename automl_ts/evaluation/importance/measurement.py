"""Runs the batches of an importance measurement on the workers, for as long as time allows."""

import math
from collections.abc import Sequence
from functools import partial

from automl_ts.arrays import Floats
from automl_ts.evaluation.importance.perturbation import Batch, Site, rises
from automl_ts.evaluation.importance.workload import Members, batches, price
from automl_ts.search.pool import WorkerPool
from automl_ts.workers.runner import Ended, Job

# For noticing the deadline, and ending what still runs.
_CLOSING_SECONDS = 0.15


class Measurement:
    """Perturbs cases at given sites. A member that fails or hangs is left out from then on.

    Under a repeatable budget it spends predicted seconds, not real ones.
    """

    def __init__(self, members: Members, pool: WorkerPool, seconds: float) -> None:
        self._members, self._pool = members, pool
        self._price = price(members, pool)
        self._planned = 0.0
        self._end = self._deadline = self._now() + seconds - _CLOSING_SECONDS
        self._folds: list[set[int]] = [set() for _ in range(pool.workers.slots)]
        self._predicted, self._measured = 0.1, 0.1

    def run(self, sites: Sequence[Site], share: float = 1.0) -> list[tuple[Batch, Floats]]:
        """The batches that fit a `share` of the time left, each with its `rises`."""
        seconds = share * (self._end - self._now())
        queue, self._deadline = list(batches(self._pool.problem)), self._now() + seconds
        if self._pool.budget.is_repeatable:
            queue, self._deadline = self._within(queue, len(sites), seconds), math.inf
        done: dict[Batch, Floats] = {}
        while self._members and (failed := self._work(self._members, queue, sites, done)):
            sound = self._sound_members(failed[0], sites)
            if sound == self._members:
                queue.remove(failed[0])
            self._members = sound
        return [(batch, done[batch]) for batch in queue if batch in done]

    def _work(
        self, members: Members, queue: list[Batch], sites: Sequence[Site], done: dict[Batch, Floats]
    ) -> list[Batch]:
        """Fill `done`, and return the batches that failed. After one has, no more are started."""
        pool, pending = self._pool, [batch for batch in queue if batch not in done]
        failed: list[Batch] = []

        def next_job(slot: int) -> Job | None:
            if failed or not (batch := self._next(slot, pending, len(sites))):
                return None
            pending.remove(batch)
            cost = self._cost(batch, len(sites), self._folds[slot], slot)
            self._folds[slot].add(batch.fold)
            call = partial(rises, members=members, batch=batch, sites=sites)
            return Job(batch, call, partial(record, batch, cost), pool.budget.hang_limit(cost))

        def record(batch: Batch, cost: float, ended: Ended) -> None:
            if ended.worker_lost:
                self._folds[ended.slot].clear()
                self._price = price(self._members, pool)
            if ended.outcome == "complete":
                done[batch] = ended.value
                self._predicted += cost
                self._measured += ended.seconds
            elif ended.slot_lost:
                pending.insert(0, batch)
            elif not ended.was_stopped:
                failed.append(batch)

        pool.run(next_job, lambda: self._now() >= self._deadline or pool.is_interrupted)
        pool.stop()
        return failed

    def _sound_members(self, batch: Batch, sites: Sequence[Site]) -> Members:
        """Those that get through the failed batch alone. A lone member has had its try."""
        sound = {}
        for recipe, weight in self._members.items() if len(self._members) > 1 else ():
            done: dict[Batch, Floats] = {}
            self._work({recipe: weight}, [batch], sites, done)
            if done:
                sound[recipe] = weight
        return sound

    def _next(self, slot: int, pending: list[Batch], sites: int) -> Batch | None:
        """The first batch that can finish, preferring folds that no other worker has fitted."""
        others = set().union(*self._folds) - self._folds[slot]
        pace, left = self._measured / self._predicted, self._deadline - self._now()
        for batch in sorted(pending, key=lambda batch: batch.fold in others):
            if pace * self._cost(batch, sites, self._folds[slot], slot) <= left:
                return batch
        return None

    def _within(self, queue: list[Batch], sites: int, seconds: float) -> list[Batch]:
        """The leading batches whose predicted seconds, shared among the workers, fit."""
        slots, fitted, spent = self._pool.workers.slots, set().union(*self._folds), 0.0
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

    def _now(self) -> float:
        budget = self._pool.budget
        return self._planned if budget.is_repeatable else budget.clock.now()
