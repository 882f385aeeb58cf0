"""A run's time, over all the commands that have worked on it."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Clock:
    """Counts a run's seconds.

    Attributes:
        started: when this command began, by the `timer`.
        spent: what earlier commands spent on the run.
        interrupted: set to end the search now, with the best model so far.
    """

    started: float = field(default_factory=time.monotonic)
    spent: float = 0.0
    interrupted: threading.Event = field(default_factory=threading.Event)
    timer: Callable[[], float] = time.monotonic

    def now(self) -> float:
        return self.spent + self.timer() - self.started

    @contextmanager
    def stopping_on(self, *signals: signal.Signals) -> Iterator[None]:
        """Let these signals interrupt the run in good order. A second one ends it at once."""

        def handle(*_: object) -> None:
            if self.interrupted.is_set():
                raise KeyboardInterrupt
            self.interrupted.set()

        in_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, handle) for number in signals if in_main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
