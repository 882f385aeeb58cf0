"""What a source says of each case: its id, its target and its groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.data.codes import CODES, as_gaps
from automl_ts.data.dataset import Dataset
from automl_ts.data.folders import without_suffix
from automl_ts.data.groups import linked, one_spelling, spelling_notes
from automl_ts.data.names import Pattern
from automl_ts.data.roles import Roles
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.frames import from_arrays
from automl_ts.data.tables.numerals import is_missing, unit_of
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.vocabulary import name_key
from automl_ts.data.targets import implied_task
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError, unknown
from automl_ts.plugin.spec import TaskName


@dataclass(frozen=True, eq=False)
class Cases:
    """The cases of a source, without their values.

    Attributes:
        ids: each case's name.
        about: the columns that describe whole cases, with a row for each.
        varying: for each column that changes within a case, the error if it is needed.
        owners: each row's case, where a case has several rows.
        paths: each case's file, in a folder.
        joined: the names of the columns that came from a label table.
        heading: in a transposed table, the one of `about` that holds the columns' own names.
    """

    ids: Array
    about: Table
    varying: Mapping[str, UserError] = field(default_factory=dict)
    owners: Ints | None = None
    paths: Array | None = None
    joined: tuple[str, ...] = ()
    heading: Column | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def column(self, name: str) -> Column:
        """The column of this name, or the error that says why it does not describe the cases."""
        for other, error in self.varying.items():
            if name_key(other) == name_key(str(name)):
                raise error
        if self.varying and not self.about.find(name):
            raise unknown(
                "column", str(name), [*(c.name for c in self.about.columns), *self.varying]
            )
        if not self.about.columns:
            raise UserError(f"There is no column {name!r} that describes the cases.")
        return self.about.named(name)

    def adding(self, more: Table, varying: Mapping[str, UserError] | None = None) -> Self:
        """The cases with more columns, which replace any of the same name."""
        own = self.about.without([self.about.find(column.name) for column in more.columns])
        kept = {name: error for name, error in self.varying.items() if not more.find(name)}
        about = Table([*more.columns, *own.columns])
        return replace(self, about=about, varying={**kept, **(varying or {})})

    def names(self, *, suffixes: bool = False) -> list[str]:
        """What a pattern is matched against: the cases' paths, or else their ids."""
        if self.paths is None:
            return list(self.ids.tolist())
        return [path if suffixes else without_suffix(path) for path in self.paths.tolist()]

    def with_fields(self, text: str | None) -> Self:
        """The cases with a column for each field of a pattern, which must match every name."""
        if text is None:
            return self
        pattern = Pattern(text)
        names = self.names(suffixes=bool(pattern.suffix))
        fields = {name: pattern.fields(name) for name in names}
        if unmatched := [name for name, found in fields.items() if found is None]:
            raise UserError(f"--names {text!r} does not match {listed(unmatched, 3)}.")
        rows = [fields[name] or {} for name in names]
        columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        return self.adding(from_arrays(columns, len(rows)))


def task_of(label: Column) -> TaskName:
    """The task that a column of targets implies."""
    if not label.is_numeric:
        return "classification"
    # The top of a log shows a quantity, and spares listing millions of distinct values.
    for part in dict.fromkeys([label.head(100_000), label]):
        texts = [text for text in part.encoded[1] if not is_missing(text)]
        numbers = [text.removesuffix(unit_of(text)) for text in texts]
        if implied_task(numbers, len(label.cells)) == "regression":
            return "regression"
    return "classification"


def annotated(dataset: Dataset, cases: Cases, task: TaskName | None) -> Dataset:
    """The dataset with the targets and groups that its roles name."""
    roles = dataset.roles
    if roles.label is not None:
        label = cases.column(roles.label)
        task = task or task_of(label)
        if task == "classification":
            label.require_filled("label")
        labels = label.quantities() if task == "regression" else label.labels()
        if task == "regression":
            (labels,), _, notes = as_gaps([labels], CODES)
            dataset = dataset.noting(*notes)
        dataset = replace(dataset, labels=labels, task=task)
    if roles.group is None:
        return dataset
    groups, notes = groups_of(cases, roles)
    return replace(dataset, groups=groups).noting(*notes)


def groups_of(cases: Cases, roles: Roles) -> tuple[Array | None, list[str]]:
    """Each case's group, and what to tell the user of them."""
    columns = [cases.column(name) for name in cases.about.parts(roles.group)]
    if not columns:
        return None, []
    for column in columns:
        column.require_filled("group")
    names = [column.texts() for column in columns]
    groups = linked(names)
    shared = " or ".join(repr(column.name) for column in columns)
    unit = "Recordings" if roles.layout == "stream" else "Cases"
    note = (
        f"{unit} with the same {shared} stay in one fold "
        f"({counted(len(np.unique(groups)), 'group')}). --group none turns that off."
    )
    return groups, [*(n for own in names for n in spelling_notes(own, one_spelling(own))), note]
