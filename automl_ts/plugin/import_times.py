"""Notes when modules are imported, which Python does not, so that a later edit can be told."""

import sys
import time

_BEGAN = time.time()


class _Observer:
    """A finder that finds nothing. It is asked at every import and reload."""

    def __init__(self) -> None:
        self.times: dict[str, float] = {}

    def find_spec(self, name: str, *_: object) -> None:
        self.times[name] = time.time()


_OBSERVER = _Observer()
sys.meta_path.insert(0, _OBSERVER)


def imported_at(module: str) -> float | None:
    """When the module was last run, at the latest; None if it is not loaded."""
    return _OBSERVER.times.get(module, _BEGAN) if module in sys.modules else None
