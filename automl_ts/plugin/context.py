"""What the engine tells a component whose `fit` has a `context` parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.splits import range_strata, split


class Pruned(Exception):
    """Raised out of `FitContext.report` to end a trial that overruns. Let it pass."""


@dataclass(frozen=True)
class FitContext:
    """The circumstances of one fit.

    Attributes:
        groups: one number per case. Cases that share one must stay on one side of any inner
            split. They rise in the order of acquisition. None makes each case its own group.
        threads: the cores that this fit may use.
        device: "auto", "cpu", or a torch device such as "cuda:1".
        listener: receives what `report` is given.
        task: "classification", where `y` counts the classes from 0, or "regression", where it
            holds standardised numbers.
        sensors: the channel numbers of each three-axis sensor, such as an accelerometer, that the
            data's channel names show.
        jumps: for each case, how much its group differs from the one before. Splits are cut where
            these are largest.
    """

    groups: Ints | None = None
    threads: int = 1
    device: str = "auto"
    listener: Callable[[float, float], None] | None = None
    task: str = "classification"
    sensors: tuple[tuple[int, int, int], ...] = ()
    jumps: Floats | None = None

    def take(self, rows: Ints) -> Self:
        """The context for a fit on these of the cases."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, groups=groups, jumps=None if self.jumps is None else self.jumps[rows])

    def splits(self, y: Array, count: int = 5, seed: int = 0) -> list[tuple[Ints, Ints]]:
        """(training, held-out) rows, cut like the run's folds; none if nothing can be held out.

        For a number, every fold covers its range.
        """
        strata = range_strata(y, self.groups) if self.task == "regression" else y
        return split(strata, self.groups, count, seed, self.jumps)

    def report(self, done: float, loss: float) -> None:
        """Say what share of the fit is `done`, and its loss so far. May raise `Pruned`."""
        if self.listener:
            self.listener(done, loss)


def call_fit(fit: Callable[..., Any], X: Floats, y: Array | None, context: FitContext) -> None:
    """Call a component's `fit`, and pass the context only if it has a parameter of that name."""
    if "context" in inspect.signature(fit).parameters:
        fit(X, y, context=context)
    else:
        fit(X, y)
