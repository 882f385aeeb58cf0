"""Whether a table's cases are its rows, its columns, or runs of its rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from automl_ts.data.axis import runs_one_way
from automl_ts.data.dataset import Dataset
from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.tables.keys import case_key, combined, time_column
from automl_ts.data.tables.long import read_long
from automl_ts.data.tables.numbered import Numbered, find_numbered
from automl_ts.data.tables.numerals import parse
from automl_ts.data.tables.per_case import is_constant
from automl_ts.data.tables.table import Column, Table
from automl_ts.data.tables.transposed import read_transposed
from automl_ts.data.tables.vocabulary import (
    ID,
    LABEL,
    ROW_NUMBER,
    SPECTRAL,
    TIME,
    is_metadata,
    says,
)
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
    if (
        learnt
        and learnt.layout in ("long", "folder", "stream")
        and any(map(table.find, learnt.signal))
    ):
        return _recordings(table, learnt, options, name)
    if learnt and learnt.layout == "wide" and any(map(table.find, learnt.signal)):
        return read_wide(table, options)

    numbered = find_numbered(table.columns) if table.headed else None
    others = table.without([*table.select(options.ignore), *(numbered.columns if numbered else [])])
    time = table.named(options.time) if options.time is not None else time_column(others, options)
    time = time or _restarting(others, numbered, options)
    key = table.select(options.id) or case_key(others, time, options)
    rows = len(table) / (combined(key).max() + 1) if key else 1.0
    if options.layout == "stream":
        key = key or [Column("file", pa.repeat(name, len(table)), table.columns[0].origin)]
        return read_long(table, key, time, options)
    if time is None:
        if axis := _unnamed_axis(table, numbered, options):
            return read_transposed(table, axis, options)
        # Only many rows to an id, and few columns, tell recordings from replicates.
        named = bool(key) and (options.id is not None or says(key[0].name, ID))
        if named and rows > max(len(table.columns), 12) and not (numbered and numbered.bare):
            return read_long(table, key, None, options)
    elif key and (options.time is not None or _is_long(key, time, numbered, rows)):
        return read_long(table, key, time, options)
    elif _is_transposed(table, time, numbered, options):
        return read_transposed(table, time, options)
    elif options.time is not None or (
        not (key or numbered) and len(table.columns) < min(16, len(table) / 4)
    ):
        raise UserError(
            f"{time.name!r} looks like the time of a long table, but no column tells its "
            f"recordings apart. Name one with --id, or pass --ignore {time.name!r} if each row "
            "is a case."
        )
    return read_wide(table, options)


def _restarting(others: Table, numbered: Numbered | None, options: Options) -> Column | None:
    """A time under a name that we do not know: it climbs, and starts again with each id."""
    if (numbered and numbered.bare) or not others.headed or len(others.columns) > 50:
        return None
    for column in others.columns:
        if is_metadata(column.name) or not column.is_numeric:
            continue
        steps = np.diff(column.take(np.arange(min(len(others), 20_000))).numbers())
        if np.any(steps < 0) and np.mean(steps > 0) >= 0.8 and 2 * column.distinct <= len(others):
            return column if case_key(others, column, options) else None
    return None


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


def _is_long(key: list[Column], time: Column, numbered: Numbered | None, rows: float) -> bool:
    """Whether the rows of one id follow each other in time, rather than being replicates."""
    if rows < 3:
        return False
    if numbered is not None:
        # Sensors 1, 2, 3 are few, and are not named after a time or a wavelength.
        many = len(numbered.axis) > max(2 * rows, 32)
        if many or numbered.axis_name != "position" or says(next(iter(numbered.channels)), TIME):
            return False
    top = np.arange(min(len(time.cells), 20_000))
    return not is_constant(time.take(top), combined(key)[top])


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
    named = table.headed and not says(first.name, ROW_NUMBER)
    if named and (is_metadata(first.name) or len(table) <= len(table.columns)):
        return None
    if table.find(options.label) or (
        numbered and numbered.axis_name != "position" and numbered.bare
    ):
        return None
    numbers = [number for text in first.sample if (number := parse(text, first.origin.decimal))]
    if len(numbers) < 8 or not runs_one_way(numbers) or np.min(numbers) < 100:
        return None
    rest = table.columns[1:]
    if named and (any(column.is_discrete for column in rest[:50]) or first.origin.python):
        return None
    return first if rest and all(column.is_numeric for column in rest[:50]) else None
