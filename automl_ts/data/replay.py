"""New data for a model, read by the roles of its training data.

Only a table that has none of the model's columns is in another layout, which is then inferred. The
schema checks its shape and axis.
"""

import re
from contextlib import suppress
from dataclasses import replace

from automl_ts.data.extract.cases import Cases
from automl_ts.data.extract.wide import matching_columns
from automl_ts.data.infer.channels import measured
from automl_ts.data.infer.keys import Key, named_key, splitters, with_restarts
from automl_ts.data.infer.layout import infer_layout
from automl_ts.data.infer.targets import folder_pattern, infer_targets, named_labels
from automl_ts.data.infer.times import find_time
from automl_ts.data.infer.wide import id_column
from automl_ts.data.options import Options
from automl_ts.data.roles import BLOCK, FILE, RESTART, Layout, Roles
from automl_ts.data.tables.blocks import find_block
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.table import Table
from automl_ts.data.wording import listed
from automl_ts.errors import UserError


def replay_layout(table: Table, stored: Roles, given: Options) -> Roles:
    """The stored layout, id, time and signal, as far as a new table has those columns."""
    # Format 1 did not say `spectral`: a time without a step meant it.
    spectral = stored.spectral or (stored.time is not None and stored.step is None)
    stored = replace(stored, spectral=spectral)
    width = given.width
    shares = any(map(table.find, stored.signal))
    if stored.row_per_point and (shares or (stored.layout == "stream" and table.headed)):
        return _as_recordings(table, stored)
    if stored.row_per_point and (positional := _by_position(table, stored)):
        return _as_recordings(table, positional)
    if stored.layout == "wide" and shares and table.headed:
        return _as_wide(table, stored, width)

    facts = [name for name in (stored.label, *stored.ignored) if name]
    known = [name for name in facts if table.find(name)]
    # Without names, the training data's other columns are there only if the rest is the signal.
    rest = table.without(table.select(known)).columns
    in_place = not table.headed and known == facts and sum(c.is_numeric for c in rest) == width
    ignore = known if stored.layout == "wide" and (table.headed or in_place) else None
    options = Options(ignore=ignore, axis=given.axis, task=given.task, from_model=True)
    if stored.layout == "transposed" and table.find(stored.time) is table.columns[0]:
        if all(column.is_numeric or not column.sample for column in table.columns[1:9]):
            options = replace(options, layout="transposed")
    elif in_place and ignore:
        options = replace(options, layout="wide")
    elif not table.headed and table.files is None and _has_width(table, stored, width):
        column = table.find(stored.label) if len(table.columns) != width else None
        label = (
            column.name if column and (column.is_discrete or options.task == "regression") else None
        )
        options = replace(options, layout="wide", label=label)
    roles = infer_layout(table, options)
    if roles.layout == "stream" and stored.layout != "stream":
        roles = infer_layout(
            table, replace(options, layout="long" if stored.row_per_point else "wide")
        )
    if roles.layout == "wide":
        return replace(roles, ignored=())
    if stored.time is not None and roles.time is not None:
        roles = replace(roles, spectral=spectral)
    return replace(roles, step=None if roles.spectral else stored.step)


def _has_width(table: Table, stored: Roles, width: int | None) -> bool:
    numbers = sum(column.is_numeric for column in table.columns)
    return width is not None and numbers in (width, width + 1) and not stored.row_per_point


def _by_position(table: Table, stored: Roles) -> Roles | None:
    """A log without a header, or with one where training had none, has its columns in order."""
    nameless = all(name.startswith("column ") for name in stored.signal)
    if table.headed and not nameless:
        return None
    time = table.columns[0] if stored.time is not None else None
    signal = measured(table.without([time]).columns)
    if len(signal) != len(stored.signal) or (
        time is not None and len(signal) == len(table.columns)
    ):
        return None
    names = tuple(column.name for column in signal)
    return replace(stored, time=time.name if time else None, signal=names)


def _as_recordings(table: Table, stored: Roles) -> Roles:
    if missing := [name for name in stored.signal if not table.find(name)]:
        names = listed(column.name for column in table.columns)
        raise UserError(
            f"The model needs the channels {listed(missing)}, but there are only {names}."
        )
    if stored.channel is not None:
        table.named(stored.channel)
    roles = replace(stored, time=_time(table, stored))
    roles = replace(roles, id=",".join(_id_parts(table, roles)))
    folder: Layout = "long" if table.files is None else "folder"
    return roles if stored.layout == "stream" else replace(roles, layout=folder)


def _time(table: Table, stored: Roles) -> str | None:
    if stored.time is None or table.find(stored.time):
        return stored.time
    others = table.without([table.find(name) for name in stored.signal]).columns
    found = find_time(others, Key.of([table.file_column], len(table)).cases, table.columns[0])
    if found is None:
        raise UserError(f"The model needs the time column {stored.time!r}.")
    return found.name


