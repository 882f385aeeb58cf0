"""Runs the batches of an importance measurement on the workers, for as long as time allows."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from automl_ts.arrays import Floats
from automl_ts.report.importance.perturbation import Batch, responses
from automl_ts.report.importance.workload import FEWEST_CASES, Members, batches, price
from automl_ts.search.pool import WorkerPool
from automl_ts.search.workers.runner import Ended, Job

# For noticing the deadline, and ending what still runs.
_CLOSING_SECONDS = 0.15


class BatchRunner:
    """Reads cases at given sites. A member that fails or hangs is left out from then on.

    Under a repeatable budget it spends predicted seconds, not real ones.

    Attributes:
        was_hurried: whether any batch has been left undone for lack of time.
    """

    def __init__(self, members: Members, pool: WorkerPool, seconds: float) -> None:
        self.members, self._pool = members, pool
        self.was_hurried = False
        self._price = price(members, pool)
        self._planned = 0.0
        self._respond: Callable[..., Floats] = responses
        self._end = self._target = self._now() + seconds - _CLOSING_SECONDS
        self._queue = list(batches(pool.problem))
        self._folds: list[set[int]] = [set() for _ in range(pool.workers.slots)]
        self._predicted, self._measured = 0.1, 0.1

    def run(
        self, sites: Sequence[object], share: float = 1.0, work: Callable[..., Floats] = responses
    ) -> list[tuple[Batch, Floats]]:
        """The batches that fit a `share` of the time left, each with what `work` gave.

        The fewest cases that mean anything may take all of that time.
        """
        self._respond = work
        self._target = self._now() + share * (self._end - self._now())
        queue = self._within(len(sites)) if self._pool.budget.is_repeatable else list(self._queue)
        self.was_hurried |= len(queue) < len(self._queue)
        done: dict[Batch, Floats] = {}
        while self.members and (failed := self._work(self.members, queue, sites, done)):
            sound = self._sound_members(failed[0], sites)
            if sound == self.members:
                queue.remove(failed[0])
            self.members = sound
        self.was_hurried |= bool(self.members) and not done.keys() >= set(queue)
        return [(batch, done[batch]) for batch in queue if batch in done]

    def _work(
        self,
        members: Members,
        queue: list[Batch],
        sites: Sequence[object],
        done: dict[Batch, Floats],
    ) -> list[Batch]:
        """Fill `done`, and return the batches that failed. After one has, no more are started."""
        pool, pending = self._pool, [batch for batch in queue if batch not in done]
        failed: list[Batch] = []

        def next_job(slot: int) -> Job | None:
            begun = sum(len(batch.rows) for batch in queue) - sum(len(b.rows) for b in pending)
            if failed or not (batch := self._next(slot, pending, len(sites), begun)):
                return None
            pending.remove(batch)
            cost = self._cost(batch, len(sites), self._folds[slot], slot)
            self._folds[slot].add(batch.fold)
            call = partial(self._respond, members=members, batch=batch, sites=sites)
            return Job(batch, call, partial(record, batch, cost), pool.budget.hang_limit(cost))

        def record(batch: Batch, cost: float, ended: Ended) -> None:
            if ended.worker_lost:
                self._folds[ended.slot].clear()
                self._price = price(self.members, pool)
            if ended.outcome == "complete":
                done[batch] = ended.value
                self._predicted += cost
                self._measured += ended.seconds
            elif ended.slot_lost:
                pending.insert(0, batch)
            elif not ended.was_stopped:
                failed.append(batch)

        pool.run(next_job, lambda: self._now() > self._end or pool.is_interrupted)
        pool.stop()
        return failed

    def _sound_members(self, batch: Batch, sites: Sequence[object]) -> Members:
        """Those that get through the failed batch alone. A lone member has had its try."""
        sound = {}
        for recipe, weight in self.members.items() if len(self.members) > 1 else ():
            done: dict[Batch, Floats] = {}
            self._work({recipe: weight}, [batch], sites, done)
            if done:
                sound[recipe] = weight
        return sound

    def _next(self, slot: int, pending: list[Batch], sites: int, begun: int) -> Batch | None:
        """The first batch that can finish, preferring folds that no other worker has fitted."""
        others = set().union(*self._folds) - self._folds[slot]
        pace = self._measured / self._predicted
        left = math.inf if self._pool.budget.is_repeatable else self._left(begun)
        for batch in sorted(pending, key=lambda batch: batch.fold in others):
            if pace * self._cost(batch, sites, self._folds[slot], slot) <= left:
                return batch
        return None

    def _within(self, sites: int) -> list[Batch]:
        """The leading batches whose predicted seconds, shared among the workers, fit."""
        fitted, begun = set().union(*self._folds), 0
        for place, batch in enumerate(self._queue):
            cost = self._cost(batch, sites, fitted) / self._pool.workers.slots
            if cost > self._left(begun):
                return self._queue[:place]
            self._planned += cost
            begun += len(batch.rows)
            fitted.add(batch.fold)
        return list(self._queue)

    def _left(self, begun: int) -> float:
        """The seconds that remain for this part, once so many cases have been begun."""
        return (self._target if begun >= FEWEST_CASES else self._end) - self._now()

    def _cost(self, batch: Batch, sites: int, fitted: set[int], slot: int = 0) -> float:
        seconds = len(batch.rows) * (sites + 2) * self._price.case
        seconds += 0 if batch.fold in fitted else self._price.fold
        return seconds + (0 if fitted else self._price.first[slot])

    def _now(self) -> float:
        budget = self._pool.budget
        return self._planned if budget.is_repeatable else budget.clock.now()
