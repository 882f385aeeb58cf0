"""How a run's time is shared out. Every share of the budget is decided here.

|— search ————————————————————————|— refit —|— estimate, importance, page —|
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

# Shares of the budget.
_ESTIMATE, _REPORT = 0.04, 0.15  # What is kept for after the refit, without a report and with one.
_IMPORTANCE = 0.25  # The most that importance takes, if the search ended early.
_TRIAL, _GAMBLE = 0.3, 0.1  # The most that a trial is planned to take; if first, or sampled.
_LONG_GAMBLE = 0.03  # If sampled in a long study, which gains most from having many trials.
_OVERRUN = 1.5  # A study's sampled trial is ended at this many times its share.
_BEFORE_SAMPLING = 0.3  # In a study of a named space, the portfolio ends here.
_PORTFOLIO = 0.5  # A portfolio that would take longer on large data is screened first.
_PATIENCE = 0.15  # How long sampled trials may fail to gain.
_SAFETY = 0.05  # Of the time so far: for refitting the best trial just in case.
_LEAST_USEFUL = 0.3  # With less than this left, a run could only make a hasty model.

_PAGE_SECONDS = 1.0
_FIRST_JOB_SECONDS = 30.0
_GAMBLE_SECONDS = 10.0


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


@dataclass(frozen=True)
class Timed:
    """The run ends after `seconds`, and uses what it measures to get there.

    Attributes:
        reports: whether it also measures importance and writes its page in that time.
    """

    is_repeatable: ClassVar[bool] = False
    clock: Clock
    seconds: float
    reports: bool = False

    def left(self) -> float:
        return self.seconds - self.clock.now()

    def search_left(self) -> float:
        """The seconds for the rest of the search, and the refit."""
        return self.left() - self._finishing

    def refit_deadline(self) -> float:
        """Members matter more than importance does, so the refit may use most of its share."""
        deadline = self.seconds - min(self._finishing, _PAGE_SECONDS)
        # A run that was killed near its end still deserves its whole ensemble.
        afresh = self.clock.now() + _LEAST_USEFUL * self.seconds
        return max(deadline, afresh) if self.clock.spent else deadline

    def importance_seconds(self) -> float:
        return min(self.left() - _PAGE_SECONDS, _IMPORTANCE * self.seconds)

    def trial_seconds(self, *, gamble: bool) -> float:
        return self.seconds * (_GAMBLE if gamble else _TRIAL)

    def study_seconds(self, *, sampled: bool) -> float:
        """What `trial_seconds` is in a study of a named space."""
        most = max(_GAMBLE_SECONDS, _LONG_GAMBLE * self.seconds) if sampled else math.inf
        return min(_GAMBLE * self.seconds, most)

    def overrun_seconds(self) -> float:
        return _OVERRUN * self.study_seconds(sampled=True)

    def before_sampling(self) -> float:
        return _BEFORE_SAMPLING * self.seconds - self.clock.now()

    def portfolio_seconds(self) -> float:
        return _PORTFOLIO * self.seconds

    def safety_seconds(self) -> float:
        return _SAFETY * self.clock.now()

    def hang_limit(self, predicted: float, *, declared: bool = True, first: bool = False) -> float:
        """The seconds of work after which any job is taken to hang."""
        limit = 4 * predicted + 4 + self.trial_seconds(gamble=declared)
        return max(limit, _FIRST_JOB_SECONDS) if first else limit

    def has_stalled(self, fruitless: Sequence[float]) -> bool:
        """From the seconds of the trials since the last gain. A larger budget looks for longer."""
        enough = len(fruitless) >= 2.5 * math.sqrt(self.seconds)
        return enough or sum(fruitless) >= _PATIENCE * self.seconds

    def is_nearly_spent(self) -> bool:
        return self.left() < _LEAST_USEFUL * self.seconds

    @property
    def _finishing(self) -> float:
        return self.seconds * (_REPORT if self.reports else _ESTIMATE)


@dataclass(frozen=True)
class Untimed:
    """A count of trials ends the run. Its seconds are declared ones, so that it repeats."""

    is_repeatable: ClassVar[bool] = True
    clock: Clock

    def left(self) -> float:
        return math.inf

    search_left = refit_deadline = portfolio_seconds = overrun_seconds = before_sampling = left

    def importance_seconds(self) -> float:
        return 10.0

    def trial_seconds(self, *, gamble: bool) -> float:
        return 30.0

    def study_seconds(self, *, sampled: bool) -> float:
        return 30.0

    def safety_seconds(self) -> float:
        return 0.0

    def hang_limit(self, predicted: float, *, declared: bool = True, first: bool = False) -> float:
        return 20 * predicted + 300

    def has_stalled(self, fruitless: Sequence[float]) -> bool:
        return False

    def is_nearly_spent(self) -> bool:
        return False


Budget: TypeAlias = Timed | Untimed


def budget_of(seconds: float | None, clock: Clock, *, reports: bool = False) -> Budget:
    return Untimed(clock) if seconds is None else Timed(clock, seconds, reports)
