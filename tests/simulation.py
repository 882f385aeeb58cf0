"""Workers on a simulated clock. Jobs really run, at once; only the time they take is made up."""

import copy
import math
from concurrent.futures import Future
from dataclasses import replace

from automl_ts.search.budget import Clock
from automl_ts.search.workers import Workers
from automl_ts.search.workers.process import POLL_SECONDS, TimedOut


class Hung(BaseException):
    """Passes through the engine's handlers, so that the simulation alone sees it."""


def hang():
    raise Hung


class SimulatedWorkers(Workers):
    """Each slot has its own copy of the state, as a process would.

    Args:
        seconds: by component, the work of one fit. Any other takes a hundredth of a second.
        load: from the time, how many times slower than usual the machine is.

    Attributes:
        hangs: the limit of each job that hung.
    """

    cores, memory, start_up = 1, 2**33, 1.5

    def __init__(self, slots=2, seconds=None, load=lambda now: 1):
        self.slots, self.now, self.hangs = slots, 0.0, []
        self.clock = Clock(started=0.0, timer=lambda: self.now)
        self._seconds, self._load = seconds or {}, load
        self._states, self._jobs = {}, {}

    def share(self, state):
        self._shared, self._states = state, {}

    def submit(self, slot, task, threads=1, limit=math.inf):
        work = 0.0 if slot in self._states else self.start_up
        if slot not in self._states:
            self._states[slot] = copy.deepcopy(self._shared)
        try:
            value = self._retimed(task(self._states[slot]))
            timings = getattr(value, "timings", ())
            work += sum(self._work(timing) for timing in timings) or 0.01
        except Hung:
            value, work = None, math.inf
            self.hangs.append(limit)
        self._jobs[slot] = [Future(), min(work, limit), value if work <= limit else None]
        return self._jobs[slot][0]

    def wait(self, futures):
        if any(future.done() for future in futures):
            return
        done = POLL_SECONDS / self._load(self.now)
        self.now += POLL_SECONDS
        for slot, job in list(self._jobs.items()):
            job[1] -= done
            future, left, value = job
            if left <= 0 and value is None:
                self.kill(slot)
                future.set_exception(TimedOut("It was stopped at its time limit."))
            elif left <= 0:
                del self._jobs[slot]
                future.set_result(value)

    def kill(self, slot):
        self._jobs.pop(slot, None)
        self._states.pop(slot, None)

    def close(self):
        self._jobs.clear()

    def _work(self, timing):
        return self._seconds.get(timing.step.name, 0.01)

    def _retimed(self, reply):
        if not hasattr(reply, "timings"):
            return reply
        load = self._load(self.now)
        timings = tuple(replace(t, seconds=load * self._work(t)) for t in reply.timings)
        return replace(reply, timings=timings)
