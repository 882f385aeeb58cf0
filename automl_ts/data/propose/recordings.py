"""Proposes the roles of a table with a row for each point: its recordings, time and channels.

Names give a first key. It then gains the columns that tell repeated times apart, and those whose
changes fall on breaks in the time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.axis import is_regular
from automl_ts.data.blocks import Block
from automl_ts.data.cases import (
    combined,
    contradictions,
    first_rows_of,
    key_columns,
    odd_rows,
    paired,
    structural,
)
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import BLOCK, FILE, RESTART, SHEET, Options, Roles, listed_names
from automl_ts.data.table import Column, Table
from automl_ts.data.times import (
    changes,
    date_format_of,
    grouping,
    holds_dates,
    instants,
    steps_within,
    ticks_of,
)
from automl_ts.data.vocabulary import (
    CHANNEL,
    GROUP,
    ID,
    LABEL,
    REPLICATE,
    ROW_NUMBER,
    SAMPLE,
    SPECTRAL,
    TIME,
    is_metadata,
    mentions,
    names_a_clock,
    ranked,
    says,
    spectral_axis,
    tier,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

# A guess is tried on this many rows, from the top of the table.
_TRIAL_ROWS = 20_000
# Up to this share of rows may repeat a time of their case by accident.
_STRAY_REPEATS = 0.2
# Sensors are seldom more than the first number, or numbered beyond the second.
_FEW_COLUMNS, _MANY_COLUMNS = 12, 32


class Evidence(Enum):
    """What a table's structure says of one way to read it."""

    AGAINST = auto()
    POSSIBLE = auto()
    CERTAIN = auto()

    @classmethod
    def settled(cls, holds: object) -> "Evidence":
        """Return the evidence of a check that decides either way."""
        return cls.CERTAIN if holds else cls.AGAINST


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

    def plus(self, column: Column) -> "Key":
        """Return the key with one more column, if that tells more recordings apart."""
        finer = Key(
            (*self.columns, column), paired(self.cases, combined([column], len(self.cases)))
        )
        return finer if len(finer) > len(self) else self


def as_recordings(
    table: Table, free: Table, block: Block | None, roles: Roles, options: Options
) -> tuple[Roles, Evidence]:
    """Propose that the rows follow each other in time, with a column for each channel."""
    forced = bool(options.used("layout", "time"))
    rows_each = len(table) / (table.files.distinct if table.files else 1)
    is_wide = bool(block and block.is_axis and (table.files is None or len(block.axis) >= 16))
    is_wide |= not table.headed and len(table.columns) > max(64, rows_each if table.files else 0)
    is_wide |= table.files is not None and rows_each == 1
    if is_wide and not forced:
        return roles, Evidence.AGAINST
    chosen = [] if options.ranges else table.select(options.channels)
    others = free.without([*(block.columns if block else []), *chosen]).columns
    is_open = not (options.used("label", "labels", "names") or roles.labels or options.has_targets)
    label = table.find(options.label) or _named_label(
        others if is_open or options.has_targets else []
    )
    key, time, channel = _structure(
        table, [c for c in others if c is not label], chosen, label, options
    )
    flags = (
        []
        if label and says(label.name, LABEL)
        else _flags(table, [c for c in others if c not in (*key.columns, time, channel)], key)
    )
    label = label or (flags[0] if flags and is_open else None)
    spectral = time is not None and is_spectral(time, key.cases)
    in_bouts = label is not None and not spectral and changes_in_bouts(label, key.cases)
    evidence = Evidence.CERTAIN
    if not forced and table.files is None:
        evidence = _evidence(free, block, key, time, label if in_bouts else None)
    elif not (forced or time) and _numbered_points(table, block):
        evidence = Evidence.POSSIBLE
    if evidence is Evidence.AGAINST:
        return roles, evidence
    free = free.without(
        [*key.columns, time, channel, label, *(flags if label in flags and not chosen else [])]
    )
    signal = [
        c
        for c in table.select(options.channel_names if spectral else options.channels)
        if c in free.columns
    ]
    if not signal:
        signal = measured(free.without(map(table.find, table.parts(options.group))).columns)
        signal = [column for column in signal if _is_channel(column, key, time)]
        # A potential that is swept up and down alike in every case is their axis, and no channel.
        sweep = (
            _trial_values(table.columns[0])
            if time is None and signal[1:] and not signal[0].is_discrete
            else None
        )
        if sweep is not None and signal[0] is table.columns[0] and len(key) > 1:
            steps = np.abs(steps_within(sweep, key.cases[:_TRIAL_ROWS]))
            signal = signal[
                int(np.mean(np.abs(steps - np.median(steps)) < np.median(steps) / 10) > 0.9) :
            ]
        if not (spectral or options.has_targets):
            _ask_about_counters(signal, key, options)
    if not signal:
        raise UserError(
            "No column holds numbers that change within a case. Name the signal with --channels, "
            "or the cases with --id."
        )
    is_stream = options.layout == "stream" or (options.layout is None and in_bouts)
    return replace(
        roles,
        layout="stream" if is_stream else "long" if table.files is None else "folder",
        label=label.name if label else None,
        id=",".join(column.name for column in key.columns) or FILE,
        time=time.name if time else None,
        date_format=roles.date_format or (date_format_of(time, key.cases) if time else None),
        signal=tuple(column.name for column in signal),
        spectral=spectral and not is_stream,
        channel=channel.name if channel else None,
    ), evidence


