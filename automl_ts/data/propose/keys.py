"""Finds the columns that tell a table's cases apart: a wide table's id, or a recording's key.

Names give a first key. It then gains the columns that tell repeated times apart, and those whose
changes fall on breaks in the time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.data.axis import is_regular
from automl_ts.data.cases import combined, contradictions, key_columns, paired, structural
from automl_ts.data.propose.clocks import TRIAL_ROWS, find_time
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import BLOCK, RESTART, SHEET, Options, Roles
from automl_ts.data.table import Column, Table
from automl_ts.data.times import changes, grouping, holds_dates, steps_within, ticks_of
from automl_ts.data.vocabulary import (
    CHANNEL,
    GROUP,
    ID,
    LABEL,
    REPLICATE,
    ROW_NUMBER,
    TIME,
    is_metadata,
    names_a_clock,
    ranked,
    says,
)
from automl_ts.data.wording import listed

# Up to this share of rows may repeat a time of their case by accident.
_STRAY_REPEATS = 0.2


@dataclass(frozen=True, eq=False)
class Key:
    """The columns whose values make a recording, and each row's number for that recording."""

    columns: tuple[Column, ...]
    cases: Ints

    @classmethod
    def of(cls, columns: Sequence[Column], rows: int) -> "Key":
        """Return the key that some columns make."""
        return cls(tuple(columns), combined(columns, rows))

    def __len__(self) -> int:
        return int(self.cases.max()) + 1

    @property
    def rows_each(self) -> float:
        """The mean number of rows in a recording."""
        return len(self.cases) / len(self)

    def plus(self, *columns: Column) -> "Key":
        """Return the key with each of some columns that tells more recordings apart."""
        key = self
        for column in columns:
            cases = paired(key.cases, combined([column], len(key.cases)))
            key = Key((*key.columns, column), cases) if cases.max() >= len(key) else key
        return key

    def is_crossed_by(self, column: Column) -> bool:
        """Return whether every recording has every value of a column, as it has every sensor."""
        return len(self.plus(column)) == len(self) * column.distinct


def id_column(table: Table) -> list[Column]:
    """Return the column that names a wide table's rows in a list, which is empty if none does."""
    free = [
        c for c in table.columns[:200] if c.is_discrete and c.distinct and c.first_blank() is None
    ]
    unique = [column for column in free if column.distinct == len(column.cells)]
    named = [column for column in ranked(free, ID) if column in unique or says(column.name, ID[:2])]
    words = [
        c
        for c in free
        if 2 * c.distinct > len(c.cells)
        and not (c.is_numeric or says(c.name, LABEL, GROUP) or holds_dates(c))
    ]
    # Rows that are a case's channels may have only its subject or trial for an id.
    stacked = ranked(free, ID) + ranked(free, GROUP) if ranked(free, CHANNEL) else []
    return [*named, *words, *stacked, *ranked(unique, ROW_NUMBER), *ranked(unique, GROUP[:1])][:1]


def find_structure(
    table: Table, others: list[Column], chosen: list[Column], label: Column | None, options: Options
) -> tuple[Key, Column | None, Column | None]:
    """Return the key, the time and the column of stacked channels of a table of points.

    Args:
        table: the source.
        others: the columns that have no role yet.
        chosen: the columns that `--channels` names.
        label: the likely target.
        options: what the user has stated.
    """
    files = [] if table.files is None else [table.files, *table.found(SHEET)]
    given = key_columns(table, Roles(id=options.id, time=options.time))
    key = Key.of(list(dict.fromkeys([*files, *given])), len(table))
    if not given:
        key = named_key(key, Table(others).without([options.time]).columns, fixed=len(files))
    others = [column for column in others if column not in key.columns]
    time = (
        table.named(options.time)
        if options.time
        else find_time(others, key.cases, table.columns[0])
    )
    # A column that the user or its name calls the channel's is so, if every case has every channel.
    asked = [
        c
        for c in chosen
        if not c.is_numeric or (len(chosen) == 1 and c.is_discrete and c.is_steady)
    ]
    asked += [column for column in ranked(others, CHANNEL) if not column.is_numeric]
    channel = next((c for c in asked if key.is_crossed_by(c) and c.distinct > 1), None)
    others = [column for column in (*others, label) if column and column not in (time, channel)]
    if time is not None:
        found = splitters(key.plus(channel) if channel else key, time, [*others, *chosen])
        labelled = bool(label or files or options.used("labels", "names") or options.has_targets)
        values = len(measured(table.without([*found, *key.columns, time]).columns))
        channel = (
            channel
            or next((c for c in found if c in chosen), None)
            or _stacking(found, key, values, labelled)
        )
        found = found or [c for c in others if c is not label and _takes_turns(c, key, time)][:1]
        key = key if given else key.plus(*(column for column in found if column is not channel))
    if given or options.layout == "stream":
        return key, time, channel
    for column in (column for column in others if column is not channel):
        # One bout of each activity is still a stream, unless trials are numbered anew in each.
        trials = any(c is not table.files and c.distinct > 1 for c in ranked(key.columns, ID))
        bouts = column is label or (not label and not column.is_numeric and is_label_like(column))
        if (trials or not bouts) and _parts_recordings(column, key, time):
            key = key.plus(column)
    if channel is None:
        key = _with_blocks(table, with_restarts(table, key, time), time, label)
    return key, time, channel


