"""A run's options. Each field is also a key of a study file, unless it is `PER_COMMAND`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Annotated, Any, Self, TypeAlias

from pydantic import AfterValidator, Strict

from automl_ts.errors import UserError, unknown
from automl_ts.pipeline.recipe import Step
from automl_ts.plugin import Choice, Dimension, Float, Int
from automl_ts.plugin.catalog import Catalog
from automl_ts.resources import cores
from automl_ts.streams.durations import parse_length
from automl_ts.validation.scoring import check_metric
from automl_ts.validation.sklearn_scorers import name_of
from automl_ts.validation.splits import check_cv

DEFAULT_BUDGET = 60.0
SAMPLERS = ("tpe", "random", "grid", "gp")
PER_COMMAND = ("seed", "jobs", "device", "scheduler", "in_process", "scorer")


def value_from_json(value: Any) -> Any:
    """A fixed value as it is, or the dimension that {choices} or {low, high, log} describes."""
    if not isinstance(value, Mapping):
        return value
    if value.keys() == {"choices"} and isinstance(value["choices"], list):
        return Choice([tuple(v) if isinstance(v, list) else v for v in value["choices"]])
    bounds = [value.get("low"), value.get("high")]
    if value.keys() <= {"low", "high", "log"} and all(isinstance(b, Real) for b in bounds):
        return (Int if all(isinstance(bound, int) for bound in bounds) else Float)(**value)
    raise ValueError("give a value, {choices = [...]}, or {low = ..., high = ..., log = ...}")


def parse_recall(given: str | Mapping[Any, float]) -> tuple[str, float]:
    """The class and its recall, from "freeze=0.9" or {"freeze": 0.9}."""
    with suppress(ValueError, TypeError):
        ((label, share),) = (
            given.items() if isinstance(given, Mapping) else [str(given).rsplit("=", 1)]
        )
        if 0 < float(share) <= 1:
            return str(label), float(share)
    raise UserError(
        f"The recall must name one class and a share up to 1, such as freeze=0.9, not {given!r}."
    )


# How a study file's values are read.
Names: TypeAlias = Annotated[tuple[str, ...], Strict(False)]
Param: TypeAlias = Annotated[Any, AfterValidator(value_from_json)]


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
        tune: whether parameters that `params` leaves out are searched, or keep their defaults.
        prune: whether a study's sampled trials begin as drafts, and only the best run in full.
        max_variables: the most that the model may receive. It then has one member.
    """

    only: Names = ()
    exclude: Names = ()
    params: Mapping[str, Mapping[str, Param]] = field(default_factory=dict)
    start: Names = ()
    portfolio: bool = True
    sampler: str = "tpe"
    stop_early: bool = True
    sample: bool = True
    tune: bool = True
    prune: bool = True
    max_variables: int | None = None

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise unknown("sampler", self.sampler, SAMPLERS)
        most = self.max_variables
        if most is not None and not (isinstance(most, Integral) and most >= 1):
            raise UserError(f"max_variables must be a whole number from 1, not {most!r}.")
        if both := set(self.only) & set(self.exclude):
            raise UserError(f"{', '.join(sorted(both))} cannot be both required and excluded.")

    @property
    def is_study(self) -> bool:
        """Whether it names a space to explore, so that the sampler is due most of the time."""
        values = (value for params in self.params.values() for value in params.values())
        has_ranges = any(isinstance(value, Dimension) for value in values)
        is_named = has_ranges or (bool(self.only) and not self.stop_early)
        return self.sample and is_named and not self.max_variables

    def check(self, catalog: Catalog) -> None:
        """Raise a `UserError` for a component, parameter or recipe that the catalog lacks."""
        for name in (*self.only, *self.exclude):
            catalog.find(name)
        steps = [Step(name, params) for name, params in self.params.items() if name != "prepare"]
        for step in steps + [step for text in self.start for step in catalog.recipe(text).steps()]:
            catalog.check(step)


