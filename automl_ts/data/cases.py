"""Finds which rows or columns make each case, and what its own table or another says of it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Array, Ints, Mask
from automl_ts.data.axis import runs_one_way
from automl_ts.data.dataset import numbered_ids
from automl_ts.data.files import match_fields, match_path, stem_of, without_suffix
from automl_ts.data.formats import Parsed
from automl_ts.data.labels import group_key, implied_task
from automl_ts.data.limits import check_shape
from automl_ts.data.numerals import is_missing, is_numeral, parse, unit_of
from automl_ts.data.roles import BLOCK, BY_ID, FILE, RESTART, ROW, Roles
from automl_ts.data.table import Column, Places, Table, cell_text
from automl_ts.data.times import changes, grouping, holds_dates, ticks_of
from automl_ts.data.vocabulary import (
    LABEL,
    ROW_NUMBER,
    SPECTRAL,
    TIME,
    is_unit,
    name_key,
    says,
    spectral_axis,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError, unknown
from automl_ts.plugin.spec import TaskName

# At most this many rows at either end of a transposed table describe its cases.
_MOST_DETAILS = 20


@dataclass(frozen=True, eq=False)
class Cases:
    """The cases of a source, without their values.

    Attributes:
        ids: each case's name.
        about: the columns that describe whole cases, with a row for each.
        owners: each row's case. Unless a case has several rows, it counts the cases.
        varying: for each column that changes within a case, the error to raise if it is needed.
        paths: each case's file, in a folder.
        joined: the names of the columns that came from a table of labels.
        heading: in a transposed table, the one of `about` that holds the columns' own names.
    """

    ids: Array
    about: Table
    owners: Ints
    varying: Mapping[str, UserError] = field(default_factory=dict)
    paths: Array | None = None
    joined: tuple[str, ...] = ()
    heading: Column | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def column(self, name: str) -> Column:
        """Return the column of this name, or raise the reason why it cannot be used."""
        for error in (e for other, e in self.varying.items() if name_key(other) == name_key(name)):
            raise error
        if not self.about.find(name) and (self.varying or not self.about.columns):
            raise unknown("column", name, [*(c.name for c in self.about.columns), *self.varying])
        return self.about.named(name)

    def keys(self, on: str) -> list[str]:
        """Return what each case is looked up by: its id, a column or a part of its name."""
        if on != BY_ID and (self.about.find(on) or on not in self.name_parts):
            return list(self.column(on).texts().tolist())
        return list(self.ids.tolist()) if on == BY_ID else self.name_parts[on]

    def adding(self, more: Table, varying: Mapping[str, UserError] | None = None) -> Self:
        """Return the cases with more columns, which replace any of the same name."""
        own = self.about.without(self.about.find(column.name) for column in more.columns)
        kept = {name: error for name, error in self.varying.items() if not more.find(name)}
        return replace(
            self, about=Table([*more.columns, *own.columns]), varying={**kept, **(varying or {})}
        )

    def kept(self, drop: Sequence[str]) -> Ints:
        """Return the indices of the cases whose ids are not in `drop`."""
        for name in sorted(set(drop) - set(self.ids.tolist())):
            raise unknown("case", name, list(dict.fromkeys(self.ids.tolist()))[:30])
        if not len(rows := np.flatnonzero(~np.isin(self.ids, list(drop)))):
            raise UserError("--drop leaves no case.")
        return rows

    def described(self, roles: Roles) -> Self:
        """Return the cases that the roles keep, with a column for each field of their names."""
        if roles.drop:
            rows = self.kept(roles.drop)
            about = Table([column.take(rows) for column in self.about.columns])
            paths = None if self.paths is None else self.paths[rows]
            heading = self.heading and about.find(self.heading.name)
            kept = replace(self, ids=self.ids[rows], about=about, paths=paths, heading=heading)
            return kept.described(replace(roles, drop=()))
        if roles.names is None:
            return self
        match, names = (match_fields, self.ids) if self.paths is None else (match_path, self.paths)
        fields = {name: match(roles.names, name) for name in set(names.tolist())}
        if unmatched := sorted(name for name, found in fields.items() if found is None):
            raise UserError(f"--names {roles.names!r} does not match {listed(unmatched, 3)}.")
        found = [fields[name] or {} for name in names.tolist()]
        return self.adding(Table.of({key: [row[key] for row in found] for key in found[0]}))

    @cached_property
    def names(self) -> list[str]:
        """The cases' paths without their suffixes, or outside a folder their ids."""
        return (
            self.ids.tolist()
            if self.paths is None
            else list(map(without_suffix, self.paths.tolist()))
        )

    @cached_property
    def name_parts(self) -> dict[str, list[str]]:
        """The levels of the cases' paths and the parts of their names, as named columns."""
        paths = [name.split("/") for name in self.names]
        words = [re.split(r"[_ ]+|(?<=\w)-", path[-1]) for path in paths]
        parts = {
            f"folder {n + 1}": [path[n] for path in paths] for n in range(min(map(len, paths)) - 1)
        }
        parts["folder"] = ["/".join(path[:-1]) for path in paths]
        count = min(map(len, words)) if max(map(len, words)) > 1 else 0
        parts |= {f"name part {n + 1}": [own[n] for own in words] for n in range(count)}
        return {
            name: part for name, part in (parts | {FILE: self.names}).items() if len(set(part)) > 1
        }