def named_key(key: Key, columns: Sequence[Column], *, fixed: int) -> Key:
    """Return the key with the repeating columns that are named as ids, subjects or replicates.

    One that says as much as the others together replaces them, except the first `fixed`.
    """
    for column in dict.fromkeys(
        c for role in (ID, GROUP, REPLICATE) for c in ranked(columns, role)
    ):
        numbers = [float(text) for text in column.head(200).texts().tolist() if text.isdecimal()]
        # A number that counts rows is an id only where recordings take turns at each time.
        counts = len(numbers) > 8 and np.mean(np.diff(numbers) == 1) > 0.9
        counts = counts and not any(c.is_steady for c in ranked(columns, TIME))
        if column.is_discrete and not counts and 0 < 2 * column.distinct <= len(key.cases):
            finer = (
                key.plus(column)
                if len(key) > 1 or key.columns
                else Key.of([column], len(key.cases))
            )
            if finer is not key and finer.rows_each >= 2:
                alone = column.distinct == len(finer)
                key = replace(finer, columns=(*key.columns[:fixed], column)) if alone else finer
    return key


def _repeats(cases: Ints, ticks: Array) -> float:
    """Return the share of rows whose case has an earlier row at the same time."""
    steps = steps_within(ticks, cases)
    if np.all(steps >= 0) or np.all(steps <= 0):
        return float(np.count_nonzero(steps == 0) / len(cases))
    # Whole cases, as many as are quick to sort.
    some = cases <= np.searchsorted(np.cumsum(np.bincount(cases)), 5 * TRIAL_ROWS)
    order = np.lexsort((ticks[some], cases[some]))
    return float(np.mean(~(changes(cases[some][order]) | changes(ticks[some][order]))))


def splitters(key: Key, time: Column, columns: Sequence[Column]) -> list[Column]:
    """Return the columns that tell apart the rows which share a recording and a time, if any do."""
    ticks, found = ticks_of(time, key.cases), list[Column]()
    share = start = _repeats(key.cases, ticks)
    able = [
        c for c in columns if c.is_discrete and not says(c.name, ROW_NUMBER) and not holds_dates(c)
    ]
    while share > _STRAY_REPEATS:
        tried = {}
        for column in able:
            if (finer := key.plus(column)) is not key and finer.rows_each >= 3:
                left, sizes = _repeats(finer.cases, ticks), np.bincount(finer.cases)
                telling = not column.is_numeric or column.is_steady or is_metadata(column.name)
                if left < share and (telling or (left < 0.02 and 4 * sizes.min() >= sizes.max())):
                    tried[column] = (round(left, 2), len(finer), column.is_numeric)
        if not tried:
            break
        found.append(min(tried, key=tried.__getitem__))
        share = _repeats((key := key.plus(found[-1])).cases, ticks)
    return found if share < start / 2 else []


def _takes_turns(column: Column, key: Key, time: Column) -> bool:
    """Return whether a column names devices whose rows are interleaved, each on a steady clock."""
    if (
        column.is_numeric
        or column.is_steady
        or not 1 < column.head(TRIAL_ROWS).distinct <= min(len(key.cases), TRIAL_ROWS) / 20
    ):
        return False
    devices = key.plus(column).cases[:TRIAL_ROWS]
    return is_regular(steps_within(ticks_of(time, key.cases)[:TRIAL_ROWS], devices))


