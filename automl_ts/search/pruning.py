"""Ends a fit whose reported loss lags behind the earlier fits of the same head."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from automl_ts.plugin.context import Pruned

if TYPE_CHECKING:
    import optuna

Curve: TypeAlias = Mapping[int, float]

_STEPS = 10
_FIRST_JUDGED_STEP = 4
_LEAST_CURVES = 4
_SPARED_PERCENT = 75.0


class Pruner:
    """Runs Optuna's percentile pruner in the worker, on the curves that it was sent.

    No message passes while a trial runs, so pruning works alike on a cluster, and is repeatable.

    Attributes:
        curve: the loss heard at each tenth of the fit.
    """

    def __init__(self, earlier: Sequence[Curve]) -> None:
        self._earlier = earlier
        self.curve: dict[int, float] = {}

    def __call__(self, done: float, loss: float) -> None:
        step = int(done * _STEPS)
        if step in self.curve or not math.isfinite(loss):
            return
        self.curve[step] = float(loss)
        if len(self._earlier) >= _LEAST_CURVES and _FIRST_JUDGED_STEP <= step < _STEPS:
            self._trial.report(loss, step)
            if self._trial.should_prune():
                raise Pruned(f"Its loss of {loss:.3g} lagged behind earlier trials at {done:.0%}.")

    @cached_property
    def _trial(self) -> "optuna.Trial":
        import optuna

        from automl_ts.search.journal import new_study

        study = new_study()
        study.pruner = optuna.pruners.PercentilePruner(_SPARED_PERCENT, n_startup_trials=0)
        study.add_trials(
            optuna.trial.create_trial(value=0.0, intermediate_values=dict(curve))
            for curve in self._earlier
        )
        return study.ask()
