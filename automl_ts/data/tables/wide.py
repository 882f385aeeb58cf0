"""The wide layout: a case in each row, with metadata beside the signal."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from automl_ts.data.dataset import Dataset
from automl_ts.data.limits import check_shape
from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.series import from_array
from automl_ts.data.tables.metadata import annotate, reserved
from automl_ts.data.tables.numbered import find_numbered
from automl_ts.data.tables.table import Column, Table
from automl_ts.data.tables.times import holds_dates
from automl_ts.data.tables.vocabulary import (
    GROUP,
    ID,
    LABEL,
    ROW_NUMBER,
    is_metadata,
    name_key,
    ranked,
    says,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

# Columns are turned into rows this many at a time, which keeps the copying within the cache.
_BLOCK = 32


def read_wide(table: Table, options: Options) -> Dataset:
    """The cases of a table in which each row is one."""
    free = table.without(reserved(table, options))
    signal = (
        table.select(options.channels) or _learnt_signal(free, options) or _signal(free, options)
    )
    if not signal:
        found = listed(column.name for column in table.columns)
        raise UserError(
            f"No column holds a signal: {found}. Name the ones that do with --channels."
        )
    dataset = _values(signal, len(table), table.headed)
    rest = table.without(signal)
    identity = _id_column(rest, options)
    if identity:
        identity.require_filled("id")
        dataset = replace(dataset, ids=identity.texts())
    names = tuple(column.name for column in signal) if table.headed else ()
    roles = Roles("wide", id=identity.name if identity else None, signal=names)
    return annotate(replace(dataset, roles=roles), rest, options)


def _values(signal: list[Column], cases: int, headed: bool) -> Dataset:
    check_shape(cases, 1, len(signal))
    numbered = find_numbered(signal) if headed else None
    if numbered is not None and len(numbered.columns) < len(signal):
        numbered = None
    columns = numbered.columns if numbered else signal
    # np.empty asks for huge pages, which can take a virtual machine longer than the parsing.
    values = np.frombuffer(bytearray(8 * cases * len(columns))).reshape(cases, -1)
    for start in range(0, len(columns), _BLOCK):
        block = [column.numbers() for column in columns[start : start + _BLOCK]]
        values[:, start : start + _BLOCK] = np.array(block).T
    empty = np.isnan(values).all(axis=1)
    if empty.any() and not signal[0].origin.python:
        raise signal[0].error(int(empty.argmax()), "this row has no values. Remove it.")
    channels = len(numbered.channels) if numbered else 1
    dataset = from_array(values.reshape(cases, channels, -1))
    if numbered is None:
        return dataset
    names = tuple(numbered.channels) if channels > 1 else dataset.channels
    return replace(dataset, channels=names, axis=numbered.axis, axis_name=numbered.axis_name)


def _signal(table: Table, options: Options) -> list[Column]:
    if not table.headed:
        return _unnamed_signal(table, options)
    numbered = find_numbered(table.columns)
    others = table.without(numbered.columns if numbered else [])
    measured = [c for c in others.columns if c.is_numeric and not _describes_case(c)]
    if numbered and (numbered.bare or len(numbered.columns) > len(measured)):
        return numbered.columns
    return table.without(others.without(measured).columns).columns


def _describes_case(column: Column) -> bool:
    if says(column.name, LABEL[:1]) or (column.is_discrete and is_metadata(column.name)):
        return True
    return len(column.cells) > 4 and bool(np.all(np.diff(column.numbers()) == 1))


def _unnamed_signal(table: Table, options: Options) -> list[Column]:
    """Without names, whole numbers at one end of a row of fractions are its label."""
    columns = [column for column in table.columns if column.is_numeric or not column.sample]
    if len(columns) < 3 or len(columns) == options.width or len(columns) < len(table.columns):
        return columns
    if options.label is not None or options.labels is not None:
        return columns
    if options.width is not None or not all(column.is_discrete for column in columns[1:-1]):
        if options.learnt and options.learnt.label == columns[-1].name:
            return columns[:-1]
        if columns[0].is_discrete:
            return columns[1:]
        if columns[-1].is_discrete:
            return columns[:-1]
    return columns


def _learnt_signal(table: Table, options: Options) -> list[Column]:
    """The training data's columns, in its order. Empty leaves it to the schema to match axes."""
    learnt = options.learnt
    if not (learnt and learnt.layout == "wide" and learnt.signal and table.headed):
        return []
    unused = defaultdict(list)
    for column in reversed(table.columns):
        unused[name_key(column.name)].append(column)
    matches = [unused[key].pop() if unused[key] else None for key in map(name_key, learnt.signal)]
    found = [column for column in matches if column]
    numbered = find_numbered(table.columns)
    if options.width is None and numbered and matches[: len(found)] == found and len(found) > 2:
        # Cases may be shorter or longer than any in training.
        return list(dict.fromkeys([*found, *numbered.columns]))
    if len(found) == len(matches):
        return found
    if numbered and (numbered.bare or numbered.axis_name != "position"):
        return []
    missing = [name for name, column in zip(learnt.signal, matches, strict=True) if not column]
    raise UserError(f"The model needs the columns {listed(missing)}, which are not there.")


def _id_column(table: Table, options: Options) -> Column | None:
    if options.id is not None:
        return table.named(options.id)
    if options.learnt and (column := table.find(options.learnt.id)):
        return column if column.first_blank() is None else None
    label = options.learnt.label if options.learnt else options.label
    free = table.without([table.find(label), *table.select(options.ignore)]).columns
    free = [column for column in free if column.distinct and column.is_discrete]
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
    return next(iter([*named, *words, *counts]), None)