def plausible_tasks(column: Column) -> tuple[TaskName, ...]:
    """Return the tasks that a target's values allow: both, if they could be codes or amounts."""
    # The top of a log shows a quantity, and spares listing millions of distinct values.
    top = column.head(100_000)
    texts = (top if top.distinct > 1000 else column).encoded[1]
    units = {text: unit_of(text) for text in texts if not is_missing(text)}
    texts = [text.removesuffix(unit).strip() for text, unit in units.items()]
    numbers = sorted({n for text in texts if (n := parse(text, column.places.decimal)) is not None})
    # A few words among many numbers, such as "n.d.", are mistakes in a quantity.
    if len(numbers) < 3 or sum(map(is_numeral, texts)) < 0.9 * len(texts) - (len(texts) > 8):
        return ("classification",)
    if len(set(units.values()) - {""}) > 1:
        return ("classification", "regression")
    if implied_task(numbers, len(column.cells)) == "regression":
        return ("regression",)
    whole = all(number.is_integer() for number in numbers) and len(numbers) == len(texts)
    codes, named = numbers[-1] - numbers[0] < len(numbers), says(column.name, LABEL[:2])
    if (
        whole
        and len(numbers) > 20
        and not (named or (codes and numbers[0] <= 1 and len(numbers) <= 100))
    ):
        return ("regression",)
    few = len(numbers) <= 20 and (codes or named or len(numbers) < 5)
    is_plain = whole and not column.unit and (few or (codes and named))
    return ("classification",) if is_plain else ("classification", "regression")


def cases_of(opened: Table | Parsed, roles: Roles) -> Cases:
    """Return the cases of an opened source, and what it says of each."""
    if isinstance(opened, Parsed):
        ids = opened.dataset.ids
        cases = Cases(ids, Table.of(opened.columns), np.arange(len(ids)), paths=opened.paths)
        return replace(cases, ids=cases.column(roles.id).texts()) if roles.id else cases
    if roles.layout == "transposed":
        return Transposed.of(opened, opened.find(roles.time)).cases(roles)
    if roles.row_per_point:
        return _in_runs(opened, roles, [opened.find(name) for name in roles.signal])
    signal = opened.matching(roles.signal)
    check_shape(len(opened), 1, len(signal))
    if roles.channel is not None:
        return _in_runs(opened, roles, signal)
    if roles.id is None and opened.files is not None:
        roles = replace(roles, id=f"{FILE},{ROW}" if opened.files.distinct < len(opened) else FILE)
    key, rows = key_columns(opened, roles), np.arange(len(opened))
    ids = case_names(key, rows) if key else numbered_ids(len(opened))
    return Cases(ids, Table(opened.without(signal).columns), rows, paths=_paths(opened, rows))