def _ask_about_counters(signal: Sequence[Column], key: Key, options: Options) -> None:
    """Ask about whole numbers that only climb. They may count frames, and give away the order."""
    counters = [
        column.name
        for column in signal
        if column.is_discrete and (values := _trial_values(column)) is not None
        if np.all((steps := steps_within(values, key.cases[:_TRIAL_ROWS])) >= 0)
        and np.count_nonzero(steps) > 50
    ]
    if 0 < len(counters) < len(signal):
        ignored = [*listed_names(options.ignore), *counters]
        raise Rivals(
            f"The numbers in {listed(counters)} only climb, as a counter's do. What are they?",
            [
                Answer("no part of the signal", {"ignore": ",".join(ignored)}),
                Answer("channels", {"channels": ",".join(column.name for column in signal)}),
            ],
        )


def _named_label(columns: Sequence[Column]) -> Column | None:
    """Return the column that is best named as a label, and of those the one that changes least."""
    named = [
        c
        for c in ranked(columns, LABEL)
        if (c.is_discrete or says(c.name, LABEL[:1])) and c.distinct > 1
    ]
    return min(
        named,
        key=lambda c: (tier(c.name, LABEL), np.count_nonzero(changes(c.meanings))),
        default=None,
    )


def _flags(table: Table, columns: Sequence[Column], key: Key) -> list[Column]:
    """Return the columns that could label a log's rows, if nothing could label whole recordings.

    Those are words, or else a few whole numbers at an end of the table, where no sensor is put.
    """
    like = [column for column in columns if is_label_like(column)]
    if not all(len(contradictions(column, key.cases)[0]) for column in like):
        return []
    last = takewhile(
        lambda c: c in like and (c is table.columns[-1] or c.distinct <= 3), table.columns[::-1]
    )
    return (
        [c for c in like if not c.is_numeric]
        or [*last]
        or [c for c in like if c is table.columns[0]]
    )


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


def changes_in_bouts(label: Column, cases: Ints) -> bool:
    """Return whether a label changes within recordings as a stream's does, and not by a slip."""
    count, varying = cases.max() + 1, len(np.unique(cases[contradictions(label, cases)[0]]))
    if label.is_numeric and (not label.is_discrete or label.distinct > 20):
        return bool(4 * varying > count)
    order = grouping(cases)
    bouts = np.diff(
        np.flatnonzero(changes(label.meanings[order]) | changes(cases[order])), append=len(cases)
    )
    slips = bouts.min() <= 2 and len(bouts) <= count + 2 * varying and count > 1
    return bool(bouts.mean() >= 4 and 10 * varying > count and not slips)


def _numbered_points(table: Table, block: Block | None) -> int:
    """Return how many columns have only a number to go by, or 0 if they are few or are sensors."""
    named = len(block.axis) if block and not says(block.prefix, CHANNEL) else 0
    count = named if table.headed else len(table.columns)
    return count if count > _MANY_COLUMNS else 0


