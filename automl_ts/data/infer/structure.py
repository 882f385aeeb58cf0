"""What makes a recording in a long table, what orders its rows, and what names their channel."""

from collections.abc import Sequence

from automl_ts.data.infer.channels import measured
from automl_ts.data.infer.keys import (
    Key,
    is_label_like,
    named_key,
    parts_recordings,
    splitters,
    stacking,
    with_blocks,
    with_restarts,
)
from automl_ts.data.infer.times import find_time
from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import key_columns
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.vocabulary import CHANNEL, ID, says


def find_structure(
    table: Table, others: list[Column], chosen: list[Column], label: Column | None, options: Options
) -> tuple[Key, Column | None, Column | None]:
    """The key, the time, and the column of stacked channels.

    Names give a first key. It then gains the columns that tell repeated times apart, and those
    whose changes fall on breaks. `chosen` are the columns in `--channels`, and `others` the rest.
    """
    files = [] if table.files is None else [table.files]
    if options.id is None:
        key = named_key(Key.of(files, len(table)), others, fixed=len(files))
    else:
        given = key_columns(table, Roles(id=options.id, time=options.time))
        key = Key.of(list(dict.fromkeys([*files, *given])), len(table))
    others = [column for column in others if column not in key.columns]
    time = table.named(options.time) if options.time is not None else None
    time = time or find_time(others, key.cases, table.columns[0])
    channel = _named_channel(key, others, chosen)
    others = [column for column in (*others, label) if column and column is not time]

    if time is not None:
        found = splitters(key.plus(channel) if channel else key, time, [*others, *chosen])
        labelled = bool(label or files or options.used("labels", "names") or options.has_targets)
        values = len(measured(table.without([*found, *key.columns, time]).columns))
        asked = next((column for column in found if column in chosen), None)
        channel = channel or asked or stacking(found, key, values, labelled)
        for column in found if options.id is None else []:
            key = key if column is channel else key.plus(column)
    if options.id is None and options.layout != "stream":
        key = _with_breaks(table, key, time, [c for c in others if c is not channel], label)
        if channel is None:
            key = with_blocks(table, with_restarts(table, key, time), time, label)
    return key, time, channel


def _named_channel(key: Key, others: Sequence[Column], chosen: Sequence[Column]) -> Column | None:
    """A column that the user, or its name, says is the channel's, if every case has every one."""
    alone = len(chosen) == 1
    asked = [c for c in chosen if not c.is_numeric or (alone and c.is_discrete and c.is_steady)]
    named = [column for column in others if says(column.name, CHANNEL) and not column.is_numeric]
    whole = (c for c in (*asked, *named) if len(key.plus(c)) == len(key) * c.distinct > len(key))
    return next(whole, None)


def _with_breaks(
    table: Table, key: Key, time: Column | None, columns: Sequence[Column], label: Column | None
) -> Key:
    for column in columns:
        # One bout of each activity is still a stream, unless trials are numbered anew in each.
        trials = any(says(part.name, ID) and part is not table.files for part in key.columns)
        bouts = column is label or (not label and not column.is_numeric and is_label_like(column))
        if (trials or not bouts) and parts_recordings(column, key, time):
            key = key.plus(column)
    return key
