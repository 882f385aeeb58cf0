"""Text for people: the pieces of messages, the notes on a reading, and CSV that stays inert."""

import csv
import io
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Self

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def listed(items: Iterable[object], most: int = 6) -> str:
    """Return the first few items, quoted, and how many more there are."""
    texts = [str(item) for item in items]
    shown = ", ".join(
        repr(text if len(text) <= 80 else f"{text[:40]}...{text[-37:]}") for text in texts[:most]
    )
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 case" or "3 classes"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def shortened(name: str, most: int) -> str:
    """Cut the middle out of a long name, since such names often differ only at one end.

    >>> shortened("accelerometer_wrist_12", 12)
    'accel…ist_12'
    """
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"


class Loss(str):
    """A note that something was dropped, merged or changed. Python's users get it as a warning."""


class LikelyCode(Loss):
    """A note on numbers such as -999 that are so far from all others that they must mean none."""

    codes: Sequence[float]

    def __new__(cls, text: str, codes: Sequence[float] = ()) -> Self:
        note = super().__new__(cls, text)
        note.codes = codes
        return note


class ReadingWarning(UserWarning):
    """Warns that something in a source was left out, merged, averaged or interpolated."""


def warn(notes: Iterable[str]) -> None:
    """Issue a `ReadingWarning` for each note that is a `Loss`, at the user's own line."""
    for note in notes:
        if isinstance(note, Loss):
            warnings.warn(str(note), ReadingWarning, stacklevel=3)


def csv_text(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> str:
    """Return a table as CSV in which a spreadsheet finds no formula. None is an empty cell."""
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
    """Add the byte order mark without which Excel garbles UTF-8.

    Some programs take the mark for part of the first column's name. So it is left out of plain
    ASCII, and, unless the file may be opened `anywhere`, on systems that Excel does not run on.
    """
    is_needed = not text.isascii() and (anywhere or sys.platform in ("win32", "darwin"))
    return "\ufeff" * is_needed + text


def _inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell.lstrip()
    # A sign alone, as in the labels "+" and "-", computes nothing.
    formula = (
        text.startswith(("=", "+", "-", "@")) and text.strip("+-") and not _NUMBER.fullmatch(text)
    )
    return f"'{cell}" if formula or cell.startswith(("\t", "\r")) else cell
