"""CSV and its dialects."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from automl_ts.data.limits import MAX_LENGTH, MAX_VALUES, check_cells
from automl_ts.data.tables.body import Row, first_rows, footer
from automl_ts.data.tables.cells import from_rows, to_table
from automl_ts.data.tables.header import Header, Hints, find_header
from automl_ts.data.tables.numerals import parse
from automl_ts.data.tables.table import Table
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Spaces that part no columns: after the mark of a comment, and before a unit.
_UNSPLIT = re.compile(r"(?<=^[#%]) +| (?=[(\[])")


def from_text(text: str, hints: Hints) -> Table:
    """The table in a text file, whatever its separator and whatever stands around it."""
    sample = _sample(text)
    separator = _separator(sample)
    if separator == "," and all(line.rstrip().endswith(";") for line in sample):
        text = re.sub(r",?;(?=[ \r]*$)", "", text, flags=re.MULTILINE)
    if separator == " " and re.search(r"  |\t|^ | $", "\n".join(sample), re.MULTILINE):
        text = re.sub(r"(?m)^ | (?=\r?$)", "", re.sub(r"[ \t]{2,}|\t", " ", text))
    ends: list[int] = []
    head = first_rows(_records(text, separator, ends), hints.depth)
    header = find_header(head, hints)
    top = [row for row in head[header.start :] if row]
    if header.decimal is None and separator == ";":
        header = replace(header, decimal=_semicolon_decimal(top))

    start = ends[header.start - 1] if header.start else 0
    starts = [len(text)]
    below = footer(_upward(text, start, separator, starts), header.body, header.decimal)
    end = starts[len(below)]
    top = [row for row, at in zip(head, ends, strict=True) if row and start < at <= end]
    widths = set(map(len, top))
    if header.names and widths == {len(header.names) + 1} and _has_row_names(top):
        header = replace(header, names=["", *header.names])
    if len(widths) == 1 and (cells := _regular(text, start, end, separator, header, top)):
        return to_table(header, cells, np.arange(len(cells[0])) + header.start + 1, below)
    return _irregular(list(_records(text[:end], separator, []))[header.start :], header, below)


def _semicolon_decimal(rows: list[list[str]]) -> str | None:
    """Semicolons are chosen so that commas can mark decimals."""
    return "," if any("," in cell and parse(cell) for row in rows for cell in row) else None


def _has_row_names(rows: list[list[str]]) -> bool:
    """R leaves the column of row names out of the header."""
    return len({row[0] for row in rows}) == len(rows) and any(row[-1].strip() for row in rows)


def _sample(text: str) -> list[str]:
    """The starts of some lines from the middle of the text, which is where its body is."""
    lines = [line[:2000] for line in text[:300_000].splitlines() if line.strip()]
    middle = len(lines) // 2
    return (
        lines[middle : middle + 20] if len(lines) < 80 else lines[middle // 2 :: middle // 10][:13]
    )


def _separator(lines: list[str]) -> str:
    """The mark that splits most lines, and leaves the most digits in cells that are numbers."""
    scores = {}
    for mark in "\t;,|":
        rows = [next(_split([line], mark, strict=False), []) for line in lines]
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            scores[mark] = sum(len(cell) for row in rows for cell in row if parse(cell) is not None)
    return max(scores, key=scores.__getitem__, default=" ")


def _split(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    if separator == " ":
        lines = (_UNSPLIT.sub("", line.strip(" \r\n")) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _records(text: str, separator: str, ends: list[int]) -> Iterator[list[str]]:
    """The rows of the text. `ends` receives the offset at which each one ends."""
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
    """The lines after the one at `start`, last first. `starts` receives where each begins."""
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
    """The columns of rows of one width, from pyarrow, which is many times faster; else None."""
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
        try:
            parts = [arrow_csv.read_csv(piece, reading, parsing, converting) for piece in pieces]
        except pa.ArrowInvalid:
            continue
        if parts:
            return list(pa.concat_tables(parts).columns)
    return None


def _pieces(text: str, start: int, stop: int, size: int) -> Iterator[Any]:
    """Whole lines as UTF-8, some at a time, which spares a second copy of a large file."""
    while start < stop:
        end = text.find("\n", start + size, stop) + 1 or stop
        yield pa.py_buffer(text[start:end].encode())
        start = end


def _surely_signal(header: Header, top: list[list[str]], size: int) -> list[int]:
    """The places of columns that are no label or id, whose spelling would have to be kept."""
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


def _irregular(rows: list[list[str]], header: Header, below: list[Row]) -> Table:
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
    return from_rows(rows, header, below)
