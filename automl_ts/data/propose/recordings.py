"""Proposes the roles of a table with a row for each point, and weighs the evidence for them."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import takewhile

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.data.axis import is_regular
from automl_ts.data.blocks import Block
from automl_ts.data.cases import (
    contradictions,
    odd_rows,
    paired,
)
from automl_ts.data.propose.clocks import TRIAL_ROWS, is_spectral, trial_values
from automl_ts.data.propose.keys import Key, find_structure, is_label_like, measured
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import FILE, Options, Roles, listed_names
from automl_ts.data.table import Column, Table
from automl_ts.data.times import (
    changes,
    date_format_of,
    grouping,
    holds_dates,
    steps_within,
)
from automl_ts.data.vocabulary import (
    CHANNEL,
    ID,
    LABEL,
    TIME,
    is_metadata,
    mentions,
    ranked,
    says,
    tier,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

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
    key, time, channel = find_structure(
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
            trial_values(table.columns[0])
            if time is None and signal[1:] and not signal[0].is_discrete
            else None
        )
        if sweep is not None and signal[0] is table.columns[0] and len(key) > 1:
            steps = np.abs(steps_within(sweep, key.cases[:TRIAL_ROWS]))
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
        if column.is_discrete and (values := trial_values(column)) is not None
        if np.all((steps := steps_within(values, key.cases[:TRIAL_ROWS])) >= 0)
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
        (key.cases if label is None else paired(key.cases, label.meanings))[:TRIAL_ROWS],
        [],
    )
    for values in map(trial_values, measured(table.without([label, *key.columns]).columns)[:12]):
        if values is not None and (known := ~np.isnan(values)).sum() > 10:
            values, owners = values[known] / (np.abs(values[known]).max() or 1), cases[known]
            means = np.bincount(owners, values) / np.maximum(np.bincount(owners), 1)
            spread, steps = np.var(values - means[owners]), steps_within(values, owners)
            # Von Neumann's ratio, halved, is 1 for independent rows.
            ratios += [np.mean(steps**2) / (2 * spread)] if spread > 1e-20 and len(steps) else []
    return bool(ratios and np.median(ratios) < 0.6)


def _is_channel(column: Column, key: Key, time: Column | None) -> bool:
    """Return whether a column changes within a case, and is no counter or second clock."""
    if (top := trial_values(column)) is None:
        return True  # Its bad cell is named when it is read.
    cases = key.cases[:TRIAL_ROWS]
    if not len(odd_rows(top, ~np.isnan(top), cases)[0]):
        values = column.numbers() if len(top) < len(key.cases) else top
        return bool(len(odd_rows(values, ~np.isnan(values), key.cases)[0]))
    steps = steps_within(top, cases)
    if len(steps) > 20 and np.all(steps == 1) and np.nanmin(top) <= 1:
        return False
    if np.mean(steps < 0) > 0.02 or not mentions(column.name, TIME):
        return True
    # A clock's other hands only move on, or follow from the time.
    if (ticks := trial_values(time) if time else None) is None or (
        says(column.name, TIME) and column.is_discrete
    ):
        return not says(column.name, TIME)
    pace, known = steps_within(ticks, cases), ~np.isnan(steps)
    return not is_regular(steps[known & (pace != 0)] / pace[known & (pace != 0)])
