"""Joins a separate table of labels to the cases: on a key, in row order or by intervals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.cases import Cases, case_names, combined, per_case
from automl_ts.data.dataset import Stream
from automl_ts.data.files import stem_of, suffix_of, without_suffix
from automl_ts.data.labels import group_key
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import BY_ID, BY_ORDER, BY_TIME, Roles
from automl_ts.data.table import Column, Table
from automl_ts.data.times import holds_dates, instants
from automl_ts.data.vocabulary import GROUP, ID, name_key, says
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError

_START = re.compile(r"start|begin|onset|^from", re.IGNORECASE)
_END = re.compile(r"(?<![a-z])end|stop|offset|^to$|finish", re.IGNORECASE)


def rows_by_key(cases: Cases, table: Table, roles: Roles) -> tuple[Table, dict[str, UserError]]:
    """Return each case's row of a table of labels, and why any column has no one value for it."""
    key = table.select(roles.join_key) or table.columns[:1]
    places = _places(key, _values(cases, roles.join_on or BY_ID))
    if missing := list(dict.fromkeys(cases.ids[places < 0].tolist())):
        without = Answer("leave them out", {"drop": ",".join([*roles.drop, *missing])})
        raise Rivals(
            f"The label table has no row for {counted(len(missing), 'id')}: {listed(missing)}. "
            f"Its column {key[0].name!r} has {listed(key[0].encoded[1], 3)}.",
            [without] if len(missing) < 1000 else [],
            confirm=True,
        )
    entries = combined(key, len(table))
    constant, varying = per_case(table.columns, entries, case_names(key, entries))
    return Table([column.take(places) for column in constant.columns]), varying


def propose_join(cases: Cases, table: Table, roles: Roles) -> Roles:
    """Return the roles with the way to join a table: on the key that best fits, or in row order."""
    if intervals := interval_columns(table):
        others = [
            c
            for c in (*table.columns, table.files)
            if c and c.is_discrete and c.name not in intervals
        ]
        fits = {
            c.name: np.mean(_places([c], cases.ids.tolist()) >= 0)
            for c in others
            if not c.is_numeric or says(c.name, ID, GROUP)
        }
        recording = [name for name in fits if fits[name] == max(fits.values()) > 0][:1]
        return replace(roles, join_key=",".join([*intervals, *recording]), join_on=BY_TIME)
    parts = table.parts(roles.id)
    keys = [[column] for column in table.columns[:30] if column.is_discrete]
    keys += [table.select(parts)] if parts[1:] and all(map(table.find, parts)) else []
    own = [
        column.name
        for column in cases.about.columns[:30]
        if column.is_discrete and column.distinct > 1
    ]
    merits = {}
    for on in dict.fromkeys([BY_ID, *own, *cases.name_parts]):
        wanted = _values(cases, on)
        for key in keys:
            first, names = key[0], ",".join(column.name for column in key)
            same = name_key(names) == name_key(roles.id or "" if on == BY_ID else on)
            named = same or says(first.name, ID, GROUP)
            # Small numbers match by chance, and a column that repeats describes the rows.
            is_key = (named or not first.is_numeric or (on == BY_ID and roles.id)) and (
                same or 2 * first.distinct > len(table)
            )
            found = (
                _places(key, wanted) >= 0
                if is_key and (same or on not in own or not first.is_numeric)
                else np.zeros(1, bool)
            )
            if found.mean() > (0 if on == BY_ID else 0.5):
                merits[names, on] = (
                    len(set(np.array(wanted)[found].tolist())),
                    found.mean(),
                    same,
                    named,
                )
    if merits:
        key_names, on = max(merits, key=merits.__getitem__)
        return replace(roles, join_key=key_names, join_on=on)
    has_ids = any(not c.is_numeric and c.distinct == len(table) for c in table.columns[:2])
    if len(table) != len(cases) + len(roles.drop) or (has_ids and not cases.ids[0].isdecimal()):
        raise UserError(
            f"No column of the label table holds the cases' ids, such as {listed(cases.ids, 3)}: "
            f"its first has {listed(table.columns[0].encoded[1], 3)}. It has "
            f"{counted(len(table), 'row')} for {counted(len(cases), 'case')}, and joins in row "
            "order only if it has no ids and those counts agree."
        )
    return replace(roles, join_key=None, join_on=BY_ORDER)


