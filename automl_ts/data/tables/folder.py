"""The tables in a folder's files, stacked as one."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from automl_ts.data.folders import ids_of, left_out
from automl_ts.data.roles import FILE
from automl_ts.data.tables.column import CellPlaces, Column
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.vocabulary import name_key
from automl_ts.data.wording import Loss, counted, listed, option
from automl_ts.errors import UserError

# Where each file has its cases in columns, these hold their names and their values.
COLUMN, VALUE = "column", "value"
SENSOR = "sensor"
_SENSOR = re.compile(
    r"[_ -]?(?<![a-z])(acc(?:el(?:erometer)?)?|gyr(?:o(?:scope)?)?|mag(?:netometer)?)(?![a-z])",
    re.IGNORECASE,
)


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
    matched = [_matched(table, tables[model]) for table in parts]
    if odd := [name for name, own in zip(names, matched, strict=True) if not own]:
        raise _unlike(odd, tables, model)

    origins = [table.columns[0].origin for table in parts]
    owners = np.repeat(np.arange(len(parts), dtype=np.int32), [len(table) for table in parts])
    marks = {origin.decimal for origin in origins} - {None}
    origin = CellPlaces(
        np.concatenate([origin.rows for origin in origins]),
        pa.DictionaryArray.from_arrays(owners, names),
        marks.pop() if len(marks) == 1 else None,
    )
    columns = [
        Column(name, _joined([own[place].cells for own in matched]), origin)
        for place, name in enumerate(wanted)
    ]
    ids, sensors = _by_sensor(ids_of(names))
    files = Column(FILE, pa.DictionaryArray.from_arrays(owners, ids), origin)
    if sensors:
        columns.append(Column(SENSOR, pa.DictionaryArray.from_arrays(owners, sensors), origin))
    notes = (*left_out(strays, "unlike the recordings"), *_notes(tables))
    return Table(columns, tables[model].headed, notes=notes, files=files)


def _by_sensor(ids: list[str]) -> tuple[list[str], list[str]]:
    """The recordings' ids and each file's sensor, where every recording has a file per sensor."""
    matches = [match for name in ids if (match := _SENSOR.search(name))]
    sensors = [match[1].lower() for match in matches]
    rest = [(m.string[: m.start()] + m.string[m.end() :]).strip("/_- ") or "1" for m in matches]
    whole = len(matches) == len(ids) == len(set(rest)) * len(set(sensors)) > len(set(rest))
    return (rest, sensors) if whole else (ids, [])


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


def _matched(table: Table, model: Table) -> list[Column]:
    """A table's columns in the model's order, or none if they are not the same."""
    if len(table.columns) != len(model.columns):
        return []
    if _heading(table) == _heading(model):
        return [table.named(column.name) for column in model.columns]
    return [] if table.headed and model.headed else table.columns


def _unlike(odd: list[str], tables: Mapping[str, Table], model: str) -> UserError:
    letters = zip(*(name.rpartition("/")[2] for name in odd), strict=False)
    shared = "".join(same[0] for same in takewhile(lambda own: len(set(own)) == 1, letters))
    common = f"*{shared}*"
    exact = filter(lambda name: fnmatchcase(name, common), tables)
    patterns = common if list(exact) == odd else ",".join(f"*{name}" for name in odd[:20])
    others = f" (like {counted(len(odd) - 1, 'other file')})" if odd[1:] else ""
    theirs, ours = ([column.name for column in tables[name].columns] for name in (odd[0], model))
    return UserError(
        f"{odd[0]} has the columns {listed(theirs)}{others}, but {model} has {listed(ours)}. Give "
        f"every recording the same columns, or leave it out with {option('ignore', patterns)}. If "
        "it holds the labels, pass it with --labels."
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
