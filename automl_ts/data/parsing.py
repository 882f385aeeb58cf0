"""Makes one Table from a file, a DataFrame, or the many files of a folder.

This module needs pyarrow, so `source` imports it only when it meets a table.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from automl_ts.data.cases import structural
from automl_ts.data.delimited import from_text
from automl_ts.data.files import PARQUET, Content, contents, ids_of, parsing_as, suffix_of
from automl_ts.data.formats import as_columns, is_numpy, read_arrays
from automl_ts.data.limits import check_bytes, check_cells
from automl_ts.data.numerals import is_numeral
from automl_ts.data.roles import FILE, ROW, SENSOR, SHEET, Roles
from automl_ts.data.table import Column, Places, Table, cell_text, clean
from automl_ts.data.vocabulary import GROUP, ID, ROW_NUMBER, says
from automl_ts.data.wording import Loss, counted, listed
from automl_ts.errors import UserError

_COMPLEX = re.compile(r" ?\(?-?[\d.]+(e[+-]?\d+)? ?[+-] ?[\d.]+(e[+-]?\d+)?[ij]\)?")
_FRACTION = re.compile(r"(.*?)(n|nano|u|micro|m|milli)(sec(?:ond)?s?)", re.IGNORECASE)
_PER_SECOND = {"n": 1e9, "nano": 1e9, "u": 1e6, "micro": 1e6, "m": 1e3, "milli": 1e3}
_SUMMARIES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("total", "totals", "grand total", "sum"), np.nansum),
    **dict.fromkeys(("mean", "average"), np.nanmean),
    **dict.fromkeys(("sd", "std", "stdev"), partial(np.nanstd, ddof=1)),
    "median": np.nanmedian,
    "min": np.nanmin,
    "max": np.nanmax,
}


def _from_parquet(raw: bytes) -> Table:
    """Parse a Parquet file."""
    from pyarrow import parquet

    with parsing_as("Parquet"):
        file = parquet.ParquetFile(pa.BufferReader(raw))
        about = file.metadata
        check_cells(about.num_rows, about.num_columns)
        check_bytes(
            sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        )
        table = file.read()
        table.validate(full=True)
        return _typed(table.column_names, table.columns, python=False)


def from_frame(frame: Any) -> Table:
    """Convert a table of pandas, polars or Arrow, with any index that is more than row numbers."""
    if not hasattr(frame, "index"):
        table = pa.table(frame)
        return _typed(table.column_names, table.columns, python=True)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    # Unnamed levels are those of sktime and of pandas.concat: the case, and then its time.
    unnamed = ["id"] * (len(levels) - 1) + ["time"] if len(levels) > 1 else ["id"]
    if len(levels) > 1 and levels[-1].dtype.kind not in "mMiuf":
        unnamed[-1] = "channel"
    index = [
        (values.name or ("time" if values.dtype.kind in "mM" else name), values)
        for name, values in zip(_numbered(unnamed), levels, strict=True)
        if values.name is not None or values.dtype.kind in "mMO" or len(levels) > 1
    ]
    pairs = [*(pair for pair in index if pair[0] not in frame.columns), *frame.items()]
    names = [
        " ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in pairs
    ]
    return _typed(names, [_arrow(values) for _, values in pairs], python=True)


def _numbered(names: list[str]) -> list[str]:
    """Make names distinct, so that a recurring "id" becomes "level 1 id" and "level 2 id"."""
    return [
        f"level {place} {name}" if names.count(name) > 1 else name
        for place, name in enumerate(names, 1)
    ]


def _arrow(values: Any) -> Any:
    """Convert a column of pandas to Arrow, as text if it mixes types."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        texts = [
            None if gap else str(cell) for cell, gap in zip(values, values.isna(), strict=True)
        ]
        return pa.array(texts, pa.string())


def _typed(names: list[str], cells: list[Any], *, python: bool) -> Table:
    """Make a table from Arrow's columns, with their categories and bytes decoded."""
    if not cells or not len(cells[0]):
        raise UserError("There is no data: the table has no rows or no columns.")
    check_cells(len(cells[0]), len(cells))
    places = Places(np.arange(len(cells[0])) + 1, python=python)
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
        if plain.type in (pa.string_view(), pa.binary(), pa.large_binary()):
            plain = pa.array([cell_text(cell) or None for cell in plain.to_pylist()], pa.string())
        columns.append(Column(clean(name) or f"unnamed {len(columns) + 1}", plain, places))
    return Table(columns)


