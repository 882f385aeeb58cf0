"""Parses CSV and its dialects, and turns rows of text into a Table.

The csv module splits the first and last rows, in which the header and the footer are found. pyarrow
parses the body between them if its rows have one width, and the csv module does if they do not.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from automl_ts.arrays import Mask
from automl_ts.data.header import Header, Row, find_header, first_rows, footer
from automl_ts.data.limits import MAX_LENGTH, MAX_VALUES, check_cells
from automl_ts.data.numerals import parse
from automl_ts.data.roles import Roles
from automl_ts.data.table import Column, Places, Table, cell_text
from automl_ts.data.wording import Loss, counted, listed
from automl_ts.errors import UserError

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Spaces that part no columns: after the mark of a comment, and before a unit.
_UNSPLIT = re.compile(r"(?<=^[#%]) +| (?=[(\[])")


def from_text(text: str, roles: Roles, *, of_cases: bool = False) -> Table:
    """Parse the table in a text file, without the titles and footers around it."""
    sample = _sample(text)
    separator = roles.separator or _separator(sample)
    # Some loggers end each line with a semicolon, and some align their columns with spaces.
    if separator == "," and all(line.rstrip().endswith(";") for line in sample):
        text = re.sub(r",?;(?=[ \r]*$)", "", text, flags=re.MULTILINE)
    if separator == " " and re.search(r"  |\t|^ | $", "\n".join(sample), re.MULTILINE):
        text = re.sub(r"(?m)^ | (?=\r?$)", "", re.sub(r"[ \t]{2,}|\t", " ", text))
    ends: list[int] = []
    head = first_rows(_records(text, separator, ends), roles)
    header = find_header(head, roles, of_cases=of_cases)
    top = [row for row in head[header.start :] if row]
    header = replace(header, decimal=header.decimal or _decimal(top, separator, roles))

    start = ends[header.start - 1] if header.start else 0
    starts = [len(text)]
    below = footer(_upward(text, start, separator, starts), header.body, header.decimal)
    end = starts[len(below)]
    top = [row for row, at in zip(head, ends, strict=True) if row and start < at <= end]
    widths = set(map(len, top))
    if header.names and widths == {len(header.names) + 1} and _has_row_names(top):
        header = replace(header, names=["", *header.names])
    if len(widths) == 1 and (cells := _regular(text, start, end, separator, header, top)):
        table = _named(header, cells, below, roles)
    else:
        rows = list(_records(text[:end], separator, []))[header.start :]
        table = from_rows(rows, _with_short_rows_noted(rows, header), below, roles)
    return replace(
        table, syntax={**table.syntax, "separator": separator, "decimal": header.decimal}
    )


def _decimal(rows: list[list[str]], separator: str, roles: Roles) -> str | None:
    """Return the decimal mark of numbers that fit either. Semicolons imply a comma."""
    if roles.decimal and (separator != "," or roles.was_given("decimal")):
        return roles.decimal
    has_commas = any("," in cell and parse(cell) for row in rows for cell in row)
    return "," if separator == ";" and has_commas else None


def _has_row_names(rows: list[list[str]]) -> bool:
    """Return whether the first column holds row names, which R leaves out of the header."""
    return len({row[0] for row in rows}) == len(rows) and any(row[-1].strip() for row in rows)


def _sample(text: str) -> list[str]:
    """Return the starts of some lines from the middle of the text, where its body is."""
    lines = [line[:2000] for line in text[:300_000].splitlines() if line.strip()]
    middle = len(lines) // 2
    return (
        lines[middle : middle + 20] if len(lines) < 80 else lines[middle // 2 :: middle // 10][:13]
    )


def _separator(lines: list[str]) -> str:
    """Return the mark that splits most lines, and leaves the most digits in numeric cells."""
    scores = {}
    for mark in "\t;,|":
        rows = [next(_split([line], mark, strict=False), []) for line in lines]
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            cells = (cell for row in rows for cell in row[-40:])
            scores[mark] = sum(len(cell) for cell in cells if parse(cell) is not None)
    return max(scores, key=scores.__getitem__, default=" ")


def _split(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    """Split lines into their cells."""
    if separator == " ":
        lines = (_UNSPLIT.sub("", line.strip(" \r\n")) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _records(text: str, separator: str, ends: list[int]) -> Iterator[list[str]]:
    """Yield the rows of the text, and append the offset at which each ends to `ends`."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(text):
            end = match.end()
            if end - match.start() > MAX_LENGTH:
                check_cells(1, text.count(separator, match.start(), end) + 1)
            yield match[0]

    try:
        for row in _split(lines(), separator, strict=True):
            ends.append(end)
            yield row
    except csv.Error as error:
        raise UserError(
            f"Row {len(ends) + 1} is not valid CSV ({error}). Look for a stray quotation mark."
        ) from error


