"""Which columns tell a long table's recordings apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.data.infer.times import TRIAL_ROWS
from automl_ts.data.roles import BLOCK, RESTART
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import (
    changes,
    combined,
    count,
    grouping,
    paired,
    steps_within,
    structural,
    varying_cases,
)
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import holds_dates, ticks_of
from automl_ts.data.tables.vocabulary import (
    CHANNEL,
    GROUP,
    ID,
    LABEL,
    REPLICATE,
    ROW_NUMBER,
    TIME,
    is_metadata,
    ranked,
    says,
)
from automl_ts.data.wording import listed, option, side_by_side
from automl_ts.errors import UserError

# Up to this share of rows may repeat a time of their case by accident.
_STRAY_REPEATS = 0.2
# The fewest rows that make a recording, where no name says that it is one.
_FEWEST_ROWS = 5


@dataclass(frozen=True, eq=False)
class Key:
    """The columns whose values make a recording, and each row's number for them."""

    columns: tuple[Column, ...]
    cases: Ints

    @classmethod
    def of(cls, columns: Sequence[Column], rows: int) -> "Key":
        """The key of some columns."""
        return cls(tuple(columns), combined(columns, rows))

    def __len__(self) -> int:
        return count(self.cases)

    @property
    def rows_each(self) -> float:
        """The mean number of rows in a recording."""
        return len(self.cases) / len(self)

    def plus(self, column: Column) -> "Key":
        """The key with one more column, if that tells more recordings apart."""
        cases = paired(self.cases, combined([column], len(self.cases)))
        return Key((*self.columns, column), cases) if count(cases) > len(self) else self


def named_key(key: Key, columns: Sequence[Column], *, fixed: int) -> Key:
    """The key with the repeating columns that are named as ids, subjects or replicates.

    One that says as much as the others together replaces them, except the first `fixed`.
    """
    for column in dict.fromkeys(
        c for role in (ID, GROUP, REPLICATE) for c in ranked(columns, role)
    ):
        if not column.is_discrete or not 0 < 2 * column.distinct <= len(key.cases):
            continue
        # A number that counts rows is an id only where recordings take turns at each time.
        if _counts_rows(column) and not any(c.is_steady for c in columns if says(c.name, TIME)):
            continue
        finer = (
            key.plus(column) if len(key) > 1 or key.columns else Key.of([column], len(key.cases))
        )
        if finer is not key and finer.rows_each >= 2:
            alone = column.distinct == len(finer)
            key = replace(finer, columns=(*key.columns[:fixed], column)) if alone else finer
    return key


def _counts_rows(column: Column) -> bool:
    numbers = [text for text in column.head(200).texts().tolist() if text.isdecimal()]
    return len(numbers) > 8 and np.mean(np.diff(np.array(numbers, dtype=float)) == 1) > 0.9


def repeats(cases: Ints, ticks: Array) -> float:
    """The share of rows whose case has an earlier row at the same time."""
    steps = steps_within(ticks, cases)
    if np.all(steps >= 0) or np.all(steps <= 0):
        return float(np.count_nonzero(steps == 0) / len(cases))
    # Whole cases, as many as are quick to sort.
    some = cases <= np.searchsorted(np.cumsum(np.bincount(cases)), 5 * TRIAL_ROWS)
    cases, ticks = cases[some], ticks[some]
    order = np.lexsort((ticks, cases))
    return float(np.mean(~(changes(cases[order]) | changes(ticks[order]))))


