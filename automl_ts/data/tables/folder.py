"""The tables in a folder's files, stacked as one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from automl_ts.data.folders import ids_of, left_out
from automl_ts.data.roles import FILE
from automl_ts.data.tables.column import Column, Origin
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.vocabulary import name_key
from automl_ts.data.wording import Loss, counted, listed
from automl_ts.errors import UserError

# Where each file has its cases in columns, these hold their names and their values.
COLUMN, VALUE = "column", "value"


def stacked(tables: Mapping[str, Table], *, transposed: bool) -> Table:
    """The rows of tables that are keyed by their paths, with their columns matched by name."""
    tables, strays = _without_strays(tables)
    if transposed or _have_own_names(list(tables.values())):
        tables = {name: _melted(table) for name, table in tables.items()}
    names, parts = list(tables), list(tables.values())
    usual = Counter(map(_heading, parts)).most_common(1)[0][0]
    model = next(name for name in names if _heading(tables[name]) == usual)
    wanted = [column.name for column in tables[model].columns]
    if len(set(wanted)) < len(wanted):
        raise UserError(f"In {model}, two of the columns {listed(wanted)} have the same name.")
    matched = [_matched(tables[name], name, tables[model], model) for name in names]

    origins = [table.columns[0].origin for table in parts]
    owners = np.repeat(np.arange(len(parts), dtype=np.int32), [len(table) for table in parts])
    marks = {origin.decimal for origin in origins} - {None}
    origin = Origin(
        np.concatenate([origin.rows for origin in origins]),
        pa.DictionaryArray.from_arrays(owners, names),
        marks.pop() if len(marks) == 1 else None,
    )
    columns = [
        Column(name, _joined([own[place].cells for own in matched]), origin)
        for place, name in enumerate(wanted)
    ]
    files = Column(FILE, pa.DictionaryArray.from_arrays(owners, ids_of(names)), origin)
    notes = (*left_out(strays, "unlike the recordings"), *_notes(tables))
    return Table(columns, tables[model].headed, notes=notes, files=files)


def _heading(table: Table) -> frozenset[str]:
    return frozenset(name_key(column.name) for column in table.columns)


def _without_strays(tables: Mapping[str, Table]) -> tuple[dict[str, Table], list[str]]:
    """Set aside notes and lists that lie among the recordings, and could not be taken for one."""

    def kind(name: str) -> tuple[str, bool]:
        return PurePosixPath(name).suffix.lower(), "/" in name

    data = [name for name, table in tables.items() if table.holds_numbers] or list(tables)
    usual = Counter(_heading(tables[name]) for name in data).most_common(1)[0][0]
    kinds = {kind(name) for name in data if _heading(tables[name]) == usual}
    nested = all(within for _, within in kinds)
    doubtful = tables.keys() - {name for name in data if "/" in name or not nested}
    strays = {name for name in doubtful if kind(name) not in kinds}
    return {name: table for name, table in tables.items() if name not in strays}, sorted(strays)


def _have_own_names(tables: list[Table]) -> bool:
    """Whether the files share an axis, but name their other columns after their samples."""
    if len(tables) < 2 or not all(table.headed and len(table.columns) > 1 for table in tables):
        return False
    files = Counter(name for table in tables for name in {c.name for c in table.columns[1:]})
    shared_axis = len({name_key(table.columns[0].name) for table in tables}) == 1
    return shared_axis and 2 * max(files.values()) <= len(tables)


def _melted(table: Table) -> Table:
    """A file with a case in each column, as a row for each point."""
    axis, *cases = table.columns
    rows = np.tile(np.arange(len(table)), len(cases))
    axis = axis.take(rows)
    columns = [axis, Column(VALUE, _joined([case.cells for case in cases]), axis.origin)]
    if len(cases) > 1:
        names = pa.array(np.repeat([case.name for case in cases], len(table)))
        columns.append(Column(COLUMN, names, axis.origin))
    return replace(table, columns=columns, headed=True)


def _matched(table: Table, name: str, model: Table, model_name: str) -> list[Column]:
    if len(table.columns) == len(model.columns):
        if _heading(table) == _heading(model):
            return [table.named(column.name) for column in model.columns]
        if not (table.headed and model.headed):
            return table.columns
    raise UserError(
        f"{name} has the columns {listed(column.name for column in table.columns)}, but "
        f"{model_name} has {listed(column.name for column in model.columns)}. Give every recording "
        "the same columns, or move this file out. If it holds the labels, pass it with --labels."
    )


def _joined(parts: list[Any]) -> Any:
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
    return pa.chunked_array(chunks)


def _notes(tables: Mapping[str, Table]) -> list[str]:
    """What was noted of the files, each thing once."""
    files: dict[str, list[str]] = {}
    for name, table in tables.items():
        for note in (*table.notes, *table.subhead_notes):
            files.setdefault(note, []).append(name)
    notes = [
        type(note)(f"In {names[0] if len(names) == 1 else counted(len(names), 'file')}: {note}")
        for note, names in files.items()
    ]
    if len(notes) > 8:
        notes[8:] = [Loss(f"There are {len(notes) - 8:,} more such notes on other files.")]
    return notes