def _evidence(
    free: Table, block: Block | None, key: Key, time: Column | None, row_label: Column | None
) -> Evidence:
    """Return whether a single table's rows are points in time, rather than cases."""
    sensors = block is None or says(block.prefix, CHANNEL)
    many = _numbered_points(free, block) if free.headed else 0
    if key.rows_each < 3 or many > 2 * key.rows_each or (many and len(key) == 1):
        return Evidence.AGAINST
    if time is not None:
        named = holds_dates(time) or is_metadata(time.name)
        if key.columns or row_label is not None:
            return Evidence.settled(key.columns or named or _rows_follow_on(free, key, row_label))
        # One recording, unless a label that changes from row to row makes each a dated case.
        is_narrow = sensors and len(free.columns) < min(_MANY_COLUMNS + 2, len(free) / 4)
        return Evidence.settled(
            named and is_narrow and not any(c.distinct > 1 for c in ranked(free.columns, LABEL))
        )
    if many or (block and block.bare):
        return Evidence.AGAINST
    if any(says(c.name, ID) or not is_metadata(c.name) for c in key.columns):
        # Only many rows to an id, and few columns, tell recordings from replicates.
        many_rows = key.rows_each > max(len(free.columns), _FEW_COLUMNS)
        if not many_rows or ranked(key.columns, ID):
            return Evidence.settled(many_rows)
    bouts = len(key) if row_label is None else int(changes(row_label.meanings).sum())
    own_names = any(not column.is_numeric and not column.is_steady for column in free.columns[:99])
    if own_names or len(free.columns) > 2 * _MANY_COLUMNS or not 1 < bouts <= len(free) / 10:
        return Evidence.AGAINST
    follow = _rows_follow_on(free, key, row_label)
    recur = row_label is not None and len(key) == 1 and bouts >= 2 * row_label.distinct
    if sum((follow, recur, sensors and len(measured(free.columns)) <= _FEW_COLUMNS)) >= 2:
        return Evidence.CERTAIN
    return Evidence.POSSIBLE if follow else Evidence.AGAINST


def _rows_follow_on(table: Table, key: Key, label: Column | None) -> bool:
    """Return whether neighbouring rows are more alike than others of their recording and class."""
    cases, ratios = (
        (key.cases if label is None else paired(key.cases, label.meanings))[:_TRIAL_ROWS],
        [],
    )
    for values in map(_trial_values, measured(table.without([label, *key.columns]).columns)[:12]):
        if values is not None and (known := ~np.isnan(values)).sum() > 10:
            values, owners = values[known] / (np.abs(values[known]).max() or 1), cases[known]
            means = np.bincount(owners, values) / np.maximum(np.bincount(owners), 1)
            spread, steps = np.var(values - means[owners]), steps_within(values, owners)
            # Von Neumann's ratio, halved, is 1 for independent rows.
            ratios += [np.mean(steps**2) / (2 * spread)] if spread > 1e-20 and len(steps) else []
    return bool(ratios and np.median(ratios) < 0.6)


def _structure(
    table: Table, others: list[Column], chosen: list[Column], label: Column | None, options: Options
) -> tuple[Key, Column | None, Column | None]:
    """Return the key, the time and the column of stacked channels. `chosen` are in `--channels`."""
    files = [] if table.files is None else list(filter(None, (table.files, table.find(SHEET))))
    given = key_columns(table, Roles(id=options.id, time=options.time))
    key = Key.of(list(dict.fromkeys([*files, *given])), len(table))
    key = (
        key
        if given
        else named_key(
            key, [c for c in others if c is not table.find(options.time)], fixed=len(files)
        )
    )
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
    channel = next((c for c in asked if len(key.plus(c)) == len(key) * c.distinct > len(key)), None)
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
        for column in [] if given else found:
            key = key if column is channel else key.plus(column)
    if given or options.layout == "stream":
        return key, time, channel
    for column in (column for column in others if column is not channel):
        # One bout of each activity is still a stream, unless trials are numbered anew in each.
        trials = any(c is not table.files and c.distinct > 1 for c in ranked(key.columns, ID))
        bouts = column is label or (not label and not column.is_numeric and is_label_like(column))
        key = (
            key.plus(column)
            if (trials or not bouts) and _parts_recordings(column, key, time)
            else key
        )
    return (
        key if channel else _with_blocks(table, with_restarts(table, key, time), time, label),
        time,
        channel,
    )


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
    some = cases <= np.searchsorted(np.cumsum(np.bincount(cases)), 5 * _TRIAL_ROWS)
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
        or not 1 < column.head(_TRIAL_ROWS).distinct <= min(len(key.cases), _TRIAL_ROWS) / 20
    ):
        return False
    devices = key.plus(column).cases[:_TRIAL_ROWS]
    return is_regular(steps_within(ticks_of(time, key.cases)[:_TRIAL_ROWS], devices))


