"""Finds a table in a file: its body of like rows, the header above it and the footer below it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median_high

import numpy as np

from automl_ts.data.axis import looks_like_axis, runs_one_way
from automl_ts.data.files import EmptyFile
from automl_ts.data.numerals import decimal_mark, is_missing, parse
from automl_ts.data.roles import Roles
from automl_ts.data.table import clean
from automl_ts.data.vocabulary import SPECTRAL, TIME, is_metadata, is_unit, says
from automl_ts.data.wording import Loss, counted
from automl_ts.errors import UserError

# This many like rows in succession are surely the body.
_SURE = 30
_MOST_ROWS = 1000
_SETTING = re.compile(r"#.*[:=].*|.*[:=]", re.DOTALL)
_COUNTING = re.compile(r"[A-Za-z]+[ _.]?\d+")


@dataclass(frozen=True)
class Row:
    """The cells of one row, with its numbers and its words keyed by their places."""

    index: int
    cells: list[str]
    numbers: dict[int, float]
    words: dict[int, str]

    @classmethod
    def of(cls, index: int, cells: Sequence[str], decimal: str | None) -> "Row":
        """Sort a row's cells into numbers and words. Blanks and missing values are neither."""
        numbers, words = {}, {}
        for place, cell in enumerate(cells):
            if (number := parse(cell, decimal)) is not None:
                numbers[place] = number
            elif not is_missing(cell):
                words[place] = cell.strip()
        texts = [c.strip() if p in numbers else clean(c) for p, c in enumerate(cells)]
        return cls(index, texts, numbers, words)

    @property
    def filled(self) -> int:
        """The number of cells that hold something."""
        return len(self.numbers) + len(self.words)

    @property
    def values(self) -> list[float]:
        """The row's numbers, in order."""
        return list(self.numbers.values())

    @property
    def is_pair(self) -> bool:
        """Whether the row could be a setting: a word, and at most one number."""
        return self.words.keys() == {0} and len(self.numbers) <= 1

    @property
    def is_short_case(self) -> bool:
        """Whether the row has enough numbers to be a case, however long the others are."""
        return len(self.numbers) > max(2, len(self.words))


@dataclass(frozen=True)
class Body:
    """What the rows of data have in common.

    Attributes:
        first: the place of the first sure row of data, among the rows that were searched.
        numeric: the places of the columns of numbers.
        filled: how many cells a row of data usually fills.
        width: how many cells the longest row of data has.
    """

    first: int
    numeric: frozenset[int]
    filled: int
    width: int

    def is_numeric(self, row: Row) -> bool:
        """Return whether a row has numbers in most of the places where the body has."""
        return 2 * len(self.numeric & row.numbers.keys()) > len(self.numeric)

    def spans(self, row: Row) -> bool:
        """Return whether a row reaches across the table, as titles and settings do not."""
        if row.filled > (self.width if self.width <= 2 else 2 * self.width) and not row.numbers:
            return False  # A sentence, split at its spaces.
        if row.filled > 1 and len(set(row.cells) - {""}) == 1 and 0 in row.words:
            return False  # A title, merged across.
        last = max([*row.numbers, *row.words])
        reaches = last >= max(self.numeric, default=self.width) - 1
        return 2 * row.filled > self.filled or (reaches and (row.filled > 2 or not row.cells[0]))


def first_rows(rows: Iterable[list[str]], roles: Roles) -> list[list[str]]:
    """Take enough rows to reach well into the body, and past any row that the roles name."""
    head: list[list[str]] = []
    cells, alike, previous = 0, 0, None
    at_least = int(roles.header) if roles.header and roles.header.isdigit() else 0
    for row in rows:
        head.append(row)
        cells += len(row)
        sample = Row.of(0, row[:12], None)
        kind = list(sample.words) if sample.numbers and not sample.is_pair else None
        alike, previous = (alike + 1 if kind is not None and kind == previous else 0), kind
        enough = alike >= _SURE or len(head) >= _MOST_ROWS or (alike >= 10 and cells > 10_000)
        if (enough or cells > 200_000) and len(head) >= at_least + 3:
            break
    return head


