"""From several rows for each case to one."""

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.labels import folded
from automl_ts.data.tables.table import Column, Table
from automl_ts.errors import UserError


def _odd_rows(values: Floats, cases: Ints) -> tuple[Ints, Ints]:
    """The rows that differ from their case's first value, and the rows of those first values."""
    rows = np.flatnonzero(~np.isnan(values))
    first = np.zeros(cases.max() + 1, dtype=np.intp)
    first[cases[rows[::-1]]] = rows[::-1]
    odd = rows[values[rows] != values[first][cases[rows]]]
    return odd, first[cases[odd]]


def varies(values: Floats, cases: Ints) -> bool:
    """Whether any case has two different values. NaN is no value."""
    return any(len(_odd_rows(values[:end], cases[:end])[0]) for end in (1000, None))


def _meanings(column: Column) -> Floats:
    """A number for each cell, which spellings of one word share. Blanks are NaN."""
    codes, texts = column.encoded
    index: dict[str, int] = {}
    return np.array([index.setdefault(folded(t), len(index)) if t else np.nan for t in texts])[
        codes
    ]


def is_constant(column: Column, cases: Ints) -> bool:
    """Whether each case has at most one value in this column."""
    return not varies(_meanings(column), cases)


def per_case(table: Table, cases: Ints, ids: Array) -> tuple[Table, dict[str, UserError]]:
    """A row for each case from the columns that are constant, and why each other one is not."""
    constant, varying = [], {}
    for column in table.columns:
        codes, texts = column.encoded
        meanings = _meanings(column)
        odd, firsts = _odd_rows(meanings, cases)
        if len(odd):
            row, first = odd[0], firsts[0]
            varying[column.name] = column.error(
                row,
                f"case {str(ids[cases[row]])!r} has {texts[codes[row]]!r} here, but "
                f"{texts[codes[first]]!r} in row {column.origin.rows[first]}. "
                "A case has one value: correct it, or tell cases apart with --id A,B.",
            )
            continue
        # The commonest spelling stands for the case; a blank only if there is nothing else.
        counts = np.where([bool(text) for text in texts], np.bincount(codes), 0)
        rank = np.argsort(np.lexsort((np.array(texts), counts)))[codes]
        best = np.zeros(len(ids), dtype=rank.dtype)
        np.maximum.at(best, cases, rank)
        rows = np.flatnonzero(rank == best[cases])[::-1]
        chosen = np.zeros(len(ids), dtype=np.intp)
        chosen[cases[rows]] = rows
        constant.append(column.take(chosen))
    return Table(constant), varying
