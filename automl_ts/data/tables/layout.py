"""Whether a table's cases are its rows, its columns, or runs of its rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from automl_ts.data.axis import runs_one_way
from automl_ts.data.dataset import Dataset, Roles
from automl_ts.data.options import Options
from automl_ts.data.tables.keys import case_key, combined, time_column
from automl_ts.data.tables.long import read_long
from automl_ts.data.tables.numbered import Numbered, find_numbered
from automl_ts.data.tables.numerals import parse
from automl_ts.data.tables.table import Column, Table
from automl_ts.data.tables.transposed import read_transposed
from automl_ts.data.tables.vocabulary import ID, LABEL, ROW_NUMBER, SPECTRAL, says
from automl_ts.data.tables.wide import read_wide
from automl_ts.errors import UserError


def read_table(table: Table, options: Options, name: str) -> Dataset:
    """The cases in a table. If it is a single recording, `name` is its id."""
    dataset = _cases(table, options, name)
    notes = list(table.notes)
    if dataset.roles.layout != "transposed":
        notes += [f"Skipped row {number}, a second header row." for number, _ in table.subheads]
    return replace(dataset, notes=(*notes, *dataset.notes))


def _cases(table: Table, options: Options, name: str) -> Dataset:
    learnt = options.learnt
    if learnt and learnt.layout in ("long", "folder") and any(map(table.find, learnt.signal)):
        return _recordings(table, learnt, options, name)
    if learnt and learnt.layout == "wide" and any(map(table.find, learnt.signal)):
        return read_wide(table, options)

    numbered = find_numbered(table.columns) if table.headed else None
    others = table.without([*table.select(options.ignore), *(numbered.columns if numbered else [])])
    time = table.named(options.time) if options.time is not None else time_column(others, options)
    key = table.select(options.id) or case_key(others, time, options)
    rows = len(table) / (combined(key).max() + 1) if key else 1.0
    if time is None:
        if axis := _unnamed_axis(table, numbered, options):
            return read_transposed(table, axis, options)
        # Only many rows to an id, and few columns, tell recordings from replicates.
        named = bool(key) and (options.id is not None or says(key[0].name, ID))
        if named and rows > max(len(table.columns), 12) and not (numbered and numbered.bare):
            return read_long(table, key, None, options)
    elif key and (options.time is not None or (rows >= 3 and not _is_spectrum(numbered, rows))):
        return read_long(table, key, time, options)
    elif _is_transposed(table, time, numbered, options):
        return read_transposed(table, time, options)
    elif options.time is not None or (
        not numbered and len(table.columns) < min(16, len(table) / 4)
    ):
        raise UserError(
            f"{time.name!r} looks like the time of a long table, but no column tells its "
            f"recordings apart. Name one with --id, or pass --ignore {time.name!r} if each row "
            "is a case."
        )
    return read_wide(table, options)


def _is_transposed(table: Table, time: Column, numbered: Numbered | None, options: Options) -> bool:
    """Whether nothing but numbers stands beside a leading column of times or wavelengths."""
    beside = table.without([time, *table.select(options.ignore)]).columns
    if table.find(options.label) or any(
        column.sample and (not column.is_numeric or says(column.name, LABEL)) for column in beside
    ):
        return False
    if options.time is not None:
        return True
    if not all(
        says(column.name, ROW_NUMBER) for column in table.columns[: table.columns.index(time)]
    ):
        return False
    return (
        says(time.name, SPECTRAL)
        or numbered is None
        or len(table) > len(beside)
        or bool(table.subheads)
    )


def _is_spectrum(numbered: Numbered | None, rows: float) -> bool:
    """Whether numbered columns are the points of a curve, rather than sensors 1, 2, 3."""
    if numbered is None:
        return False
    return numbered.axis_name != "position" or len(numbered.axis) > max(2 * rows, 32)


def _recordings(table: Table, learnt: Roles, options: Options, name: str) -> Dataset:
    """New recordings for a model. A file without the id column holds just one."""
    others = table.without([table.find(channel) for channel in learnt.signal])
    time = None if learnt.time is None else time_column(others, options)
    if learnt.time is not None and time is None:
        raise UserError(f"The model needs the time column {learnt.time!r}.")
    key = case_key(others, time, options)
    if not key:
        key = [Column("file", pa.repeat(name, len(table)), table.columns[0].origin)]
    return read_long(table, key, time, options)


def _unnamed_axis(table: Table, numbered: Numbered | None, options: Options) -> Column | None:
    """The first column, if it has no telling name but runs like wavelengths down the rows."""
    first = table.columns[0]
    if table.headed and not says(first.name, ROW_NUMBER):
        return None
    if table.find(options.label) or (
        numbered and numbered.axis_name != "position" and numbered.bare
    ):
        return None
    numbers = [number for text in first.sample if (number := parse(text, first.origin.decimal))]
    if len(numbers) < 8 or not runs_one_way(numbers) or np.min(numbers) < 100:
        return None
    rest = table.columns[1:]
    return first if rest and all(column.is_numeric for column in rest[:50]) else None
