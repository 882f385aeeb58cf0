"""Times each step of a fit, and names the step that raises an error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from automl_ts.errors import ComponentError
from automl_ts.pipeline.recipe import Step
from automl_ts.plugin import Shape
from automl_ts.plugin.context import Pruned


@contextmanager
def attributed_to(component: str) -> Iterator[None]:
    """Raise any error from the block as a `ComponentError` that names this component."""
    try:
        yield
    except Pruned:
        raise
    except Exception as error:
        raise ComponentError(component, f"{component}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class Timing:
    """How long a step took on an input of some shape, and whether it worked from a Gram matrix."""

    step: Step
    shape: Shape
    seconds: float
    from_gram: bool = False


class Stopwatch:
    """Collects the timings of a worker's steps, from which the scheduler learns its speed."""

    def __init__(self) -> None:
        self._timings: list[Timing] = []

    @contextmanager
    def running(self, step: Step, shape: Shape, *, from_gram: bool = False) -> Iterator[None]:
        """Time the block as this step's work, and attribute its errors to the step."""
        start = time.perf_counter()
        with attributed_to(step.name):
            yield
        self._timings.append(Timing(step, shape, time.perf_counter() - start, from_gram))

    @contextmanager
    def continuing(self) -> Iterator[None]:
        """Add the block's time to the last step's, since a head's cost includes its predictions."""
        last, start = self._timings.pop(), time.perf_counter()
        with attributed_to(last.step.name):
            yield
        self._timings.append(replace(last, seconds=last.seconds + time.perf_counter() - start))

    def drain(self) -> tuple[Timing, ...]:
        """Return the timings that were collected since the last call."""
        timings, self._timings = tuple(self._timings), []
        return timings
