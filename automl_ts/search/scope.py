"""The options that say which recipes a search may try, and how it goes through them.

They are plain data, which a run stores. `Space` turns them into recipes and Optuna parameters.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, BeforeValidator, PlainSerializer

from automl_ts.errors import UserError, unknown
from automl_ts.options import Flag, Names, Options, Texts, whole_number
from automl_ts.pipeline.recipe import Recipe, Step, parse_recipe
from automl_ts.plugin import Choice, Dimension, Float, Int
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.dimensions import from_optuna

SAMPLERS = {
    "tpe": "TPESampler",
    "random": "RandomSampler",
    "grid": "BruteForceSampler",
    "gp": "GPSampler",
}
_OPTIONAL_KINDS = ("decomposer", "ranker")


def _read_param(value: Any) -> Any:
    """Return a fixed value as it is, and a distribution or a TOML table as a dimension."""
    if not isinstance(value, Mapping):
        return from_optuna(value)
    if value.keys() == {"choices"} and isinstance(value["choices"], list):
        return Choice(value["choices"])
    bounds = [value.get("low"), value.get("high")]
    if value.keys() <= {"low", "high", "log", "step"} and all(isinstance(b, Real) for b in bounds):
        return (Int if all(isinstance(bound, int) for bound in bounds) else Float)(**value)
    raise ValueError("give a value, {choices = [...]}, or {low = ..., high = ..., log = ...}")


def _write_param(value: Any) -> Any:
    if isinstance(value, Choice):
        return {"choices": list(value.values)}
    if isinstance(value, Float | Int):
        scale = {"step": value.step} if value.step else {"log": value.log}
        return {"low": value.low, "high": value.high, **scale}
    return value


Param: TypeAlias = Annotated[Any, AfterValidator(_read_param), PlainSerializer(_write_param)]


@dataclass(frozen=True)
class Scope(Options):
    """The options of a search. Those with a `Flag` are explained by it.

    Attributes:
        optional: the stages, of "decomposer" and "ranker", that a recipe may go without although
            `only` names components for them.
        params: for each component or "prepare", its parameters' fixed values or dimensions.
        tune: whether the parameters that `params` leaves out are searched or keep their defaults.
        start: recipes to try before any other, exactly as they are written.
        portfolio: whether the plugins' portfolio runs before the sampler.
        sample: whether the sampler runs at all.
        sampler: the name of an Optuna sampler, from `SAMPLERS`.
        prune: whether Optuna's median pruner may end a sampled trial after any fold.
        stop_early: whether the search ends when the sampler no longer gains.
    """

    only: Annotated[
        Names,
        Flag("Use these components in their stages. Other stages are still searched.", "NAME,..."),
    ] = ()
    exclude: Annotated[Names, Flag("Leave these components out.", "NAME,...")] = ()
    params: Mapping[str, Mapping[str, Param]] = field(default_factory=dict)
    optional: Texts = ()
    tune: bool = True
    max_variables: Annotated[
        int | None, whole_number(1), Flag("Find the best model on at most N variables.", "N")
    ] = None
    recipe: Annotated[
        str | None,
        BeforeValidator(lambda given: str(given) if isinstance(given, Recipe) else given),
        Flag("Fit exactly this recipe, with no search.", "TEXT"),
    ] = None
    start: Texts = ()
    portfolio: bool = True
    sample: bool = True
    sampler: str = "tpe"
    prune: bool = False
    stop_early: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sampler not in SAMPLERS:
            raise unknown("sampler", self.sampler, SAMPLERS)
        for kind in set(self.optional) - set(_OPTIONAL_KINDS):
            raise UserError(f"A recipe can go without a decomposer or a ranker, but not a {kind}.")
        if both := set(self.only) & set(self.exclude):
            raise UserError(f"{', '.join(sorted(both))} cannot be both required and excluded.")

    @property
    def named(self) -> tuple[str, ...]:
        """The recipes that the user has written out."""
        return self.start if self.recipe is None else (self.recipe,)

    @property
    def is_pinned(self) -> bool:
        """Whether the model must be made of the named recipes alone."""
        return self.recipe is not None or (bool(self.start) and not (self.portfolio or self.sample))

    @property
    def explores(self) -> bool:
        """Whether the user has set out a space to explore, so that the sampler gets most time."""
        values = (value for params in self.params.values() for value in params.values())
        has_ranges = any(isinstance(value, Dimension) for value in values)
        is_set_out = has_ranges or (bool(self.only) and not self.stop_early)
        return self.sample and is_set_out and not self.max_variables

    def check(self, catalog: Catalog) -> None:
        """Raise a `UserError` for a component, parameter or recipe that the catalog lacks."""
        for name in (*self.only, *self.exclude):
            catalog.find(name)
        steps = [Step(name, params) for name, params in self.params.items() if name != "prepare"]
        steps += [step for text in self.named for step in parse_recipe(text, catalog).steps()]
        for step in steps:
            catalog.check(step)