def from_content(content: Content, roles: Roles, *, of_cases: bool = False) -> Table:
    """Parse the table in a text file, a workbook or a Parquet file.

    Args:
        content: what the file holds.
        roles: the sheet, header, separator and decimal mark, as far as they are known.
        of_cases: whether this is a table of labels, which has one row of names and no footer.
    """
    if isinstance(content.data, str):
        return from_text(content.data, roles, of_cases=of_cases).noting(*content.notes)
    if content.data.startswith(PARQUET):
        return _from_parquet(content.data)
    from automl_ts.data.workbook import from_workbook

    sheets = from_workbook(content.data, roles, of_cases=of_cases)
    return stacked(sheets, roles) if len(sheets) > 1 else next(iter(sheets.values()))


def read_table(path: Path) -> Table:
    """Read a text file, a workbook or a Parquet file as a table with one row of names."""
    return from_content(contents(path), Roles(), of_cases=True)


def read_labels(path: Path, stem: str, sheet: str | None = None) -> Table:
    """Read a table of labels. Without a header, its columns are named after `stem`, as "y 1"."""
    if is_numpy(path):
        return Table.of(as_columns({stem: next(iter(read_arrays(path).values()))}))
    content = contents(path)
    if isinstance(content.data, str) and re.search(r'labels"+: ?\[', content.data[:100_000]):
        with parsing_as("Label Studio's intervals"):
            return _from_label_studio(content.data)
    bare = from_content(content, Roles(sheet=sheet, header="none"), of_cases=True)
    if len(bare) > 1:
        headed = from_content(content, Roles(sheet=sheet), of_cases=True)
        if not _names_are_data(headed, bare):
            return headed
    bare = _as_column(bare)
    named = [replace(c, name=f"{stem or 'column'} {n}") for n, c in enumerate(bare.columns, 1)]
    return replace(bare, columns=named)


def _names_are_data(headed: Table, bare: Table) -> bool:
    """Return whether a first row has numbers where the rest has, or words that recur below it."""
    recurs = any(
        column.name == own.encoded[1][0] and np.bincount(own.encoded[0])[0] > 1
        for column, own in zip(headed.columns[:50], bare.columns, strict=False)
    )
    numeric = [is_numeral(column.name) for column in headed.columns[:50] if column.is_numeric]
    return recurs or (bool(numeric) and all(numeric))


def _from_label_studio(text: str) -> Table:
    """Make a table of the labelled intervals in an export of Label Studio, as JSON or CSV."""
    rows = []
    for task in json.loads(text) if text.lstrip()[0] == "[" else csv.DictReader(io.StringIO(text)):
        texts = (n for n in _nodes(task.get("data", task)) if isinstance(n, str) and "@" not in n)
        # An upload's name gains a hash in front.
        file = re.sub(r"^.*/([0-9a-f]{8}-)?", "", next(filter(suffix_of, texts), ""))
        for span in (node for node in _nodes(task) if isinstance(node, dict) and "end" in node):
            labels = next((value for key, value in span.items() if key.endswith("labels")), ())
            rows += [(str(span["start"]), str(span["end"]), label, file) for label in labels[:1]]
    names = ("start", "end", "label", FILE)
    return Table.of(dict(zip(names, zip(*rows, strict=True), strict=True)))


def _nodes(node: Any) -> Iterator[Any]:
    """Yield all the nodes of Label Studio's JSON, except its predictions and drafts."""
    node = json.loads(node) if isinstance(node, str) and node.startswith("[{") else node
    yield node
    if isinstance(node, dict):
        node = [value for key, value in node.items() if key not in ("predictions", "drafts")]
    for child in node if isinstance(node, list) else ():
        yield from _nodes(child)


def repaired(table: Table, roles: Roles) -> Table:
    """Number any rows of sensors, split complex numbers, and make the repairs in the roles."""
    if roles.sensors == (ROW,):
        numbers = replace(structural(ROW, table, [], None), name=SENSOR)
        table = replace(table, columns=[*table.columns, numbers])
    table = _without_summaries(table) if "summaries" in roles.repairs else table
    if len(table.columns) > 200:
        return table
    table = replace(table, columns=[part for c in table.columns for part in _real_parts(c)])
    return _with_fractions(table, roles) if "fractions" in roles.repairs else table


