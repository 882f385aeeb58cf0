"""Named columns, whose cells stay as they were written until their role is known."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.tables import numerals
from automl_ts.data.tables.vocabulary import name_key
from automl_ts.errors import UserError, unknown


def cell_text(cell: Any) -> str:
    """A typed cell as a spreadsheet shows it: 1.0 is "1"."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return "" if cell is None or cell != cell else str(cell)


def clean(text: str) -> str:
    """Text without padding, in one Unicode form."""
    return unicodedata.normalize("NFC", text.replace("\0", "")).strip()


@dataclass(frozen=True, eq=False)
class Origin:
    """Where cells came from.

    Attributes:
        rows: each cell's row, as a spreadsheet numbers it.
        files: each cell's file, as a pyarrow array, if there are several.
        decimal: the decimal mark that the table's first rows need.
        python: whether the cells are Python's, so that labels keep their type.
    """

    rows: Ints
    files: Any = None
    decimal: str | None = None
    python: bool = False

    def take(self, rows: Ints) -> Self:
        """The origin of the cells at `rows`."""
        files = None if self.files is None else self.files.take(rows)
        return replace(self, rows=self.rows[rows], files=files)


@dataclass(frozen=True, eq=False)
class Column:
    """A name, and cells in a pyarrow array: text, or the types of a typed format."""

    name: str
    cells: Any
    origin: Origin

    def take(self, rows: Ints, origin: Origin | None = None) -> Self:
        """The cells at `rows`. Columns of one table can share the `origin` of those rows."""
        return replace(
            self,
            cells=self.cells[: rows.max(initial=0) + 1].take(rows),
            origin=origin or self.origin.take(rows),
        )

    def error(self, row: int, problem: str) -> UserError:
        """An error that points at one cell."""
        file = "" if self.origin.files is None else f" of {self.origin.files[int(row)]}"
        return UserError(f"Row {self.origin.rows[row]}{file}, column {self.name!r}: {problem}")

    @property
    def is_text(self) -> bool:
        """Whether the cells are stored as text, whatever they spell."""
        return bool(
            pa.types.is_string(self.cells.type) or pa.types.is_large_string(self.cells.type)
        )

    @cached_property
    def sample(self) -> list[str]:
        """Some cells that are not missing, from all over the column."""
        cells = (
            self.cells.drop_null() if 2 * self.cells.null_count > len(self.cells) else self.cells
        )
        starts = range(0, len(cells), max(10, len(cells) // 10))
        texts = [cell_text(cell) for row in starts for cell in cells[row : row + 10].to_pylist()]
        found = [text for text in texts if not numerals.is_missing(text)]
        if not found and self.is_text:
            return list(numerals.tidied(cells).drop_null()[:100].to_pylist())
        return found

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers. The others are then mistakes, which `numbers` names."""
        if self.is_text:
            numbers = sum(map(numerals.is_numeral, self.sample))
            return 2 * numbers >= len(self.sample) > 0
        kind = self.cells.type
        tests = (
            pa.types.is_integer,
            pa.types.is_floating,
            pa.types.is_decimal,
            pa.types.is_boolean,
        )
        return any(test(kind) for test in tests) and self.cells.null_count < len(self.cells)

    @cached_property
    def is_discrete(self) -> bool:
        """Whether the cells are words or whole numbers, as names and classes are."""
        numbers = (numerals.parse(text, self.origin.decimal) for text in self.sample)
        return not self.is_numeric or all(n is None or n.is_integer() for n in numbers)

    def numbers(self) -> Floats:
        """The cells as floats, with NaN for the missing ones."""
        try:
            cells = self._parsed() if self.is_text else self.cells.cast(pa.float64(), safe=False)
        except pa.ArrowException:
            raise UserError(f"Column {self.name!r} holds {self.cells.type}, not numbers.") from None
        values: Floats = cells.to_numpy(zero_copy_only=False)
        if (infinite := np.isinf(values)).any():
            raise self._not_a_number(int(infinite.argmax()))
        return values

    def _parsed(self) -> Any:
        with suppress(pa.ArrowInvalid):
            if self.origin.decimal != ",":
                return self.cells.cast(pa.float64())
            if not pc.any(pc.match_substring(self.cells, ".")).as_py():
                return pc.replace_substring(self.cells, ",", ".").cast(pa.float64())
        cells = numerals.tidied(self.cells)
        fits = {mark: numerals.fitting(cells, mark) for mark in ".,"}
        counts = {mark: pc.sum(fit).as_py() for mark, fit in fits.items()}
        mark = max(counts, key=counts.__getitem__)
        if counts["."] == counts[","]:
            mark = self.origin.decimal or "."
        if counts[mark] < len(cells):
            raise self._not_a_number(pc.index(fits[mark], False).as_py())
        if counts["."] == counts[","] and self.origin.decimal is None:
            row = pc.index(pc.match_substring(cells, ","), True).as_py()
            if row >= 0:
                raise self.error(
                    row,
                    f"the comma in {cells[row].as_py()!r} may mark decimals or thousands. "
                    "Save the file with decimal points and no thousands marks.",
                )
        return numerals.converted(cells, mark)

    def _not_a_number(self, row: int) -> UserError:
        text = cell_text(self.cells[row].as_py())[:40]
        return self.error(
            row, f"{text!r} is not a finite number. Correct it, or leave it blank for a gap."
        )

    @cached_property
    def _dictionary(self) -> tuple[Ints, list[Any]]:
        try:
            encoded = pc.dictionary_encode(self.cells, null_encoding="encode")
        except pa.ArrowException:
            raise UserError(f"Column {self.name!r} holds {self.cells.type}, not names.") from None
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    @cached_property
    def encoded(self) -> tuple[Ints, list[str]]:
        """Each cell's index among the distinct texts, which are in order of appearance."""
        codes, distinct = self._dictionary
        index: dict[str, int] = {}
        merged = [index.setdefault(clean(cell_text(cell)), len(index)) for cell in distinct]
        return np.array(merged)[codes], list(index)

    @property
    def distinct(self) -> int:
        """The number of different values, without blanks."""
        return len(self.encoded[1]) - ("" in self.encoded[1])

    def texts(self) -> Array:
        """The cells as text."""
        codes, distinct = self.encoded
        return np.array(distinct)[codes]

    def labels(self) -> Array:
        """The cells exactly as they were given: text from a file, any type from Python."""
        codes, distinct = self._dictionary
        if not (
            self.origin.python and all(isinstance(cell, str | int | float) for cell in distinct)
        ):
            distinct = [unicodedata.normalize("NFC", cell_text(cell)) for cell in distinct]
        return np.array(distinct)[codes]

    def first_blank(self) -> int | None:
        """The first row that names nothing. "NA" and "None" may be names."""
        codes, distinct = self.encoded
        blanks = [code for code, text in enumerate(distinct) if text in ("", "#N/A", "NaN", "nan")]
        return int(np.isin(codes, blanks).argmax()) if blanks else None

    def require_filled(self, what: str) -> None:
        """Refuse a blank cell."""
        if (row := self.first_blank()) is not None:
            raise self.error(row, f"the {what} is blank. Fill it in, or remove the row.")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length.

    Attributes:
        headed: whether the source named its columns.
        subheads: the rows between the names and the data, such as units, with their numbers.
        notes: what was skipped or assumed, for the user.
    """

    columns: list[Column]
    headed: bool = True
    subheads: tuple[tuple[int, list[str]], ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    def take(self, rows: Ints) -> Self:
        """The rows at `rows`."""
        origin = self.columns[0].origin.take(rows)
        return replace(self, columns=[column.take(rows, origin) for column in self.columns])

    def without(self, columns: Sequence[Column | None]) -> Self:
        """The other columns."""
        dropped = set(columns)
        return replace(self, columns=[column for column in self.columns if column not in dropped])

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        loose = {name_key(column.name): column for column in reversed(self.columns)}
        return loose | {column.name: column for column in reversed(self.columns)}

    def find(self, name: str | None) -> Column | None:
        """The column with this name, or with one that differs only in case and spacing."""
        if name is None:
            return None
        return self._by_name.get(str(name)) or self._by_name.get(name_key(str(name)))

    def named(self, name: str) -> Column:
        """The column that the user asked for."""
        if column := self.find(name):
            return column
        names = [column.name for column in self.columns]
        raise unknown("column", str(name), names if len(names) <= 30 else self._wordy(names))

    @staticmethod
    def _wordy(names: list[str]) -> list[str]:
        return ([name for name in names if not name[-1:].isdigit()] or names)[:30]

    def select(self, names: str | Sequence[str] | None) -> list[Column]:
        """The columns in a sequence or in comma-separated text, where "a..z" is a range."""
        if isinstance(names, str):
            names = [names] if self.find(names) else [name.strip() for name in names.split(",")]
        chosen = []
        for name in map(str, [] if names is None else names):
            first, dots, last = name.partition("..")
            if dots and not self.find(name):
                start, end = sorted(self.columns.index(self.named(end)) for end in (first, last))
                chosen += self.columns[start : end + 1]
            elif name:
                chosen.append(self.named(name))
        return list(dict.fromkeys(chosen))
