"""Parses the sheets of Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import IO, Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from automl_ts.data.delimited import from_rows
from automl_ts.data.files import ZIP, EmptyFile, parsing_as
from automl_ts.data.header import find_header, first_rows, footer
from automl_ts.data.limits import check_cells, check_values
from automl_ts.data.roles import Roles, listed_names
from automl_ts.data.table import Table, cell_text
from automl_ts.data.wording import Loss, listed
from automl_ts.errors import UserError, unknown

# Day 0 of each of Excel's two calendars, by the year in which its day 1 falls.
_EPOCHS = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)><(?!/)')
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def from_workbook(raw: bytes, roles: Roles, *, of_cases: bool = False) -> dict[str, Table]:
    """Parse the sheets that the roles name, or else the largest that is not hidden."""
    with parsing_as("a workbook", "Unpack it if it is a zip."):
        if raw.startswith(ZIP):
            _check_sheet_sizes(raw)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        listing = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        visible = [sheet.name for sheet in listing if sheet.visible == SheetVisibleEnum.Visible]
        sheets = _chosen(workbook, [sheet.name for sheet in listing], visible, roles.sheet)
    chosen = sheets if roles.sheet else sheets[:1]
    check_values(sum(map(_size, chosen)))
    tables = {sheet.name: _table(sheet, roles, of_cases) for sheet in chosen}
    others = tuple(name for name in visible if name not in tables)
    # A table of labels is far smaller than the signal, and of another width.
    alike = tuple(
        sheet.name
        for sheet in sheets
        if 4 * _size(sheet) >= _size(sheets[0])
        or (sheet.width == sheets[0].width and sheet.height > 1)
    )
    unread = [sheet.name for sheet in listing if sheet.name not in tables and not roles.sheet]
    note = f"Read the sheet {sheets[0].name!r}, and not {listed(unread)}. --sheet chooses another."
    notes = [Loss(note)] if unread else []
    return {
        name: replace(table, other_sheets=others, alike_sheets=alike).noting(*notes)
        for name, table in tables.items()
    }


def _chosen(
    workbook: CalamineWorkbook, names: list[str], visible: list[str], asked: str | None
) -> list[CalamineSheet]:
    """Return the sheets that were asked for, or else the visible ones with the largest first."""
    known = {name.casefold(): name for name in names}
    wanted = [asked] if asked and asked.casefold() in known else listed_names(asked)
    wanted = [] if asked == "*" else wanted
    if absent := [name for name in wanted if name.casefold() not in known]:
        raise unknown("sheet", absent[0], names)
    if wanted:
        return [_loaded(workbook, known[name.casefold()]) for name in wanted]
    sheets = [sheet for name in visible if (sheet := _loaded(workbook, name)).height]
    if not sheets:
        hidden = [name for name in names if name not in visible]
        hint = f" --sheet reads a hidden sheet: {listed(hidden)}." if hidden else ""
        raise EmptyFile(f"It is empty.{hint}")
    return sheets if asked else sorted(sheets, key=_size, reverse=True)


def _size(sheet: CalamineSheet) -> int:
    return sheet.height * sheet.width


def _table(sheet: CalamineSheet, roles: Roles, of_cases: bool) -> Table:
    """Find the table in a sheet, without the titles and footers around it."""
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[_text(cell) for cell in row] for row in cells]
    # A merged cell shows its value in every row and column that it covers.
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left] for _ in row[left : right + 1]]
    header = find_header(first_rows(rows, roles), roles, of_cases=of_cases)
    header = replace(header, decimal=header.decimal or ".")
    body = rows[header.start :]
    below = footer(reversed(body[1:]), header.body, header.decimal)
    table = from_rows(body[: len(body) - len(below)], header, below, roles)
    return replace(table, syntax={**table.syntax, "sheet": sheet.name})


def _loaded(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    """Load a sheet, with its merged cells if the format tells of them."""
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _text(cell: Any) -> str:
    """Return a cell as the text that a CSV file would hold."""
    if type(cell) is float and not cell.is_integer():
        return repr(cell)
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, date) and cell.year in _EPOCHS and cell.month < 3:
        # A clock that runs past a day spills into the first dates of Excel's calendar, and at
        # exactly 24:00 it is a date with no time.
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        cell = moment - _EPOCHS[cell.year]
    return cell_text(cell) if not isinstance(cell, timedelta) else _elapsed(cell)


def _elapsed(span: timedelta) -> str:
    """Return a duration as hours, minutes and seconds, with no limit on the hours."""
    minutes, seconds = divmod(round(span.total_seconds(), 3), 60)
    return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"


def _check_sheet_sizes(raw: bytes) -> None:
    """Refuse a sheet whose far corner holds a value: calamine would allocate all of it."""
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
    """Check the limits against the last row and the last column that hold a value."""
    rows, columns, text = 0, 0, b""
    while chunk := sheet.read(1 << 22):
        text = text[-200:] + chunk
        for letters, number in _FILLED_CELL.findall(text):
            rows, columns = max(rows, int(number)), max(columns, _column_number(letters))
        check_cells(rows, columns)


def _column_number(letters: bytes) -> int:
    """Return the number of a spreadsheet's column, so that "AA" is 27."""
    return int(sum((code - 64) * 26**place for place, code in enumerate(reversed(letters))))