def _upward(text: str, start: int, separator: str, starts: list[int]) -> Iterator[list[str]]:
    """Yield the lines after `start` from the last upward, and append their offsets to `starts`."""
    newline = "\n" if text.find("\n", start, start + 20_000_000) >= 0 else "\r"
    while (at := text.rfind(newline, start, starts[-1] - 1)) >= 0:
        line = text[at + 1 : starts[-1]]
        if line.count('"') % 2:
            return
        starts.append(at + 1)
        try:
            yield next(_split([line], separator, strict=False), [])
        except csv.Error:
            return


def _regular(
    text: str, offset: int, end: int, separator: str, header: Header, top: list[list[str]]
) -> list[Any] | None:
    """Parse rows of one width with pyarrow, which is many times faster, or else return None."""
    width = len(top[0])
    if header.names and (len(header.names) > width or (len(header.names) < width and top[0][-1])):
        return None
    quoted = text.find('"', offset, end) >= 0
    if quoted and (text.count('"', offset, end) % 2 or f'{separator} "' in text):
        return None
    if len(text) > MAX_VALUES:
        check_cells(text.count("\n"), width)
    names = [str(place) for place in range(width)]
    block_size = min(max(1 << 22, 8000 * width), 1 << 28)
    reading = arrow_csv.ReadOptions(column_names=names, block_size=block_size)
    parsing = arrow_csv.ParseOptions(
        delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False
    )
    as_text = dict.fromkeys(names, pa.string())
    signal = dict.fromkeys(map(str, _surely_signal(header, top, end - offset)), pa.float64())
    # Parsing straight to floats saves a pass. If a cell is no number, its text must be reported.
    for types in [as_text | signal, as_text] if signal else [as_text]:
        converting = arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            decimal_point=header.decimal or ".",
            null_values=[""],
            strings_can_be_null=True,
        )
        pieces = _pieces(text, offset, end, end if quoted else 2 * block_size)
        with suppress(pa.ArrowInvalid):
            parts = [arrow_csv.read_csv(piece, reading, parsing, converting) for piece in pieces]
            return list(pa.concat_tables(parts).columns)
    return None


def _pieces(text: str, start: int, stop: int, size: int) -> Iterator[Any]:
    """Yield whole lines as UTF-8, some at a time, which spares a second copy of a large file."""
    while start < stop:
        end = text.find("\n", start + size, stop) + 1 or stop
        yield pa.py_buffer(text[start:end].encode())
        start = end


def _surely_signal(header: Header, top: list[list[str]], size: int) -> list[int]:
    """Return the places of columns that cannot be a label or id, whose spelling must be kept."""
    forms = [re.sub(r"[\d.,]+", "#", name) for name in header.names or []]
    form, count = Counter(forms).most_common(1)[0] if forms else ("", 0)
    places = [place for place, other in enumerate(forms) if other == form]
    # With spectra in columns, the top rows may hold labels such as "01".
    if count >= 50 and not any(re.match(r"0\d", row[p]) for row in top[:3] for p in places):
        return places
    if size < 1 << 24:
        return []
    # In a large file, so are fractions that differ from row to row.
    mark, columns = header.decimal or ".", list(zip(*top, strict=True))
    return [
        place
        for place in header.body.numeric
        if place < len(columns)
        and 2 * len({cell for cell in columns[place] if mark in cell}) > len(top)
    ]


