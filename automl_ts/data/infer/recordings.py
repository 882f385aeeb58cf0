"""The roles of a table with a row for each point: whole recordings, or a stream."""

from collections.abc import Sequence

import numpy as np

from automl_ts.data.extract.cases import task_of
from automl_ts.data.infer.channels import find_channels, measured, rows_follow_on
from automl_ts.data.infer.evidence import Evidence, Reading
from automl_ts.data.infer.keys import Key, is_label_like
from automl_ts.data.infer.structure import find_structure
from automl_ts.data.infer.times import is_spectral
from automl_ts.data.options import Options
from automl_ts.data.roles import FILE, Roles
from automl_ts.data.tables.blocks import Block
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import changes, grouping, varying_cases
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import holds_dates
from automl_ts.data.tables.vocabulary import CHANNEL, ID, LABEL, best, is_metadata, ranked, says

# A table with more columns than this may as well have a case in each row.
_FEW_COLUMNS = 12
# Sensors are seldom numbered beyond this, unless their names say that they are sensors.
_MANY_COLUMNS = 32


def as_recordings(
    table: Table, free: Table, block: Block | None, options: Options
) -> Reading | None:
    """The rows follow each other in time, with a column for each channel."""
    forced = options.layout is not None or options.time is not None
    if not forced and _has_cases_in_rows(table, block):
        return None
    chosen = [] if options.ranges else table.select(options.channels)
    others = free.without([*(block.columns if block else []), *chosen]).columns
    label = table.find(options.label) or _named_label(others, options)
    others = [column for column in others if column is not label]
    key, time, channel = find_structure(table, others, chosen, label, options)
    others = [c for c in others if c not in (*key.columns, time, channel)]

    if label is None and not options.used("label", "labels", "names") and not options.has_targets:
        label = _unnamed_label(table, others, key)
    spectral = time is not None and is_spectral(time, key.cases)
    is_stream = options.layout == "stream" or (
        options.layout is None and not spectral and _changes_in_bouts(label, key, options)
    )
    evidence = Evidence.CERTAIN
    if not forced and table.files is None:
        evidence = _evidence(free, block, key, time, label if is_stream else None)
    if evidence is Evidence.AGAINST:
        return None
    signal = find_channels(
        table, free.without([*key.columns, time, channel, label]), key, time, spectral, options
    )
    roles = Roles(
        "stream" if is_stream else "long" if table.files is None else "folder",
        label=label.name if is_stream and label else None,
        id=",".join(column.name for column in key.columns) or FILE,
        time=time.name if time else None,
        signal=tuple(column.name for column in signal),
        spectral=spectral and not is_stream,
        channel=channel.name if channel else None,
    )
    return Reading(roles, evidence)


def _has_cases_in_rows(table: Table, block: Block | None) -> bool:
    if table.files is None:
        return bool(block and block.is_axis) or (not table.headed and len(table.columns) > 64)
    one_row_each = len(table) == table.files.distinct
    return one_row_each or bool(block and block.is_axis and len(block.axis) >= 16)


def _named_label(columns: Sequence[Column], options: Options) -> Column | None:
    if options.used("label", "labels") or "{label}" in (options.names or ""):
        return None
    named = [c for c in columns if c.is_discrete or says(c.name, LABEL[:1])]
    named = best([c for c in ranked(named, LABEL) if c.distinct > 1], LABEL)
    # Of several, the one that changes least is likeliest to be that of whole recordings.
    return min(named, key=lambda c: np.count_nonzero(changes(c.meanings)), default=None)


def _unnamed_label(table: Table, columns: Sequence[Column], key: Key) -> Column | None:
    """The one column that could label a log's rows, if nothing could label whole recordings."""
    paths = table.files.encoded[1] if table.files else []
    if len({path.rpartition("/")[0] for path in paths}) > 1:
        return None
    like = [column for column in columns if is_label_like(column)]
    if any(not varying_cases(column, key.cases) for column in like):
        return None
    ends = (table.columns[0], table.columns[-1])
    like = [c for c in like if not c.is_numeric] or [c for c in like if c in ends]
    return like[0] if len(like) == 1 else None


def _changes_in_bouts(label: Column | None, key: Key, options: Options) -> bool:
    """Whether a label changes within recordings as a stream's does, and not by a slip."""
    if label is None or not (varying := varying_cases(label, key.cases)):
        return False
    if (options.task or task_of(label)) == "regression":
        return 4 * varying > len(key)
    order = grouping(key.cases)
    starts = np.flatnonzero(changes(label.meanings[order]) | changes(key.cases[order]))
    bouts = np.diff(starts, append=len(key.cases))
    slips = bouts.min() <= 2 and len(bouts) <= len(key) + 2 * varying and len(key) > 1
    return bool(bouts.mean() >= 4 and 10 * varying > len(key) and not slips)


def _evidence(
    free: Table, block: Block | None, key: Key, time: Column | None, row_label: Column | None
) -> Evidence:
    """Whether a single table's rows are points in time, rather than cases."""
    sensors = block is None or says(block.prefix, CHANNEL)
    many = len(block.axis) if block and not sensors and len(block.axis) > _MANY_COLUMNS else 0
    if key.rows_each < 3 or many > 2 * key.rows_each or (many and len(key) == 1):
        return Evidence.AGAINST
    if time is None:
        return (
            Evidence.AGAINST
            if many or (block and block.bare)
            else _untimed(free, sensors, key, row_label)
        )
    if key.columns:
        return Evidence.CERTAIN
    named = holds_dates(time) or is_metadata(time.name)
    if row_label is not None:
        return Evidence.settled(named or rows_follow_on(free, key, row_label))
    if not named or block or len(free.columns) >= min(16, len(free) / 4):
        return Evidence.AGAINST
    # One recording, unless a label that changes from row to row makes each a dated case.
    labels = [c for c in ranked(free.columns, LABEL) if c.distinct > 1]
    return Evidence.AGAINST if labels else Evidence.CERTAIN


def _untimed(free: Table, sensors: bool, key: Key, row_label: Column | None) -> Evidence:
    if any(says(c.name, ID) or not is_metadata(c.name) for c in key.columns):
        # Only many rows to an id, and few columns, tell recordings from replicates.
        many_rows = key.rows_each > max(len(free.columns), _FEW_COLUMNS)
        if not many_rows or any(says(column.name, ID) for column in key.columns):
            return Evidence.settled(many_rows)
    bouts = len(key) if row_label is None else int(np.count_nonzero(changes(row_label.meanings)))
    own_names = any(not column.is_numeric and not column.is_steady for column in free.columns[:99])
    if own_names or len(free.columns) > 2 * _MANY_COLUMNS or not 1 < bouts <= len(free) / 10:
        return Evidence.AGAINST
    follow = rows_follow_on(free, key, row_label)
    recur = row_label is not None and len(key) == 1 and bouts >= 2 * row_label.distinct
    narrow = sensors and len(measured(free.columns)) <= _FEW_COLUMNS
    if sum((follow, recur, narrow)) >= 2:
        return Evidence.CERTAIN
    return Evidence.POSSIBLE if follow else Evidence.AGAINST
