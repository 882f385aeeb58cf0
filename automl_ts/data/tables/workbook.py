"""A sheet of an Excel or OpenDocument workbook as a table."""

import io
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from automl_ts.data.files import ZIP, EmptyFile
from automl_ts.data.limits import check_cells, check_values
from automl_ts.data.options import Options, listed_names
from automl_ts.data.tables.body import first_rows, footer
from automl_ts.data.tables.cells import from_rows
from automl_ts.data.tables.column import cell_text
from automl_ts.data.tables.folder import stacked
from automl_ts.data.tables.header import Hints, find_header
from automl_ts.data.tables.table import Table
from automl_ts.data.wording import Loss, listed, option
from automl_ts.errors import UserError, unknown

_DAMAGE = (CalamineError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)><(?!/)')
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def from_workbook(raw: bytes, hints: Hints, options: Options) -> Table:
    """The sheet that was asked for, or else the largest that is not hidden.

    Several sheets, with commas between their names, are read as the files of a folder are.
    A model's choice does not matter in a workbook of one sheet.
    """
    try:
        if raw.startswith(ZIP):
            _check_sheet_sizes(raw)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets, notes = _chosen(workbook, options.sheet, required=not options.from_model)
        check_values(sum(sheet.height * sheet.width for sheet in sheets))
        tables = {sheet.name: _table(sheet, hints) for sheet in sheets}
    except _DAMAGE as error:
        raise UserError(
            f"It cannot be read as a workbook: {error}. Unpack it if it is a zip."
        ) from error
    if len(tables) > 1:
        return stacked(tables, transposed=options.layout == "transposed")
    return tables[sheets[0].name].noting(*notes)


def _table(sheet: CalamineSheet, hints: Hints) -> Table:
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[_text(cell) for cell in row] for row in cells]
    # A merged cell shows its value in every row and column that it covers.
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left] for _ in row[left : right + 1]]
    header = find_header(first_rows(rows, hints.depth), hints)
    header = replace(header, decimal=header.decimal or ".")
    body = rows[header.start :]
    below = footer(reversed(body[1:]), header.body, header.decimal)
    return from_rows(body[: len(body) - len(below)], header, below)


def _chosen(
    workbook: CalamineWorkbook, name: str | None, *, required: bool
) -> tuple[list[CalamineSheet], list[str]]:
    """The sheets to read, and a note on any others that the user should hear of."""
    listing = [about for about in workbook.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    names = {about.name.casefold(): about.name for about in listing}
    asked = [name] if name and name.casefold() in names else listed_names(name)
    absent = [part for part in asked if part.casefold() not in names]
    if asked and not absent:
        return [_loaded(workbook, names[part.casefold()]) for part in asked], []
    if absent and (required or len(names) > 1):
        raise unknown("sheet", absent[0], names.values())
    hidden = [about.name for about in listing if about.visible != SheetVisibleEnum.Visible]
    sheets = [_loaded(workbook, name) for name in names.values() if name not in hidden]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        hint = f" --sheet reads a hidden sheet: {listed(hidden)}." if hidden else ""
        raise EmptyFile(f"It is empty.{hint}")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if not (others := [*(sheet.name for sheet in sheets if sheet is not largest), *hidden]):
        return [largest], []
    note = f"Read the sheet {largest.name!r}, and not {listed(others)}. --sheet chooses another."
    if len(alike := [sheet.name for sheet in sheets if sheet.width == largest.width]) > 1:
        note += f" If they have the same columns, {option('sheet', ','.join(alike))} joins them."
    return [largest], [Loss(note)]


def _loaded(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _text(cell: Any) -> str:
    if type(cell) is float and not cell.is_integer():
        return repr(cell)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime) and cell.year == 1900 and cell.month < 3:
        # A clock that runs past a day spills into the first dates of Excel's calendar.
        cell -= datetime(1899, 12, 31)
    return cell_text(cell) if not isinstance(cell, timedelta) else _elapsed(cell)


def _elapsed(span: timedelta) -> str:
    minutes, seconds = divmod(round(span.total_seconds(), 3), 60)
    return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"


def _check_sheet_sizes(raw: bytes) -> None:
    """One stray value in a far corner makes a sheet of billions, which calamine would allocate."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as sheet:
                    corner = _DIMENSION.search(sheet.read(4096))
                    try:
                        if corner:
                            check_cells(int(corner[2]), _column_number(corner[1]))
                    except UserError:
                        # The stated size counts cells that are only formatted.
                        sheet.seek(0)
                        _check_filled_cells(sheet)


def _check_filled_cells(sheet: IO[bytes]) -> None:
    rows, columns, text = 0, 0, b""
    while chunk := sheet.read(1 << 22):
        text = text[-200:] + chunk
        for letters, number in _FILLED_CELL.findall(text):
            rows, columns = max(rows, int(number)), max(columns, _column_number(letters))
        check_cells(rows, columns)


def _column_number(letters: bytes) -> int:
    return int(sum((code - 64) * 26**place for place, code in enumerate(reversed(letters))))
