"""Workbooks, Parquet and DataFrames as tables."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from automl_ts.data.files import PARQUET, ZIP
from automl_ts.data.limits import check_bytes, check_cells
from automl_ts.data.roles import Roles
from automl_ts.data.tables.delimited import from_text
from automl_ts.data.tables.header import HeaderFinder, find_header, first_rows, from_rows
from automl_ts.data.tables.table import Column, Origin, Table, cell_text, clean
from automl_ts.errors import UserError


def from_content(
    content: bytes | str, learnt: Roles | None = None, *, one_header: bool = False
) -> Table:
    """The table in what a file holds.

    Args:
        content: text, or the bytes of a workbook or of Parquet.
        learnt: the training data's roles, whose names mark the header.
        one_header: whether the table is known to have one row of names, and no units below it.
    """
    header_of = partial(find_header, learnt=learnt, one_header=one_header)
    if isinstance(content, str):
        return from_text(content, header_of)
    if content.startswith(PARQUET):
        return _from_parquet(content)
    return _from_workbook(content, header_of)


def _from_workbook(raw: bytes, header_of: HeaderFinder) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if raw.startswith(ZIP):
            _check_sheet_sizes(raw)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        ]
        sheets = [sheet for sheet in sheets if sheet.height]
    except (
        CalamineError,
        OSError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise UserError(
            f"It cannot be read as a workbook: {error}. Unpack it if it is a zip."
        ) from error
    if not sheets:
        raise UserError("It is empty.")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    rows = [[cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    header = header_of(first_rows(rows))
    if len(sheets) > 1:
        note = f"Read {sheet.name!r}, the largest of {len(sheets)} sheets."
        header = replace(header, notes=(note, *header.notes))
    return from_rows(rows, replace(header, decimal=header.decimal or "."))


def _check_sheet_sizes(raw: bytes) -> None:
    """One stray cell in a far corner makes a sheet of billions, which calamine would allocate."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as sheet:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
                if corner:
                    letters = enumerate(reversed(corner[1]))
                    check_cells(
                        int(corner[2]), sum((code - 64) * 26**place for place, code in letters)
                    )


def _from_parquet(raw: bytes) -> Table:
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
    """A DataFrame's columns, after the levels of its index that are named or hold text."""
    named = [
        (name, frame.index.get_level_values(level)) for level, name in enumerate(frame.index.names)
    ]
    index = [
        (name or ("time" if values.dtype.kind in "mM" else "id"), values)
        for name, values in named
        if name is not None or values.dtype.kind in "mMO"
    ]
    pairs = [*(pair for pair in index if pair[0] not in frame.columns), *frame.items()]
    names = [
        " ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in pairs
    ]
    return _typed(names, [_arrow(values) for _, values in pairs], python=True)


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
    origin = Origin(np.arange(len(cells[0])) + 1, python=python)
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
        columns.append(Column(clean(name) or f"unnamed {len(columns) + 1}", plain, origin))
    return Table(columns)