def splitters(key: Key, time: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns that tell apart the rows which share a recording and a time, if any do."""
    ticks = ticks_of(time, key.cases)
    share = start = repeats(key.cases, ticks)
    found: list[Column] = []
    able = [
        c for c in columns if c.is_discrete and not says(c.name, ROW_NUMBER) and not holds_dates(c)
    ]
    while share > _STRAY_REPEATS:
        tried = {}
        for column in able:
            if (finer := key.plus(column)) is not key and finer.rows_each >= 3:
                left = repeats(finer.cases, ticks)
                telling = not column.is_numeric or column.is_steady or is_metadata(column.name)
                sizes = np.bincount(finer.cases)
                if left < share and (telling or (left < 0.02 and 4 * sizes.min() >= sizes.max())):
                    tried[column] = (round(left, 2), len(finer), column.is_numeric)
        if not tried:
            break
        found.append(min(tried, key=tried.__getitem__))
        key = key.plus(found[-1])
        share = repeats(key.cases, ticks)
    return found if share < start / 2 else []


def stacking(found: Sequence[Column], key: Key, values: int, labelled: bool) -> Column | None:
    """The one of the `splitters` that names each row's channel, where the others part cases."""
    for column in reversed(found):
        whole = key
        for other in found:
            whole = whole if other is column else whole.plus(other)
        if len(whole.plus(column)) < len(whole) * column.distinct or len(whole) == 1:
            continue
        if says(column.name, CHANNEL):
            return column
        if is_metadata(column.name) or not labelled:
            continue
        if values == 1:
            return column
        names = ",".join(part.name for part in whole.plus(column).columns)
        choices = {
            option("id", names): "they are separate cases",
            option("channels", column.name): "they are channels of one case",
        }
        raise UserError(
            f"Rows of one case share a time and differ in {column.name!r} "
            f"({listed(column.encoded[1], 3)}). Choose:\n{side_by_side(choices)}"
        )
    return None


def parts_recordings(column: Column, key: Key, time: Column | None) -> bool:
    """Whether each value of a column makes one unbroken stretch, with a break at either end."""
    if not column.is_discrete or not column.is_steady or column.first_blank() is not None:
        return False
    finer = key.plus(column)
    order = grouping(key.cases)
    starts = changes(finer.cases[order])
    if finer is key or finer.rows_each < _FEWEST_ROWS or np.count_nonzero(starts) > len(finer):
        return False
    within = np.flatnonzero(starts & ~changes(key.cases[order]))
    # Rows of other recordings in between are a break, as a jump in time is.
    apart = np.diff(np.arange(len(starts))[order])[within - 1] > 1
    if time is not None:
        steps = np.diff(ticks_of(time, key.cases)[order])
        ahead = steps[:TRIAL_ROWS][steps[:TRIAL_ROWS] > 0]
        usual = np.median(ahead) if len(ahead) else 0
        apart |= (steps[within - 1] < 0) | (steps[within - 1] > 3 * usual)
    # Without a header, the first column is where a subject's number goes.
    if apart.mean() >= 0.8 or (column.name == "column 1" and finer.rows_each >= 100):
        return True
    if is_metadata(column.name) or not column.is_numeric or len(finer) < 3 * len(key):
        return False
    # Else only a counter of like trials does: a slow sensor neither starts at 0 nor keeps pace.
    numbers, sizes = column.numbers()[order], np.bincount(finer.cases)
    counts = np.mean(numbers[within] - numbers[within - 1] == 1) >= 0.9 and numbers.min() in (0, 1)
    return bool(
        counts and len(finer) > 6 and 3 * np.percentile(sizes, 25) >= np.percentile(sizes, 75)
    )


def with_restarts(table: Table, key: Key, time: Column | None) -> Key:
    """The key with its restarts, where a time or a trial's number starts again by itself."""
    if time is None:
        numbered = any(says(column.name, ID) and column.is_numeric for column in key.columns)
        if not numbered or np.count_nonzero(changes(key.cases)) == len(key):
            return key
        finer = key.plus(structural(RESTART, table, key.columns, time))
        return finer if np.percentile(np.bincount(finer.cases), 25) > 12 else key
    ticks = ticks_of(time, key.cases)
    # Below this, rows that were appended again are likelier than recordings that share an id.
    if (share := repeats(key.cases, ticks)) < 2 * _STRAY_REPEATS:
        return key
    finer = key.plus(structural(RESTART, table, key.columns, time))
    whole = np.percentile(np.bincount(finer.cases), 25) >= 3
    return finer if whole and repeats(finer.cases, ticks) < share / 4 else key


def with_blocks(table: Table, key: Key, time: Column | None, label: Column | None) -> Key:
    """A key without an id, with the blocks between blank lines if those are like recordings."""
    if any(says(column.name, ID) and column is not table.files for column in key.columns):
        return key
    finer = key.plus(structural(BLOCK, table, key.columns, time))
    sizes = np.bincount(finer.cases)
    if len(finer) < max(3, 2 * len(key)) or np.percentile(sizes, 25) < max(
        _FEWEST_ROWS, sizes.max() / 10
    ):
        return key
    if label is not None and (varying_cases(label, finer.cases) or len(finer) < 2 * label.distinct):
        return key
    return finer if time is None or parts_recordings(finer.columns[-1], key, time) else key


def is_label_like(column: Column) -> bool:
    """Whether a column under any name could be a log's label: few values, each for a while."""
    if not column.is_discrete or not column.is_steady or holds_dates(column):
        return False
    if is_metadata(column.name) and not says(column.name, LABEL):
        return False
    bouts = np.count_nonzero(changes(column.meanings))
    return 1 < column.distinct <= 50 and bool(len(column.cells) >= 10 * bouts)