def find_body(rows: Sequence[Row]) -> Body:
    """Find the rows that have their words in the same places, and the most numbers."""
    weights: dict[tuple[int, ...], float] = defaultdict(float)
    for row in reversed(rows):
        weight = 0.002 if not row.numbers else 0.05 if row.is_pair else len(row.numbers)
        weights[tuple(row.words)] += weight
    pattern = max(weights, key=weights.__getitem__)
    like = [row for row in rows if tuple(row.words) == pattern]
    like = like[len(like) // 2 :] if pattern else like
    filled = median_high(row.filled for row in like)
    numbers = Counter(place for row in like for place in row.numbers)
    width = max(len(row.cells) for row in like)
    typical = median_high(len(row.numbers) for row in like)

    def is_full(row: Row) -> bool:
        return 2 * len(row.numbers) > typical or row.is_short_case or not typical

    starts = [
        place
        for place, row in enumerate(rows)
        if tuple(row.words) == pattern and (2 * row.filled > filled or row.is_short_case)
    ]
    first = next((p for p in starts if all(map(is_full, rows[p + 1 : p + 2]))), starts[0])
    below = [row for row in rows[first:] if is_full(row) and not row.is_pair]
    # A column of labels or ids may mix numbers and words.
    words = Counter(place for row in below for place in row.words)
    numeric = {place for place in numbers if words[place] <= max(1, len(below) / 4)}
    return Body(first, frozenset(numeric), filled, width)


def footer(upward: Iterable[Sequence[str]], body: Body, decimal: str | None) -> list[Row]:
    """Return the rows that follow the body, given the file's rows from the last one upward."""
    tail: list[Row] = []
    for cells in upward:
        row = Row.of(len(tail), cells, decimal)
        narrow = 2 * row.filled <= body.filled and not row.is_short_case
        if row.filled and not (narrow or _is_unlike_body(row, body)):
            break
        tail.append(row)
    # A short row that simply continues the body is data with gaps.
    while tail and tail[-1].filled and not _is_unlike_body(tail[-1], body):
        tail.pop()
    return tail[::-1] if any(row.filled for row in tail) else []


def _is_unlike_body(row: Row, body: Body) -> bool:
    """Return whether a row has words where the body has numbers."""
    if not body.numeric:
        return False
    if 0 in body.numeric and 0 in row.words:
        return len(row.numbers) <= 1 or not body.is_numeric(row)
    worded = 2 * len(body.numeric & row.words.keys()) > max(1, len(body.numeric))
    return not row.numbers and (worded or row.filled == 1)


@dataclass(frozen=True)
class Header:
    """What lies above a table's data.

    Attributes:
        names: the columns' names, or None if the data starts at once.
        start: the index of the first row of data.
        body: what the rows of data have in common.
        others: the other rows that reach across the table, such as units, with their numbers.
        decimal: the decimal mark of the first rows of data.
        notes: what was skipped, for the user.
        row: the number of the row of names, or None.
    """

    names: list[str] | None
    start: int
    body: Body
    others: tuple[tuple[int, list[str]], ...] = ()
    decimal: str | None = None
    notes: tuple[str, ...] = ()
    row: int | None = None


def find_header(head: Sequence[Sequence[str]], roles: Roles, *, of_cases: bool = False) -> Header:
    """Find the body of a table, and then its names among the titles, settings and units above it.

    Args:
        head: the first rows.
        roles: the chosen row of names, or the names of the signal, which mark that row.
        of_cases: whether this is a table of labels, which has one row of names and no footer.
    """
    decimal = decimal_mark(cell for row in head[len(head) // 2 :] for cell in row[:200])
    rows = [row for n, cells in enumerate(head) if (row := Row.of(n, cells, decimal)).filled]
    if not rows:
        raise EmptyFile("It is empty.")
    named = _known_names(rows, roles, of_cases)
    # Stating the row that would be found anyway must not lose the rows above it.
    if not of_cases and (roles.header != "none" or named):
        found = _header(head, rows, None, decimal, seek=True)
        if named is None or found.row == named.index + 1:
            return found
    header = _header(head, rows, named, decimal, seek=False, subheaded=not of_cases)
    return replace(header, body=replace(header.body, numeric=frozenset())) if of_cases else header


def _header(
    head: Sequence[Sequence[str]],
    rows: list[Row],
    named: Row | None,
    decimal: str | None,
    *,
    seek: bool,
    subheaded: bool = True,
) -> Header:
    """Describe what lies around the row of names.

    Args:
        head: the first rows as they were written, blank ones included.
        rows: those of them that hold something.
        named: the row of names, if it is known.
        decimal: the decimal mark of the first rows of data.
        seek: whether to look for the row of names.
        subheaded: whether titles, units or other rows may stand between the top and the data.
    """
    body = find_body(rows[rows.index(named) + 1 :] or rows) if named else find_body(rows)
    block = [] if named else _block_above(rows, body)
    if seek:
        named = _best_names(block, rows[body.first :], body)
    if named is None:
        data = [row for row in block if body.is_numeric(row) and not _has_words_over(row, body)]
        first = [*data, rows[body.first]][0] if subheaded else rows[0]
        return Header(None, first.index, body, (), decimal, _skipped(rows.index(first)))

    above = [row for row in block if row.index < named.index]
    skipped = rows.index(named) - len(above)
    below = rows[rows.index(named) + 1 :]
    subheads = []
    while subheaded and len(below) > 1 and _is_subhead(below[0], below[1:], body):
        subheads.append(below.pop(0))
    start = [named, *subheads][-1].index + 1
    if subheads and seek and _gives_the_axis(subheads[0], named):
        named = subheads.pop(0)
    while start < len(head) and not "".join(head[start]).strip(" -=_\t"):
        start += 1
    top = rows.index(named)
    upper = rows[top - 1] if top and rows[top - 1].index == named.index - 1 else None
    names = _names(named, upper)
    if upper and skipped and not above and names[1:] != named.cells[1:]:
        skipped -= 1
    others = tuple((row.index + 1, row.cells) for row in (*above, *subheads))
    return Header(names, start, body, others, decimal, _skipped(skipped), named.index + 1)


def _skipped(count: int) -> tuple[str, ...]:
    return (Loss(f"Skipped {counted(count, 'row')} above the table."),) if count else ()


def _known_names(rows: list[Row], roles: Roles, of_cases: bool) -> Row | None:
    """Return the row that holds the signal's names, or the one that the roles state."""
    expected = set(roles.signal)
    for row in rows:
        if 2 * len(expected.intersection(row.cells)) > len(expected) > 2:
            return row
    if roles.header not in (None, "none"):
        for row in rows:
            if str(row.index + 1) == roles.header:
                return row
        raise UserError(f"--header names row {roles.header}, which is blank or past the end.")
    if of_cases and roles.header is None:
        # A title that is merged across the table fills its row, but with one text.
        rows = [row for row in rows if 2 * len(set(row.cells)) > row.filled or row.numbers] or rows
        widest = max(row.filled for row in rows)
        spanning = [r for r in rows if 2 * r.filled > widest or (widest == 2 and not r.cells[0])]
        # A title with a value beside it gives way to a fuller row of words.
        for row, after in pairwise(spanning):
            if after.numbers or after.filled <= row.filled or not row.cells[0]:
                return row
        return spanning[0]
    return None


def _block_above(rows: list[Row], body: Body) -> list[Row]:
    """Return the rows that span the table, from the body up to the first title or setting."""
    block: list[Row] = []
    for row in reversed(rows[: body.first]):
        has_names = any(not body.is_numeric(other) for other in block)
        if has_names and row.index + 1 < block[0].index and not _only_units(block):
            break
        if body.width <= 2 and _is_setting(row, is_top=row is rows[0]):
            break
        if body.spans(row):
            block.insert(0, row)
        elif has_names or (row.filled > 1 and 0 in body.numeric & row.words.keys()):
            break
    return block


def _only_units(rows: list[Row]) -> bool:
    return all(is_unit(word) for row in rows for word in row.words.values())


def _is_setting(row: Row, *, is_top: bool) -> bool:
    """Return whether a row is a setting. Over two columns, one is as wide as a header."""
    name = row.cells[0]
    if row.filled < 2 or says(name, SPECTRAL):
        return False
    valued = row.is_pair and not (is_top or is_metadata(name))
    return valued or bool(_SETTING.fullmatch(name) or re.match(r"\d+[-/:]\d+[-/:]", row.cells[1]))


def _best_names(block: list[Row], like: list[Row], body: Body) -> Row | None:
    """Return the row that tells the most columns apart, among those that are not data."""
    below = [row.values for row in like[1:]]
    candidates = [
        row
        for row in block
        if (not body.is_numeric(row) and (_has_words_over(row, body) or row is block[0]))
        or (row is block[0] and _looks_like_names(row, like, body))
        or (looks_like_axis(row.values, below) and not _recurs(row, like))
    ]

    def merit(row: Row) -> tuple[int, bool, bool, int]:
        over = {cell for p, cell in enumerate(row.cells) if cell and p in body.numeric}
        order = row.index if body.width <= 2 and not says(row.cells[0], TIME) else -row.index
        return len(over), not row.cells[0].endswith(":"), not _only_units([row]), order

    best = max(candidates, key=merit, default=None)
    # A header of wavelengths has its words and numbers where the data has.
    if (best is None or 2 * merit(best)[0] <= len(body.numeric)) and (
        _looks_like_names(like[0], like[1:], body)
        and (best is None or runs_one_way(like[0].values))
    ):
        return like[0]
    return best


def _has_words_over(row: Row, body: Body) -> bool:
    """Return whether a row has a word in any column where the body has numbers."""
    return bool(body.numeric & row.words.keys())


def _looks_like_names(row: Row, below: list[Row], body: Body) -> bool:
    """Return whether a row with numbers in it is a header, and not the first case."""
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
    """Return whether one of a row's words turns up again in its column, as labels and ids do."""
    others = [other for other in below if other.cells != row.cells]
    return any(
        other.words.get(place) == word for place, word in row.words.items() for other in others
    )


def _is_subhead(row: Row, below: list[Row], body: Body) -> bool:
    """Return whether a row under the names holds units, labels, or the axis in another unit."""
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
    """Return whether a row holds coordinates under names that only count, as "Var2" does."""
    counting = [names.words.get(place, "") for place in row.numbers]
    return bool(counting) and all(_COUNTING.fullmatch(name) for name in counting)


def _names(row: Row, upper: Row | None) -> list[str]:
    """Return a row's cells as names, completed from the row above it."""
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