def _real_parts(column: Column) -> list[Column]:
    """Return a column of complex numbers as its real and imaginary parts, and any other alone."""
    if column.is_text and _COMPLEX.fullmatch(cell_text(column.cells[0].as_py())):
        codes, texts = column.encoded
        with suppress(ValueError):
            numbers = np.array(
                [complex(t.replace("i", "j").replace(" ", "") or "nan") for t in texts]
            )
            parts = {"real": numbers.real, "imaginary": numbers.imag}.items()
            return [
                Column(f"{column.name} {name}", pa.array(part[codes]), column.places)
                for name, part in parts
            ]
    return [column]


def _with_fractions(table: Table, roles: Roles) -> Table:
    """Add columns such as "nsecs" to their whole seconds, unless they have a role of their own."""
    for fine in table.without([roles.time, *roles.signal, *roles.ignored]).columns:
        match = _FRACTION.fullmatch(fine.name[:200])
        whole = table.find(match[1] + match[3]) if match else None
        if not (match and whole and whole.is_numeric and whole.is_discrete and fine.is_numeric):
            continue
        fractions = fine.numbers() / _PER_SECOND[match[2].lower()]
        if np.all((fractions >= 0) & (fractions < 1)):
            joined = replace(whole, cells=pa.array(whole.numbers() + fractions))
            columns = [joined if c is whole else c for c in table.columns if c is not fine]
            note = f"{fine.name!r} is read as the fractions of {whole.name!r}."
            table = replace(table, columns=columns).noting(note)
    return table


def _without_summaries(table: Table) -> Table:
    """Drop the last rows if they are named as a total or a mean, and are not samples."""
    for column in table.columns[:5]:
        texts = [cell_text(cell).strip(" :").lower() for cell in column.cells[-8:].to_pylist()]
        named = list(takewhile(_SUMMARIES.__contains__, reversed(texts)))
        kept = len(table) - len(named)
        if 0 < len(set(named)) == len(named) < len(table) and _ends_in_summary(
            table.without([column]).columns, kept, named[0]
        ):
            rows = f"{counted(len(named), 'row')} of summaries"
            note = Loss(f"Skipped {rows}, from row {column.places.rows[kept]}.")
            return table.take(np.arange(kept)).noting(note)
    return table


def _ends_in_summary(columns: list[Column], kept: int, name: str) -> bool:
    """Return whether the last row has a blank where no kept row has, or holds their summary."""
    full = (column for column in columns[:20] if not column.head(kept).cells.null_count)
    if any(not cell_text(column.cells[-1].as_py()).strip() for column in full):
        return True
    last = [column.numbers() for column in columns[-3:] if column.is_numeric][-1:]
    return any(np.isclose(own[-1], _SUMMARIES[name](own[:kept]), rtol=1e-3) for own in last)


def as_one_of_many(table: Table, roles: Roles) -> Table:
    """Prepare a folder's file to be stacked. Where sheets are pooled, each row names its own."""
    if roles.sheet and (table.files or roles.sheet == "*"):
        sheets = table.files or replace(table, name=table.syntax["sheet"]).file_column
        column = replace(sheets, name=SHEET, cells=sheets.cells.dictionary_decode())
        table = replace(table, columns=[*table.columns, column], files=None)
    return _as_column(table)


def _as_column(table: Table) -> Table:
    """Turn a table that is one long row of numbers into a column, and leave any other alone."""
    if len(table) > 1 or table.headed or len(table.columns) < 16 or not table.columns[0].is_numeric:
        return table
    cells = _joined([column.cells for column in table.columns]).combine_chunks()
    places = replace(table.columns[0].places, rows=np.ones(len(cells), int))
    return replace(table, columns=[Column("column 1", cells, places)])


def has_own_names(table: Table, other: Table) -> bool:
    """Return whether two files share an axis, but name their other columns after their samples."""
    axis, names = table.columns[0], [{c.name for c in t.columns[1:]} for t in (table, other)]
    is_axis = (
        axis.is_numeric
        and not says(axis.name, ID, GROUP, ROW_NUMBER)
        and other.find(axis.name) is other.columns[0]
    )
    return table.headed and other.headed and is_axis and all(names) and not names[0] & names[1]


def matched(table: Table, model: Table) -> list[Column]:
    """Return a table's columns in the order of another's, or nothing if they are not the same."""
    if len(table.columns) != len(model.columns):
        return []
    if table.headed and model.headed:
        columns = table.matching([column.name for column in model.columns])
        return [] if None in columns else list(filter(None, columns))
    pairs = zip(table.columns[:3], model.columns, strict=False)
    return (
        table.columns
        if table.headed == model.headed or all(a.is_numeric == b.is_numeric for a, b in pairs)
        else []
    )


