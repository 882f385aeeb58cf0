"""Proposes how a separate table joins the cases: on a key, in row order or by intervals."""

import re
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from automl_ts.data.cases import Cases, places_in
from automl_ts.data.files import suffix_of
from automl_ts.data.roles import BY_ID, BY_ORDER, BY_TIME, Roles
from automl_ts.data.table import Table
from automl_ts.data.times import holds_dates, instants, is_duration
from automl_ts.data.vocabulary import GROUP, ID, name_key, says
from automl_ts.data.wording import counted, listed
from automl_ts.errors import UserError

_START = re.compile(r"start|begin|onset|^from", re.IGNORECASE)
_END = re.compile(r"(?<![a-z])end|stop|offset|^to$|finish", re.IGNORECASE)


def propose_join(cases: Cases, table: Table, roles: Roles) -> Roles:
    """Return the roles with the way to join a table: on the key that best fits, or in row order."""
    if intervals := interval_columns(table):
        fits = {
            c.name: np.mean(places_in([c], cases.ids.tolist()) >= 0)
            for c in (*table.columns, table.files)
            if c and c.is_discrete and c.name not in intervals
            if not c.is_numeric or says(c.name, ID, GROUP)
        }
        recording = [name for name in fits if fits[name] == max(fits.values()) > 0][:1]
        return replace(roles, join_key=",".join([*intervals, *recording]), join_on=BY_TIME)
    if best := _best_key(cases, table, roles.id):
        return replace(roles, join_key=best[0], join_on=best[1])
    has_ids = any(not c.is_numeric and c.distinct == len(table) for c in table.columns[:2])
    if len(table) != len(cases) + len(roles.drop) or (has_ids and not cases.ids[0].isdecimal()):
        raise UserError(
            f"No column of the label table holds the cases' ids, such as {listed(cases.ids, 3)}: "
            f"its first has {listed(table.columns[0].encoded[1], 3)}. It has "
            f"{counted(len(table), 'row')} for {counted(len(cases), 'case')}, and joins in row "
            "order only if it has no ids and those counts agree."
        )
    return replace(roles, join_key=None, join_on=BY_ORDER)


def _best_key(cases: Cases, table: Table, id: str | None) -> tuple[str, str] | None:
    """Return the table's columns that match the most names of cases, and what they match there."""
    parts = table.parts(id)
    keys = [[column] for column in table.columns[:30] if column.is_discrete]
    keys += [table.select(parts)] if parts[1:] and all(map(table.find, parts)) else []
    own = [c.name for c in cases.about.columns[:30] if c.is_discrete and c.distinct > 1]
    values = {on: cases.keys(on) for on in (BY_ID, *own, *cases.name_parts)}
    merits = {}
    for on, key in product(values, keys):
        first, names = key[0], ",".join(column.name for column in key)
        same = name_key(names) == name_key(id or "" if on == BY_ID else on)
        named = same or says(first.name, ID, GROUP)
        # Small numbers match by chance, and a column that repeats describes the rows.
        is_telling = not first.is_numeric or (on not in own and (named or (on == BY_ID and id)))
        if same or (is_telling and 2 * first.distinct > len(table)):
            found = places_in(key, values[on]) >= 0
            if found.mean() > (0 if on == BY_ID else 0.5):
                matched = len(np.unique(np.array(values[on])[found]))
                merits[names, on] = (matched, found.mean(), same, named)
    return max(merits, key=merits.__getitem__, default=None)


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
        names = [column.name for column in timed]
        ends = [*filter(_END.search, names), *filter(is_duration, names)]
        return next(product(filter(_START.search, names), ends), None)
    is_track = len(table.columns) <= 12 and table.columns[-1] in words
    for start, end in combinations(timed if is_track else [], 2):
        if start.is_numeric == end.is_numeric and not start.cells.null_count + end.cells.null_count:
            first, last = instants(start).values, instants(end).values
            # Within one file, most intervals start at about the end of the one before, or later.
            follow = np.sort(first)[1:] >= np.sort(last)[:-1] - np.median(last - first)
            if np.all(first <= last) and (table.files or np.mean(follow) > 0.5):
                return start.name, end.name
    return None
