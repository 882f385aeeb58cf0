"""Reads and validates a study file. docs/reference/studies.md describes the format."""

import itertools
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from automl_ts.errors import UserError
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.spec import TaskName
from automl_ts.run.search_table import SearchTable, StudyFile, TomlTable, parse, read_toml


class Arm(SearchTable):
    """A fixed `recipe`, a `baseline`, or else a search.

    With `cognition`, the split's cognition set validates it; otherwise those cases join training.
    With `report`, a search keeps its run folder and makes its report, inside its budget.
    With `judge`, it also measures what those components add to its ensemble.
    A run without a budget is taken to hang, and is ended, after `time_limit` seconds.
    """

    recipe: str | None = None
    baseline: Literal["majority", "mean"] | None = None
    cognition: bool = False
    report: bool = False
    time_limit: PositiveFloat = 6 * 3600
    judge: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.recipe and self.baseline:
            raise ValueError("give either a recipe or a baseline")
        if self.report and (self.recipe or self.baseline or self.settings().budget is None):
            raise ValueError("only a search with a budget can make a report")
        if self.judge and (self.recipe or self.baseline):
            raise ValueError("only a search can judge components")
        return self

    def check(self, catalog: Catalog) -> None:
        """Raise a `UserError` for a component or parameter that the catalog lacks."""
        self.settings().scope.check(catalog)
        for name in self.judge:
            catalog.find(name)
        for step in catalog.recipe(self.recipe).steps() if self.recipe else ():
            catalog.check(step)


class SplitSizes(TomlTable):
    """The sizes of a random split, as counts of cases or as shares. Training may be the rest."""

    test: PositiveFloat
    cognition: PositiveFloat | None = None
    train: PositiveFloat | None = None


class ReadingTable(TomlTable):
    """The options of `read`, except for the path of a label table."""

    label: str | None = None
    id: str | None = None
    time: str | None = None
    group: str | None = None
    channels: list[str] | None = None
    ignore: list[str] | None = None
    layout: str | None = None
    sheet: str | None = None
    header: int | Literal["none"] | None = None
    names: str | None = None
    task: TaskName | None = None


class DataTable(ReadingTable):
    """A data set: one `file` to split, or `train` and `test` files, which a `split` would pool."""

    file: str | None = None
    train: str | None = None
    test: str | None = None
    split: SplitSizes | None = None
    threshold: float | None = None
    classes: list[str | int] | None = Field(default=None, min_length=2)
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


class Study(StudyFile):
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    datasets: dict[str, DataTable] = Field(default_factory=dict)
    arms: dict[str, Arm] = Field(default_factory=dict)


def read_study(source: str | PathLike[str]) -> Study:
    keys = (key for table in (Arm, DataTable, SplitSizes) for key in table.model_fields)
    return parse(Study, _spelt_out(read_toml(source)), source, keys)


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