def _with_short_rows_noted(rows: list[list[str]], header: Header) -> Header:
    """Refuse rows that are longer than the header, and note those that are shorter."""
    width = len(header.names or [])
    body = [(n, row) for n, row in enumerate(rows, header.start + 1) if any(map(str.strip, row))]
    usual = Counter(len(row) for _, row in body).most_common(1)[0][0] if body else width
    for number, row in body:
        if width and any(map(str.strip, row[width:])):
            raise UserError(
                f"Row {number} has {len(row)} cells, but there are {width} column names. "
                "Put quotes around any cell that contains the separator."
            )
    short = [number for number, row in body if len(row) < min(width, usual)]
    if short:
        count = counted(len(short), "short row")
        note = f"Read the cells missing from {count} as blank. The first is row {short[0]}."
        header = replace(header, notes=(*header.notes, Loss(note)))
    return header


def from_rows(
    rows: Sequence[Sequence[str]], header: Header, below: list[Row], roles: Roles
) -> Table:
    """Make a table from the rows of its body, which may differ in length."""
    width = max(map(len, [header.names or [], *rows]))
    check_cells(len(rows), width)
    cells = [
        pa.array([cell or None for cell in column], pa.string()) for column in zip_longest(*rows)
    ]
    cells += [pa.nulls(len(rows), pa.string())] * (width - len(cells))
    return _named(header, cells, below, roles)


def _named(header: Header, cells: list[Any], below: list[Row], roles: Roles) -> Table:
    """Name the columns of a body whose footer is `below`, and drop its blank rows and columns."""
    rows = np.arange(len(cells[0]) if cells else 0) + header.start + 1
    origin = Places(rows, decimal=header.decimal, date_format=roles.date_format)
    generic = "unnamed" if header.names else "column"
    columns = {
        place: Column(name or f"{generic} {place + 1}", column, origin)
        for place, (column, name) in enumerate(zip_longest(cells, header.names or []))
        if name or not _is_blank(column)
    }
    others, notes = list(header.others), list(header.notes)
    footer = list(enumerate(below, header.start + len(rows) + 1))
    if footer and footer[0][1].filled and header.body.spans(footer[0][1]):
        others.append((footer[0][0], footer.pop(0)[1].cells))
    if skipped := [number for number, row in footer if row.filled]:
        count = counted(len(skipped), "row")
        notes.append(Loss(f"Skipped {count} below the table, from row {skipped[0]}."))
    subheads = tuple(
        (number, [row[place] if place < len(row) else "" for place in columns])
        for number, row in others
    )
    table = Table(
        list(columns.values()),
        header.names is not None,
        subheads,
        tuple(notes),
        syntax={"header": str(header.row or "none")},
    )

    if (blank := _rows_holding(dict.fromkeys(table.columns, ""), len(rows))).all():
        raise UserError(f"There are no rows of data under the names {listed(header.names or [])}.")
    if (again := _repeated_header(table)).any():
        table = table.noting(f"Skipped {counted(int(again.sum()), 'repeat')} of the header.")
    return table.take(np.flatnonzero(~(blank | again))) if (blank | again).any() else table


def _holds(cells: Any, text: str) -> Mask:
    """Return which cells hold a text, apart from their padding. A null cell holds ""."""
    if cells.type != pa.string():
        return np.asarray(cells.is_null())
    return np.asarray(pc.equal(pc.ascii_trim_whitespace(cells), text).fill_null(not text))


def _is_blank(cells: Any) -> bool:
    """Return whether a column holds nothing. The first cell usually settles it, far sooner."""
    first = "".join(map(cell_text, cells[:1].to_pylist()))
    return not first.strip() and bool(_holds(cells, "").all())


def _rows_holding(texts: dict[Column, str], rows: int) -> Mask:
    """Return the rows in which each of some columns holds its text."""
    found = np.ones(rows, dtype=bool)
    for column, text in texts.items():
        if found.any():
            found &= _holds(column.cells, text)
    return found


def _repeated_header(table: Table) -> Mask:
    """Find the rows where files were joined end to end, or a logger started again."""
    named = [c for c in table.columns[:4] if c.is_text and not c.name.startswith("unnamed")]
    can_tell = table.headed and any(column.name[0].isalpha() for column in named)
    again = _rows_holding({column: column.name for column in named if can_tell}, len(table))
    return np.zeros_like(again) if again.all() else again
