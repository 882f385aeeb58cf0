"""Reads a benchmark file, and reads and splits the data sets that it names.

docs/reference/studies.md describes the format.
"""

import hashlib
import inspect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, create_model, model_validator

from automl_ts.arrays import Ints
from automl_ts.data import Dataset, Stream, concatenate, read, read_further
from automl_ts.errors import UserError
from automl_ts.model.targets import has_several_targets
from automl_ts.pipeline.problem import task_for
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.splits import group_numbers
from automl_ts.run.search_table import SearchTable, SettingsFile, TomlTable, parse, read_toml
from automl_ts.validation import hold_out, known_groups


class Arm(SearchTable):
    """One method of a benchmark: a fixed `recipe`, a `baseline`, or else a search.

    It has every key of the table [search], and these.

    Attributes:
        baseline: predict the training set's class shares, or its mean target.
        cognition: validate on the split's cognition set. Otherwise those cases join training.
        report: keep the search's run folder, and make its report inside the budget.
        time_limit: the seconds after which a run without a budget is ended as failed.
        judge: components whose contribution to the search's ensemble is measured.
    """

    baseline: Literal["majority", "mean"] | None = None
    cognition: bool = False
    report: bool = False
    time_limit: PositiveFloat = 6 * 3600
    judge: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.recipe and self.baseline:
            raise ValueError("give either a recipe or a baseline")
        if self.report and not self.is_budgeted:
            raise ValueError("only a search with a budget can make a report")
        if self.judge and (self.recipe or self.baseline):
            raise ValueError("only a search can judge components")
        return self

    @property
    def is_budgeted(self) -> bool:
        """Whether this is a search against the clock, which needs the machine to itself."""
        return not (self.recipe or self.baseline) and self.settings().budget is not None

    def check(self, catalog: Catalog) -> None:
        """Raise a `UserError` for a component, parameter or recipe that the catalog lacks."""
        self.settings().scope.check(catalog)
        for name in self.judge:
            catalog.find(name)


class SplitSizes(TomlTable):
    """The sizes of a random split, as counts or as shares. By default, training is the rest."""

    test: PositiveFloat
    cognition: PositiveFloat | None = None
    train: PositiveFloat | None = None


# The options of `read` that are not paths. A path in a benchmark file starts from the data folder.
_READ_OPTIONS: dict[str, Any] = {
    name: (option.annotation, option.default)
    for name, option in inspect.signature(read, eval_str=True).parameters.items()
    if name not in ("source", "labels", "roles")
}
_ReadingTable: Any = create_model("ReadingTable", __base__=TomlTable, **_READ_OPTIONS)


class DataTable(_ReadingTable):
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
        """Return the paths that are read, relative to the data folder."""
        return list(filter(None, (self.file, self.train, self.test, self.labels)))


class Benchmark(SettingsFile):
    """A benchmark file, with every `each` expanded."""

    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    datasets: dict[str, DataTable] = Field(default_factory=dict)
    arms: dict[str, Arm] = Field(default_factory=dict)


def read_benchmark(source: str | PathLike[str]) -> Benchmark:
    """Read and validate a benchmark file."""
    keys = (key for table in (Arm, DataTable, SplitSizes) for key in table.model_fields)
    return parse(Benchmark, _expand_document(read_toml(source)), source, keys)


def _expand_document(document: dict[str, Any]) -> dict[str, Any]:
    """Expand every `each`, and give each arm the keys of [search] that it lacks."""
    search = document.get("search", {})
    for key in ("datasets", "arms"):
        if isinstance(tables := document.get(key), dict):
            expanded = [pair for name in tables for pair in _expand_each(key, name, tables[name])]
            document[key] = dict(expanded)
            if len(document[key]) < len(expanded):
                raise UserError(f"Two {key} have one name. Put each {{variable}} in the name.")
    if isinstance(search, dict) and isinstance(arms := document.get("arms"), dict):
        document["arms"] = {name: _overlay(search, arm) for name, arm in arms.items()}
    return document


def _expand_each(key: str, name: str, table: Any) -> Iterator[tuple[str, Any]]:
    each = table.pop("each", {}) if isinstance(table, dict) else {}
    if not (isinstance(each, dict) and all(isinstance(v, list) for v in each.values())):
        raise UserError(
            f'{key}.{name}.each must be a table of lists, as in {{kernel = ["linear"]}}.'
        )
    for values in itertools.product(*each.values()):
        variables = dict(zip(each, values, strict=True))
        yield str(_fill_in(name, variables)), _fill_in(table, variables)


