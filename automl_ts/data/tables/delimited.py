"""CSV and its dialects."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from automl_ts.data.limits import MAX_VALUES, check_cells
from automl_ts.data.tables.header import Header, HeaderFinder, first_rows, from_rows, to_table
from automl_ts.data.tables.numerals import parse
from automl_ts.data.tables.table import Table
from automl_ts.data.wording import counted
from automl_ts.errors import UserError

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def from_text(text: str, header_of: HeaderFinder) -> Table:
    """The table in a text file, whatever its separator and whatever stands above it."""
    separator = _separator(text)
    ends: list[int] = []
    head = first_rows(_records(text, separator, ends))
    header = header_of(head)
    if header.decimal is None and separator == ";":
        header = replace(header, decimal=_semicolon_decimal(head[header.start :]))
    widths = {len(row) for row in head[header.start :] if row}
    if header.names and widths == {len(header.names) + 1} and _has_row_names(head[header.start :]):
        header = replace(header, names=["", *header.names])
    if len(widths) == 1 and separator != " ":
        offset = ends[header.start - 1] if header.start else 0
        top = next(filter(None, head[header.start :]))
        if table := _regular(text, offset, separator, header, top):
            return table
    return _irregular(list(_records(text, separator, [])), header)


def _semicolon_decimal(rows: list[list[str]]) -> str | None:
    """Semicolons are chosen so that commas can mark decimals."""
    return "," if any("," in cell and parse(cell) for row in rows for cell in row) else None


def _has_row_names(rows: list[list[str]]) -> bool:
    """R leaves the column of row names out of the header."""
    rows = [row for row in rows if row]
    return len({row[0] for row in rows}) == len(rows) and any(row[-1].strip() for row in rows)


def _separator(text: str) -> str:
    """The mark that splits most lines, and leaves the most digits in cells that are numbers."""
    lines = [match[0][:2000] for match in islice(_LINE.finditer(text[:1_000_000]), 200)]
    lines = [line for line in lines if line.strip()]
    lines = lines[len(lines) // 2 :][-20:]
    scores = {}
    for mark in "\t;,|":
        rows = [next(_split([line], mark, strict=False), []) for line in lines]
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            scores[mark] = sum(len(cell) for row in rows for cell in row if parse(cell) is not None)
    return max(scores, key=scores.__getitem__, default=" ")


def _split(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _records(text: str, separator: str, ends: list[int]) -> Iterator[list[str]]:
    """The rows of the text. `ends` receives the offset at which each one ends."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(text):
            end = match.end()
            yield match[0]

    try:
        for row in _split(lines(), separator, strict=True):
            ends.append(end)
            yield row
    except csv.Error as error:
        raise UserError(
            f"Row {len(ends) + 1} is not valid CSV ({error}). Look for a stray quotation mark."
        ) from error


def _regular(
    text: str, offset: int, separator: str, header: Header, top: list[str]
) -> Table | None:
    """Read rows of one width with pyarrow, which is many times faster. None if they are not."""
    width = len(top)
    if header.names and len(header.names) != width:
        return None
    quoted = text.find('"', offset) >= 0
    if quoted and (text.count('"', offset) % 2 or f'{separator} "' in text):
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
    signal = dict.fromkeys(map(str, _surely_signal(header, top)), pa.float64())
    # Parsing straight to floats saves a pass. If a cell is no number, its text must be reported.
    for types in [as_text | signal, as_text] if signal else [as_text]:
        converting = arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            decimal_point=header.decimal or ".",
            null_values=[""],
            strings_can_be_null=True,
        )
        pieces = _pieces(text, offset, len(text) if quoted else 2 * block_size)
        try:
            parts = [arrow_csv.read_csv(piece, reading, parsing, converting) for piece in pieces]
        except pa.ArrowInvalid:
            continue
        table = pa.concat_tables(parts)
        return to_table(header, table.columns, np.arange(table.num_rows) + header.start + 1)
    return None


def _pieces(text: str, start: int, size: int) -> Iterator[Any]:
    """Whole lines as UTF-8, some at a time, which spares a second copy of a large file."""
    while start < len(text):
        end = text.find("\n", start + size) + 1 or len(text)
        yield pa.py_buffer(text[start:end].encode())
        start = end


def _surely_signal(header: Header, top: list[str]) -> list[int]:
    """The places of many columns that are named alike but for a number, as no label is."""
    forms = [re.sub(r"[\d.,]+", "#", name) for name in header.names or []]
    form, count = Counter(forms).most_common(1)[0] if forms else ("", 0)
    places = [place for place, other in enumerate(forms) if other == form]
    # With spectra in columns, the top row may hold labels such as "01".
    if count < 50 or any(re.match(r"0\d", top[place]) for place in places):
        return []
    return places


def _irregular(rows: list[list[str]], header: Header) -> Table:
    width = len(header.names or [])
    body = [
        (number, row)
        for number, row in enumerate(rows[header.start :], header.start + 1)
        if any(map(str.strip, row))
    ]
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
        header = replace(header, notes=(*header.notes, note))
    return from_rows(rows, header)