def _in_runs(table: Table, roles: Roles, signal: Sequence[Column | None]) -> Cases:
    """Make a case of the rows that share an id."""
    key = key_columns(table, roles) or [table.file_column]
    owners = combined(key, len(table))
    ids = case_names(key, owners)
    rest = table.without([*signal, table.find(roles.time), table.find(roles.channel)]).columns
    about, varying = per_case(
        [*rest, *([table.files] if table.files and key[1:] else [])], owners, ids
    )
    return Cases(ids, about, owners, varying, _paths(table, first_rows_of(owners)))


def _paths(table: Table, rows: Ints) -> Array | None:
    """Return the path of the file that each of some rows came from, or None outside a folder."""
    if table.files is None:
        return None if table.path is None else np.full(len(rows), table.path)
    return np.array(table.files.places.files.take(rows).to_pylist())


def key_columns(table: Table, roles: Roles) -> list[Column]:
    """Return the columns of the id, including those that come from the table's structure."""
    key: list[Column] = []
    for name in table.parts(roles.id):
        if name == FILE and (table.files is not None or not table.find(FILE)):
            key.append(table.file_column)
        elif name in (BLOCK, RESTART, ROW) and not table.find(name):
            key.append(structural(name, table, key, table.find(roles.time)))
        else:
            key.append(table.named(name))
        key[-1].require_filled("id")
    return key


def structural(name: str, table: Table, key: Sequence[Column], time: Column | None) -> Column:
    """Return a column that numbers the blocks or restarts within `key`, or each file's rows."""
    cases, places = combined(key, len(table)), table.columns[0].places
    starts = changes(cases)
    if name == ROW:
        # The rows' numbers start again in each file.
        cases = np.cumsum(np.diff(places.rows, prepend=np.inf) <= 0) - 1
        starts[:] = True
    elif name == BLOCK:
        starts[1:] |= np.diff(places.rows) > 1
    elif time is not None:
        steps = np.diff(ticks_of(time, cases))
        starts[1:] |= steps * np.sign(np.sign(steps).sum() or 1) < 0
    firsts = np.flatnonzero(starts)
    numbers = row_numbers(cases[firsts]).astype(np.int32) + 1
    return Column(name, pa.array(np.repeat(numbers, np.diff(firsts, append=len(table)))), places)


def paired(first: Ints, second: Ints) -> Ints:
    """Return a number for each row's pair of codes, from 0 in order of appearance."""
    starts = np.flatnonzero(changes(first) | changes(second))
    pairs = first[starts].astype(np.int64) * (int(second.max()) + 2) + second[starts]
    codes = pa.array(pairs).dictionary_encode().indices.to_numpy()
    return np.repeat(codes, np.diff(starts, append=len(first)))


def combined(columns: Sequence[Column], rows: int) -> Ints:
    """Return a number for each row's combination of values, from 0 in order of appearance."""
    codes: Ints = np.zeros(rows, dtype=np.int32)
    for column in columns:
        # The classes "a" and "A" may differ, but two ids that are spelt so do not.
        exact = column.name == FILE or says(column.name, LABEL)
        codes = paired(codes, column.encoded[0] if exact else column.meanings)
    return codes


def first_rows_of(cases: Ints) -> Ints:
    """Return the first row of each case, given cases that are numbered in order of appearance."""
    return np.flatnonzero(changes(np.maximum.accumulate(cases)))


def case_names(key: Sequence[Column], cases: Ints) -> Array:
    """Return each case's id, which is its values in the key's columns with slashes between."""
    parts = [column.take(first_rows_of(cases)).texts().tolist() for column in key]
    return np.array(["/".join(values) for values in zip(*parts, strict=True)])


def places_in(key: Sequence[Column], wanted: Sequence[str]) -> Ints:
    """Return the place of each wanted name among the key's distinct values, or -1."""
    known = _spellings(case_names(key, combined(key, len(key[0].cells))).tolist())
    index = {form: place for place, own in enumerate(known) for form in own}
    index |= {own[0]: place for place, own in enumerate(known)}
    return np.array(
        [next((index[form] for form in own if form in index), -1) for own in _spellings(wanted)]
    )


def _spellings(names: Sequence[str]) -> list[list[str]]:
    """Return the ways to write each name, the exact one first.

    A file may be named with or without its folders and its suffix, and a number with leading zeros.
    """
    stems = Counter(map(stem_of, set(names)))
    own = ([n, without_suffix(n), *[stem_of(n)] * (stems[stem_of(n)] == 1)] for n in names)
    return [
        [*exact, *(re.sub(r"(?<!\d)0+(?=\d)", "", group_key(n)) for n in exact[1:])]
        for exact in own
    ]