def _fill_in(value: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        return {_fill_in(key, variables): _fill_in(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill_in(item, variables) for item in value]
    for name, replacement in variables.items():
        if value == f"{{{name}}}":
            return replacement
        if isinstance(value, str):
            value = value.replace(f"{{{name}}}", str(replacement))
    return value


def _overlay(base: Any, over: Any, depth: int = 3) -> Any:
    """Merge tables down to single parameters. Below that depth, `over` replaces `base`."""
    if not (depth and isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _overlay(base.get(key), item, depth - 1) for key, item in over.items()}


@dataclass(frozen=True, eq=False)
class Parts:
    """One split of a data set."""

    train: Dataset | Stream
    test: Dataset | Stream
    cognition: Dataset | None = None


def fingerprint(table: DataTable, folder: Path) -> str:
    """Return a digest of the contents of a data set's files, and of their names in a folder."""
    digest = hashlib.sha256()
    for source in (folder / name for name in table.paths()):
        for path in filter(
            Path.is_file, [source, *sorted(source.rglob("*"), key=lambda path: path.parts)]
        ):
            digest.update("/".join(path.relative_to(source).parts).encode(errors="replace"))
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def parts_by_seed(table: DataTable, folder: Path, seeds: Sequence[int]) -> dict[int, Parts]:
    """Read a data set, and return its split for each seed. Every arm gets the same splits."""
    options = table.model_dump(include=set(_READ_OPTIONS))
    labels = folder / table.labels if table.labels else None
    data = read(folder / str(table.file or table.train), labels=labels, **options)
    if has_several_targets(data):
        raise UserError("It has several targets. Make a data set for each, with its own label.")
    if isinstance(data, Stream) and (
        table.threshold is not None or table.classes or (table.test and table.split)
    ):
        raise UserError("A log takes no threshold or classes, and two logs cannot be pooled.")
    if table.test:
        test = read_further(data, folder / table.test, labels)
        if table.split is None:
            return dict.fromkeys(
                seeds, Parts(_with_chosen_classes(data, table), _with_chosen_classes(test, table))
            )
        data = concatenate(data, test)
    assert table.split is not None
    data = _with_chosen_classes(data, table)
    return {seed: _split(data, table.split, seed) for seed in seeds}


def _with_chosen_classes(data: Dataset | Stream, table: DataTable) -> Dataset | Stream:
    """Return the data with its target thresholded, or with only the classes that are asked for."""
    if (data.targets if isinstance(data, Stream) else data.labels) is None:
        raise UserError("The data has no label column. Name one with the key label.")
    if isinstance(data, Stream) or data.labels is None:
        return data
    if table.threshold is not None:
        try:
            above = data.labels.astype(float) > table.threshold
        except ValueError as error:
            raise UserError(f"A threshold needs a numeric label: {error}") from error
        names = f"above {table.threshold:g}", f"up to {table.threshold:g}"
        return replace(data, labels=np.where(above, *names), task="classification")
    if table.classes:
        wanted, labels = list(map(str, table.classes)), data.labels.astype(str)
        if absent := set(wanted) - set(labels.tolist()):
            raise UserError(f"The data has no case of these classes: {', '.join(sorted(absent))}.")
        return data.take(np.flatnonzero(np.isin(labels, wanted)))
    return data


def _split(data: Dataset | Stream, sizes: SplitSizes, seed: int) -> Parts:
    """Split cases, or a log's whole recordings, at random. Groups and duplicates stay together."""
    count, unit = len(data.ids), "cases" if isinstance(data, Dataset) else "recordings"
    if isinstance(data, Dataset):
        task, groups = task_for(data), known_groups(data.values, data.groups)
        strata = task.strata(task.encode(np.asarray(data.labels)), groups)
    else:
        groups, strata = group_numbers(data.groups, count), np.zeros(count, int)
    wanted = {name: size * (count if size < 1 else 1) for name, size in sizes if size}
    if sum(wanted.values()) > count + 0.5:
        raise UserError(f"The split asks for more than the {count} {unit} that there are.")
    rest, rows = np.arange(count), {}
    for name, size in wanted.items():
        if round(size) >= len(rest):
            rows[name], rest = rest, rest[:0]
        else:
            left, held = hold_out(strata[rest], groups[rest], size / len(rest), seed)
            rows[name], rest = rest[held], rest[left]
    if not all(map(len, (rows := {"train": rest} | rows).values())):
        raise UserError(
            f"The {count} {unit} are too few for this split. Give train and test files."
        )
    return Parts(**{name: _take(data, chosen) for name, chosen in rows.items()})


def _take(data: Dataset | Stream, chosen: Ints) -> Any:
    """Return only these cases, or only these recordings of a log and the classes that they hold."""
    if isinstance(data, Dataset):
        return data.take(chosen)
    lengths = np.diff(data.starts)
    rows = np.repeat(np.isin(np.arange(len(lengths)), chosen), lengths)
    targets, classes = np.asarray(data.targets)[rows], data.classes
    if len(classes):
        present = np.unique(targets[targets >= 0])
        targets, classes = (
            np.where(targets < 0, -1, present.searchsorted(targets)),
            classes[present],
        )
    return replace(
        data,
        values=data.values[rows],
        times=data.times[rows],
        starts=np.r_[0, np.cumsum(lengths[chosen])],
        ids=data.ids[chosen],
        groups=None if data.groups is None else data.groups[chosen],
        targets=targets,
        classes=classes,
        sources=None,
        time_values=None,
        metadata={name: column[chosen] for name, column in data.metadata.items()},
        row_metadata={name: column[rows] for name, column in data.row_metadata.items()},
    )
