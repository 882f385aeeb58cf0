"""Parquet and DataFrames as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Array
from automl_ts.data.limits import check_bytes, check_cells
from automl_ts.data.tables.column import CellPlaces, Column, cell_text, clean
from automl_ts.data.tables.table import Table
from automl_ts.errors import UserError


def from_parquet(raw: bytes) -> Table:
    """A Parquet file's columns."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(raw))
        about = file.metadata
        check_cells(about.num_rows, about.num_columns)
        check_bytes(
            sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        )
        table = file.read()
        table.validate(full=True)
        names = table.column_names
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"It cannot be read as Parquet: {error}") from error
    return _typed(names, table.columns, python=False)


def from_frame(frame: Any) -> Table:
    """A DataFrame's columns, after the levels of its index that are more than row numbers."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    # Unnamed levels are those of sktime and of pandas.concat: the case, and then its time.
    unnamed = ["id"] * (len(levels) - 1) + ["time"] if len(levels) > 1 else ["id"]
    if len(levels) > 1 and levels[-1].dtype.kind not in "mMiuf":
        unnamed[-1] = "channel"
    index = [
        (values.name or ("time" if values.dtype.kind in "mM" else name), values)
        for name, values in zip(_numbered(unnamed), levels, strict=True)
        if values.name is not None or values.dtype.kind in "mMO" or len(levels) > 1
    ]
    pairs = [*(pair for pair in index if pair[0] not in frame.columns), *frame.items()]
    names = [
        " ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in pairs
    ]
    return _typed(names, [_arrow(values) for _, values in pairs], python=True)


def _numbered(names: list[str]) -> list[str]:
    """Names made distinct: "id" becomes "level 1 id" and "level 2 id" if it recurs."""
    return [
        f"level {place} {name}" if names.count(name) > 1 else name
        for place, name in enumerate(names, 1)
    ]


def from_arrays(columns: Mapping[str, Array], rows: int) -> Table:
    """A table of facts that a format or a name gives about each case."""
    origin = CellPlaces(np.arange(rows) + 1)
    return Table([Column(name, pa.array(cells), origin) for name, cells in columns.items()])


def _arrow(values: Any) -> Any:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        texts = [
            None if gap else str(cell) for cell, gap in zip(values, values.isna(), strict=True)
        ]
        return pa.array(texts, pa.string())


def _typed(names: list[str], cells: list[Any], *, python: bool) -> Table:
    if not cells or not len(cells[0]):
        raise UserError("There is no data: the table has no rows or no columns.")
    check_cells(len(cells[0]), len(cells))
    origin = CellPlaces(np.arange(len(cells[0])) + 1, python=python)
    columns: list[Column] = []
    for name, column in zip(names, cells, strict=True):
        if pa.types.is_nested(column.type):
            raise UserError(
                f"Column {name!r} holds a list in each cell. Give each point its own row or "
                "column, or pass a list of arrays."
            )
        plain = (
            column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        )
        if plain.type in (pa.binary(), pa.large_binary()):
            plain = pa.array([cell_text(cell) for cell in plain.to_pylist()], pa.string())
        columns.append(Column(clean(name) or f"unnamed {len(columns) + 1}", plain, origin))
    return Table(columns)