def row_numbers(cases: Ints) -> Array:
    """Return each row's place within its case, from 0."""
    sizes, places = np.bincount(cases), np.empty(len(cases))
    places[grouping(cases)] = np.arange(len(cases)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def odd_rows(values: Array, known: Mask, cases: Ints) -> tuple[Ints, Ints]:
    """Return the rows that differ from their case's first known value, and the rows of those."""
    rows, first = np.flatnonzero(known), np.zeros(cases.max() + 1, dtype=np.intp)
    first[cases[rows[::-1]]] = rows[::-1]
    odd = rows[values[rows] != values[first][cases[rows]]]
    return odd, first[cases[odd]]


def contradictions(column: Column, cases: Ints) -> tuple[Ints, Ints]:
    """Return the rows where a column changes within a case, and the rows that they contradict."""
    rows = np.flatnonzero(changes(cases) | changes(column.meanings))
    odd, firsts = odd_rows(column.meanings[rows], column.meanings[rows] >= 0, cases[rows])
    return rows[odd], rows[firsts]


def per_case(
    columns: Sequence[Column], cases: Ints, ids: Array
) -> tuple[Table, dict[str, UserError]]:
    """Return a row for each case from the columns that are constant, and why each other is not."""
    constant, varying = [], {}
    for column in columns:
        # Most columns that vary show it at once, which spares encoding all their cells.
        for part in (column.head(1000), column):
            odd, firsts = contradictions(part, cases[: len(part.cells)])
            if len(odd):
                here, there = (part.encoded[1][part.encoded[0][row]] for row in (odd[0], firsts[0]))
                varying[column.name] = column.error(
                    odd[0],
                    f"case {str(ids[cases[odd[0]]])!r} has {here!r} here, but {there!r} in row "
                    f"{column.places.rows[firsts[0]]}. A case has one value: correct it, or give "
                    "each case its own id. When fitting, --id A,B joins columns into one.",
                )
                break
        else:
            constant.append(column.take(_representative_rows(column, cases)))
    return Table(constant), varying


def _representative_rows(column: Column, cases: Ints) -> Ints:
    """Return each case's row with the commonest spelling, and a blank only if it has no other."""
    codes, texts = column.encoded
    rank = np.argsort(
        np.lexsort((np.array(texts), np.where(np.array(texts) != "", np.bincount(codes), 0)))
    )
    rows = np.flatnonzero(changes(cases) | changes(codes))
    rows = rows[np.lexsort((-rank[codes[rows]], cases[rows]))]
    return np.asarray(rows[changes(cases[rows])])


@dataclass(frozen=True, eq=False)
class Transposed:
    """A table with a case in each column, split into its values and the rows that describe them.

    Attributes:
        body: the rows of values.
        details: the other rows, with their numbers.
        place: the place of the axis among the columns, or -1 if there is none.
    """

    body: Table
    details: list[tuple[int, list[str]]]
    place: int

    @classmethod
    def of(cls, table: Table, axis: Column | None) -> Self:
        """Split a table. The rows at either end that have no coordinate describe the cases."""
        if axis is None or holds_dates(axis):
            return cls(table, list(table.subheads), table.columns.index(axis) if axis else -1)

        def count(cells: list[object]) -> int:
            """Return how many cells come before the first number."""
            return next(
                (n for n, cell in enumerate(cells) if parse(cell_text(cell)) is not None), 0
            )

        start = count(axis.cells[:_MOST_DETAILS].to_pylist())
        last = axis.cells[max(start, len(table) - _MOST_DETAILS) :].to_pylist()[::-1]
        # A blank at the end is where the first of several axes ran out.
        end = len(table) - (count(last) if last[0] else 0)
        details = [
            (int(axis.places.rows[row]), [cell_text(c.cells[row].as_py()) for c in table.columns])
            for row in (*range(start), *range(end, len(table)))
        ]
        body = table.take(np.arange(start, end)) if details else table
        return cls(body, [*table.subheads, *details], table.columns.index(axis))

    @cached_property
    def axis(self) -> Column:
        """The column of coordinates, under whichever of its headings says what they are."""
        column = self.body.columns[self.place]
        headings = [column.name, *(cells[self.place] for _, cells in self.details)]
        telling = [h for h in headings if says(h, SPECTRAL, TIME) or spectral_axis(h)[1]]
        if telling[1:] and is_unit(telling[-1]):
            return replace(column, name=f"{telling[0]} ({telling[-1].strip('()[]')})")
        return replace(column, name=telling[0]) if telling else column

    @property
    def beside(self) -> list[Column]:
        """The columns other than the axis, and than any row numbers before it."""
        before = [
            c for c in self.body.columns[: max(0, self.place)] if not says(c.name, ROW_NUMBER)
        ]
        return before + self.body.columns[self.place + 1 :]

    def pairs(self, roles: Roles) -> list[tuple[int, int]]:
        """Return the places of each case's coordinates and of its values."""
        columns, beside = self.body.columns, set(self.beside)
        filled = [place for place, c in enumerate(columns) if c in beside and c.sample]
        pairs = [(self.place, place) for place in filled]
        if len(filled) >= 3 and len(filled) % 2 and self.place >= 0 and self._alternates(filled):
            pairs = list(zip([self.place, *filled[1::2]], filled[::2], strict=True))
        wanted = set(roles.signal or (column.name for column in columns)) - set(roles.ignored)
        if not (pairs := [pair for pair in pairs if columns[pair[1]].name in wanted]):
            raise UserError(f"There is no column of values beside {columns[self.place].name!r}.")
        return pairs

    def _alternates(self, filled: list[int]) -> bool:
        """Return whether every other column repeats the axis, as where each case brings its own."""
        first = self.body.columns[self.place]

        def repeats_axis(column: Column) -> bool:
            if re.sub(r"\.\d+$", "", column.name) == first.name or not (
                column.is_numeric and first.is_numeric
            ):
                return column.name.startswith(first.name) or column.sample == first.sample
            ours, theirs = (n[~np.isnan(n)] for n in (first.numbers(), column.numbers()))
            shared = min(ours.max(), theirs.max()) - max(ours.min(), theirs.min())
            return runs_one_way(theirs) and bool(2 * shared > max(np.ptp(ours), np.ptp(theirs)))

        axes, values = ([self.body.columns[place] for place in filled[n::2]] for n in (1, 0))
        return all(map(repeats_axis, axes)) and not all(map(repeats_axis, values))

    def cases(self, roles: Roles) -> Cases:
        """Make a case of each column. Each row of the header describes them."""
        pairs = self.pairs(roles)

        def described(number: int, cells: list[str]) -> Column:
            # Where axes and values come in pairs, either column may bear the case's name.
            unnamed = r"(unnamed \d+)?" if pairs[-1][0] != self.place else "(?!)"
            own = [cells[a] if re.fullmatch(unnamed, cells[v]) else cells[v] for a, v in pairs]
            title = cells[self.place] if self.place >= 0 else ""
            is_blank = not title or (title == own[0] and len(own) > 1) or title == self.axis.name
            places = Places(np.full(len(pairs), number), decimal=self.axis.places.decimal)
            return Column(
                f"row {number}" if is_blank else title, pa.array(own, pa.string()), places
            )

        top = min([int(self.axis.places.rows[0]), *(number for number, _ in self.details)])
        names = described(max(top - 1, 1), [column.name for column in self.body.columns])
        corner = self.body.columns[self.place].name
        is_named = (
            self.body.headed and self.place >= 0 and not says(corner, SPECTRAL, TIME, ROW_NUMBER)
        )
        names = replace(names, name=corner if is_named and corner != names.sample[0] else "name")
        about = Table([names, *(described(*row) for row in self.details)])
        ids = about.named(roles.id or names.name).texts()
        if (roles.label == names.name and roles.id is None) or not self.body.headed:
            ids = numbered_ids(len(pairs))
        paths = None if self.body.path is None else np.full(len(pairs), self.body.path)
        return Cases(ids, about, np.arange(len(ids)), heading=names, paths=paths)