def sensor_in(name: str, sensors: Sequence[str]) -> re.Match[str] | None:
    """Find the word of a file's name that is one of `sensors`."""
    words = "|".join(map(re.escape, sorted(sensors, key=len, reverse=True)))
    return re.search(rf"[_ -]?(?<![a-z])({words})(?![a-z])", name, re.IGNORECASE) if words else None


def stacked(tables: Mapping[str, Table], roles: Roles) -> Table:
    """Join the rows of tables that are keyed by their paths, with their columns matched by name."""
    first, *others = tables.values()
    if roles.matrix == "transposed" or 2 * sum(has_own_names(first, t) for t in others) > len(
        others
    ):
        tables = {name: _melted(table) for name, table in tables.items()}
    names, parts = list(tables), list(tables.values())
    model = max(parts, key=lambda table: table.headed)
    wanted = [column.name for column in model.columns]
    if len(set(wanted)) < len(wanted) and len(wanted) < 100:
        raise UserError(f"Two of the columns {listed(wanted)} have the same name.")
    alike = [matched(table, model) for table in parts]
    for name in (name for name, own in zip(names, alike, strict=True) if not own):
        theirs = listed(column.name for column in tables[name].columns)
        raise UserError(f"{name} has the columns {theirs}, but others have {listed(wanted)}.")

    # The syntax is recorded only as far as all the files agree on it.
    found_in = {key: {t.syntax.get(key) for t in parts} - {None} for key in model.syntax}
    syntax = {key: values.pop() for key, values in found_in.items() if len(values) == 1}
    owners = np.repeat(np.arange(len(parts), dtype=np.int32), [len(table) for table in parts])
    rows = np.concatenate([table.columns[0].places.rows for table in parts])
    decimal = syntax.get("decimal") or ("." if "sheet" in model.syntax else None)
    places = Places(rows, pa.DictionaryArray.from_arrays(owners, names), decimal, roles.date_format)
    columns = [
        Column(name, _joined([own[p].cells for own in alike]), places)
        for p, name in enumerate(wanted)
    ]
    ids = ids_of(names)
    # The files of one recording's sensors share the id that is left without the sensor's name.
    if all(found := [sensor_in(name, roles.sensors) for name in ids]):
        spelt = {sensor.lower(): sensor for sensor in roles.sensors}
        sensors = [spelt[match[1].lower()] for match in found if match]
        ids = [
            (m.string[: m.start()] + m.string[m.end() :]).strip("/_- ") or "1" for m in found if m
        ]
        columns.append(Column(SENSOR, pa.DictionaryArray.from_arrays(owners, sensors), places))
    files = Column(FILE, pa.DictionaryArray.from_arrays(owners, ids), places)
    sheets = max((table.alike_sheets for table in parts), key=len)
    return Table(
        columns, model.headed, notes=_notes(tables), files=files, syntax=syntax, alike_sheets=sheets
    )


def _melted(table: Table) -> Table:
    """Turn a file with a case in each column into one with a row for each point."""
    axis, *cases = table.columns
    axis = axis.take(np.tile(np.arange(len(table)), len(cases)))
    names = pa.array(np.repeat([case.name for case in cases], len(table)))
    values = Column("value", _joined([case.cells for case in cases]), axis.places)
    return replace(table, columns=[axis, values, Column("column", names, axis.places)], headed=True)


def _joined(parts: list[Any]) -> Any:
    """Join Arrow arrays end to end without copying them, or as text if their types differ."""
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    return pa.chunked_array([chunk for part in parts for chunk in getattr(part, "chunks", [part])])


def _notes(tables: Mapping[str, Table]) -> tuple[str, ...]:
    """Return what was noted of the files, each thing once."""
    files: dict[str, list[str]] = {}
    for name, table in tables.items():
        for note in (*table.notes, *table.subhead_notes):
            files.setdefault(note, []).append(name)
    notes = [
        type(note)(f"In {names[0] if len(names) == 1 else counted(len(names), 'file')}: {note}")
        for note, names in files.items()
    ]
    more = [Loss(f"There are {len(notes) - 8:,} more such notes on other files.")]
    return (*notes[:8], *(more if notes[8:] else []))
