"""What the engine tells a component whose `fit` has a `context` parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.splits import range_strata, split


class Pruned(Exception):
    """Raised by `FitContext.report` to end a trial that overruns. Do not catch it."""


@dataclass(frozen=True)
class FitContext:
    """What the engine tells a component about the fit that it asks for.

    Attributes:
        groups: one number per case. Cases that share one must stay on one side of any inner
            split. The numbers rise in the order of acquisition. None means no groups.
        threads: the cores that this fit may use.
        device: "auto", "cpu", or a torch device such as "cuda:1".
        listener: receives what `report` is given.
        task: "classification", where `y` counts the classes from 0, or "regression", where it
            holds standardised numbers.
        sensors: the channel numbers of each three-axis sensor, such as an accelerometer, that the
            data's channel names show.
    """

    groups: Ints | None = None
    threads: int = 1
    device: str = "auto"
    listener: Callable[[float, float], None] | None = None
    task: str = "classification"
    sensors: tuple[tuple[int, int, int], ...] = ()

    def take(self, rows: Ints) -> Self:
        """Return the context for a fit on only these rows."""
        return replace(self, groups=None if self.groups is None else self.groups[rows])

    def splits(self, y: Array, count: int = 5, seed: int = 0) -> list[tuple[Ints, Ints]]:
        """Return `count` pairs of (training, held-out) rows, for tuning within a fit.

        They keep groups whole, and keep the classes in proportion or cover a number's range. The
        list is empty if no case can be held out.
        """
        strata = range_strata(y, self.groups) if self.task == "regression" else y
        return split(strata, self.groups, count, seed)

    def report(self, done: float, loss: float) -> None:
        """Report what share of the fit is `done` and its loss so far. It may raise `Pruned`."""
        if self.listener:
            self.listener(done, loss)


def call_fit(fit: Callable[..., Any], X: Floats, y: Array | None, context: FitContext) -> None:
    """Call a component's `fit`, and pass the context only if it has a parameter of that name."""
    if "context" in inspect.signature(fit).parameters:
        fit(X, y, context=context)
    else:
        fit(X, y)
