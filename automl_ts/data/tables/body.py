"""A table's body, the long block of like rows, and the footer below it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median_high

from automl_ts.data.tables.column import clean
from automl_ts.data.tables.numerals import is_missing, parse

# This many like rows in succession are surely the body.
_SURE = 30
_MOST_ROWS = 1000


@dataclass(frozen=True)
class Row:
    """A row's cells, and the numbers and words among them by their places."""

    index: int
    cells: list[str]
    numbers: dict[int, float]
    words: dict[int, str]

    @classmethod
    def of(cls, index: int, cells: Sequence[str], decimal: str | None) -> "Row":
        """Sort the cells. Blanks and words for nothing are of neither kind."""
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
        """How many cells hold something."""
        return len(self.numbers) + len(self.words)

    @property
    def values(self) -> list[float]:
        """The numbers, in order."""
        return list(self.numbers.values())

    @property
    def is_pair(self) -> bool:
        """Whether it could be a setting: a word, and at most one number."""
        return self.words.keys() == {0} and len(self.numbers) <= 1

    @property
    def is_short_case(self) -> bool:
        """Whether it has the numbers to be a case, however much longer the others are."""
        return len(self.numbers) > max(2, len(self.words))


@dataclass(frozen=True)
class Body:
    """What the like rows have in common.

    Attributes:
        first: the place, among the rows that were searched, of the first that is plainly one.
        numeric: the places of the columns of numbers.
        filled: how many cells one usually fills.
        width: how many cells the longest has.
    """

    first: int
    numeric: frozenset[int]
    filled: int
    width: int

    def is_solid(self, row: Row) -> bool:
        """Whether a row has numbers in most places where the body has."""
        return 2 * len(self.numeric & row.numbers.keys()) > len(self.numeric)

    def is_spanned_by(self, row: Row) -> bool:
        """Whether a row reaches across the table. Titles and settings do not."""
        if row.filled > (self.width if self.width <= 2 else 2 * self.width) and not row.numbers:
            return False  # A sentence, split at its spaces.
        if row.filled > 1 and len(set(row.cells) - {""}) == 1 and 0 in row.words:
            return False  # A title, merged across.
        last = max([*row.numbers, *row.words])
        reaches = last >= max(self.numeric, default=self.width) - 1
        return 2 * row.filled > self.filled or (reaches and (row.filled > 2 or not row.cells[0]))


def first_rows(rows: Iterable[list[str]], at_least: int = 0) -> list[list[str]]:
    """Enough rows to reach well into the body, which is fewer when they are long."""
    head: list[list[str]] = []
    cells, alike, previous = 0, 0, None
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
    """The block with the most numbers whose rows have their words in the same places."""
    weights: dict[tuple[int, ...], float] = {}
    for row in reversed(rows):
        weight = 0.002 if not row.numbers else 0.05 if row.is_pair else len(row.numbers)
        weights[tuple(row.words)] = weights.get(tuple(row.words), 0) + weight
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
    """The rows that follow the body, given the rows from the last one upward."""
    tail: list[Row] = []
    for cells in upward:
        row = Row.of(len(tail), cells, decimal)
        narrow = 2 * row.filled <= body.filled and not row.is_short_case
        if row.filled and not (narrow or _is_foreign(row, body)):
            break
        tail.append(row)
    # A short row that simply continues the body is data with gaps.
    while tail and tail[-1].filled and not _is_foreign(tail[-1], body):
        tail.pop()
    if any(row.filled for row in tail):
        return tail[::-1]
    return []


def _is_foreign(row: Row, body: Body) -> bool:
    if not body.numeric:
        return False
    if 0 in body.numeric and 0 in row.words:
        return len(row.numbers) <= 1 or not body.is_solid(row)
    worded = 2 * len(body.numeric & row.words.keys()) > max(1, len(body.numeric))
    return not row.numbers and (worded or row.filled == 1)