def _id_parts(table: Table, roles: Roles) -> list[str]:
    """The stored id, with any new column by which this table tells its recordings apart."""
    parts = table.parts(roles.id)
    files = [] if table.files is None else [table.files]
    structural = [name for name in parts if name in (BLOCK, RESTART) and not table.find(name)]
    stored = [name for name in parts if name not in structural and not (name == FILE and files)]
    found = [column for column in map(table.find, stored) if column]
    key = Key.of([*files, *found], len(table))
    lacking = len(found) < len(stored)
    if lacking or not (structural or roles.layout == "stream"):
        time = table.find(roles.time)
        taken = (roles.time, roles.label, roles.channel, *roles.signal, *roles.ignored)
        others = table.without([*found, *map(table.find, taken)]).columns
        key = named_key(key, others, fixed=len(files))
        if roles.channel is None and roles.layout != "stream":
            for column in splitters(key, time, others) if time else []:
                key = key.plus(column)
            # Without its label, a trial that is numbered anew in each class shows by recurring.
            anew = roles.label in parts and all(column.is_steady for column in key.columns)
            key = with_restarts(table, key, None if anew else time) if lacking else key
    names = [column.name for column in key.columns]
    named = [name for name in names if name != RESTART] or [FILE]
    return list(dict.fromkeys([*named, *names, *structural]))


def _as_wide(table: Table, stored: Roles, width: int | None) -> Roles:
    matches = matching_columns(table, stored.signal)
    signal = [column for column in matches if column]
    complete = len(signal) == len(matches)
    if width is None or not complete:
        block = find_block(
            table.without([table.find(name) for name in (stored.label, stored.id)]).columns
        )
        if width is None and block and matches[: len(signal)] == signal and len(signal) > 2:
            # Cases may be shorter or longer than any in training.
            more = [column for column in block.columns if column.name not in stored.ignored]
            signal = list(dict.fromkeys([*signal, *more]))
        elif not complete and block and (block.bare or not block.counts):
            signal = block.columns  # The schema compares the two axes.
        elif not complete:
            missing = [name for name, own in zip(stored.signal, matches, strict=True) if not own]
            raise UserError(f"The model needs the columns {listed(missing)}, which are not there.")
    rest = table.without([*signal, *map(table.find, (stored.label, *stored.ignored))])
    key = [table.find(name) for name in table.parts(stored.id)]
    if not key or None in key:
        key = list(id_column(rest))
    usable = all(column and column.first_blank() is None for column in key)
    return replace(
        stored,
        id=",".join(column.name for column in key if column) or None if usable else None,
        signal=tuple(column.name for column in signal),
    )


def replay_targets(
    cases: Cases, roles: Roles, stored: Roles, options: Options
) -> tuple[Cases, Roles]:
    """The stored label and groups, where new cases have them in full."""
    names = stored.names or folder_pattern(stored.label, cases)
    if cases.paths is None and ("/" in (names or "") or cases.about.find(stored.label)):
        names = None
    # The new folder may be the test half of the old one, or hold both halves.
    for pattern in (names, "**/" + re.sub(r"^(\*/)+", "", names)) if names else ():
        with suppress(UserError):
            cases, roles = cases.with_fields(pattern), replace(roles, names=pattern)
            break
    about = cases.about
    label = about.find(stored.label)
    if options.for_prediction:
        name = None
    elif label is None and stored.layout == "stream" and stored.label in cases.varying:
        name = stored.label
    elif options.label is not None:
        name = cases.column(options.label).name
    else:
        label = label or _other_label(cases, roles, stored, options)
        gaps = stored.layout == "stream" or options.task == "regression"
        name = label.name if label and (gaps or label.first_blank() is None) else None
    groups = [about.find(part) for part in about.parts(stored.group)]
    filled = [c.name for c in groups if c and c.first_blank() is None]
    roles = replace(roles, label=name, group=",".join(filled) or None, ungrouped=stored.ungrouped)
    return cases, roles


def _other_label(cases: Cases, roles: Roles, stored: Roles, options: Options) -> Column | None:
    """A label that is in a label table, or is plainly named as one."""
    if options.labels is not None:
        found = infer_targets(
            cases, replace(roles, label=None), replace(options, group="none", names=None)
        )
        return cases.about.find(found.label)
    free = cases.about.without([*map(cases.about.find, (*stored.ignored, stored.group))]).columns
    named = named_labels(free, options.task == "regression")
    named = named or [column for column in free if column.name == "column 1"]
    return named[0] if len(named) == 1 and named[0].distinct else None
