"""Which of the rows above a table's body names its columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from automl_ts.data.axis import looks_like_axis, runs_one_way
from automl_ts.data.files import EmptyFile
from automl_ts.data.tables.body import Body, Row, find_body
from automl_ts.data.tables.numerals import decimal_mark
from automl_ts.data.tables.vocabulary import SPECTRAL, TIME, is_metadata, is_unit, says
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError

_SETTING = re.compile(r"#.*[:=].*|.*[:=]", re.DOTALL)
_COUNTING = re.compile(r"[A-Za-z]+[ _.]?\d+")


@dataclass(frozen=True)
class Hints:
    """What is known of a header beforehand.

    Attributes:
        row: the user's choice: a row's number, or "none".
        names: names that it is expected to hold.
        single: whether it is surely there, with no units below it, and no footer.
    """

    row: str | None = None
    names: Collection[str] = ()
    single: bool = False

    @property
    def depth(self) -> int:
        """How many rows must be read to reach the chosen one."""
        return int(self.row) if self.row and self.row.isdigit() else 0


@dataclass(frozen=True)
class Header:
    """What lies above the data.

    Attributes:
        names: the columns' names, or None if the data starts at once.
        start: the index of the first row of data.
        body: what the rows of data have in common.
        others: the other rows that reach across the table, such as units, with their numbers.
        decimal: the decimal mark of the first rows of data.
    """

    names: list[str] | None
    start: int
    body: Body
    others: tuple[tuple[int, list[str]], ...] = ()
    decimal: str | None = None
    notes: tuple[str, ...] = ()


def find_header(head: Sequence[Sequence[str]], hints: Hints) -> Header:
    """Find the body, and then its names among the titles, settings and units above it."""
    decimal = decimal_mark(cell for row in head[len(head) // 2 :] for cell in row[:200])
    rows = [row for n, cells in enumerate(head) if (row := Row.of(n, cells, decimal)).filled]
    if not rows:
        raise EmptyFile("It is empty.")
    named = known = _known_names(rows, hints)
    body = find_body(rows[rows.index(named) + 1 :] or rows) if named else find_body(rows)
    block = [] if named else _block_above(rows, body)
    if not named and hints.row != "none":
        named = _best_names(block, rows[body.first :], body)
    if named is None:
        data = [row for row in block if body.is_solid(row) and not _has_words_over(row, body)]
        first = [*data, rows[body.first]][0]
        return Header(None, first.index, body, (), decimal, _skipped(rows.index(first)))

    above = [row for row in block if row.index < named.index]
    skipped = rows.index(named) - len(above)
    below = rows[rows.index(named) + 1 :]
    subheads = []
    while not hints.single and len(below) > 1 and _is_subhead(below[0], below[1:], body):
        subheads.append(below.pop(0))
    start = [named, *subheads][-1].index + 1
    if subheads and not known and _gives_the_axis(subheads[0], named):
        named = subheads.pop(0)
    while start < len(head) and not "".join(head[start]).strip(" -=_\t"):
        start += 1
    top = rows.index(named)
    upper = rows[top - 1] if top and rows[top - 1].index == named.index - 1 else None
    names = _names(named, upper)
    if upper and skipped and not above and names[1:] != named.cells[1:]:
        skipped -= 1
    if hints.single:
        body = replace(body, numeric=frozenset())
    others = tuple((row.index + 1, row.cells) for row in (*above, *subheads))
    return Header(names, start, body, others, decimal, _skipped(skipped))


def _skipped(count: int) -> tuple[str, ...]:
    return (Loss(f"Skipped {counted(count, 'row')} above the table."),) if count else ()


def _known_names(rows: list[Row], hints: Hints) -> Row | None:
    expected = set(hints.names)
    for row in rows:
        if 2 * len(expected.intersection(row.cells)) > len(expected) > 2:
            return row
    if hints.row not in (None, "none"):
        chosen = [row for row in rows if str(row.index + 1) == hints.row]
        if not chosen:
            raise UserError(f"--header names row {hints.row}, which is blank or past the end.")
        return chosen[0]
    if hints.single:
        widest = max(row.filled for row in rows)
        spanning = [r for r in rows if 2 * r.filled > widest or (widest == 2 and not r.cells[0])]
        # A title with a value beside it gives way to a fuller row of words.
        for row, after in pairwise(spanning):
            if after.numbers or after.filled <= row.filled or not row.cells[0]:
                return row
        return spanning[0]
    return None


def _block_above(rows: list[Row], body: Body) -> list[Row]:
    """The rows that reach across the table, from the body up to the first title or setting."""
    block: list[Row] = []
    for row in reversed(rows[: body.first]):
        has_names = any(not body.is_solid(other) for other in block)
        if has_names and row.index + 1 < block[0].index and not _only_units(block):
            break
        if body.width <= 2 and _is_setting(row, is_top=row is rows[0]):
            break
        if body.is_spanned_by(row):
            block.insert(0, row)
        elif has_names or (row.filled > 1 and 0 in body.numeric & row.words.keys()):
            break
    return block


def _only_units(rows: list[Row]) -> bool:
    return all(is_unit(word) for row in rows for word in row.words.values())


def _is_setting(row: Row, *, is_top: bool) -> bool:
    """Beside a table of two columns, a setting is as wide as a header."""
    name = row.cells[0]
    if row.filled < 2 or says(name, SPECTRAL):
        return False
    valued = row.is_pair and not (is_top or is_metadata(name))
    return valued or bool(_SETTING.fullmatch(name) or re.match(r"\d+[-/:]\d+[-/:]", row.cells[1]))


def _best_names(block: list[Row], like: list[Row], body: Body) -> Row | None:
    """The row that tells the most columns apart, of those that are not data."""
    below = [row.values for row in like[1:]]
    candidates = [
        row
        for row in block
        if (not body.is_solid(row) and (_has_words_over(row, body) or row is block[0]))
        or (row is block[0] and _is_unlike(row, like, body))
        or (looks_like_axis(row.values, below) and not _recurs(row, like))
    ]

    def merit(row: Row) -> tuple[int, bool, bool, int]:
        over = {cell for p, cell in enumerate(row.cells) if cell and p in body.numeric}
        order = row.index if body.width <= 2 and not says(row.cells[0], TIME) else -row.index
        return len(over), not row.cells[0].endswith(":"), not _only_units([row]), order

    best = max(candidates, key=merit, default=None)
    # A header of wavelengths has its words and numbers where the data has.
    if (best is None or 2 * merit(best)[0] <= len(body.numeric)) and (
        _is_unlike(like[0], like[1:], body) and (best is None or runs_one_way(like[0].values))
    ):
        return like[0]
    return best


def _has_words_over(row: Row, body: Body) -> bool:
    return bool(body.numeric & row.words.keys())


def _is_unlike(row: Row, below: list[Row], body: Body) -> bool:
    """Whether a row with numbers in it is a header, and not the first case."""
    if not row.numbers or _has_words_over(row, body):
        return True
    if not row.cells[0] and all(other.cells[0] for other in below):
        return True
    if _recurs(row, below):
        return False
    words = [word for word in row.words.values() if not word[-1].isdigit()]
    if any(is_metadata(word) or says(word, SPECTRAL) for word in words):
        return True
    return looks_like_axis(row.values, [other.values for other in below])


def _recurs(row: Row, below: list[Row]) -> bool:
    """Whether one of a row's words turns up again in its column, as labels and ids do."""
    others = [other for other in below if other.cells != row.cells]
    return any(
        other.words.get(place) == word for place, word in row.words.items() for other in others
    )


