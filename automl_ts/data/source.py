"""Opens a file, a folder or a DataFrame as the roles direct, and remembers what it has parsed.

Only tables need pandas and pyarrow, so the modules that use them are imported when one is met.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import archives, formats
from automl_ts.data.conversion import is_frame
from automl_ts.data.dataset import Origin
from automl_ts.data.files import Content, contents, files_in, stem_of, without_suffix
from automl_ts.data.formats import Parsed
from automl_ts.data.limits import check_shape, check_values
from automl_ts.data.roles import ROW, SENSOR, SHEET, Roles
from automl_ts.data.wording import listed
from automl_ts.errors import UserError
from automl_ts.plugin.readers import Measurement

if TYPE_CHECKING:
    from automl_ts.data.table import Table

_Value = TypeVar("_Value")
# What `Roles.labels` says when the table is a DataFrame or a Series.
IN_MEMORY = "the given table"
# A table with more columns than this holds signals, and is not searched for labels.
_MOST_FACTS = 100


class Source:
    """A path or a DataFrame that is being read. Each reading that is tried shares its parsing.

    Args:
        given: the path or DataFrame.
        labels: a table of labels that is a DataFrame or a Series, and so has no path.
        for_model: whether the roles are a model's, so that a sheet or layout need not apply.

    Attributes:
        files: the files by name. In a folder, a name is the path within it.
    """

    def __init__(self, given: Any, labels: Any = None, *, for_model: bool = False) -> None:
        if not (is_frame(given) or isinstance(given, str | os.PathLike)):
            raise UserError(f"read takes a path or a DataFrame, not {type(given).__name__}.")
        self._frame, self._labels, self.for_model = given, labels, for_model
        self.path = None if is_frame(given) else Path(given)
        self.is_folder = self.path is not None and self.path.is_dir()
        self.files: dict[str, Path] = {}
        if self.path is not None:
            self.files = files_in(self.path) if self.is_folder else {self.path.name: self.path}
        self._parsed: dict[Hashable, Any] = {}

    def remembered(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        """Return the value under a key, and make it the first time."""
        if key not in self._parsed:
            self._parsed[key] = make()
        return self._parsed[key]  # type: ignore[no-any-return]

    @cached_property
    def _formats(self) -> formats.Formats:
        return formats.Formats()

    def origin(self) -> Origin | None:
        """Return the source's name and checksum, or None for a DataFrame."""
        digests = []
        for name, path in self.files.items():
            with path.open("rb") as file:
                digests.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n")
        whole = hashlib.sha256("".join(digests).encode(errors="replace")).hexdigest()
        checksum = whole if self.is_folder or not digests else digests[0][:64]
        return Origin(self.path.resolve().name, checksum) if self.path else None

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """Return the names of the files that are listed, or that match a pattern with a star."""
        exact, starred = set(patterns), [pattern for pattern in patterns if "*" in pattern]
        return [n for n in self.files if n in exact or any(fnmatchcase(n, p) for p in starred)]

    def signal_files(self, roles: Roles) -> list[str]:
        """Return the names of the files that the roles take as signal."""
        if not self.is_folder:
            return list(self.files)
        others = set(self.matching([*roles.skip, roles.labels or ""]))
        names = [
            n
            for n in (self.matching(roles.files) if roles.files else self.files)
            if n not in others
        ]
        if not names:
            raise UserError(
                f"There is no recording in it. Its files are: {listed(self.files) or 'none'}."
            )
        check_shape(len(names), 1, 1)
        return names

    def is_ucr(self, roles: Roles) -> bool:
        """Return whether the signal is one text file of numbers, with a class first."""
        names = self.signal_files(roles)
        if len(names) != 1 or self.is_array(names[0]):
            return False
        path = self.files[names[0]]
        text = self.remembered(path, lambda: contents(path)).data
        return isinstance(text, str) and archives.is_ucr(text)

    def is_array(self, name: str) -> bool:
        """Return whether a file is NumPy's or an instrument's, and so holds no table."""
        path = self.files[name]
        if self.is_folder and not path.stat().st_size:
            return False
        return self.remembered(
            (name, "array"), lambda: bool(self._formats.reader_for(path) or formats.is_numpy(path))
        )

    def open(self, roles: Roles, axis: Floats | None = None) -> Table | Parsed:
        """Return the signal as one table, or as cases if its format holds arrays.

        Args:
            roles: which files to read, and how they are written.
            axis: the coordinates that a model needs, if their number is fixed.
        """
        names = self.signal_files(roles)
        key: tuple[Hashable, ...] = (
            *names,
            *_syntax(roles),
            roles.layout == "archive",
            roles.sensors,
            roles.matrix == "transposed" and len(names) > 1,
        )
        if key in self._parsed:
            return self._parsed[key]  # type: ignore[no-any-return]
        parts, size = dict[str, Any](), 0
        for name in names:
            parts[name] = part = self.part(name, roles, axis, alone=len(names) == 1)
            check_values(size := size + size_of(part))
        if all(isinstance(part, Measurement) for part in parts.values()) and parts:
            key = (*key, roles.signal, roles.ignored, roles.ranges, roles.step, roles.matrix)
            return self.remembered(
                key, lambda: formats.from_measurements(parts, roles, axis, in_folder=self.is_folder)
            )
        if len(parts) == 1 and isinstance(part, Parsed):
            return part
        from automl_ts.data import parsing
        from automl_ts.data.cases import structural
        from automl_ts.data.table import Table

        if not all(isinstance(part, Table) for part in parts.values()):
            raise UserError("It holds both tables and other formats. Choose one kind with --files.")
        if not parts:
            table = parsing.from_frame(self._frame)
        elif len(parts) > 1:
            table = parsing.stacked(parts, roles)
        else:
            path = names[0] if self.is_folder else None
            table = replace(parts[names[0]], name=without_suffix(names[0]), path=path)
        if roles.sensors == (ROW,):
            numbers = replace(structural(ROW, table, [], None), name=SENSOR)
            table = replace(table, columns=[*table.columns, numbers])
        return self.remembered(key, lambda: parsing.repaired(table, roles))

    def part(
        self, name: str, roles: Roles, axis: Floats | None = None, *, alone: bool = False
    ) -> Table | Measurement | Parsed:
        """Parse one file. Unless it is `alone`, it is one of a folder's many recordings."""
        path = self.files[name]
        try:
            if self.is_array(name):
                key: Hashable = (name, roles.sheet, roles.signal, roles.matrix, alone)
                return self.remembered(key, lambda: self._array(path, roles, alone))
            key = (name, *_syntax(roles), roles.layout == "archive" and alone)
            part = self.remembered(key, lambda: self._text(name, roles, axis, alone))
            if isinstance(part, Parsed) and not alone:
                raise UserError("It is a whole data set. Pass this file, and not its folder.")
        except UserError as error:
            raise (
                error.__class__(f"In {name}: {error}")
                if self.is_folder and not hasattr(error, "answers")
                else error
            ) from None
        return part

    def _array(self, path: Path, roles: Roles, alone: bool) -> Measurement | Parsed:
        if reader := self._formats.reader_for(path):
            # Whether recordings are kept whole or read as a stream is not up to their format.
            ours = roles.matrix in ("long", "stream") and "layout" not in reader.options
            measurement = self._formats.read(
                path,
                sheet=roles.sheet,
                channels=roles.signal,
                layout=None if ours else roles.matrix,
                in_folder=self.is_folder and (not alone or len(self.files) == 1),
                required=not self.for_model,
            )
            assert measurement is not None
            return measurement
        return (
            formats.read_numpy(path, roles.matrix or (self.for_model and "wide") or None)
            if alone
            else formats.read_numpy_recording(path)
        )

    def _text(self, name: str, roles: Roles, axis: Floats | None, alone: bool) -> Table | Parsed:
        content: Content = self._parsed.pop(self.files[name], None) or contents(self.files[name])
        text = content.data if isinstance(content.data, str) else ""
        kind = archives.archive_format(name, text) if text else None
        if kind == "ts":
            return Parsed(archives.read_ts(text, roles).noting(*content.notes))
        if text and not kind and alone and roles.layout == "archive":
            return Parsed(archives.read_ucr(text, None if axis is None else len(axis)))
        from automl_ts.data import parsing
        from automl_ts.data.table import Table

        if kind == "arff":
            dataset, columns, label = archives.read_arff(text)
            return (
                replace(Table.of(columns), label=label or "")
                if dataset is None
                else Parsed(dataset, columns, label=label)
            )
        try:
            table = parsing.from_content(content, roles)
        except UserError:
            if (
                not (self.for_model and roles.sheet)
                or (table := parsing.from_content(content, replace(roles, sheet=None))).other_sheets
            ):
                raise
        if roles.sheet and not alone and (table.files or roles.sheet == "*"):
            sheets = table.files or replace(table, name=table.syntax["sheet"]).file_column
            column = replace(sheets, name=SHEET, cells=sheets.cells.dictionary_decode())
            table = replace(table, columns=[*table.columns, column], files=None)
        return table if alone else parsing.as_recording(table)

    def name_of_labels(self, labels: Any) -> str | None:
        """Return what the roles call a table of labels: in a folder, its relative path."""
        if not isinstance(labels, str | os.PathLike):
            return None if labels is None else IN_MEMORY
        path = Path(labels).resolve()
        inside = (
            self.is_folder
            and self.path
            and path.is_file()
            and path.is_relative_to(self.path.resolve())
        )
        return (
            path.relative_to(self.path.resolve()).as_posix()
            if inside and self.path
            else os.fspath(labels)
        )

    def rows_of_labels(self, name: str) -> int:
        """Return the number of rows in a possible table of labels, or 0 if it is none."""
        try:
            table = self.label_table(name)
        except UserError:
            return 0
        return len(table) if len(table.columns) <= _MOST_FACTS else 0

    def label_table(self, name: str) -> Table:
        """Return a table that describes the cases: a file, a folder's files, or another sheet."""
        try:
            return self.remembered((name, "labels"), lambda: self._label_table(name))
        except UserError as error:
            raise UserError(f"In the label table {name}: {error}") from error

    def _label_table(self, name: str) -> Table:
        from automl_ts.data import parsing

        if name == IN_MEMORY:
            frame = self._labels
            if getattr(frame, "ndim", 0) == 1 and hasattr(frame, "rename_axis"):
                frame = frame.rename_axis("id").to_frame(frame.name or "label")
            if not is_frame(frame):
                raise UserError("It must be a path, a DataFrame, or a Series indexed by id.")
            return parsing.from_frame(frame)
        if self.is_folder and (own := self.matching([name])):
            tables = {
                each: _read_labels(self.files[each], None, stem_of(name).strip("*")) for each in own
            }
            return parsing.stacked(tables, Roles()) if "*" in name else tables[name]
        if (
            self.path
            and not self.is_folder
            and not Path(name).exists()
            and not re.search(r"\.\w+$", name)
        ):
            return _read_labels(self.path, name, name)
        return _read_labels(Path(name), None, stem_of(name))