@dataclass(frozen=True)
class Settings:
    """One run's options.

    Attributes:
        budget: the run's total seconds. If neither it nor `trials` is given, it is 60.
        trials: the run's total number of trials. Without a budget, no decision reads the clock.
        metric: None for the task's default.
        jobs: the cores to use; None or -1 for all, and -2 for all but one.
        scheduler: the address of a Dask scheduler, or a Dask client.
        in_process: run trials in this process, where a debugger sees them and no limit holds.
        window: of a log, in rows or as a duration such as "2.5s"; None lets the search choose.
        step: from one window to the next, in the same form.
        cv: a number of folds, "groups", "time", or a splitter. None lets the data choose.
        recall: such as "freeze=0.9": the share of that class which the model must find.
        scorer: a scikit-learn scorer that was given as the metric, which then holds its name.
    """

    budget: float | None = None
    trials: int | None = None
    metric: str | None = None
    seed: int = 0
    scope: Scope = field(default_factory=Scope)
    ensemble: bool = True
    jobs: int | None = None
    device: str = "auto"
    scheduler: Any = None
    in_process: bool = False
    window: int | str | None = None
    step: int | str | None = None
    cv: Any = None
    recall: str | None = None
    scorer: Any = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            # A grid of options made with numpy holds its scalars, which JSON refuses.
            if getattr(value, "shape", None) == ():
                object.__setattr__(self, name, value.item())
        if isinstance(self.jobs, int) and self.jobs < 0:
            object.__setattr__(self, "jobs", None if self.jobs == -1 else cores(self.jobs))
        if self.budget is None and self.trials is None:
            object.__setattr__(self, "budget", DEFAULT_BUDGET)
        if self.scope.max_variables:
            # Members that each kept to the limit would not keep to it together.
            object.__setattr__(self, "ensemble", False)
        if self.budget is not None and not (
            isinstance(self.budget, Real) and 0 < self.budget < math.inf
        ):
            raise UserError(f"The budget must be a positive number of seconds, not {self.budget}.")
        for name, least in (("trials", 1), ("jobs", 1), ("seed", 0)):
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, Integral) and least <= int(value) < 2**32
            ):
                raise UserError(f"{name} must be a whole number from {least}, not {value!r}.")
        for name in ("window", "step"):
            if (length := getattr(self, name)) is not None:
                parse_length(name, length)
                object.__setattr__(self, name, str(length))
        check_cv(self.cv)
        if callable(metric := self.metric):
            vars(self).update(scorer=metric, metric=name_of(metric))
        elif metric is not None:
            check_metric(metric)
        if self.recall is not None:
            object.__setattr__(self, "recall", "{}={}".format(*parse_recall(self.recall)))
        kinds = ("auto", "cpu", "cuda", "mps")
        if self.device.partition(":")[0] not in kinds:
            raise unknown("device", self.device, kinds)

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From the fields of `Settings` and `Scope`, side by side."""
        scope = {key.name: options.pop(key.name) for key in fields(Scope) if key.name in options}
        return cls(scope=Scope(**scope), **options)

    def to_json(self) -> dict[str, Any]:
        """All that shapes the result. Where the trials ran does not."""
        names = (
            "budget",
            "trials",
            "metric",
            "seed",
            "ensemble",
            "jobs",
            "device",
            "window",
            "step",
            "recall",
        )
        params = {
            name: {param: _value_to_json(value) for param, value in values.items()}
            for name, values in self.scope.params.items()
        }
        scope = asdict(self.scope) | {"params": params}
        # A splitter is no JSON. The folds that it gave are stored instead.
        cv = int(self.cv) if isinstance(self.cv, Integral) else self.cv
        plain = {"cv": cv if isinstance(cv, int | str) else None, "scope": scope}
        return {name: getattr(self, name) for name in names} | plain

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        scope: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in data["scope"].items()
        }
        scope["params"] = {
            name: {param: value_from_json(value) for param, value in values.items()}
            for name, values in data["scope"]["params"].items()
        }
        return cls(**{**data, "scope": Scope(**scope)})


def _value_to_json(value: Any) -> Any:
    if isinstance(value, Choice):
        return {"choices": list(value.values)}
    if isinstance(value, Float | Int):
        return {"low": value.low, "high": value.high, "log": value.log}
    return value
