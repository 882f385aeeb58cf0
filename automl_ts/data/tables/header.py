"""Where a sheet's column names are, among titles, units and data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_ts.arrays import Ints
from automl_ts.data.axis import looks_like_axis, runs_one_way
from automl_ts.data.limits import check_cells
from automl_ts.data.roles import Roles
from automl_ts.data.tables.numerals import decimal_mark, is_missing, parse
from automl_ts.data.tables.table import Column, Origin, Table, cell_text, clean
from automl_ts.data.tables.vocabulary import SPECTRAL, is_metadata, says
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass(frozen=True)
class Header:
    """What lies above the data.

    Attributes:
        names: the columns' names, or None if the data starts at once.
        start: the index of the first row of data.
        subheads: the rows between the names and the data, with their numbers.
        decimal: the decimal mark of the first rows of data.
    """

    names: list[str] | None
    start: int
    subheads: tuple[tuple[int, list[str]], ...] = ()
    decimal: str | None = None
    notes: tuple[str, ...] = ()


HeaderFinder: TypeAlias = Callable[[Sequence[Sequence[str]]], Header]


@dataclass(frozen=True)
class _Row:
    index: int
    cells: list[str]
    numbers: dict[int, float]
    words: dict[int, str]

    @property
    def filled(self) -> int:
        return len(self.numbers) + len(self.words)

    @property
    def values(self) -> list[float]:
        return list(self.numbers.values())


def _row(index: int, cells: Sequence[str], decimal: str | None) -> _Row:
    numbers, words = {}, {}
    for place, cell in enumerate(cells):
        if (number := parse(cell, decimal)) is not None:
            numbers[place] = number
        elif not is_missing(cell):
            words[place] = cell.strip()
    return _Row(
        index,
        [c.strip() if p in numbers else clean(c) for p, c in enumerate(cells)],
        numbers,
        words,
    )


def first_rows(rows: Any) -> list[list[str]]:
    """Enough rows to find the header in, which is fewer when they are long."""
    head, cells = [], 0
    for row in rows:
        head.append(row)
        cells += len(row)
        if len(head) >= 200 or (len(head) >= 12 and cells > 10_000):
            break
    return head


def find_header(head: Sequence[Sequence[str]], learnt: Roles | None, one_header: bool) -> Header:
    """Tell the names from the titles above them and the units below."""
    decimal = decimal_mark(cell for row in head[len(head) // 2 :] for cell in row[:200])
    rows = [row for index, cells in enumerate(head) if (row := _row(index, cells, decimal)).filled]
    if not rows:
        raise UserError("It is empty.")
    widest = max(row.filled for row in rows)
    body = rows[len(rows) // 2 :]
    votes = np.zeros(max(len(row.cells) for row in rows))
    for row in body:
        votes[list(row.numbers)] += 1
        votes[list(row.words)] -= 1
    numeric = set(np.flatnonzero(votes > 0).tolist())

    top = next(place for place, row in enumerate(rows) if _is_of_table(row, widest))
    while top + 1 < len(rows) and _gives_way(rows[top], rows[top + 1], numeric):
        top += 1
    first, below = rows[top], rows[top + 1 :]
    notes = [f"Skipped {counted(top, 'row')} above the table."] if top else []
    if not (one_header or _names_columns(first, below, numeric, learnt)):
        return Header(None, first.index, (), decimal, tuple(notes))

    names = list(first.cells)
    if top and rows[top - 1].index == first.index - 1 and rows[top - 1].filled > 1:
        # Cells merged over two header rows have their text in the upper one.
        upper = rows[top - 1].words
        names = [name or upper.get(place, "") for place, name in enumerate(names)]
    subheads = []
    while not one_header and len(below) > 1 and _is_subhead(below[0], below[1:], numeric):
        subheads.append((below[0].index + 1, below[0].cells))
        below = below[1:]
    start = subheads[-1][0] if subheads else first.index + 1
    while start < len(head) and set(map(str.strip, head[start])) <= {"", "-"}:
        start += 1
    return Header(names, start, tuple(subheads), decimal, tuple(notes))


def _is_of_table(row: _Row, widest: int) -> bool:
    """Titles and export details fill few cells. So may a short case, or a name over a Series."""
    short_case = len(row.numbers) > max(2, len(row.words))
    over_series = widest == 2 and not row.cells[0] and len(row.cells) == 2
    return 2 * row.filled > widest or short_case or over_series


def _gives_way(row: _Row, following: _Row, numeric: set[int]) -> bool:
    """Whether the next row is the better header: it names more columns, and is not data."""
    named = len(numeric & following.words.keys())
    wordy = (
        2 * named > len(numeric) if numeric else max(following.words, default=0) >= len(row.cells)
    )
    return wordy and len(set(following.words.values())) > len(set(row.cells) - {""})


def _names_columns(row: _Row, below: list[_Row], numeric: set[int], learnt: Roles | None) -> bool:
    if not row.numbers or numeric & row.words.keys() or not row.cells[0]:
        return True
    if learnt and 2 * len(set(learnt.signal).intersection(row.cells)) > len(learnt.signal):
        return True
    if _recurs(row, below):
        return False
    if any(
        not word[-1].isdigit()
        for word in row.words.values()
        if is_metadata(word) or says(word, SPECTRAL)
    ):
        return True
    return looks_like_axis(row.values, [other.values for other in below])


def _recurs(row: _Row, below: list[_Row]) -> bool:
    """Whether one of a row's words turns up again in its column, as labels and ids do."""
    others = [other for other in below if other.cells != row.cells]
    return any(
        other.words.get(place) == word for place, word in row.words.items() for other in others
    )


