"""CSV for people, in which their own text stays text."""

import csv
import io
import re
import sys
from collections.abc import Iterable
from itertools import chain
from typing import Any

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def csv_text(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> str:
    """A table in which a spreadsheet finds no formula. None is an empty cell."""
    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([header], rows):
        cells = [_inert(cell) for cell in row]
        # csv may leave a carriage return unquoted, which would start a new row.
        returns = any(isinstance(cell, str) and "\r" in cell for cell in cells)
        (quoted if returns else plain).writerow(cells)
    return text.getvalue()


def for_excel(text: str, *, anywhere: bool = False) -> str:
    """With the byte order mark without which Excel garbles UTF-8.

    Some programs take the mark for part of the first column's name. So it is left out of plain
    ASCII, and, unless the file may be opened `anywhere`, on systems that Excel does not run on.
    """
    is_needed = not text.isascii() and (anywhere or sys.platform in ("win32", "darwin"))
    return "\ufeff" * is_needed + text


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.lstrip()
    # A sign alone, as in the labels "+" and "-", computes nothing.
    formula = (
        text.startswith(("=", "+", "-", "@")) and text.strip("+-") and not _NUMBER.fullmatch(text)
    )
    return f"'{cell}" if formula or cell.startswith(("\t", "\r")) else cell
