"""The wide layout: a case in each row, or in a row for each of its channels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.dataset import Dataset
from automl_ts.data.extract.cases import Cases
from automl_ts.data.extract.long import channel_levels, files_of, long_cases
from automl_ts.data.limits import check_shape
from automl_ts.data.roles import Roles
from automl_ts.data.series import from_array
from automl_ts.data.tables.blocks import find_block
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import case_names, combined, row_numbers
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.vocabulary import name_key

# Columns are turned into rows this many at a time, which keeps the copying within the cache.
_BATCH = 32


def matching_columns(table: Table, names: Sequence[str]) -> list[Column | None]:
    """The column of each name. A name that recurs stands for the next column that bears it."""
    unused = defaultdict(list)
    for column in reversed(table.columns):
        unused[name_key(column.name)].append(column)
    return [unused[key].pop() if unused[key] else None for key in map(name_key, names)]


def signal_columns(table: Table, roles: Roles) -> list[Column]:
    """The columns of the signal that the table has."""
    return [column for column in matching_columns(table, roles.signal) if column]


def wide_cases(table: Table, roles: Roles) -> Cases:
    """A case for each row, unless its channels have a row each."""
    check_shape(len(table), 1, len(roles.signal))
    rest = table.without(signal_columns(table, roles))
    if roles.channel is not None:
        return long_cases(rest, replace(roles, signal=()))
    rows = np.arange(len(table))
    ids = (rows + 1).astype(f"U{len(str(len(table)))}")
    if key := table.select(roles.id):
        for column in key:
            column.require_filled("id")
        ids = key[0].texts() if len(key) == 1 else case_names(key, rows)
    elif table.files is not None:
        ids, places = table.files.texts(), row_numbers(combined([table.files], len(table)))
        if places.any():
            ids = np.char.add(np.char.add(ids, "/"), (places + 1).astype(int).astype(str))
    return Cases(ids, Table(rest.columns), paths=files_of(table, rows))


def wide_values(table: Table, cases: Cases, roles: Roles, axis: Floats | None) -> Dataset:
    """The values of the signal's columns, on the `axis` that a model or else their names give."""
    signal = signal_columns(table, roles)
    block = find_block(signal) if table.headed else None
    if block is not None and len(block.columns) < len(signal):
        block = None
    if block is not None:
        known = axis is not None and len(axis) == len(block.axis)
        block = replace(block, axis=np.asarray(axis)) if known else block.parted()
    columns = block.columns if block else signal
    # np.empty asks for huge pages, which can take a virtual machine longer than the parsing.
    values = np.frombuffer(bytearray(8 * len(table) * len(columns))).reshape(len(table), -1)
    for start in range(0, len(columns), _BATCH):
        batch = [column.numbers() for column in columns[start : start + _BATCH]]
        values[:, start : start + _BATCH] = np.array(batch).T
    empty = np.isnan(values).all(axis=1)
    if empty.any() and not signal[0].origin.python:
        raise signal[0].error(int(empty.argmax()), "this row has no values. Remove it.")

    names = tuple(block.channels) if block and len(block.channels) > 1 else ()
    series = values.reshape(len(table), len(names) or 1, -1)
    if roles.channel is not None and cases.owners is not None:
        column = table.named(roles.channel)
        slots, names = channel_levels(column, cases, names)
        if len(slots) > slots.max() + 1:
            again = np.setdiff1d(np.arange(len(slots)), np.unique(slots, return_index=True)[1])
            raise column.error(again[0], "its case has this channel twice. Give each its own id.")
        series = series[np.argsort(slots)].reshape(len(cases), len(names), -1)
    # Without a header, new files are matched by position.
    roles = roles if table.headed else replace(roles, signal=())
    dataset = replace(from_array(series), ids=cases.ids, roles=roles)
    dataset = replace(dataset, channels=names or dataset.channels)
    if block is None:
        return dataset
    hints = [column.name for column in table.without(signal).columns if not column.is_numeric]
    name, unit, spectral = block.measures(hints[:1])
    roles = replace(roles, spectral=spectral)
    return replace(dataset, axis=block.axis, axis_name=name, axis_unit=unit, roles=roles)
