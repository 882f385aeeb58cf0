"""A small table of results as people save it, cell by cell, with errors that name the cell."""

import csv
import io
import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from python_calamine import CalamineError, CalamineWorkbook

from automl_ts.errors import UserError

SEPARATORS = "\t;,"
WORKBOOKS = (".xlsx", ".xls", ".ods")
BLANKS = {"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "none", "null"}


@dataclass(frozen=True)
class Sheet:
    """A header, and below it the rows that hold anything, by their number in the file."""

    path: Path
    header: list[str]
    rows: dict[int, list[str]]

    @classmethod
    def read(cls, path: Path) -> Self:
        """The header is the first row with two cells or more, so a title may stand above it."""
        rows = {n: [cell.strip() for cell in row] for n, row in enumerate(_cells(path), 1)}
        rows = {n: row for n, row in rows.items() if any(row)}
        top = next((n for n, row in rows.items() if any(row[1:])), None)
        if top is None or top == max(rows):
            raise UserError(f"{path} needs a header of two columns or more, and a row below it.")
        header = rows[top]
        for n, row in rows.items():
            if any(row[len(header) :]):
                raise UserError(
                    f"{path}, row {n}, has more cells than the header. "
                    "With decimal commas, separate the columns by semicolons."
                )
        blank = [""] * len(header)
        return cls(path, header, {n: row + blank[len(row) :] for n, row in rows.items() if n > top})

    def find(self, names: Collection[str]) -> int | None:
        """The first column with one of these lower-case names."""
        return next((i for i, name in enumerate(self.header) if name.lower() in names), None)

    def text(self, row: int, column: int | None) -> str:
        return "" if column is None else self.rows[row][column]

    def number(self, row: int, column: int) -> float | None:
        """The cell's value as printed, without any percent sign. None if it is blank."""
        text = self.text(row, column)
        if text.lower() in BLANKS:
            return None
        try:
            value = float(text.removesuffix("%").replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(row, column, "is not a number. Leave a missing result blank")
        return value

    def error(self, row: int, column: int, problem: str) -> UserError:
        place = f"{self.path}, row {row}, column {self.header[column] or column + 1!r}"
        return UserError(f"{place}: {self.text(row, column)!r} {problem}.")


def _cells(path: Path) -> list[list[str]]:
    try:
        if path.suffix.lower() in WORKBOOKS:
            sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0)
            return [list(map(str, row)) for row in sheet.to_python(skip_empty_area=False)]
        text = path.read_text(encoding="utf-8-sig")
        header = next((line for line in text.splitlines() if set(line) & set(SEPARATORS)), "")
        separator = max(SEPARATORS, key=header.count)
        return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, or as xlsx.") from None
    except (OSError, csv.Error, CalamineError) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None