def _is_subhead(row: _Row, below: list[_Row], numeric: set[int]) -> bool:
    """Whether a row under the names holds units or labels, or the axis in a second unit."""
    if not row.numbers:
        own = replace(row, words={p: word for p, word in row.words.items() if p not in numeric})
        return bool(numeric & row.words.keys()) and not _recurs(own, below)
    if len(row.numbers) < 8 or not runs_one_way(row.values) or _recurs(row, below):
        return False
    sizes = [float(np.median(np.abs(other.values))) for other in below if other.numbers]
    apart = float(np.median(np.abs(row.values))) > 10 * max(sizes, default=np.inf)
    return apart and not any(runs_one_way(other.values) for other in below)


def to_table(header: Header, cells: list[Any], rows: Ints) -> Table:
    """Name columns of text, and drop what is not data: blank rows and columns, and a total."""
    names = header.names or []
    origin = Origin(rows, decimal=header.decimal)
    columns, places = [], []
    for place, column in enumerate(cells):
        name = names[place] if place < len(names) else ""
        if name or not _blank(column).all():
            generic = f"unnamed {place + 1}" if header.names else f"column {place + 1}"
            columns.append(Column(name or generic, column, origin))
            places.append(place)
    subheads = tuple(
        (number, [row[place] if place < len(row) else "" for place in places])
        for number, row in header.subheads
    )
    table = Table(columns, header.names is not None, subheads, header.notes)

    blank = np.ones(len(rows), dtype=bool)
    for column in columns:
        if blank.any():
            blank &= _blank(column.cells)
    if blank.all():
        raise UserError(f"There are no rows of data under the names {listed(names)}.")
    return _without_total(table.take(np.flatnonzero(~blank)) if blank.any() else table)


def _blank(cells: Any) -> Any:
    if cells.type != pa.string():
        return cells.is_null().to_numpy(zero_copy_only=False)
    empty = pc.equal(pc.ascii_trim_whitespace(cells), pa.scalar("", cells.type)).fill_null(True)
    return empty.to_numpy(zero_copy_only=False)


def _without_total(table: Table) -> Table:
    last = len(table) - 1
    for column in table.columns[:5]:
        text = cell_text(column.cells[last].as_py())
        if (
            text.strip(" :").lower() in _SUMMARIES
            and 0 < last == pc.index(column.cells, text).as_py()
        ):
            note = f"Skipped row {column.origin.rows[last]}, the {text.strip()!r} row."
            return replace(table.take(np.arange(last)), notes=(*table.notes, note))
        if text.strip():
            break
    return table


def from_rows(rows: list[list[str]], header: Header) -> Table:
    """A table from rows of text, which may differ in length."""
    body = rows[header.start :]
    width = max(map(len, [header.names or [], *body]))
    check_cells(len(body), width)
    cells = [
        pa.array([cell or None for cell in column], pa.string()) for column in zip_longest(*body)
    ]
    cells += [pa.nulls(len(body), pa.string())] * (width - len(cells))
    return to_table(header, cells, np.arange(len(body)) + header.start + 1)
