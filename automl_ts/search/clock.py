"""A run's time, over all the commands that have worked on it."""

import math
import threading
import time
from dataclasses import dataclass, field


@dataclass
class Clock:
    """Counts a run's seconds toward its budget.

    Attributes:
        budget: None if time decides nothing.
        started: when this command began, by `time.monotonic`.
        spent: what earlier commands spent on the run.
        interrupted: set to end the search now, with the best model so far.
    """

    budget: float | None
    started: float = field(default_factory=time.monotonic)
    spent: float = 0.0
    interrupted: threading.Event = field(default_factory=threading.Event)

    def now(self) -> float:
        return self.spent + time.monotonic() - self.started

    def left(self) -> float:
        return math.inf if self.budget is None else self.budget - self.now()

    def share(self, fraction: float) -> float:
        """That much of the budget."""
        return math.inf if self.budget is None else fraction * self.budget

    @property
    def grace(self) -> float:
        """How far past its budget a run may go to come back with a model."""
        return max(2.5, self.share(0.08))