def _syntax(roles: Roles) -> tuple[str | None, ...]:
    return roles.sheet, roles.header, roles.separator, roles.decimal, roles.date_format


def size_of(part: Table | Measurement | Parsed) -> int:
    """Return the number of cells or values in a parsed file."""
    holder: Any = getattr(part, "dataset", part)
    return int(getattr(holder, "values", holder).size)


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read a text file, a workbook or a Parquet file as a table with one row of names."""
    from automl_ts.data.parsing import from_content

    return from_content(contents(Path(path)), Roles(), of_cases=True)


def _read_labels(path: Path, sheet: str | None, stem: str) -> Table:
    """Read a table of labels. Without a header, its columns are named after the file, as "y 1"."""
    from automl_ts.data import numerals, parsing
    from automl_ts.data.table import Table

    if formats.is_numpy(path):
        return Table.of(formats.as_columns({stem: next(iter(formats.read_arrays(path).values()))}))
    content = contents(path)
    if isinstance(content.data, str) and re.search(r'labels"+: ?\[', content.data[:100_000]):
        return parsing.from_label_studio(content.data)
    bare = parsing.from_content(content, Roles(sheet=sheet, header="none"), of_cases=True)
    table = (
        parsing.from_content(content, Roles(sheet=sheet), of_cases=True) if len(bare) > 1 else None
    )
    # The first row is data if it has numbers where the rest has, or if its words recur below it.
    names = [] if table is None else table.columns[:50]
    recurs = any(
        column.name == own.encoded[1][0] and np.bincount(own.encoded[0])[0] > 1
        for column, own in zip(names, bare.columns, strict=False)
    )
    numeric = [numerals.is_numeral(column.name) for column in names if column.is_numeric]
    if table and not ((numeric and all(numeric)) or recurs):
        return table
    bare = parsing.as_recording(bare)
    named = [replace(c, name=f"{stem or 'column'} {n}") for n, c in enumerate(bare.columns, 1)]
    return replace(bare, columns=named)
