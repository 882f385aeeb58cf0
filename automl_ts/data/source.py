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
from typing import TYPE_CHECKING, Any, TypeVar, cast

from automl_ts.arrays import Floats
from automl_ts.data import archives, formats
from automl_ts.data.conversion import is_frame
from automl_ts.data.dataset import Origin
from automl_ts.data.files import Content, contents, files_in, stem_of, without_suffix
from automl_ts.data.formats import Parsed
from automl_ts.data.limits import check_shape, check_values
from automl_ts.data.roles import Roles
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
        if self.path is None:
            return None
        digests = {}
        for name, path in self.files.items():
            with path.open("rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
        listing = "".join(f"{digest}  {name}\n" for name, digest in digests.items())
        whole = hashlib.sha256(listing.encode(errors="replace")).hexdigest()
        return Origin(
            self.path.resolve().name, whole if self.is_folder else digests[self.path.name]
        )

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
        return self.remembered(
            (name, "array"), lambda: formats.is_numpy(path) or bool(self._formats.reader_for(path))
        )

    def open(self, roles: Roles, axis: Floats | None = None) -> Table | Parsed:
        """Return the signal as one table, or as cases if its format holds arrays.

        Args:
            roles: which files to read, and how they are written.
            axis: the coordinates that a model needs, if their number is fixed.
        """
        names = self.signal_files(roles)
        parts: dict[str, Any] = {}
        size = 0
        for name in names:
            parts[name] = self.part(name, roles, axis, alone=len(names) == 1)
            size += size_of(parts[name])
            check_values(size)
        kinds = set(map(type, parts.values()))
        is_melted = roles.matrix == "transposed" and len(names) > 1
        key = (*names, *_syntax(roles), roles.layout == "archive", roles.sensors, is_melted)
        if kinds == {Parsed}:
            return cast(Parsed, parts[names[0]])
        if kinds == {Measurement}:
            return self.remembered(
                (*key, roles.signal, roles.ignored, roles.ranges, roles.step, roles.matrix),
                lambda: formats.from_measurements(parts, roles, axis, in_folder=self.is_folder),
            )
        if Measurement in kinds:
            raise UserError("It holds both tables and other formats. Choose one kind with --files.")
        return self.remembered(key, lambda: self._table(parts, roles))

    def _table(self, parts: dict[str, Table], roles: Roles) -> Table:
        """Return the one table that the DataFrame or the files make, with its repairs."""
        from automl_ts.data import parsing

        if not parts:
            table = parsing.from_frame(self._frame)
        elif len(parts) > 1:
            table = parsing.stacked(parts, roles)
        else:
            [(name, table)] = parts.items()
            table = replace(table, name=without_suffix(name), path=name if self.is_folder else None)
        return parsing.repaired(table, roles)

    def part(
        self, name: str, roles: Roles, axis: Floats | None = None, *, alone: bool = False
    ) -> Table | Measurement | Parsed:
        """Parse one file. Unless it is `alone`, it is one of a folder's many recordings."""
        try:
            if self.is_array(name):
                return self.remembered(
                    (name, roles.sheet, roles.signal, roles.matrix, alone),
                    lambda: self._array(self.files[name], roles, alone),
                )
            key = (name, *_syntax(roles), roles.layout == "archive" and alone)
            part = self.remembered(key, lambda: self._text(name, roles, axis, alone))
            if isinstance(part, Parsed) and not alone:
                raise UserError("It is a whole data set. Pass this file, and not its folder.")
        except UserError as error:
            if not self.is_folder or hasattr(error, "answers"):
                raise
            raise type(error)(f"In {name}: {error}") from None
        return part

    def _array(self, path: Path, roles: Roles, alone: bool) -> Measurement | Parsed:
        """Parse a file that a plugin claims, or else one of NumPy's."""
        measurement = self._formats.read(
            path,
            sheet=roles.sheet,
            channels=roles.signal,
            layout=roles.matrix,
            in_folder=self.is_folder and (not alone or len(self.files) == 1),
            required=not self.for_model,
        )
        if measurement or not alone:
            return measurement or formats.read_numpy_recording(path)
        return formats.read_numpy(path, roles.matrix or ("wide" if self.for_model else None))

    def _text(self, name: str, roles: Roles, axis: Floats | None, alone: bool) -> Table | Parsed:
        """Parse a file in a format of the archives, or else one that holds a table."""
        content: Content = self._parsed.pop(self.files[name], None) or contents(self.files[name])
        text = content.data if isinstance(content.data, str) else ""
        kind = archives.archive_format(name, text) if text else None
        if kind == "ts":
            return Parsed(archives.read_ts(text, roles).noting(*content.notes))
        if text and not kind and alone and roles.layout == "archive":
            return Parsed(archives.read_ucr(text, None if axis is None else len(axis)))
        from automl_ts.data.parsing import as_one_of_many, from_content
        from automl_ts.data.table import Table

        if kind == "arff":
            dataset, columns, label = archives.read_arff(text)
            if dataset is None:
                return replace(Table.of(columns), label=label or "")
            return Parsed(dataset, columns, label=label)
        try:
            table = from_content(content, roles)
        except UserError:
            # A model also reads a workbook whose only sheet has another name than in training.
            retry = self.for_model and roles.sheet
            if (
                not retry
                or (table := from_content(content, replace(roles, sheet=None))).other_sheets
            ):
                raise
        return table if alone else as_one_of_many(table, roles)

    def name_of_labels(self, labels: Any) -> str | None:
        """Return what the roles call a table of labels: in a folder, its relative path."""
        if not isinstance(labels, str | os.PathLike):
            return None if labels is None else IN_MEMORY
        path, folder = Path(labels).resolve(), self.is_folder and self.path and self.path.resolve()
        if folder and path.is_file() and path.is_relative_to(folder):
            return path.relative_to(folder).as_posix()
        return os.fspath(labels)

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
        stem = stem_of(name).strip("*")
        if self.is_folder and (own := self.matching([name])):
            tables = {each: parsing.read_labels(self.files[each], stem) for each in own}
            return parsing.stacked(tables, Roles()) if "*" in name else tables[name]
        is_sheet = not (self.is_folder or Path(name).exists() or re.search(r"\.\w+$", name))
        if self.path and is_sheet:
            return parsing.read_labels(self.path, name, sheet=name)
        return parsing.read_labels(Path(name), stem)


def _syntax(roles: Roles) -> tuple[str | None, ...]:
    """Return the roles that bear on how a file is parsed into a table."""
    return roles.sheet, roles.header, roles.separator, roles.decimal, roles.date_format


def size_of(part: Table | Measurement | Parsed) -> int:
    """Return the number of cells or values in a parsed file."""
    holder: Any = getattr(part, "dataset", part)
    return int(getattr(holder, "values", holder).size)
