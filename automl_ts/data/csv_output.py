"""CSV for people, in which their own text stays text."""

import csv
import re
from collections.abc import Iterable
from itertools import chain
from typing import Any, TextIO

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(file: TextIO, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table in which a spreadsheet finds no formula."""
    plain = csv.writer(file, lineterminator="\n")
    quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([header], rows):
        cells = [_inert(cell) for cell in row]
        # csv may leave a carriage return unquoted, which would start a new row.
        returns = any(isinstance(cell, str) and "\r" in cell for cell in cells)
        (quoted if returns else plain).writerow(cells)


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.lstrip()
    # A sign alone, as in the labels "+" and "-", computes nothing.
    formula = (
        text.startswith(("=", "+", "-", "@")) and text.strip("+-") and not _NUMBER.fullmatch(text)
    )
    return f"'{cell}" if formula or cell.startswith(("\t", "\r")) else cell