def _is_subhead(row: Row, below: list[Row], body: Body) -> bool:
    """Whether a row under the names holds units or labels, or the axis in a second unit."""
    if not row.numbers:
        own = {place: word for place, word in row.words.items() if place not in body.numeric}
        return _has_words_over(row, body) and not _recurs(replace(row, words=own), below)
    if len(row.numbers) < 8 or not runs_one_way(row.values) or _recurs(row, below):
        return False
    sizes = [float(np.median(np.abs(other.values))) for other in below if other.numbers]
    apart = float(np.median(np.abs(row.values))) > 10 * max(sizes, default=np.inf)
    even = np.ptp(np.diff(row.values)) == 0 and says(row.cells[0], SPECTRAL, TIME)
    return bool(apart or even) and not any(runs_one_way(other.values) for other in below)


def _gives_the_axis(row: Row, names: Row) -> bool:
    """Whether a row has the coordinates of columns whose names, such as "Var2", only count them."""
    counting = [names.words.get(place, "") for place in row.numbers]
    return bool(counting) and all(_COUNTING.fullmatch(name) for name in counting)


def _names(row: Row, upper: Row | None) -> list[str]:
    """A row's cells as names, completed from the row above it."""
    names = [re.sub(r"^[#%]+\s*(?=[^\W\d])", "", row.cells[0]), *row.cells[1:]]
    if upper is None or upper.filled < 2:
        return names
    # Cells merged over two header rows have their text in the upper one.
    over = [upper.words.get(place, "") for place in range(len(names))]
    if row.numbers and _gives_the_axis(row, upper):
        return [n if p in row.numbers else over[p] or n for p, n in enumerate(names)]
    if len(set(row.words.values())) < len(row.words) <= 1000:
        # "acc" and "gyro" each stand over their own x, y and z.
        heads = [next(filter(None, over[place::-1]), "") for place in range(len(over))]
        joined = [
            f"{head} {name}".strip() if names.count(name) > 1 else name or head
            for head, name in zip(heads, names, strict=True)
        ]
        if len(set(joined)) == len(joined):
            return joined
    return [name or word for name, word in zip(names, over, strict=True)]
