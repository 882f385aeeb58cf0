"""A named column, whose cells stay as they were written until its role is known."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.groups import group_key
from automl_ts.data.labels import folded
from automl_ts.data.tables import numerals
from automl_ts.errors import UserError


def cell_text(cell: Any) -> str:
    """A typed cell as a spreadsheet shows it: 1.0 is "1"."""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return "" if cell is None or cell != cell else str(cell)


def clean(text: str) -> str:
    """Text without padding, in one Unicode form."""
    return unicodedata.normalize("NFC", text.replace("\0", "")).strip()


@dataclass(frozen=True, eq=False)
class CellPlaces:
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
    origin: CellPlaces

    def take(self, rows: Ints, origin: CellPlaces | None = None) -> Self:
        """The cells at `rows`. Columns of one table can share the `origin` of those rows."""
        return replace(
            self,
            cells=self.cells[: rows.max(initial=0) + 1].take(rows),
            origin=origin or self.origin.take(rows),
        )

    def head(self, rows: int) -> Self:
        """The first cells, at no cost."""
        return self if rows >= len(self.cells) else replace(self, cells=self.cells[:rows])

    def error(self, row: int, problem: str) -> UserError:
        """An error that points at one cell."""
        file = "" if self.origin.files is None else f" of {self.origin.files[int(row)]}"
        return UserError(f"Row {self.origin.rows[row]}{file}, column {self.name!r}: {problem}")

    @property
    def is_text(self) -> bool:
        """Whether the cells are stored as text, whatever they spell."""
        return self.cells.type in (pa.string(), pa.large_string())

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

    def quantities(self) -> Floats:
        """The same for a target, all of whose cells may end in one unit, as "10%" does."""
        units = set(map(numerals.unit_of, self.sample))
        if not self.is_text or len(units) != 1 or not (unit := units.pop()):
            return self.numbers()
        return replace(self, cells=pc.replace_substring(self.cells, unit, "")).numbers()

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
        cells = self.cells
        if pa.types.is_dictionary(cells.type):
            used = pc.dictionary_encode(cells.indices)
            return used.indices.to_numpy(), cells.dictionary.take(used.dictionary).to_pylist()
        try:
            encoded = pc.dictionary_encode(cells, null_encoding="encode")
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
        return np.array(merged, dtype=np.int32)[codes], list(index)

    @cached_property
    def meanings(self) -> Ints:
        """A number for each cell, which the spellings of one name share. Blanks are -1."""
        codes, texts = self.encoded
        index = {"": -1}
        keys = (group_key(folded(text)) or text for text in texts)
        merged = [index.setdefault(key, len(index) - 1) for key in keys]
        return np.array(merged, dtype=np.int32)[codes]

    @cached_property
    def is_steady(self) -> bool:
        """Whether values come in runs, as ids and labels do in rows that were not shuffled."""
        codes = self.head(5000).encoded[0]
        return bool(3 * np.count_nonzero(np.diff(codes)) < len(codes))

    @cached_property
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
        """The first row that names nothing."""
        codes, distinct = self.encoded
        blanks = [code for code, text in enumerate(distinct) if text in numerals.BLANKS]
        return int(np.isin(codes, blanks).argmax()) if blanks else None

    def require_filled(self, what: str) -> None:
        """Refuse a blank cell."""
        if (row := self.first_blank()) is not None:
            raise self.error(row, f"the {what} is blank. Fill it in, or remove the row.")
