"""The one loop that runs jobs on workers: trials, refits, importance and a benchmark's runs."""

import math
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

from automl_ts.errors import UserError
from automl_ts.search.budget import Clock
from automl_ts.search.workers import Workers
from automl_ts.search.workers.process import TimedOut, WorkerLost


@dataclass(frozen=True)
class Job:
    """Work for one slot.

    Attributes:
        tag: identifies the job in `JobRunner.running`.
        call: the function that the worker calls, with its shared state.
        on_end: called when the job has ended. It may start another job in the same slot.
        limit: the seconds of work after which the job is taken to hang, and is killed.
    """

    tag: Hashable
    call: Callable[[Any], Any]
    on_end: Callable[["Ended"], None]
    limit: float = math.inf
    threads: int = 1


@dataclass(frozen=True)
class Ended:
    """How a job ended. It has a `value` if it is complete, and otherwise an `error`.

    Attributes:
        was_stopped: whether it was ended early, and not at its own limit.
        worker_lost: whether the slot's process ended with it.
        slot_lost: whether the slot left the cluster, which is no fault of the job's.
    """

    slot: int
    seconds: float
    outcome: Literal["complete", "failed", "timed_out"]
    value: Any = None
    error: str | None = None
    was_stopped: bool = False
    worker_lost: bool = False
    slot_lost: bool = False


@dataclass(frozen=True)
class _Running:
    job: Job
    future: Future[Any]
    started: float


class JobRunner:
    """Starts jobs in the idle slots of some workers, and reports each job's end."""

    def __init__(self, workers: Workers, clock: Clock) -> None:
        self.workers, self.clock = workers, clock
        self._running: dict[int, _Running] = {}

    @property
    def idle(self) -> list[int]:
        return [slot for slot in self.workers.usable if slot not in self._running]

    @property
    def running(self) -> list[Hashable]:
        """The tags of the jobs that are running."""
        return [running.job.tag for running in self._running.values()]

    def run(
        self,
        next_job: Callable[[int], Job | None],
        until: Callable[[], object] = lambda: False,
        *,
        in_order: bool = False,
    ) -> None:
        """Offer idle slots to `next_job`, until no job is left or `until` says so.

        With `in_order`, jobs are reported in the order in which they started, so that their speeds
        decide nothing. Some may still be running at the end.
        """
        while not until():
            for slot in self.idle:
                if job := next_job(slot):
                    self.start(slot, job)
            if not self._running:
                return
            watched = dict(list(self._running.items())[: 1 if in_order else None])
            self.workers.wait(running.future for running in watched.values())
            done = [slot for slot, running in watched.items() if running.future.done()]
            if done:
                self._end(done[0])

    def start(self, slot: int, job: Job) -> None:
        started = self.clock.now()
        future = self.workers.submit(slot, job.call, job.threads, job.limit)
        self._running[slot] = _Running(job, future, started)

    def stop(self, chosen: Callable[[Hashable], bool] = lambda tag: True) -> None:
        """End every job whose tag is chosen. Those that are not done have timed out."""
        for slot in [slot for slot, running in self._running.items() if chosen(running.job.tag)]:
            self._end(slot)

    def require_workers(self) -> None:
        if not self.workers.usable:
            raise UserError("Every worker was lost. Start some, and the same command resumes.")

    def _end(self, slot: int) -> None:
        running = self._running.pop(slot)
        seconds = self.clock.now() - running.started
        was_stopped = not running.future.done()
        if was_stopped:
            self.workers.kill(slot)
        stop = TimedOut(f"It was stopped after {seconds:.1f} s, as the run had to end.")
        if error := stop if was_stopped else running.future.exception():
            lost = isinstance(error, WorkerLost)
            ended = Ended(
                slot,
                seconds,
                "timed_out" if isinstance(error, TimedOut) else "failed",
                error=str(error) if lost else f"{type(error).__name__}: {error}",
                was_stopped=was_stopped,
                worker_lost=lost,
                slot_lost=slot not in self.workers.usable,
            )
        else:
            ended = Ended(slot, seconds, "complete", running.future.result())
        running.job.on_end(ended)
