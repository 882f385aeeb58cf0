"""Reads and validates a study file. docs/studies.md describes the format."""

import itertools
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from automl_ts.errors import UserError, unknown
from automl_ts.plugin.catalog import Catalog
from automl_ts.settings import METRICS, SAMPLERS, Scope, Settings, value_from_json


def _one_of(what: str, known: Sequence[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise unknown(what, name, known)
        return name

    return AfterValidator(check)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class SearchTable(_Table):
    """How to search. `fit --study` reads this part, and every arm starts from it."""

    budget: PositiveFloat | None = None
    trials: PositiveInt | None = None
    metric: Annotated[str, _one_of("metric", METRICS)] = "accuracy"
    ensemble: bool = True
    only: list[str] = []
    exclude: list[str] = []
    params: dict[str, dict[str, Annotated[Any, AfterValidator(value_from_json)]]] = {}
    start: list[str] = []
    portfolio: bool = True
    sampler: Annotated[str, _one_of("sampler", SAMPLERS)] = "tpe"
    stop_early: bool = True
    sample: bool = True
    tune: bool = True

    def settings(self, **others: Any) -> Settings:
        scope = Scope(
            only=tuple(self.only),
            exclude=tuple(self.exclude),
            params=self.params,
            start=tuple(self.start),
            portfolio=self.portfolio,
            sampler=self.sampler,
            stop_early=self.stop_early,
            sample=self.sample,
            tune=self.tune,
        )
        return Settings(
            self.budget, self.trials, self.metric, scope=scope, ensemble=self.ensemble, **others
        )


class Arm(SearchTable):
    """A fixed `recipe`, a `baseline`, or else a search.

    With `cognition`, the split's cognition set validates it; otherwise those cases join training.
    With `report`, a search keeps its run folder and makes its report, inside its budget.
    A run without a budget is taken to hang, and is ended, after `time_limit` seconds.
    """

    recipe: str | None = None
    baseline: Literal["majority"] | None = None
    cognition: bool = False
    report: bool = False
    time_limit: PositiveFloat = 6 * 3600

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.recipe and self.baseline:
            raise ValueError("give either a recipe or a baseline")
        if self.report and (self.recipe or self.baseline or self.settings().budget is None):
            raise ValueError("only a search with a budget can make a report")
        return self

    def check(self, catalog: Catalog) -> None:
        """Raise a `UserError` for a component or parameter that the catalog lacks."""
        self.settings().scope.check(catalog)
        for step in catalog.recipe(self.recipe).steps() if self.recipe else ():
            catalog.check(step)


class Split(_Table):
    """The sizes of a random split, as counts of cases or as shares. Training may be the rest."""

    test: PositiveFloat
    cognition: PositiveFloat | None = None
    train: PositiveFloat | None = None


class DataTable(_Table):
    """A data set: one `file` to split, or `train` and `test` files, which a `split` would pool."""

    file: str | None = None
    train: str | None = None
    test: str | None = None
    split: Split | None = None
    threshold: float | None = None
    classes: list[str | int] | None = Field(default=None, min_length=2)
    label: str | None = None
    id: str | None = None
    time: str | None = None
    group: str | None = None
    channels: list[str] | None = None
    ignore: list[str] | None = None
    labels: str | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        has_file = self.file and self.split and not (self.train or self.test)
        if not (has_file or (self.train and self.test and not self.file)):
            raise ValueError("give either file and split, or train and test")
        if self.threshold is not None and self.classes:
            raise ValueError("give either a threshold or classes")
        return self

    def paths(self) -> list[str]:
        return list(filter(None, (self.file, self.train, self.test, self.labels)))


class Study(_Table):
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    search: SearchTable = SearchTable()
    datasets: dict[str, DataTable] = {}
    arms: dict[str, Arm] = {}


def read_study(source: str | PathLike[str]) -> Study:
    """The study in a TOML file, or with "papers", the one that ships in this package."""
    path = Path(source)
    shipped = files("automl_ts.experiment") / f"{source}.toml"
    try:
        found = shipped if path.stem == str(source) and shipped.is_file() else path
        document = tomllib.loads(found.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read the study file {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML in UTF-8: {error}") from error
    try:
        return Study.model_validate(_spelt_out(document))
    except ValidationError as error:
        lines = [f"\n  {'.'.join(map(str, e['loc']))}: {_reason(e)}" for e in error.errors()]
        raise UserError(f"{path} has mistakes:{''.join(lines[:8])}") from None


def settings_for(study: str | PathLike[str] | None, **options: Any) -> Settings:
    """The settings of a study file's search part, overlaid with the options that are not None."""
    search = read_study(study).search if study else SearchTable()
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"only", "exclude"}:
        names = given[name].split(",") if isinstance(given[name], str) else given[name]
        given[name] = [stripped for name in names if (stripped := name.strip())]
    searched = {name: given.pop(name) for name in given.keys() & SearchTable.model_fields.keys()}
    if "trials" in searched:
        searched.setdefault("budget", None)
    return search.model_copy(update=searched).settings(**given)


def _spelt_out(document: dict[str, Any]) -> dict[str, Any]:
    """Expand every `each`, and lay each arm over the search part."""
    search = document.get("search", {})
    for key in ("datasets", "arms"):
        if isinstance(tables := document.get(key), dict):
            expanded = [pair for name in tables for pair in _expanded(key, name, tables[name])]
            document[key] = dict(expanded)
            if len(document[key]) < len(expanded):
                raise UserError(f"Two {key} have one name. Put each {{variable}} in the name.")
    if isinstance(search, dict) and isinstance(arms := document.get("arms"), dict):
        document["arms"] = {name: _overlaid(search, arm) for name, arm in arms.items()}
    return document


def _expanded(key: str, name: str, table: Any) -> Iterator[tuple[str, Any]]:
    each = table.pop("each", {}) if isinstance(table, dict) else {}
    if not (isinstance(each, dict) and all(isinstance(v, list) for v in each.values())):
        raise UserError(
            f'{key}.{name}.each must be a table of lists, as in {{kernel = ["linear"]}}.'
        )
    for values in itertools.product(*each.values()):
        variables = dict(zip(each, values, strict=True))
        yield str(_filled(name, variables)), _filled(table, variables)


def _filled(value: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        return {_filled(key, variables): _filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    for name, replacement in variables.items():
        if value == f"{{{name}}}":
            return replacement
        if isinstance(value, str):
            value = value.replace(f"{{{name}}}", str(replacement))
    return value


def _overlaid(base: Any, over: Any, depth: int = 3) -> Any:
    """Tables merge down to single parameters; below that, `over` replaces."""
    if not (depth and isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _overlaid(base.get(key), item, depth - 1) for key, item in over.items()}


def _reason(error: Mapping[str, Any]) -> str:
    if error["type"] == "extra_forbidden":
        known = {key for table in (Study, Arm, DataTable, Split) for key in table.model_fields}
        return str(unknown("key", str(error["loc"][-1]), known - {error["loc"][-1]}))
    return str(error["msg"]).removeprefix("Value error, ")
