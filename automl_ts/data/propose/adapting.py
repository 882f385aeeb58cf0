"""Fits a model's stored roles to a new source, which may lack its labels or be laid out otherwise.

The model's signal is found by name. Only a table that has none of its columns gets a layout of its
own, and the schema then checks the shape and the axis.
"""

import re
from contextlib import suppress
from dataclasses import replace

from automl_ts.data.blocks import find_block
from automl_ts.data.cases import Cases
from automl_ts.data.extract import describe_cases, find_cases
from automl_ts.data.formats import Parsed
from automl_ts.data.propose.clocks import find_time
from automl_ts.data.propose.joins import propose_join
from automl_ts.data.propose.keys import (
    Key,
    id_column,
    measured,
    named_key,
    splitters,
    with_restarts,
)
from automl_ts.data.propose.layouts import propose_layout
from automl_ts.data.questions import Rivals
from automl_ts.data.roles import BLOCK, BY_TIME, FILE, RESTART, ROW, SENSOR, Options, Roles
from automl_ts.data.source import Source
from automl_ts.data.table import Table
from automl_ts.data.vocabulary import LABEL, ranked
from automl_ts.data.wording import listed
from automl_ts.errors import UserError


def adapt_cases(
    source: Source, opened: Table | Parsed, roles: Roles, stored: Roles, options: Options
) -> Roles:
    """Return the stored roles with the columns that a new source has."""
    if isinstance(opened, Table):
        roles = _layout(opened, replace(roles, layout=stored.layout), options)
    else:
        roles = replace(roles, id=roles.id if roles.id in opened.columns else None)
    every = find_cases(source, opened, roles)
    cases, roles = every, replace(roles, names=None)
    may_match = every.paths is not None or not (
        "/" in (stored.names or "") or every.about.find(stored.label)
    )
    if stored.names and may_match:
        # The new folder may be one half of the old one, or hold both halves.
        for pattern in ("**/" + re.sub(r"^([^{}/]*/)+", "", stored.names), stored.names):
            with suppress(UserError):
                cases = every.described(Roles(names=pattern))
                roles = replace(roles, names=pattern)
    try:
        if roles.labels:
            joining = propose_join(cases, source.label_table(roles.labels), roles)
            cases, roles = describe_cases(source, every, joining)[0], joining
    except UserError:
        # A prediction does without a faulty table of labels.
        if not options.has_targets:
            raise
        roles = replace(roles, labels=None, skip=(*roles.skip, roles.labels or ""))
    groups = [c.name for c in cases.about.found(stored.group) if c.first_blank() is None]
    return replace(
        roles,
        label=None
        if options.has_targets
        else options.label or _label(source, opened, cases, roles, stored),
        group=",".join(groups) or None,
        covariates=tuple(n for n in stored.covariates if cases.about.find(n) or n in cases.varying),
    )


def _label(
    source: Source, opened: Table | Parsed, cases: Cases, roles: Roles, stored: Roles
) -> str | None:
    """Return the stored target if the cases have it in full, or else a column named as one."""
    about = source.label_table(roles.labels or "") if roles.join_on == BY_TIME else cases.about
    if stored.layout == "stream" and stored.label in cases.varying:
        return stored.label
    columns, wanted = about.found(stored.label), len(about.parts(stored.label)) or 1
    if len(columns) < wanted:
        free = about.without([*stored.ignored, stored.group, roles.join_key]).columns
        joined = [c for c in free if c.name in cases.joined or roles.join_on == BY_TIME]
        named = (
            ranked(joined or free, LABEL[:2])
            or joined
            or [c for c in free if c.name in (opened.label, "column 1")]
        )
        columns = named if len(named) == wanted == 1 and named[0].distinct else []
    has_gaps = stored.layout == "stream" or roles.task == "regression"
    return ",".join(c.name for c in columns if has_gaps or c.first_blank() is None) or None


def _layout(table: Table, stored: Roles, options: Options) -> Roles:
    """Return the stored roles with the layout and the signal of a new table."""
    if stored.sensors == (ROW,):
        points = table.without([SENSOR, stored.label, *stored.ignored]).columns
        return replace(stored, signal=tuple(column.name for column in points))
    shares = any(map(table.find, stored.signal))
    if stored.row_per_point and (shares or (stored.layout == "stream" and table.headed)):
        return _as_recordings(table, stored)
    is_bare = not table.headed or all(name.startswith("column ") for name in stored.signal)
    if stored.row_per_point and is_bare:
        # A log without a header, or with one where training had none, has its columns in order.
        time = table.columns[0].name if stored.time else None
        signal = tuple(column.name for column in measured(table.without([time]).columns))
        if len(signal) == len(stored.signal) > 0:
            return _as_recordings(table, replace(stored, time=time, signal=signal))
    if stored.layout == "wide" and shares and table.headed:
        return _as_wide(table, stored, options.width)
    return _proposed_anew(table, stored, options.width)


