"""How a run's time is counted and shared out. Every share of the budget is decided here.

|— search ————————————————————————|— refit —|— estimate, importance, page —|
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar

# These are shares of the budget. A search "explores" if the user has set out its space or study.
PORTFOLIO_BEFORE_EXPLORING = 0.3
_AFTER_REFIT, _AFTER_REFIT_WITH_REPORT = 0.04, 0.15
_PLANNED_TRIAL, _SHORT_TRIAL, _SAMPLED_TRIAL = 0.3, 0.1, 0.03
_PORTFOLIO = 0.5  # A portfolio that would take longer on large data is screened first.
_PATIENCE, _PATIENCE_EXPLORING = 0.05, 0.15  # How long sampled trials may fail to gain.
_LEAST_USEFUL = 0.3  # With less than this left, a run could only make a hasty model.

_SAFETY = 0.05  # The share of the time so far that refits "just in case" may have taken.
_OVERRUN = 1.5  # A sampled trial is ended at this many times its share.
_PAGE_SECONDS = 1.0
_FIRST_JOB_SECONDS = 30.0
_EXPLORING_TRIAL_SECONDS = 10.0
_UNTIMED_TRIAL_SECONDS = 30.0


@dataclass
class Clock:
    """Counts a run's seconds, over all the commands that have worked on it.

    Attributes:
        started: when this command began, by the `timer`.
        spent: the seconds that earlier commands spent on the run.
        interrupted: an event that ends the search now, with the best model so far.
    """

    started: float = field(default_factory=time.monotonic)
    spent: float = 0.0
    interrupted: threading.Event = field(default_factory=threading.Event)
    timer: Callable[[], float] = time.monotonic

    def now(self) -> float:
        """Return the run's age in seconds."""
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
class Budget:
    """The budget of a run that ends after `seconds`, and uses measured speeds to get there.

    Attributes:
        reports: whether the run also measures importance and writes its page in that time.
        reserved: a further share of the budget that is kept for work after the refit.
    """

    is_repeatable: ClassVar[bool] = False
    clock: Clock
    seconds: float
    reports: bool = False
    reserved: float = 0.0

    def left(self) -> float:
        """Return the seconds until the run must end."""
        return self.seconds - self.clock.now()

    def share_spent(self) -> float:
        """Return the share of the budget that has passed."""
        return self.clock.now() / self.seconds

    def search_left(self) -> float:
        """Return the seconds for the rest of the search and for the refit."""
        return self.seconds * (1 - self._share_after_refit) - self.clock.now()

    def refit_deadline(self) -> float:
        """Return the run's age at which refits end. They may take importance's time."""
        for_the_page = min(self.seconds * self._share_after_refit, _PAGE_SECONDS)
        deadline = self.seconds * (1 - self.reserved) - for_the_page
        # A run that was killed near its end still deserves its whole ensemble.
        afresh = self.clock.now() + _LEAST_USEFUL * self.seconds
        return max(deadline, afresh) if self.clock.spent else deadline

    def reserved_seconds(self) -> float:
        """Return how long the work for which a share was reserved may take from now."""
        return min(self.reserved * self.seconds, self.left() - _PAGE_SECONDS)

    def importance_seconds(self) -> float:
        """Return how long the measurement of importance may take from now."""
        return self.left() - _PAGE_SECONDS

    def planned_seconds(self, *, is_short: bool) -> float:
        """Return the most that a trial of the portfolio should take."""
        return self.seconds * (_SHORT_TRIAL if is_short else _PLANNED_TRIAL)

    def sampled_seconds(self, is_long: bool) -> float:
        """Return the most that a sampled trial should take, in a long search or a default one."""
        least = min(_SHORT_TRIAL * self.seconds, _EXPLORING_TRIAL_SECONDS) if is_long else 0
        return max(least, _SAMPLED_TRIAL * self.seconds)

    def overrun_seconds(self, is_long: bool) -> float:
        """Return the seconds after which a sampled fit that reports its progress is ended."""
        return _OVERRUN * self.sampled_seconds(is_long)

    def portfolio_seconds(self) -> float:
        """Return the most that the whole portfolio may take without being screened."""
        return _PORTFOLIO * self.seconds

    def safety_seconds(self) -> float:
        """Return how long each worker may by now have spent on refits during the search."""
        return _SAFETY * self.clock.now()

    def hang_limit(self, predicted: float, *, declared: bool = True, first: bool = False) -> float:
        """Return the seconds of work after which a job is taken to hang.

        Args:
            predicted: the job's predicted seconds.
            declared: whether that prediction rests on costs that the components declare.
            first: whether the job may have to import and compile its components.
        """
        limit = 4 * predicted + 4 + self.planned_seconds(is_short=declared)
        return max(limit, _FIRST_JOB_SECONDS) if first else limit

    def has_stalled(self, since_gain: Sequence[float], explores: bool) -> bool:
        """Return whether to stop sampling, given the seconds of each trial since the last gain."""
        patience = self.seconds * (_PATIENCE_EXPLORING if explores else _PATIENCE)
        return len(since_gain) >= 2.5 * math.sqrt(self.seconds) or sum(since_gain) >= patience

    def is_nearly_spent(self) -> bool:
        """Return whether too little is left for a proper search."""
        return self.left() < _LEAST_USEFUL * self.seconds

    @property
    def _share_after_refit(self) -> float:
        return (_AFTER_REFIT_WITH_REPORT if self.reports else _AFTER_REFIT) + self.reserved


@dataclass(frozen=True)
class Untimed(Budget):
    """The budget of a run that a count of trials ends.

    Its deadlines are infinite and no answer depends on the clock, so the run can be repeated.
    """

    is_repeatable: ClassVar[bool] = True
    seconds: float = math.inf

    def reserved_seconds(self) -> float:
        return math.inf

    def importance_seconds(self) -> float:
        # It cannot change the model, and with hundreds of channels it could outlast the search.
        return max(60.0, self.clock.now())

    def planned_seconds(self, *, is_short: bool) -> float:
        return _UNTIMED_TRIAL_SECONDS

    def sampled_seconds(self, is_long: bool) -> float:
        return _UNTIMED_TRIAL_SECONDS

    def overrun_seconds(self, is_long: bool) -> float:
        return math.inf

    def hang_limit(self, predicted: float, *, declared: bool = True, first: bool = False) -> float:
        return 20 * predicted + 300


def budget_of(seconds: float | None, clock: Clock, *, reports: bool = False) -> Budget:
    """Return the budget of a run of these seconds, or with None, of a count of trials."""
    return Untimed(clock) if seconds is None else Budget(clock, seconds, reports)
