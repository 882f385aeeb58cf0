"""A folder with a file for each recording, read as one long table."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from automl_ts.data.axis import runs_one_way
from automl_ts.data.dataset import Dataset
from automl_ts.data.files import contents, split_name
from automl_ts.data.limits import check_cells, check_shape
from automl_ts.data.options import Options
from automl_ts.data.tables.formats import from_content
from automl_ts.data.tables.keys import time_column
from automl_ts.data.tables.label_table import SUFFIXES, without_suffix
from automl_ts.data.tables.long import read_long
from automl_ts.data.tables.table import Column, Origin, Table, clean
from automl_ts.data.wording import listed
from automl_ts.errors import UserError


def read_folder(folder: Path, options: Options) -> Dataset:
    """The recordings under a folder, in the order of their names, which are their ids."""
    paths = sorted(path for path in folder.rglob("*") if _is_table(path, folder))
    inside = [path for path in paths if split_name(path)[0].lower() == "labels"]
    if options.labels is None and len(inside) == 1:
        options = replace(options, labels=inside[0])
    if isinstance(options.labels, str | os.PathLike):
        inside.append(Path(options.labels))
    skipped = {path.resolve() for path in inside}
    paths = [path for path in paths if path.resolve() not in skipped]
    if not paths:
        raise UserError(f"There is no recording in it: no file ends in {', '.join(SUFFIXES)}.")
    check_shape(len(paths), 1, 1)

    names = [clean(path.relative_to(folder).as_posix()) for path in paths]
    ids = [without_suffix(name) for name in names]
    ids = ids if len(set(ids)) == len(ids) else names
    tables, rows = [], 0
    for path, name in zip(paths, names, strict=True):
        try:
            tables.append(from_content(contents(path), options.learnt))
        except UserError as error:
            raise UserError(f"In {name}: {error}") from error
        rows += len(tables[-1])
        check_cells(rows, len(tables[-1].columns))

    table = _stacked(tables, names)
    time = _time(table, tables[0], options)
    origin = table.columns[0].origin
    owners = np.repeat(np.arange(len(tables)), [len(part) for part in tables])
    key = Column("file", pa.array(ids).take(owners), origin)
    if options.labels is None and all("/" in name for name in names):
        parents = pa.array([name.partition("/")[0] for name in names]).take(owners)
        table = replace(table, columns=[*table.columns, Column("folder", parents, origin)])
    dataset = read_long(table, [key], time, options)
    if dataset.roles.layout == "stream":
        return dataset
    return replace(dataset, roles=replace(dataset.roles, layout="folder"))


def _is_table(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "~$", "__")) for part in path.relative_to(folder).parts)
    stem, suffix = split_name(path)
    return not hidden and suffix in SUFFIXES and stem.lower() != "readme" and path.is_file()


def _time(table: Table, first_file: Table, options: Options) -> Column | None:
    if options.time is not None:
        return table.named(options.time)
    if options.learnt and options.learnt.layout in ("long", "folder") and not options.learnt.time:
        return None
    if table.headed:
        return time_column(table.without(table.select(options.ignore)), options)
    column = first_file.columns[0]
    ordered = len(table.columns) > 1 and (not column.is_numeric or runs_one_way(column.numbers()))
    return table.columns[0] if ordered else None


def _stacked(tables: list[Table], names: list[str]) -> Table:
    """The files' rows, with their columns matched by name."""
    wanted = [column.name for column in tables[0].columns]
    if len(set(wanted)) < len(wanted):
        raise UserError(f"In {names[0]}, two of the columns {listed(wanted)} have the same name.")
    for table, name in zip(tables, names, strict=True):
        if len(table.columns) != len(wanted) or not all(map(table.find, wanted)):
            raise UserError(
                f"{name} has the columns {listed(column.name for column in table.columns)}, but "
                f"{names[0]} has {listed(wanted)}. Each file must be one recording with the same "
                "columns; pass a label table with --labels."
            )
    origins = [table.columns[0].origin for table in tables]
    owners = np.repeat(np.arange(len(tables), dtype=np.int32), [len(table) for table in tables])
    marks = {origin.decimal for origin in origins} - {None}
    origin = Origin(
        np.concatenate([origin.rows for origin in origins]),
        pa.DictionaryArray.from_arrays(owners, names),
        marks.pop() if len(marks) == 1 else None,
    )
    columns = [
        Column(name, _joined([t.named(name).cells for t in tables]), origin) for name in wanted
    ]
    return Table(columns, tables[0].headed)


def _joined(parts: list[Any]) -> Any:
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
    return pa.chunked_array(chunks)
