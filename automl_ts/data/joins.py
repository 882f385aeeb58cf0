"""Joins a separate table of labels to the cases: on a key, in row order or by intervals."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.cases import Cases, case_names, combined, per_case
from automl_ts.data.dataset import Stream
from automl_ts.data.files import stem_of, without_suffix
from automl_ts.data.labels import group_key
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import BY_ID, Roles
from automl_ts.data.table import Column, Table
from automl_ts.data.times import instants
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError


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
