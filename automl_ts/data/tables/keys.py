"""Which rows of a long table make one case, and which column orders them."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.data.options import Options
from automl_ts.data.tables.table import Column, Table
from automl_ts.data.tables.times import holds_dates
from automl_ts.data.tables.vocabulary import (
    GROUP,
    ID,
    LABEL,
    REPLICATE,
    ROW_NUMBER,
    SPECTRAL,
    TIME,
    ranked,
    says,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError

# Rows that a guess is tried on, from the top of the table.
_TRIAL_ROWS = 200_000


def combined(columns: Sequence[Column]) -> Ints:
    """A number for each row's combination of values, from 0 in order of appearance."""
    codes = columns[0].encoded[0]
    for column in columns[1:]:
        pairs = codes.astype(np.int64) * len(column.encoded[1]) + column.encoded[0]
        _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
        codes = np.argsort(np.argsort(first))[inverse]
    return codes


def first_rows_of(cases: Ints) -> Ints:
    """The first row of each case, given cases that are numbered in order of appearance."""
    return np.flatnonzero(np.r_[True, np.diff(np.maximum.accumulate(cases)) > 0])


def case_names(key: Sequence[Column], cases: Ints) -> Array:
    """Each case's id: its values in the key's columns."""
    rows = first_rows_of(cases)
    parts = [np.array(column.encoded[1])[column.encoded[0][rows]].tolist() for column in key]
    return np.array(["/".join(values) for values in zip(*parts, strict=True)])


def time_column(table: Table, options: Options) -> Column | None:
    """The column that was learnt, or else the finest that looks like a time."""
    if options.learnt and (column := table.find(options.learnt.time)):
        return column
    named = [*ranked(table.columns, TIME), *ranked(table.columns, SPECTRAL)]
    found = [column for column in named if column.is_numeric or holds_dates(column)]
    if len(table.columns) <= 200:
        found += [column for column in table.columns if holds_dates(column)]
    found = list(dict.fromkeys(found))
    if len(found) > 1:
        # A channel may be called "frequency", and a date beside a clock time orders nothing.
        found = [column for column in found if not says(column.name, SPECTRAL)] or found
        return max(found, key=lambda column: len(set(column.cells[:500].to_pylist())))
    return found[0] if found else None


def case_key(table: Table, time: Column | None, options: Options) -> list[Column]:
    """The columns that tell cases apart, or none if no column repeats as an id does."""
    learnt = options.learnt
    if learnt and learnt.layout == "long" and learnt.id:
        parts = [learnt.id] if table.find(learnt.id) else learnt.id.split(",")
        if all(map(table.find, parts)):
            return table.select(parts)
    others = table.without([time, table.find(options.label)]).columns
    named = [*ranked(others, ID), *ranked(others, GROUP), *ranked(others, REPLICATE)]
    named = [c for c in dict.fromkeys(named) if c.is_discrete and 0 < 2 * c.distinct <= len(table)]
    if time is None:
        return named[:1]
    if not named and len(others) <= 200:
        unnamed = [c for c in others if c.is_discrete and not says(c.name, LABEL, ROW_NUMBER)]
        unnamed = [
            c for c in unnamed if 1 < c.distinct <= len(table) / 2 and _repeats([c], time) < 0.02
        ]
        return sorted(unnamed, key=lambda column: (column.distinct, column.is_numeric))[:1]
    key = named[:1]
    for column in named[1:]:
        # Trials that are numbered anew for each subject, or replicates of a sample.
        cases = combined(key).max() + 1
        if cases < combined([*key, column]).max() + 1 <= len(table) / 2:
            key = (
                [column]
                if column.distinct == combined([*key, column]).max() + 1
                else [*key, column]
            )
    return key


def _repeats(key: Sequence[Column], time: Column) -> float:
    """The share of rows whose case has another row at the same time."""
    rows = np.arange(min(len(time.cells), _TRIAL_ROWS))
    return 1 - (int(combined([column.take(rows) for column in (*key, time)]).max()) + 1) / len(rows)


def check_repeats(key: Sequence[Column], time: Column, others: Sequence[Column]) -> None:
    """Refuse to average rows that another column tells apart: they are cases, or channels."""
    share = _repeats(key, time)
    for column in others:
        if not column.is_numeric and _repeats([*key, column], time) < share / 2:
            names = ",".join(part.name for part in (*key, column))
            raise UserError(
                f"Rows of one case share a {time.name!r} and differ in {column.name!r} "
                f"({listed(column.encoded[1], 3)}). If those are separate cases, pass --id "
                f"{names!r}. If they are channels, give each its own column."
            )
