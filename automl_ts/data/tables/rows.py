"""Which rows of a table belong to one case."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data.roles import BLOCK, FILE, RESTART, Roles
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import ticks_of
from automl_ts.data.tables.vocabulary import LABEL, says
from automl_ts.errors import UserError


def changes(codes: Array) -> Mask:
    """Whether each row starts a run of equal values."""
    starts = np.ones(len(codes), dtype=bool)
    starts[1:] = codes[1:] != codes[:-1]
    return starts


def _codes(column: Column) -> Ints:
    # The classes "a" and "A" may differ, but two ids that are spelt so do not.
    exact = column.name == FILE or says(column.name, LABEL)
    return column.encoded[0] if exact else column.meanings


def paired(first: Ints, second: Ints) -> Ints:
    """A number for each row's pair of codes, from 0 in order of appearance."""
    starts = np.flatnonzero(changes(first) | changes(second))
    pairs = first[starts].astype(np.int64) * (int(second.max()) + 2) + second[starts]
    _, seen, inverse = np.unique(pairs, return_index=True, return_inverse=True)
    codes = np.argsort(np.argsort(seen)).astype(np.int32)[inverse]
    return np.repeat(codes, np.diff(starts, append=len(first)))


def combined(columns: Sequence[Column], rows: int) -> Ints:
    """A number for each row's combination of values, from 0 in order of appearance."""
    codes: Ints = np.zeros(rows, dtype=np.int32)
    for column in columns:
        codes = paired(codes, _codes(column))
    return codes


def count(codes: Ints) -> int:
    """How many different codes there are."""
    return int(codes.max()) + 1


def first_rows_of(cases: Ints) -> Ints:
    """The first row of each case, given cases that are numbered in order of appearance."""
    return np.flatnonzero(changes(np.maximum.accumulate(cases)))


def case_names(key: Sequence[Column], cases: Ints) -> Array:
    """Each case's id: its values in the key's columns."""
    rows = first_rows_of(cases)
    parts = [column.take(rows).texts().tolist() for column in key]
    return np.array(["/".join(values) for values in zip(*parts, strict=True)])


def grouping(cases: Ints) -> Ints | slice:
    """The order that brings each case's rows together, and keeps their order within it."""
    return slice(None) if np.all(cases[1:] >= cases[:-1]) else np.argsort(cases, kind="stable")


def row_numbers(cases: Ints) -> Floats:
    """Each row's place within its case, from 0."""
    order = grouping(cases)
    sizes = np.bincount(cases)
    places = np.empty(len(cases))
    places[order] = np.arange(len(cases)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def steps_within(values: Array, cases: Ints) -> Array:
    """The differences between each case's neighbouring rows."""
    order = grouping(cases)
    steps: Array = np.diff(values[order])[~changes(cases[order])[1:]]
    return steps


def key_columns(table: Table, roles: Roles) -> list[Column]:
    """The columns of a long table's id, with those that come from the table's structure."""
    key: list[Column] = []
    for name in table.parts(roles.id):
        if name == FILE and (table.files is not None or not table.find(FILE)):
            key.append(table.file_column)
        elif name in (BLOCK, RESTART) and not table.find(name):
            key.append(structural(name, table, key, table.find(roles.time)))
        else:
            key.append(table.named(name))
    return key


def structural(name: str, table: Table, key: Sequence[Column], time: Column | None) -> Column:
    """A column that numbers the blocks, or the restarts, within each value of `key`."""
    cases, origin = combined(key, len(table)), table.columns[0].origin
    starts = changes(cases)
    if name == BLOCK:
        starts[1:] |= np.diff(origin.rows) > 1
    elif time is not None:
        steps = np.diff(ticks_of(time, cases))
        starts[1:] |= steps * np.sign(np.sign(steps).sum() or 1) < 0
    firsts = np.flatnonzero(starts)
    numbers = row_numbers(cases[firsts]).astype(np.int32) + 1
    return Column(name, pa.array(np.repeat(numbers, np.diff(firsts, append=len(table)))), origin)


def _odd_rows(values: Array, known: Mask, cases: Ints) -> tuple[Ints, Ints]:
    """The rows that differ from their case's first value, and the rows of those first values."""
    rows = np.flatnonzero(known)
    first = np.zeros(count(cases), dtype=np.intp)
    first[cases[rows[::-1]]] = rows[::-1]
    odd = rows[values[rows] != values[first][cases[rows]]]
    return odd, first[cases[odd]]


def varies(values: Floats, cases: Ints) -> bool:
    """Whether any case has two different values. NaN is no value."""
    parts = ((values[:end], cases[:end]) for end in (1000, None))
    return any(len(_odd_rows(some, ~np.isnan(some), owners)[0]) for some, owners in parts)


def _contradictions(column: Column, cases: Ints) -> tuple[Ints, Ints]:
    rows = np.flatnonzero(changes(cases) | changes(column.meanings))
    meanings = column.meanings[rows]
    odd, firsts = _odd_rows(meanings, meanings >= 0, cases[rows])
    return rows[odd], rows[firsts]


def varying_cases(column: Column, cases: Ints) -> int:
    """How many cases have more than one value in this column."""
    return len(np.unique(cases[_contradictions(column, cases)[0]]))


def per_case(table: Table, cases: Ints, ids: Array) -> tuple[Table, dict[str, UserError]]:
    """A row for each case from the columns that are constant, and why each other one is not."""
    constant, varying = [], {}
    for column in table.columns:
        # Most columns that vary show it at once, which spares encoding all their cells.
        for end in (min(1000, len(cases)), len(cases)):
            part = column.head(end)
            odd, firsts = _contradictions(part, cases[:end])
            if len(odd):
                here, there = (part.encoded[1][part.encoded[0][r]] for r in (odd[0], firsts[0]))
                varying[column.name] = column.error(
                    odd[0],
                    f"case {str(ids[cases[odd[0]]])!r} has {here!r} here, but {there!r} in row "
                    f"{column.origin.rows[firsts[0]]}. A case has one value: correct it, or give "
                    "each case its own id. When fitting, --id A,B joins columns into one.",
                )
                break
        else:
            constant.append(column.take(_standing_rows(column, cases)))
    return Table(constant), varying


def _standing_rows(column: Column, cases: Ints) -> Ints:
    """Each case's row with the commonest spelling; a blank only if there is nothing else."""
    codes, texts = column.encoded
    counts = np.where([bool(text) for text in texts], np.bincount(codes), 0)
    rank = np.argsort(np.lexsort((np.array(texts), counts)))
    rows = np.flatnonzero(changes(cases) | changes(codes))
    rows = rows[np.lexsort((-rank[codes[rows]], cases[rows]))]
    return np.asarray(rows[changes(cases[rows])])
