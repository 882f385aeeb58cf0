"""What a user can decide about a run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from automl_ts.errors import UserError, unknown

DEFAULT_BUDGET = 60.0
METRICS = ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "log_loss")
SAMPLERS = ("tpe", "random", "grid", "gp")


@dataclass(frozen=True)
class Scope:
    """The recipes that a search may try, and how it goes through them.

    Attributes:
        only: each kind named here is mandatory, and drawn from these names.
        exclude: components to leave out.
        params: by component (or "prepare") and parameter, a fixed value or a `Dimension`.
        start: recipes to try before any other.
        portfolio: whether the plugins' portfolio runs before the sampler.
        sampler: the Optuna sampler, one of `SAMPLERS`.
        stop_early: whether to end when the sampler no longer gains.
        sample: whether the sampler runs at all.
    """

    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    params: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    start: tuple[str, ...] = ()
    portfolio: bool = True
    sampler: str = "tpe"
    stop_early: bool = True
    sample: bool = True

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise unknown("sampler", self.sampler, SAMPLERS)
        if both := set(self.only) & set(self.exclude):
            raise UserError(f"{', '.join(sorted(both))} cannot be both required and excluded.")


@dataclass(frozen=True)
class Settings:
    """One run's options.

    Attributes:
        budget: the run's total seconds. If neither it nor `trials` is given, it is 60.
        trials: the run's total number of trials. Without a budget, no decision reads the clock.
        jobs: the cores to use; None for all.
        scheduler: the address of a Dask scheduler, or a Dask client.
        in_process: run trials in this process, where a debugger sees them and no limit holds.
    """

    budget: float | None = None
    trials: int | None = None
    metric: str = "accuracy"
    seed: int = 0
    scope: Scope = field(default_factory=Scope)
    ensemble: bool = True
    jobs: int | None = None
    device: str = "auto"
    scheduler: Any = None
    in_process: bool = False

    def __post_init__(self) -> None:
        if self.budget is None and self.trials is None:
            object.__setattr__(self, "budget", DEFAULT_BUDGET)
        if self.budget is not None and not (
            isinstance(self.budget, Real) and 0 < self.budget < math.inf
        ):
            raise UserError(f"The budget must be a positive number of seconds, not {self.budget}.")
        for name, least in (("trials", 1), ("jobs", 1), ("seed", 0)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= value < 2**32):
                raise UserError(f"{name} must be a whole number from {least}, not {value!r}.")
        if self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        kinds = ("auto", "cpu", "cuda", "mps")
        if self.device.partition(":")[0] not in kinds:
            raise unknown("device", self.device, kinds)