def _stacking(found: Sequence[Column], key: Key, values: int, labelled: bool) -> Column | None:
    """Return the one of the `splitters` that names each row's channel, if there is one."""
    for column in reversed(found):
        whole = Key.of(
            [*key.columns, *(other for other in found if other is not column)], len(key.cases)
        )
        is_complete = len(whole.plus(column)) == len(whole) * column.distinct and len(whole) > 1
        if is_complete and (
            says(column.name, CHANNEL) or (labelled and not is_metadata(column.name))
        ):
            if says(column.name, CHANNEL) or values == 1:
                return column
            raise Rivals(
                f"Rows of one case share a time and differ in {column.name!r} "
                f"({listed(column.encoded[1], 3)}). What are they?",
                [
                    Answer(
                        "separate cases",
                        {
                            "id": ",".join(c.name for c in (*whole.columns, column)),
                            "layout": "long",
                        },
                    ),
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
        ahead = steps[:_TRIAL_ROWS][steps[:_TRIAL_ROWS] > 0]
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


def _trial_values(column: Column) -> Floats | None:
    """Return the top of a column as numbers, or None if it is neither numbers nor times."""
    try:
        values = (
            column.head(_TRIAL_ROWS).numbers()
            if column.is_numeric
            else instants(column.head(_TRIAL_ROWS)).values
        )
    except UserError:
        return None
    return np.asarray(values - values[0] if values.dtype.kind == "i" else values, dtype=np.float64)


def find_time(columns: Sequence[Column], cases: Ints, first: Column) -> Column | None:
    """Return the column that best advances within each case. `first` is the table's first."""
    cases, merits = cases[:_TRIAL_ROWS], dict[Column, tuple[int, bool, bool, int]]()
    shuffled = cases.max() > 0 and 2 * changes(cases).sum() > len(cases) + cases.max() + 1
    # A table of very many columns has no time under a name that we do not know.
    for column in (
        columns if len(columns) <= 200 else [c for c in columns if says(c.name, TIME, SPECTRAL)]
    ):
        if not ((dated := holds_dates(column)) or column.is_numeric):
            continue
        named = (
            dated
            or says(column.name, TIME, SPECTRAL)
            or bool(column is first and spectral_axis(column.name)[1])
        )
        plain = (
            dated
            or names_a_clock(column.name)
            or says(column.name, (SPECTRAL[0] - {"frequency", "shift"},))
        )
        if (values := _trial_values(column)) is None:
            # Its bad cell is named if it is needed.
            merits |= {column: (1, True, True, 0)} if plain else {}
            continue
        if not (steps := (steps := steps_within(values, cases))[~np.isnan(steps)]).any():
            continue
        distinct, counts = np.unique(values, return_counts=True)
        advancing = _advances(values, cases, steps)
        # Unsorted times are evenly spaced and equally common, as no measurement's values are.
        if named and (
            advancing
            or plain
            or shuffled
            or (is_regular(np.diff(distinct)) and counts.max() <= 1.5 * np.median(counts))
        ):
            rank = 2 if advancing or (plain and np.mean(steps > 0) > 0.7) else 1
            merits[column] = (rank, plain, not says(column.name, SPECTRAL), len(distinct))
        elif (
            advancing and not named and _ticks_evenly(column, values, steps, cases, column is first)
        ):
            merits[column] = (0, False, column is first, 0)
    return max(merits, key=merits.__getitem__, default=None)


def _advances(values: Floats, cases: Ints, steps: Floats) -> bool:
    """Return whether values run one way within each case, unless they start all over again."""
    way = 1 if np.mean(steps > 0) >= np.mean(steps < 0) else -1
    if (back := np.mean(way * steps < 0)) <= 0.01 or back > 1 / 3:
        return bool(back <= 0.01)
    ordered = way * values[grouping(cases)]
    after = ordered[1:][~changes(cases[grouping(cases)])[1:] & (np.diff(ordered) < 0)]
    return bool(
        np.mean(after <= np.nanmin(ordered) + (np.nanmax(ordered) - np.nanmin(ordered)) / 20) >= 0.9
    )


def _ticks_evenly(
    column: Column, values: Floats, steps: Floats, cases: Ints, leading: bool
) -> bool:
    """Return whether a column under an unknown name advances evenly enough to be the time."""
    if len(steps) < 4 or np.mean(steps == 0) > 0.1 or not is_regular(steps):
        return False
    again = bool(np.any(steps * np.median(steps) < 0))
    if is_metadata(column.name):
        # A counter is only needed to tell where recordings start.
        return bool(again and says(column.name, SAMPLE, ROW_NUMBER) and np.mean(steps == 1) > 0.92)
    starts = values[first_rows_of(cases)]
    # Large whole numbers that keep pace are a logger's ticks, wherever they stand.
    ticks = column.is_discrete and np.median(steps) >= 1 and np.nanmedian(values) > 1e6
    return bool(leading or again or ticks or (len(starts) > 1 and np.all(starts == starts[0])))


def is_spectral(time: Column, cases: Ints) -> bool:
    """Return whether a column is a coordinate that all cases share, and not a clock."""
    if says(time.name, SPECTRAL, TIME) or not time.is_numeric:
        return time.is_numeric and says(time.name, SPECTRAL)
    if (values := _trial_values(time)) is None or spectral_axis(time.name)[1]:
        return values is not None
    steps = steps_within(values, cases := cases[: len(values)])
    starts = values[first_rows_of(cases)]
    # A clock starts near zero, or at another time in each recording. An axis starts elsewhere.
    is_shared = (
        len(starts) > 1
        and np.ptp(starts) <= np.median(steps)
        and 5 * np.median(steps) < abs(starts[0]) < 1e6
    )
    # A logger's milliseconds may be in the range of wavelengths, but run on from case to case.
    is_light = (
        100 <= np.nanmin(values) <= np.nanmax(values) <= 30_000
        and np.mean(starts >= np.nanmedian(values)) < 0.25
    )
    return bool(np.mean(steps < 0) > 0.5 or is_shared or is_light)


def measured(columns: Sequence[Column]) -> list[Column]:
    """Return the numeric columns that are not named as ids, labels or counters are."""
    return [
        column
        for column in columns
        if column.is_numeric
        and not (names_a_clock(column.name) or says(column.name, LABEL[:1]))
        and not (column.is_discrete and is_metadata(column.name) and not says(column.name, TIME))
    ]


def _is_channel(column: Column, key: Key, time: Column | None) -> bool:
    """Return whether a column changes within a case, and is no counter or second clock."""
    if (top := _trial_values(column)) is None:
        return True  # Its bad cell is named when it is read.
    cases = key.cases[:_TRIAL_ROWS]
    if not len(odd_rows(top, ~np.isnan(top), cases)[0]):
        values = column.numbers() if len(top) < len(key.cases) else top
        return bool(len(odd_rows(values, ~np.isnan(values), key.cases)[0]))
    steps = steps_within(top, cases)
    if len(steps) > 20 and np.all(steps == 1) and np.nanmin(top) <= 1:
        return False
    if np.mean(steps < 0) > 0.02 or not mentions(column.name, TIME):
        return True
    # A clock's other hands only move on, or follow from the time.
    if (ticks := _trial_values(time) if time else None) is None or (
        says(column.name, TIME) and column.is_discrete
    ):
        return not says(column.name, TIME)
    pace, known = steps_within(ticks, cases), ~np.isnan(steps)
    return not is_regular(steps[known & (pace != 0)] / pace[known & (pace != 0)])
