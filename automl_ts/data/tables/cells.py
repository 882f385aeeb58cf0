"""Columns of text become a Table, without the rows that are not data."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_ts.arrays import Ints, Mask
from automl_ts.data.limits import check_cells
from automl_ts.data.tables.body import Row
from automl_ts.data.tables.column import CellPlaces, Column, cell_text
from automl_ts.data.tables.header import Header
from automl_ts.data.tables.table import Table
from automl_ts.data.wording import Loss, counted, listed
from automl_ts.errors import UserError

_SUMMARIES = (
    *("total", "totals", "grand total", "sum", "mean", "average"),
    *("median", "min", "max", "sd", "std", "stdev"),
)


def from_rows(rows: Sequence[Sequence[str]], header: Header, below: list[Row]) -> Table:
    """A table from the rows of its body, which may differ in length."""
    width = max(map(len, [header.names or [], *rows]))
    check_cells(len(rows), width)
    cells = [
        pa.array([cell or None for cell in column], pa.string()) for column in zip_longest(*rows)
    ]
    cells += [pa.nulls(len(rows), pa.string())] * (width - len(cells))
    return to_table(header, cells, np.arange(len(rows)) + header.start + 1, below)


def to_table(header: Header, cells: list[Any], rows: Ints, below: list[Row]) -> Table:
    """Name the columns of a body, whose footer is `below`."""
    names = header.names or []
    origin = CellPlaces(rows, decimal=header.decimal)
    columns, places = [], []
    for place, column in enumerate(cells):
        name = names[place] if place < len(names) else ""
        if name or not _blank(column).all():
            generic = f"unnamed {place + 1}" if header.names else f"column {place + 1}"
            columns.append(Column(name or generic, column, origin))
            places.append(place)

    others, notes = list(header.others), list(header.notes)
    footer = list(enumerate(below, header.start + len(rows) + 1))
    if footer and footer[0][1].filled and header.body.is_spanned_by(footer[0][1]):
        others.append((footer[0][0], footer.pop(0)[1].cells))
    if skipped := [number for number, row in footer if row.filled]:
        count = counted(len(skipped), "row")
        notes.append(Loss(f"Skipped {count} below the table, from row {skipped[0]}."))
    subheads = tuple(
        (number, [row[place] if place < len(row) else "" for place in places])
        for number, row in others
    )
    table = Table(columns, header.names is not None, subheads, tuple(notes))

    blank = np.ones(len(rows), dtype=bool)
    for column in columns:
        if blank.any():
            blank &= _blank(column.cells)
    if blank.all():
        raise UserError(f"There are no rows of data under the names {listed(names)}.")
    if (again := _repeated_header(table)).any():
        table = table.noting(f"Skipped {counted(int(again.sum()), 'repeat')} of the header.")
    if (dropped := blank | again).any():
        table = table.take(np.flatnonzero(~dropped))
    return _without_summaries(table)


def _blank(cells: Any) -> Any:
    if cells.type != pa.string():
        return cells.is_null().to_numpy(zero_copy_only=False)
    empty = pc.equal(pc.ascii_trim_whitespace(cells), pa.scalar("", cells.type)).fill_null(True)
    return empty.to_numpy(zero_copy_only=False)


def _repeated_header(table: Table) -> Mask:
    """The rows where files were joined end to end, or a logger started again."""
    named = [c for c in table.columns[:4] if c.is_text and not c.name.startswith("unnamed")]
    again = np.full(len(table), table.headed and any(c.name[0].isalpha() for c in named))
    for column in named:
        if again.any():
            same = pc.equal(pc.ascii_trim_whitespace(column.cells), column.name).fill_null(False)
            again &= same.to_numpy(zero_copy_only=False)
    return np.zeros_like(again) if again.all() else again


def _without_summaries(table: Table) -> Table:
    last = len(table) - 1
    for column in table.columns[:5]:
        text = cell_text(column.cells[last].as_py())
        if (
            text.strip(" :").lower() in _SUMMARIES
            and 0 < last == pc.index(column.cells, text).as_py()
        ):
            note = Loss(f"Skipped row {column.origin.rows[last]}, the {text.strip()!r} row.")
            return _without_summaries(table.take(np.arange(last)).noting(note))
        if text.strip():
            break
    return table
