"""Tables of named columns, whose cells stay as they were written until their roles are known."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data import numerals
from automl_ts.data.labels import folded, group_key
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import FILE
from automl_ts.data.vocabulary import name_key
from automl_ts.data.wording import Loss
from automl_ts.errors import UserError, unknown


def cell_text(cell: Any) -> str:
    """Return a typed cell as a spreadsheet shows it, so that 1.0 is "1"."""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return "" if cell is None or cell != cell else str(cell)


def clean(text: str) -> str:
    """Return text without its padding, in one Unicode form."""
    return unicodedata.normalize("NFC", text.replace("\0", "")).strip()


@dataclass(frozen=True, eq=False)
class Places:
    """Where a table's cells came from, and how numbers and dates are written there.

    Attributes:
        rows: each cell's row, as a spreadsheet numbers it.
        files: each cell's file, as a pyarrow array, if there are several.
        decimal: the decimal mark that the table's first rows need.
        date_format: how the roles say that times are written.
        python: whether the cells are Python's, so that labels keep their type.
    """

    rows: Ints
    files: Any = None
    decimal: str | None = None
    date_format: str | None = None
    python: bool = False

    def take(self, rows: Ints) -> Self:
        """Return the places of the cells at the indices `rows`."""
        files = None if self.files is None else self.files.take(rows)
        return replace(self, rows=self.rows[rows], files=files)


@dataclass(frozen=True, eq=False)
class Column:
    """A name, and cells in a pyarrow array: text, or the types of a typed format."""

    name: str
    cells: Any
    places: Places

    def take(self, rows: Ints, places: Places | None = None) -> Self:
        """Return the cells at the indices `rows`. Columns may share `places` already taken."""
        return replace(
            self,
            cells=self.cells[: rows.max(initial=0) + 1].take(rows),
            places=places or self.places.take(rows),
        )

    def head(self, rows: int) -> Self:
        """Return the first cells, without copying them."""
        return self if rows >= len(self.cells) else replace(self, cells=self.cells[:rows])

    def where(self, row: int) -> str:
        """Return the place of a cell in words, to start a message with."""
        file = "" if self.places.files is None else f" of {self.places.files[int(row)]}"
        return f"Row {self.places.rows[row]}{file}, column {self.name!r}"

    def error(self, row: int, problem: str) -> UserError:
        """Return an error that points at one cell."""
        return UserError(f"{self.where(row)}: {problem}")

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
        kinds = ("int", "uint", "half", "float", "double", "decimal", "bool")
        return str(self.cells.type).startswith(kinds) and self.cells.null_count < len(self.cells)

    @cached_property
    def is_discrete(self) -> bool:
        """Whether the cells are words or whole numbers, as names and classes are."""
        numbers = (numerals.parse(text, self.places.decimal) for text in self.sample)
        return not self.is_numeric or all(n is None or n.is_integer() for n in numbers)

    def numbers(self) -> Floats:
        """Return the cells as floats, with NaN for the missing ones."""
        try:
            cells = self._parsed() if self.is_text else self.cells.cast(pa.float64(), safe=False)
        except pa.ArrowException:
            raise UserError(f"Column {self.name!r} holds {self.cells.type}, not numbers.") from None
        values: Floats = cells.to_numpy(zero_copy_only=False)
        if (infinite := np.isinf(values)).any():
            raise self._not_a_number(int(infinite.argmax()))
        return values

    @cached_property
    def unit(self) -> str:
        """The unit that ends every cell, as in "10%", or else the one in brackets in the name."""
        units = set(map(numerals.unit_of, self.sample))
        named = re.search(r"[(\[](.{1,12})[)\]]$|(%)", self.name)
        return (units.pop() if len(units) == 1 else "") or (named[1] or named[2] if named else "")

    def quantities(self) -> Floats:
        """Return the cells as floats, without the unit that all of them may end in."""
        if not (self.is_text and self.unit):
            return self.numbers()
        return replace(self, cells=pc.replace_substring(self.cells, self.unit, "")).numbers()

    def _parsed(self) -> Any:
        """Parse text as floats, with the decimal mark that fits the most cells."""
        with suppress(pa.ArrowInvalid):
            if self.places.decimal != ",":
                return self.cells.cast(pa.float64())
            if not pc.any(pc.match_substring(self.cells, ".")).as_py():
                return pc.replace_substring(self.cells, ",", ".").cast(pa.float64())
        cells = numerals.tidied(self.cells)
        fits = {mark: numerals.fitting(cells, mark) for mark in ".,"}
        counts = {mark: pc.sum(fit).as_py() for mark, fit in fits.items()}
        mark = max(counts, key=counts.__getitem__)
        if counts["."] == counts[","]:
            mark = self.places.decimal or "."
        if counts[mark] < len(cells):
            raise self._not_a_number(pc.index(fits[mark], False).as_py())
        row = pc.index(pc.match_substring(cells, ","), True).as_py()
        if counts["."] == counts[","] and self.places.decimal is None and row >= 0:
            raise Rivals(
                f"{self.where(row)}: the comma in {cells[row].as_py()!r} may mark decimals or "
                "thousands. Save the file with decimal points and no thousands marks.",
                [Answer("decimals", {"decimal": ","}), Answer("thousands", {"decimal": "."})],
            )
        return numerals.converted(cells, mark)

    def _not_a_number(self, row: int) -> UserError:
        text = cell_text(self.cells[row].as_py())[:40]
        return self.error(
            row, f"{text!r} is not a finite number. Correct it, or leave it blank for a gap."
        )

    @cached_property
    def _dictionary(self) -> tuple[Ints, list[Any]]:
        """Each cell's index among the distinct values, and those values in their own type."""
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
        """A code for each cell that ignores letter case and spacing. Blanks are -1."""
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
        """Return the cells as text."""
        codes, distinct = self.encoded
        return np.array(distinct)[codes]

    def labels(self) -> Array:
        """Return the cells as classes: text from a file, and their own type from Python."""
        codes, distinct = self._dictionary
        is_own = self.places.python and all(isinstance(c, str | int | float) for c in distinct)
        return np.array(distinct)[codes] if is_own else self.texts()

    def first_blank(self) -> int | None:
        """Return the index of the first cell that names nothing, or None."""
        codes, distinct = self.encoded
        blanks = [code for code, text in enumerate(distinct) if text in numerals.BLANKS]
        return int(np.isin(codes, blanks).argmax()) if blanks else None

    def require_filled(self, what: str) -> None:
        """Refuse a blank cell."""
        if (row := self.first_blank()) is not None:
            raise self.error(row, f"the {what} is blank. Fill it in, or remove the row.")


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of one length.

    Attributes:
        headed: whether the source named its columns.
        subheads: the header's other rows, such as units or labels, with their numbers.
        notes: what was skipped or assumed, for the user.
        name: the id of its recording, if it holds just one.
        files: each row's file, if the table was stacked from several.
        path: its file's place in a folder, if it is the only file of signal there.
        syntax: the sheet, header, separator and decimal mark that it was parsed with.
        label: the column that the format itself declares to be the target.
        other_sheets: the other sheets of its workbook, which may describe its cases.
        alike_sheets: the sheet that was read, and the others that could be signal as well.
    """

    columns: list[Column]
    headed: bool = True
    subheads: tuple[tuple[int, list[str]], ...] = ()
    notes: tuple[str, ...] = ()
    name: str = "1"
    files: Column | None = None
    path: str | None = None
    syntax: Mapping[str, Any] = field(default_factory=dict)
    label: str | None = None
    other_sheets: tuple[str, ...] = ()
    alike_sheets: tuple[str, ...] = ()

    @classmethod
    def of(cls, columns: Mapping[str, Any]) -> Self:
        """Make a table from named sequences of one length, such as facts that a format gives."""
        places = Places(np.arange(max(map(len, columns.values()), default=0)) + 1)
        return cls([Column(name, pa.array(cells), places) for name, cells in columns.items()])

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def size(self) -> int:
        """The number of cells."""
        return len(self) * len(self.columns)

    def take(self, rows: Ints) -> Self:
        """Return the rows at the indices `rows`."""
        places = self.columns[0].places.take(rows)
        columns = [column.take(rows, places) for column in self.columns]
        return replace(self, columns=columns, files=self.files and self.files.take(rows, places))

    def noting(self, *notes: str) -> Self:
        """Return the same table with more notes for the user."""
        return replace(self, notes=(*self.notes, *notes))

    @property
    def subhead_notes(self) -> list[str]:
        """The notes to give where the header's other rows are of no use."""
        return [Loss(f"Skipped row {number}, another header row.") for number, _ in self.subheads]

    @cached_property
    def file_column(self) -> Column:
        """A column that holds each row's file."""
        if self.files is not None:
            return self.files
        cells = pa.DictionaryArray.from_arrays(np.zeros(len(self), np.int8), [self.name])
        return Column(FILE, cells, self.columns[0].places)

    def without(self, items: Iterable[Column | str | None]) -> Self:
        """Return the table without some columns, which are given as such or by their names."""
        dropped = set(items)
        dropped.update(self.found(*(item for item in dropped if not isinstance(item, Column))))
        return replace(self, columns=[column for column in self.columns if column not in dropped])

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        loose = {name_key(column.name): column for column in reversed(self.columns)}
        return loose | {column.name: column for column in reversed(self.columns)}

    def find(self, name: str | None) -> Column | None:
        """Return the column with this name, whatever its letter case and spacing, or None."""
        if name is None:
            return None
        return self._by_name.get(str(name)) or self._by_name.get(name_key(str(name)))

    def found(self, *roles: str | None) -> list[Column]:
        """Return the columns that some roles name, leaving out any that the table lacks."""
        return [c for role in roles for name in self.parts(role) if (c := self.find(name))]

    def named(self, name: str | None) -> Column:
        """Return the column that the user asked for, or raise an error that lists the others."""
        if column := self.find(name):
            return column
        names = [column.name for column in self.columns]
        wordy = [name for name in names if len(names) <= 30 or not name[-1:].isdigit()]
        raise unknown("column", str(name), (wordy or names)[:30])

    def parts(self, names: str | None) -> list[str]:
        """Split a role that may combine columns at its commas, unless a name itself holds one."""
        pieces = [] if names is None else str(names).split(",")
        parts = []
        while pieces:
            size = next(
                (n for n in range(len(pieces), 1, -1) if self.find(",".join(pieces[:n]))), 1
            )
            parts.append(",".join(pieces[:size]).strip())
            pieces = pieces[size:]
        return parts

    def select(self, names: str | Sequence[str] | None) -> list[Column]:
        """Return the columns named in a sequence or in comma-separated text. "A..Z" is a range."""
        if isinstance(names, str):
            names = self.parts(names)
        chosen = []
        for name in map(str, [] if names is None else names):
            first, dots, last = name.partition("..")
            if dots and not self.find(name):
                start, end = sorted(self.columns.index(self.named(end)) for end in (first, last))
                chosen += self.columns[start : end + 1]
            elif not self.find(name) and self.find(f"{name} imaginary"):
                chosen += [self.named(f"{name} real"), self.named(f"{name} imaginary")]
            elif name:
                chosen.append(self.named(name))
        return list(dict.fromkeys(chosen))

    def matching(self, names: Sequence[str]) -> list[Column | None]:
        """Return the column of each name. A name that recurs stands for its next column."""
        unused = defaultdict(list)
        for column in reversed(self.columns):
            unused[name_key(column.name)].append(column)
        return [unused[key].pop() if unused[key] else None for key in map(name_key, names)]

    def as_ranges(self, columns: Iterable[Column | None]) -> list[str]:
        """Return the names of some columns as `select` takes them, with "A..Z" for neighbours."""
        runs = [list(run) for own, run in groupby(self.columns, set(columns).__contains__) if own]
        return [f"{run[0].name}..{run[-1].name}" if run[1:] else run[0].name for run in runs]
