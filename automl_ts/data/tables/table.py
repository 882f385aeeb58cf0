"""Named columns of one length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Ints
from automl_ts.data.roles import FILE
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.vocabulary import name_key
from automl_ts.data.wording import Loss
from automl_ts.errors import unknown


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length.

    Attributes:
        headed: whether the source named its columns.
        subheads: the header's other rows, such as units or labels, with their numbers.
        notes: what was skipped or assumed, for the user.
        name: the id of its recording, if it holds just one.
        files: each row's file, if it comes from a folder.
    """

    columns: list[Column]
    headed: bool = True
    subheads: tuple[tuple[int, list[str]], ...] = ()
    notes: tuple[str, ...] = ()
    name: str = "1"
    files: Column | None = None

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def size(self) -> int:
        """The number of cells."""
        return len(self) * len(self.columns)

    @property
    def holds_numbers(self) -> bool:
        """Whether it could be a recording, as a note or a list of names could not."""
        return self.size > 2 and any(column.is_numeric for column in self.columns)

    def take(self, rows: Ints) -> Self:
        """The rows at `rows`."""
        origin = self.columns[0].origin.take(rows)
        columns = [column.take(rows, origin) for column in self.columns]
        return replace(self, columns=columns, files=self.files and self.files.take(rows, origin))

    def noting(self, *notes: str) -> Self:
        """The same table, with more to tell the user."""
        return replace(self, notes=(*self.notes, *notes))

    @property
    def subhead_notes(self) -> list[str]:
        """What to tell the user where the header's other rows are of no use."""
        return [Loss(f"Skipped row {number}, another header row.") for number, _ in self.subheads]

    @cached_property
    def file_column(self) -> Column:
        """Each row's file."""
        if self.files is not None:
            return self.files
        cells = pa.DictionaryArray.from_arrays(np.zeros(len(self), np.int8), [self.name])
        return Column(FILE, cells, self.columns[0].origin)

    def without(self, columns: Sequence[Column | None]) -> Self:
        """The other columns."""
        dropped = set(columns)
        return replace(self, columns=[column for column in self.columns if column not in dropped])

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        loose = {name_key(column.name): column for column in reversed(self.columns)}
        return loose | {column.name: column for column in reversed(self.columns)}

    def find(self, name: str | None) -> Column | None:
        """The column with this name, or with one that differs only in case and spacing."""
        if name is None:
            return None
        return self._by_name.get(str(name)) or self._by_name.get(name_key(str(name)))

    def named(self, name: str) -> Column:
        """The column that the user asked for."""
        if column := self.find(name):
            return column
        names = [column.name for column in self.columns]
        raise unknown("column", str(name), names if len(names) <= 30 else self._wordy(names))

    @staticmethod
    def _wordy(names: list[str]) -> list[str]:
        return ([name for name in names if not name[-1:].isdigit()] or names)[:30]

    def parts(self, names: str | None) -> list[str]:
        """The names in a role that may combine columns, where a name may itself hold a comma."""
        pieces = [] if names is None else str(names).split(",")
        parts = []
        while pieces:
            size = next(
                (n for n in range(len(pieces), 1, -1) if self.find(",".join(pieces[:n]))), 1
            )
            parts.append(",".join(pieces[:size]).strip())
            pieces = pieces[size:]
        return parts

    def select(self, names: str | Sequence[str] | None) -> list[Column]:
        """The columns in a sequence or in comma-separated text, where "a..z" is a range."""
        if isinstance(names, str):
            names = self.parts(names)
        chosen = []
        for name in map(str, [] if names is None else names):
            first, dots, last = name.partition("..")
            if dots and not self.find(name):
                start, end = sorted(self.columns.index(self.named(end)) for end in (first, last))
                chosen += self.columns[start : end + 1]
            elif name:
                chosen.append(self.named(name))
        return list(dict.fromkeys(chosen))
