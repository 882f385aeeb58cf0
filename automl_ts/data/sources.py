"""Any file, folder or DataFrame is opened as a table, or as cases that are arrays already."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from automl_ts.data.archives import is_ucr, read_ts, read_ucr
from automl_ts.data.arff import read_arff
from automl_ts.data.files import Content, EmptyFile, contents, split_name
from automl_ts.data.folders import left_out, recordings_in
from automl_ts.data.limits import check_values
from automl_ts.data.measurements import Parsed, from_measurements
from automl_ts.data.numpy_files import is_numpy, read_numpy, read_numpy_recording
from automl_ts.data.options import Options, listed_names
from automl_ts.data.readers import Formats
from automl_ts.data.wording import listed
from automl_ts.errors import UserError
from automl_ts.plugin.readers import Measurement

if TYPE_CHECKING:
    from automl_ts.data.tables import Table

# Files with these suffixes are meant as data, so one that cannot be read is never passed over.
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_COLUMN_OPTIONS = (
    *("label", "id", "time", "group", "channels", "ignore", "labels"),
    *("layout", "sheet", "header", "names"),
)


def is_frame(source: Any) -> bool:
    """Whether this is a DataFrame, found without importing pandas."""
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def in_source(source: Any, error: UserError) -> UserError:
    """The same error, with the name of the file that it is about."""
    return UserError(f"{source}: {error}" if isinstance(source, str | os.PathLike) else str(error))


def open_source(source: Any, options: Options) -> Table | Parsed:
    """What a path or a DataFrame holds."""
    if is_frame(source):
        from automl_ts.data.tables import from_frame

        options.refuse("a DataFrame", "sheet", "header")
        return from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"read takes a path or a DataFrame, not {type(source).__name__}.")
    path = Path(source)
    return _open_folder(path, options) if path.is_dir() else _open_file(path, options)


def _open_file(path: Path, options: Options) -> Table | Parsed:
    if measurement := _measurement(Formats(), path, options, in_folder=False):
        return from_measurements({path.name: measurement}, options, in_folder=False)
    if is_numpy(path):
        options.refuse("an array", "sheet", "header", "time", "channels")
        return Parsed(read_numpy(path, options))
    content = contents(path)
    if isinstance(text := content.data, str):
        dataset, archive = None, _archive_format(path, text)
        if archive:
            options.refuse("this format", "sheet", "header", "time", "channels", "layout")
            dataset = read_arff(text) if archive == "arff" else read_ts(text, options.step)
        elif not options.used(*_COLUMN_OPTIONS) and is_ucr(text):
            dataset = read_ucr(text, options)
        if dataset is not None:
            return Parsed(dataset.noting(*content.notes))
    return replace(_table(content, options), name=split_name(path)[0])


def _archive_format(path: Path, text: str) -> str | None:
    suffix, start = split_name(path)[1], text[:100_000].lower()
    if suffix == ".arff" or re.search(r"^@relation\s", start, re.MULTILINE):
        return "arff"
    return "ts" if suffix == ".ts" or re.search(r"^@problemname\s", start, re.MULTILINE) else None


def _table(content: Content, options: Options) -> Table:
    from automl_ts.data.tables import from_content

    return from_content(content, options)


def _measurement(
    formats: Formats, path: Path, options: Options, *, in_folder: bool
) -> Measurement | None:
    if not (reader := formats.reader_for(path)):
        return None
    # Whether recordings are kept whole or read as a stream is not up to their format.
    ours = options.layout in ("long", "stream") and "layout" not in reader.options
    return formats.read(
        path,
        sheet=options.sheet,
        channels=listed_names(options.channel_names),
        layout=None if ours else options.layout,
        in_folder=in_folder,
        required=not options.from_model,
    )


def _open_folder(folder: Path, options: Options) -> Table | Parsed:
    files, notes = recordings_in(folder, options)
    formats, empty = Formats(), []
    measurements: dict[str, Measurement] = {}
    tables: dict[str, Table] = {}
    unread: dict[str, UserError] = {}
    size = 0
    for name, path in files.items():
        try:
            if not path.stat().st_size:
                empty.append(name)
            elif found := _measurement(formats, path, options, in_folder=True):
                measurements[name] = found
            elif is_numpy(path):
                measurements[name] = read_numpy_recording(path)
            else:
                try:
                    tables[name] = _table_in_folder(path, options)
                except EmptyFile:
                    empty.append(name)
                except UserError as error:
                    unread[name] = error
        except UserError as error:
            raise UserError(f"In {name}: {error}") from error
        if name in tables or name in measurements:
            size += measurements[name].values.size if name in measurements else tables[name].size
            check_values(size)

    _check_unread(unread, [*tables, *measurements])
    notes += [*left_out(empty, "empty"), *left_out(list(unread), "not tables")]
    if not (tables or measurements):
        raise UserError(f"There is no recording in it, only {listed(files)}.")
    if not measurements:
        from automl_ts.data.tables.folder import stacked

        melt = options.layout == "transposed"
        return stacked(tables, transposed=melt).noting(*notes)
    if data := [name for name, table in tables.items() if table.holds_numbers]:
        suffix = split_name(files[next(iter(measurements))])[1]
        raise UserError(
            f"It holds both instrument files, such as {next(iter(measurements))}, and tables, such "
            f'as {data[0]}. Keep one kind in it or, when fitting, pass --names "**/*{suffix}".'
        )
    parsed = from_measurements(measurements, options, in_folder=True)
    notes += left_out(list(tables), "unlike the recordings")
    return replace(parsed, dataset=parsed.dataset.noting(*notes))


def _table_in_folder(path: Path, options: Options) -> Table:
    content = contents(path)
    if isinstance(content.data, str) and _archive_format(path, content.data):
        raise UserError("It is a whole data set. Pass this file, and not its folder.")
    if (table := _table(content, options)).files is not None:
        raise UserError("In a folder, --sheet takes one sheet. Pass a single workbook for several.")
    return table


def _check_unread(unread: dict[str, UserError], read: list[str]) -> None:
    """Pictures and scripts may lie among recordings, but no recording or class may go missing."""
    suffixes = {split_name(Path(name))[1] for name in read}
    for name, error in unread.items():
        if not read or split_name(Path(name))[1] in (*suffixes, *_TABLES):
            raise UserError(f"In {name}: {error}") from error
