"""A model of several numeric targets, which holds a model of each."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, TypeGuard, TypeVar

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import Dataset
from automl_ts.errors import UserError
from automl_ts.model.contents import Contents
from automl_ts.model.file import write_model
from automl_ts.model.model import Model
from automl_ts.model.novelty import OK
from automl_ts.validation import Metric, Scores

T = TypeVar("T")

_ANSWERS = {"prediction": "", "low": "_low", "high": "_high"}
_MARKS = ("novelty", "reason", "status")


@dataclass(frozen=True, eq=False)
class MultiTargetModel(Model):
    """A `Model` whose arrays have a column for each target. Its own fields are the first target's.

    Attributes:
        targets: each target's own model, by the name of the target.
    """

    targets: Mapping[str, Model] = field(default_factory=dict)

    def predict(self, source: Any, *, jobs: int | None = None, covariates: Any = None) -> Array:
        """Return the predictions as (cases, targets)."""
        data = self._read(self._with_covariates(covariates, source))
        return np.column_stack([*self._each(lambda model: model.predict(data, jobs=jobs)).values()])

    def predict_interval(
        self, source: Any, *, jobs: int | None = None, covariates: Any = None
    ) -> Floats:
        """Return the ends of each 95% prediction interval as (cases, targets, 2)."""
        data = self._read(self._with_covariates(covariates, source))
        ends = self._each(lambda model: model.predict_interval(data, jobs=jobs))
        return np.stack([*ends.values()], axis=1)

    def predict_table(
        self, source: Any, *, by: str | None = None, jobs: int | None = None, **reading: Any
    ) -> dict[str, list[Any]]:
        """Return one table with the columns `a`, `a_low` and `a_high` for each target `a`.

        A row has the marks of the target for which it is most unusual.
        """
        data = self._read(source, **reading)
        tables = self._each(lambda model: model.predict_table(data, by=by, jobs=jobs))
        first = next(iter(tables.values()))
        answers = {
            name + suffix: table[column]
            for name, table in tables.items()
            for column, suffix in _ANSWERS.items()
        }
        worst = [
            max(tables.values(), key=lambda t: (t["status"][row] != OK, t["novelty"][row]))
            for row in range(len(first["id"]))
        ]
        marks = {key: [table[key][row] for row, table in enumerate(worst)] for key in _MARKS}
        # These say what a row is, such as the size of a group or a time along a recording.
        about = {key: first[key] for key in first if key not in (*_ANSWERS, *_MARKS)}
        return {"id": first["id"]} | answers | about | marks

    def read(self, source: Any, **options: Any) -> Any:
        """Read and check new data with all of its targets. The options are `Model.read`'s."""
        options["label"] = options.get("label") or ",".join(self.targets)
        return super().read(source, **options)

    def evaluate(
        self,
        source: Any,
        *,
        jobs: int | None = None,
        covariates: Any = None,
        metric: Metric | None = None,
    ) -> Scores:
        """Return the scores of each target for which the data has values."""
        data = self.read(source, covariates=covariates)
        own = dict(zip(self.targets.values(), match_targets(data, self.targets), strict=True))
        scores = self._each(
            lambda model: (
                np.isfinite(np.asarray(own[model].labels)).any()
                and model.evaluate(own[model], jobs=jobs, metric=metric)
            )
        )
        return TargetScores(cases=len(data), targets={k: v for k, v in scores.items() if v})

    def describe(self, plugins: Iterable[object] = ()) -> Contents:
        """Return what each target's model expects and holds."""
        each = {name: model.describe(plugins) for name, model in self.targets.items()}
        facts = {"targets": {name: contents.facts for name, contents in each.items()}}
        return Contents(facts, "\n\n".join(contents.text for contents in each.values()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the models of all targets to one file, and check that it loads again."""
        write_model(self.targets, path)

    def _each(self, call: Callable[[Model], T]) -> dict[str, T]:
        """Call a function on each target's model, and repeat each warning only once."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            results = {name: call(model) for name, model in self.targets.items()}
        for warning in {str(each.message): each for each in caught}.values():
            warnings.warn(warning.message, stacklevel=3)
        return results


@dataclass(frozen=True, kw_only=True)
class TargetScores(Scores):
    """The scores of several targets. `scores["fat"]` gives those of one."""

    targets: Mapping[str, Scores]

    def __getitem__(self, name: str) -> Scores:
        return self.targets[name]

    def figures(self) -> dict[str, float]:
        return {
            f"{figure} of {name}": value
            for name, scores in self.targets.items()
            for figure, value in scores.figures().items()
        }

    def to_json(self) -> dict[str, Any]:
        each = {name: scores.to_json() for name, scores in self.targets.items()}
        fits = [scores["r2"] for scores in each.values() if scores["r2"] is not None]
        return {"cases": self.cases, "r2": float(np.mean(fits)) if fits else None, "targets": each}

    def __str__(self) -> str:
        return "\n".join(f"For {name}: {scores}" for name, scores in self.targets.items())


def join_targets(models: Mapping[str, Model]) -> Model:
    """Return the model that answers for all of these targets. A lone target's is its own."""
    first, *others = models.values()
    return MultiTargetModel(**first.fields(), targets=models) if others else first


def match_targets(data: object, names: Collection[str]) -> list[Dataset]:
    """Return new cases for each of a model's targets, matched by name or else by position."""
    if not has_several_targets(data) or data.labels is None or len(data.target_names) != len(names):
        raise UserError(f"The data needs the targets {', '.join(names)}.")
    is_named_alike = set(data.target_names) == set(names)
    return [data.for_target(name) for name in (names if is_named_alike else data.target_names)]


def has_several_targets(data: object) -> TypeGuard[Dataset]:
    """Return whether the data is a set of cases with more than one target."""
    return isinstance(data, Dataset) and len(data.target_names) > 1


def measured_rows(data: Dataset) -> Ints:
    """Return the rows of the cases whose numeric targets are not all blank."""
    return np.flatnonzero(~np.isnan(np.asarray(data.labels)).reshape(len(data), -1).all(axis=1))


def split_targets(data: Dataset) -> dict[str, Dataset]:
    """Return each target's cases, blanks included, after checking that the names suit a table."""
    columns = [name + suffix for name in data.target_names for suffix in _ANSWERS.values()]
    for name in columns:
        if name in ("id", "cases", *_MARKS) or columns.count(name) > 1:
            raise UserError(f"The predictions would have two columns {name!r}. Rename that target.")
    return {name: data.for_target(name) for name in data.target_names}
