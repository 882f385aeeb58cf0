"""The roles of a table with a case in each row."""

import re

import numpy as np

from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.spectra import within
from automl_ts.data.tables.blocks import Block
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import combined, count
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import holds_dates
from automl_ts.data.tables.vocabulary import (
    CHANNEL,
    GROUP,
    ID,
    LABEL,
    ROW_NUMBER,
    is_metadata,
    ranked,
    says,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

# Beside the main block, numbered columns are more signal if there are this many.
_SECOND_BLOCK = 8
_AXIS_OF_SENSOR = re.compile(r"(.*[\W_]|a|g|acc|gyro?|mag)?[xyz]", re.IGNORECASE)


def as_wide(table: Table, free: Table, block: Block | None, options: Options) -> Roles:
    """The signal is a block of like columns, and the id is among the others."""
    named = [
        table.find(part)
        for name in (options.label, options.id, options.group)
        for part in table.parts(name)
    ]
    chosen = _chosen(table, block, options)
    signal = [column for column in chosen if column.is_numeric or not column.sample]
    stacked = [column for column in chosen if column not in set(signal)]
    signal = signal or _signal(free.without(named), block, options)
    if not signal:
        found = listed(column.name for column in table.columns)
        raise UserError(
            f"No column holds a signal: {found}. Name the ones that do with --channels."
        )
    rest = free.without([*signal, *(block.columns if block else []), table.find(options.label)])
    key = table.select(options.id) or id_column(rest)
    channel = next(
        (c for c in stacked or rest.columns if _names_channels(c, key, bool(stacked))), None
    )
    if stacked and channel is None:
        signal = chosen
    return Roles(
        "wide",
        id=",".join(column.name for column in key) or None,
        signal=tuple(column.name for column in signal),
        channel=channel.name if channel else None,
        ignored=tuple(c.name for c in block.columns if c not in set(signal))
        if block and chosen
        else (),
    )


def _chosen(table: Table, block: Block | None, options: Options) -> list[Column]:
    if not (options.ranges and block):
        return table.select(options.channels)
    kept = within(block.axis, options.ranges)
    inside = [
        c for own in block.channels.values() for c, keep in zip(own, kept, strict=True) if keep
    ]
    return list(dict.fromkeys([*inside, *table.select(options.channel_names)]))


def _signal(table: Table, block: Block | None, options: Options) -> list[Column]:
    if not table.headed:
        return _unnamed_signal(table, options)
    blocks: list[Column] = []
    if block is not None:
        least = min(_SECOND_BLOCK, len(block.axis) / 2)
        more = [c for own in block.others if len(own) >= least for c in own if c.is_numeric]
        blocks = table.without(table.without([*block.columns, *more]).columns).columns
    measured = [c for c in table.without(blocks).columns if c.is_numeric and not _describes_case(c)]
    if block and (block.bare or len(blocks) > len(measured)):
        return blocks
    return table.without(table.without([*blocks, *measured]).columns).columns


def _describes_case(column: Column) -> bool:
    if says(column.name, LABEL[:1]) or (column.is_discrete and is_metadata(column.name)):
        return True
    digits = all(text.strip().isdecimal() for text in column.sample)
    return digits and len(column.cells) > 4 and bool(np.all(np.diff(column.numbers()) == 1))


def _unnamed_signal(table: Table, options: Options) -> list[Column]:
    """Without names, whole numbers at one end of a row of fractions are its label."""
    columns = [column for column in table.columns if column.is_numeric or not column.sample]
    if len(columns) < 3 or len(columns) == options.width or len(columns) < len(table.columns):
        return columns
    if options.used("label", "labels", "names") or table.files is not None:
        return columns
    if options.width is not None or not all(column.is_discrete for column in columns[1:-1]):
        if columns[0].is_discrete:
            return columns[1:]
        if columns[-1].is_discrete:
            return columns[:-1]
    return columns


def id_column(table: Table) -> list[Column]:
    """The column that names the rows, if there is one."""
    free = [column for column in table.columns if column.is_discrete and column.distinct]
    unique = [column for column in free if column.distinct == len(column.cells)]
    named = [column for column in ranked(free, ID) if column in unique or says(column.name, ID[:2])]
    words = [
        c
        for c in free
        if 2 * c.distinct > len(c.cells)
        and c.first_blank() is None
        and not (c.is_numeric or says(c.name, LABEL, GROUP) or holds_dates(c))
    ]
    counts = [column for column in unique if says(column.name, ROW_NUMBER)]
    # Rows that are a case's channels may have only its subject or trial for an id.
    stacked = ranked(free, ID) + ranked(free, GROUP) if ranked(free, CHANNEL) else []
    return [*named, *words, *stacked, *counts, *ranked(unique, GROUP[:1])][:1]


def _names_channels(column: Column, key: list[Column], asked: bool) -> bool:
    """Whether every case has one row for each value of this column, as for each of its sensors."""
    if not key or column in key or not column.is_discrete or column.distinct < 2:
        return False
    axes = all(map(_AXIS_OF_SENSOR.fullmatch, column.encoded[1])) and not is_metadata(column.name)
    if not (asked or axes or says(column.name, CHANNEL)):
        return False
    rows = len(column.cells)
    cases = count(combined(key, rows))
    return asked or count(combined([*key, column], rows)) == rows == cases * column.distinct
