"""The transposed layout: the axis runs down the first column, and each other column is a case."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Floats
from automl_ts.data.axis import runs_one_way
from automl_ts.data.dataset import Dataset
from automl_ts.data.extract.cases import Cases
from automl_ts.data.extract.long import gridded
from automl_ts.data.roles import Roles
from automl_ts.data.series import without_padding
from automl_ts.data.tables.column import CellPlaces, Column, cell_text
from automl_ts.data.tables.numerals import parse
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import holds_dates, times
from automl_ts.data.tables.vocabulary import (
    ROW_NUMBER,
    SPECTRAL,
    TIME,
    is_unit,
    says,
    spectral_axis,
)
from automl_ts.errors import UserError

# At most this many rows at either end describe the cases.
_MOST_DETAILS = 20


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table, parted into its values and the rows that describe its columns.

    Attributes:
        body: the rows of values.
        details: the other rows, with their numbers.
        place: the place of the axis among the columns.
    """

    body: Table
    details: list[tuple[int, list[str]]]
    place: int

    @classmethod
    def of(cls, table: Table, axis: Column) -> "Sheet":
        """Rows at either end that have no coordinate are details."""

        def count(cells: list[object]) -> int:
            numbers = (n for n, cell in enumerate(cells) if parse(cell_text(cell)) is not None)
            return 0 if holds_dates(axis) else next(numbers, 0)

        start = count(axis.cells[:_MOST_DETAILS].to_pylist())
        last = axis.cells[max(start, len(table) - _MOST_DETAILS) :].to_pylist()[::-1]
        # A blank at the end is where the first of several axes ran out.
        end = len(table) - (count(last) if last[0] else 0)
        details = [
            (int(axis.origin.rows[row]), [cell_text(c.cells[row].as_py()) for c in table.columns])
            for row in (*range(start), *range(end, len(table)))
        ]
        body = table.take(np.arange(start, end)) if details else table
        return cls(body, [*table.subheads, *details], table.columns.index(axis))

    @property
    def axis(self) -> Column:
        """The column of coordinates, under whichever of its headings says what they are."""
        column = self.body.columns[self.place]
        headings = [column.name, *(cells[self.place] for _, cells in self.details)]
        telling = [h for h in headings if says(h, SPECTRAL, TIME) or spectral_axis(h)[1]]
        if telling[1:] and is_unit(telling[-1]):
            return replace(column, name=f"{telling[0]} ({telling[-1].strip('()[]')})")
        return replace(column, name=telling[0]) if telling else column

    @property
    def beside(self) -> list[Column]:
        """The columns other than the axis, and than any row numbers before it."""
        before = [c for c in self.body.columns[: self.place] if not says(c.name, ROW_NUMBER)]
        return before + self.body.columns[self.place + 1 :]

    def places(self, roles: Roles) -> list[tuple[int, int]]:
        """The places of each case's coordinates and of its values."""
        columns = self.body.columns
        beside = set(self.beside)
        filled = [place for place, c in enumerate(columns) if c in beside and c.sample]
        pairs = [(self.place, place) for place in filled]
        if len(filled) >= 3 and len(filled) % 2 and self._alternates(filled):
            pairs = list(zip([self.place, *filled[1::2]], filled[::2], strict=True))
        chosen, ignored = set(roles.signal), set(roles.ignored) - {columns[self.place].name}
        pairs = [p for p in pairs if columns[p[1]].name in chosen] if chosen else pairs
        if not (pairs := [pair for pair in pairs if columns[pair[1]].name not in ignored]):
            raise UserError(f"There is no column of values beside {columns[self.place].name!r}.")
        return pairs

    def _alternates(self, filled: list[int]) -> bool:
        """Whether every other column repeats the axis, as where each case brings its own."""
        first = self.body.columns[self.place]

        def repeats_axis(column: Column) -> bool:
            if re.sub(r"\.\d+$", "", column.name) == first.name:
                return True
            if not (column.is_numeric and first.is_numeric):
                return column.sample == first.sample
            ours, theirs = (n[~np.isnan(n)] for n in (first.numbers(), column.numbers()))
            shared = min(ours.max(), theirs.max()) - max(ours.min(), theirs.min())
            return runs_one_way(theirs) and bool(2 * shared > max(np.ptp(ours), np.ptp(theirs)))

        axes, values = ([self.body.columns[p] for p in filled[n::2]] for n in (1, 0))
        return all(map(repeats_axis, axes)) and not all(map(repeats_axis, values))


def transposed_cases(table: Table, roles: Roles) -> Cases:
    """A case for each column. Each row of the header describes them, under its first cell."""
    sheet = Sheet.of(table, table.named(roles.time or ""))
    pairs = sheet.places(roles)

    def described(number: int, cells: list[str]) -> Column:
        # Of a pair, either column may bear the case's name.
        own = [
            cells[a] if cells[v].startswith("unnamed ") or not cells[v] else cells[v]
            for a, v in pairs
        ]
        own = own if pairs[-1][0] != sheet.place else [cells[v] for _, v in pairs]
        title = cells[sheet.place]
        title = f"row {number}" if not title or (title == own[0] and len(own) > 1) else title
        return Column(title, pa.array(own, pa.string()), CellPlaces(np.full(len(pairs), number)))

    top = min([int(sheet.axis.origin.rows[0]), *(number for number, _ in sheet.details)])
    names = described(max(top - 1, 1), [column.name for column in table.columns])
    if says(names.name, SPECTRAL, TIME, ROW_NUMBER) or not table.headed:
        names = replace(names, name="name")
    details = []
    for number, cells in sheet.details:
        # The axis's heading says nothing of the row that it happens to stand in.
        heads_axis = cells[sheet.place] == sheet.axis.name
        own = described(number, cells)
        details.append(replace(own, name=f"row {number}") if heads_axis else own)
    about = Table([names, *details])
    ids = about.named(roles.id).texts() if roles.id else names.texts()
    return Cases(ids, about, heading=names)


def transposed_values(table: Table, cases: Cases, roles: Roles, axis: Floats | None) -> Dataset:
    """The columns' values, on one axis."""
    sheet = Sheet.of(table, table.named(roles.time or ""))
    pairs, columns = sheet.places(roles), sheet.body.columns
    coordinates = {
        place: columns[place].numbers()
        if pairs[-1][0] != sheet.place and columns[place].is_numeric
        else times(columns[place], np.zeros(len(sheet.body), dtype=np.intp))
        for place in {place for place, _ in pairs}
    }
    when = np.concatenate([coordinates[place] for place, _ in pairs])
    values = np.concatenate([columns[place].numbers() for _, place in pairs])
    owners = np.repeat(np.arange(len(pairs)), len(sheet.body))
    if not (known := ~np.isnan(when)).all():
        owners, when, values = owners[known], when[known], values[known]
    dataset = gridded(owners, when, [values], cases.ids, roles, axis, sheet.axis)
    return dataset if roles.spectral else without_padding(dataset)
