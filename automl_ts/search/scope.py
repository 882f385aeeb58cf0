"""The options that say which recipes a search may try, and how it goes through them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, PlainSerializer

from automl_ts.errors import UserError, unknown
from automl_ts.options import Flag, Names, Options, Texts, whole_number
from automl_ts.pipeline.recipe import Step
from automl_ts.plugin import Choice, Dimension, Float, Int
from automl_ts.plugin.catalog import Catalog

SAMPLERS = ("tpe", "random", "grid", "gp")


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


def _value_to_json(value: Any) -> Any:
    if isinstance(value, Choice):
        return {"choices": list(value.values)}
    if isinstance(value, Float | Int):
        return {"low": value.low, "high": value.high, "log": value.log}
    return value


Param: TypeAlias = Annotated[Any, AfterValidator(value_from_json), PlainSerializer(_value_to_json)]


@dataclass(frozen=True)
class Scope(Options):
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

    only: Annotated[
        Names,
        Flag("Use these components in their stages. Other stages are still searched.", "NAME,..."),
    ] = ()
    exclude: Annotated[Names, Flag("Leave these components out.", "NAME,...")] = ()
    params: Mapping[str, Mapping[str, Param]] = field(default_factory=dict)
    start: Texts = ()
    portfolio: bool = True
    sampler: str = "tpe"
    stop_early: bool = True
    sample: bool = True
    tune: bool = True
    prune: bool = True
    max_variables: Annotated[
        int | None, whole_number(1), Flag("Find the best model on at most N variables.", "N")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sampler not in SAMPLERS:
            raise unknown("sampler", self.sampler, SAMPLERS)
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
