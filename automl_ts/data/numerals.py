"""Numbers as people write them: decimal commas, thousands marks, and words for a missing value."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

MISSING = (
    *("", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none"),
    *("?", "-", "--", "–", "—", "."),
)

# Of those, the ones that cannot be a name: "NA" and "None" may be.
BLANKS = ("", "#N/A", "NaN", "nan")

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_SPACES = " \u00a0\u202f'"
# Each decimal mark, with the marks that may then stand between thousands.
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_PATTERNS = {
    mark: rf"[+\-−]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{between}][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+){_EXPONENT}"
    for mark, between in _THOUSANDS.items()
}
_MATCHERS = {mark: re.compile(pattern).fullmatch for mark, pattern in _PATTERNS.items()}
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DECORATED = re.compile(
    r"[(<>≤≥] ?-?\d+([.,]\d+)?[)%-]?|-?\d+[%-]|-?\d+[.,]\d+ ?[^\d\s]{1,5}|[+-]?inf"
    r"|-?\d+ (?![a-z]{3})[^\d\s]{1,5}|\d+ ?([mµμun](M|g|l|L)|pp[mb])(/\w+)?|[\d.,]+[%-]"
)
_TO_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(between), mark: ".", "−": "-"})
    for mark, between in _THOUSANDS.items()
}


def is_missing(cell: str) -> bool:
    """Return whether a cell is blank, or holds a usual word for a missing value."""
    return cell.strip().lower() in MISSING


def parse(cell: str, decimal: str | None = None) -> float | None:
    """Return the number in a cell, or None. The given decimal mark is tried first."""
    cell = cell.strip()
    if decimal != "," and _PLAIN.fullmatch(cell):
        return float(cell)
    for mark in ",." if decimal == "," else ".,":
        if _MATCHERS[mark](cell):
            return float(cell.translate(_TO_PLAIN[mark]))
    return None


def is_numeral(cell: str) -> bool:
    """Return whether a cell is meant as a number, even as "(1.5)", "<0.1" or "2.5 g" is."""
    return (
        parse(cell) is not None or _DECORATED.fullmatch(cell.strip().replace("I", "i")) is not None
    )


def unit_of(cell: str) -> str:
    """Return the unit that follows the number in "10%" or "2.5 mg/L", or "" if there is none."""
    match = re.fullmatch(r"\s*[-+]?[\d.,]+ ?([^\d\s.,]\D{0,7}?)\s*", cell)
    return match[1] if match else ""


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most cells need, or None if they fit both, as 12 and 1,234 do."""
    lead = sum(
        bool(_MATCHERS["."](cell)) - bool(_MATCHERS[","](cell)) for cell in map(str.strip, cells)
    )
    return "." if lead > 0 else "," if lead < 0 else None


def tidied(cells: Any) -> Any:
    """Strip the padding from an Arrow array of text, and make its missing values null."""
    cells = pc.utf8_trim_whitespace(cells)
    missing = pc.is_in(pc.ascii_lower(cells), value_set=pa.array(MISSING))
    return pc.if_else(missing, None, cells)


def fitting(cells: Any, mark: str) -> Any:
    """Return which tidied cells are numbers with this decimal mark. Null cells fit."""
    return pc.match_substring_regex(cells, f"^(?:{_PATTERNS[mark]})$").fill_null(True)


def converted(cells: Any, mark: str) -> Any:
    """Convert tidied cells that all fit a decimal mark to floats."""
    cells = pc.replace_substring_regex(cells, f"[{_THOUSANDS[mark]}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), mark, ".")
    return cells.cast(pa.float64())
