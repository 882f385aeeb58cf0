"""Tells a task that hangs from one on a busy machine."""

_WINDOW_SECONDS = 0.5


class WorkMeter:
    """Counts the seconds that a process has used, leaving out those it spent waiting for a core.

    While it computes, however slowly, it is charged its processor time. While it computes nothing
    at all it is asleep or deadlocked, and is charged the wall time.
    """

    def __init__(self, wall: float, processor: float) -> None:
        self._wall, self._processor, self._used = wall, processor, 0.0

    def read(self, wall: float, processor: float) -> float:
        """The seconds used, from the readings of both clocks now."""
        if (passed := wall - self._wall) >= _WINDOW_SECONDS:
            self._used += min(processor - self._processor, passed) or passed
            self._wall, self._processor = wall, processor
        return self._used