def _stacking(found: Sequence[Column], key: Key, values: int, labelled: bool) -> Column | None:
    """Return the one of the `splitters` that names each row's channel, if there is one.

    Beside several columns of `values`, one that is not named as a channel may as well name cases.
    """
    for column in reversed(found):
        whole = Key.of(
            [*key.columns, *(other for other in found if other is not column)], len(key.cases)
        )
        is_named = says(column.name, CHANNEL)
        may_be = is_named or (labelled and not is_metadata(column.name))
        if may_be and len(whole) > 1 and whole.is_crossed_by(column):
            if is_named or values == 1:
                return column
            ids = ",".join(c.name for c in (*whole.columns, column))
            raise Rivals(
                f"Rows of one case share a time and differ in {column.name!r} "
                f"({listed(column.encoded[1], 3)}). What are they?",
                [
                    Answer("separate cases", {"id": ids, "layout": "long"}),
                    Answer("channels of one case", {"channels": column.name}),
                ],
            )
    return None


def _parts_recordings(column: Column, key: Key, time: Column | None) -> bool:
    """Return whether each value of a column makes one stretch, with a break at either end."""
    if not column.is_discrete or not column.is_steady or column.first_blank() is not None:
        return False
    finer, order = key.plus(column), grouping(key.cases)
    starts = changes(finer.cases[order])
    if finer is key or finer.rows_each < 5 or starts.sum() > len(finer):
        return False
    within = np.flatnonzero(starts & ~changes(key.cases[order]))
    # Rows of other recordings in between are a break, as a jump in time is.
    apart = np.diff(np.arange(len(starts))[order])[within - 1] > 1
    if time is not None:
        steps = np.diff(ticks_of(time, key.cases)[order])
        ahead = steps[:TRIAL_ROWS][steps[:TRIAL_ROWS] > 0]
        apart |= (steps[within - 1] < 0) | (
            steps[within - 1] > 3 * (np.median(ahead) if len(ahead) else 0)
        )
    # Without a header, the first column is where a subject's number goes.
    if apart.mean() >= 0.8 or (column.name == "column 1" and finer.rows_each >= 100):
        return True
    if is_metadata(column.name) or not column.is_numeric or len(finer) < max(7, 3 * len(key)):
        return False
    # Else only a counter of like trials does: a slow sensor neither starts at 0 nor keeps pace.
    numbers, (low, high) = (
        column.numbers()[order],
        np.percentile(np.bincount(finer.cases), [25, 75]),
    )
    return bool(
        np.mean(numbers[within] - numbers[within - 1] == 1) >= 0.9
        and numbers.min() in (0, 1)
        and 3 * low >= high
    )


def with_restarts(table: Table, key: Key, time: Column | None) -> Key:
    """Return the key with its restarts, where a time or a trial's number starts again by itself."""
    if time is None:
        recurs = any(c.is_numeric for c in ranked(key.columns, ID)) and changes(
            key.cases
        ).sum() > len(key)
        finer = key.plus(structural(RESTART, table, key.columns, time)) if recurs else key
        return finer if np.percentile(np.bincount(finer.cases), 25) > 12 else key
    # Below this, rows that were appended again are likelier than recordings that share an id.
    if (share := _repeats(key.cases, ticks := ticks_of(time, key.cases))) < 2 * _STRAY_REPEATS:
        return key
    finer = key.plus(structural(RESTART, table, key.columns, time))
    return (
        finer
        if np.percentile(np.bincount(finer.cases), 25) >= 3
        and _repeats(finer.cases, ticks) < share / 4
        else key
    )


def _with_blocks(table: Table, key: Key, time: Column | None, label: Column | None) -> Key:
    """Add the blocks between blank lines to a key without an id, if they are like recordings."""
    if any(column is not table.files for column in ranked(key.columns, ID)):
        return key
    sizes = np.bincount((finer := key.plus(structural(BLOCK, table, key.columns, time))).cases)
    if len(finer) < max(3, 2 * len(key)) or np.percentile(sizes, 25) < max(5, sizes.max() / 10):
        return key
    if label is not None and (
        len(contradictions(label, finer.cases)[0]) or len(finer) < 2 * label.distinct
    ):
        return key
    return finer if time is None or _parts_recordings(finer.columns[-1], key, time) else key


def is_label_like(column: Column) -> bool:
    """Return whether a column could be a log's label: it has few values, each for a while."""
    if not (column.is_discrete and column.is_steady) or holds_dates(column):
        return False
    is_free = says(column.name, LABEL) or not is_metadata(column.name)
    return (
        is_free
        and 1 < column.distinct <= 50
        and bool(len(column.cells) >= 10 * changes(column.meanings).sum())
    )


def measured(columns: Sequence[Column]) -> list[Column]:
    """Return the numeric columns that are not named as ids, labels or counters are."""
    return [
        column
        for column in columns
        if column.is_numeric
        and not (names_a_clock(column.name) or says(column.name, LABEL[:1]))
        and not (column.is_discrete and is_metadata(column.name) and not says(column.name, TIME))
    ]