def _values(cases: Cases, on: str) -> list[str]:
    """Return what each case is looked up by."""
    if on != BY_ID and (cases.about.find(on) or on not in cases.name_parts):
        return list(cases.column(on).texts().tolist())
    return list(cases.ids.tolist()) if on == BY_ID else cases.name_parts[on]


def _places(key: Sequence[Column], wanted: Sequence[str]) -> Ints:
    """Return the place of each name among the key's distinct values, or -1.

    A file may be named with or without its folders and its suffix, and a number with leading zeros.
    """

    def forms(names: Sequence[str]) -> list[list[str]]:
        stems = Counter(map(stem_of, set(names)))
        own = ([n, without_suffix(n), *[stem_of(n)] * (stems[stem_of(n)] == 1)] for n in names)
        return [
            [*exact, *(re.sub(r"(?<!\d)0+(?=\d)", "", group_key(n)) for n in exact[1:])]
            for exact in own
        ]

    known = forms(case_names(key, combined(key, len(key[0].cells))).tolist())
    index = {form: place for place, own in enumerate(known) for form in own}
    index |= {own[0]: place for place, own in enumerate(known)}
    return np.array(
        [next((index[form] for form in own if form in index), -1) for own in forms(wanted)]
    )


def interval_columns(table: Table) -> tuple[str, str] | None:
    """Return the names of the start and the end, or the duration, if a table lists intervals."""
    timed = [column for column in table.columns[:20] if column.is_numeric or holds_dates(column)]
    words = [column for column in table.columns if column not in timed]
    # A row for each file describes the files, even if it says where they were cut from.
    if any(
        c.distinct == len(table) and c.sample and (suffix_of(c.sample[0]) or says(c.name, ID[:1]))
        for c in words
    ):
        return None
    if table.headed:
        starts = [column.name for column in timed if _START.search(column.name)]
        ends = [c.name for c in timed if _END.search(c.name)] + [
            c.name for c in timed if _is_duration(c.name)
        ]
        return (starts[0], ends[0]) if starts and ends else None
    for start, end in combinations(
        timed if len(table.columns) <= 12 and table.columns[-1] in words else [], 2
    ):
        if start.is_numeric == end.is_numeric and not start.cells.null_count + end.cells.null_count:
            first, last = instants(start).values, instants(end).values
            if (
                np.all(first <= last)
                and np.mean(np.sort(first)[1:] >= np.sort(last)[:-1] - np.median(last - first))
                > 0.5
            ) or (np.all(first <= last) and table.files):
                return start.name, end.name
    return None


def _is_duration(name: str) -> bool:
    return "duration" in name.lower()


def interval_labels(stream: Stream, table: Table, roles: Roles) -> Column:
    """Return a label for each row of a log, from the interval that it lies in, or else a blank."""
    start, end, *recording = (
        table.find(name) or table.file_column for name in table.parts(roles.join_key)
    )
    if not recording and len(stream.ids) > 1:
        raise UserError(
            f"The intervals need a column that names their recording, as {listed(stream.ids, 2)}."
        )
    entries = combined(recording, len(table))
    places = _places(recording, stream.ids.tolist()) if recording else [0]
    first, last = (
        _seconds(start),
        _seconds(end) + (_seconds(start) if _is_duration(end.name) else 0),
    )
    chosen = np.full(len(stream), -1)
    for number, place in enumerate(places):
        rows = slice(stream.starts[number], stream.starts[number + 1])
        times: Array = stream.times[rows]
        # Against dates or a clock, plain numbers are seconds from the start of the recording.
        is_elapsed = (
            stream.time_form in ("date", "clock") and instants(start).form != stream.time_form
        )
        times = times - times.min() if is_elapsed else times
        order = np.argsort(times, kind="stable")
        ascending = times[order]
        for row in (own := np.flatnonzero(entries == place))[np.argsort(first[own], kind="stable")]:
            inside = order[
                np.searchsorted(ascending, first[row]) : np.searchsorted(
                    ascending, last[row], "right"
                )
            ]
            chosen[rows][inside] = row
    if np.all(chosen < 0):
        raise UserError(
            f"No row lies in any interval: they run from {first.min():g} to {last.max():g}, and "
            f"the log from {stream.times.min():g} to {stream.times.max():g}. "
            "Give both in the same unit."
        )
    label = table.named(roles.label)
    cells = label.cells.take(pa.array(chosen, mask=chosen < 0))
    return Column(label.name, cells, label.places.take(chosen.clip(0)))


def _seconds(column: Column) -> Floats:
    return np.asarray(instants(column).values / (1 if column.is_numeric else 1e9))