def _proposed_anew(table: Table, stored: Roles, width: int | None) -> Roles:
    """Propose the layout of a table that has none of the model's columns, and ask nothing."""
    facts = table.found(stored.label, *stored.ignored, *stored.covariates, table.label)
    fresh = replace(
        stored,
        label=None,
        id=None,
        time=None,
        channel=None,
        signal=(),
        spectral=False,
        ranges=(),
        ignored=tuple(c.name for c in facts if table.headed and stored.layout == "wide"),
    )
    stated = Options(has_targets=True, width=width)
    if stored.layout == "transposed" and stored.time is None and len(table) == width:
        return replace(fresh, layout="transposed")
    has_axis = stored.layout == "transposed" and table.find(stored.time) is table.columns[0]
    if has_axis and all(c.is_numeric or not c.sample for c in table.columns[1:9]):
        stated = replace(stated, layout="transposed")
    elif not (stored.row_per_point or table.files) and (
        table.label is not None or not table.headed
    ):
        # Without names, the signal is whichever columns make up the model's number of points.
        for others in ([], facts, table.columns[:1]):
            names = [c.name for c in table.without(others).columns if c.is_numeric or not c.sample]
            if len(names) == width:
                return replace(fresh, layout="wide", signal=tuple(names))
    try:
        roles = propose_layout(table, fresh, stated)
    except Rivals as rivals:
        # Of rival readings, the first that is like the model's is taken.
        alike = min(
            (answer.options for answer in rivals.answers),
            key=lambda given: (given.get("layout") in ("long", "stream")) != stored.row_per_point,
        )
        roles = propose_layout(table, fresh, replace(stated, **alike))  # type: ignore[arg-type]
    if roles.layout == "stream" and stored.layout != "stream":
        roles = propose_layout(
            table, fresh, replace(stated, layout="long" if stored.row_per_point else "wide")
        )
    spectral = stored.spectral if stored.time and roles.time else roles.spectral
    return replace(roles, spectral=spectral, step=None if spectral else stored.step)


def _as_recordings(table: Table, roles: Roles) -> Roles:
    """Return the roles for a table that must have the model's channels, and any time too."""
    if missing := [name for name in roles.signal if not table.find(name)]:
        names = listed(column.name for column in table.columns)
        raise UserError(
            f"The model needs the channels {listed(missing)}, but there are only {names}."
        )
    if roles.time is not None and not table.find(roles.time):
        files = Key.of([table.file_column], len(table)).cases
        if not (time := find_time(table.without(roles.signal).columns, files, table.columns[0])):
            raise UserError(f"The model needs the time column {roles.time!r}.")
        roles = replace(roles, time=time.name)
    if roles.layout != "stream":
        roles = replace(roles, layout="long" if table.files is None else "folder")
    return replace(roles, id=",".join(_id_parts(table, roles)))


def _id_parts(table: Table, roles: Roles) -> list[str]:
    """Return the stored id, with any new column by which this table tells its recordings apart."""
    parts, files = table.parts(roles.id), [] if table.files is None else [table.files]
    structural = [name for name in parts if name in (BLOCK, RESTART) and not table.find(name)]
    stored = [name for name in parts if name not in structural and not (name == FILE and files)]
    found = table.found(*stored)
    key, lacking = Key.of([*files, *found], len(table)), len(found) < len(stored)
    if lacking or not (structural or roles.layout == "stream"):
        time = table.find(roles.time)
        taken = [*found, time, roles.label, roles.channel, *roles.signal, *roles.ignored]
        others = table.without(taken).columns
        key = named_key(key, others, fixed=len(files))
        if roles.channel is None and roles.layout != "stream":
            key = key.plus(*splitters(key, time, others)) if time else key
            # Without its label, a trial that is numbered anew in each class shows by recurring.
            anew = roles.label in parts and all(column.is_steady for column in key.columns)
            key = with_restarts(table, key, None if anew else time) if lacking else key
    names = [column.name for column in key.columns]
    first = [name for name in names if name != RESTART] or [FILE]
    return list(dict.fromkeys([*first, *names, *structural]))


def _as_wide(table: Table, stored: Roles, width: int | None) -> Roles:
    """Return the roles for a wide table that has some of the model's columns."""
    matches = table.matching(stored.signal)
    signal = list(filter(None, matches))
    missing = [name for name, column in zip(stored.signal, matches, strict=True) if not column]
    if width is None or missing:
        block = find_block(table.without([stored.label, stored.id]).columns)
        if width is None and block and matches[: len(signal)] == signal and len(signal) > 2:
            # Cases may be shorter or longer than any in training.
            signal += Table(block.columns).without([*signal, *stored.ignored]).columns
        elif missing and block and (block.bare or not block.counts):
            signal = block.columns  # The schema compares the two axes.
        elif missing:
            raise UserError(f"The model needs the columns {listed(missing)}, which are not there.")
    roles = replace(stored, signal=tuple(column.name for column in signal))
    key = [table.find(name) for name in table.parts(stored.id)]
    is_filled = key and all(column and column.first_blank() is None for column in key)
    if is_filled or stored.id == f"{FILE},{ROW}":
        return roles
    rest = table.without([*signal, stored.label, *stored.ignored])
    return replace(roles, id=next((column.name for column in id_column(rest)), None))
