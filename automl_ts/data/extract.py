"""Extracts the values, targets and groups that the roles name. Nothing here guesses a role."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.axis import (
    UNNAMED_SPECTRAL,
    in_order,
    on_grid,
    on_shared_axis,
    resample,
    spread_ties,
    usual_step,
)
from automl_ts.data.blocks import find_block
from automl_ts.data.cases import (
    Cases,
    Transposed,
    case_names,
    cases_of,
    combined,
    first_rows_of,
    per_case,
    places_in,
    plausible_tasks,
    row_numbers,
)
from automl_ts.data.dataset import (
    Dataset,
    Stream,
    from_array,
    natural_order,
    numbered_channels,
    without_padding,
)
from automl_ts.data.formats import Parsed
from automl_ts.data.labels import folded, linked
from automl_ts.data.limits import check_cells
from automl_ts.data.numerals import BLANKS
from automl_ts.data.questions import Answer, Rivals
from automl_ts.data.roles import BLOCK, BY_ID, BY_ORDER, BY_TIME, FILE, RESTART, Roles
from automl_ts.data.source import Source
from automl_ts.data.table import Column, Table
from automl_ts.data.times import (
    changes,
    counted_on,
    grouping,
    holds_dates,
    instants,
    is_duration,
    times,
    unpacked,
)
from automl_ts.data.vocabulary import TIME, is_metadata, says, spectral_axis
from automl_ts.data.wording import LikelyCode, Loss, counted, listed
from automl_ts.errors import UserError

# The numbers that loggers and spreadsheets write for a missing value.
CODES = (-999.0, -999.25, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0)
# Columns are turned into rows this many at a time, which keeps the copying within the cache.
_BATCH = 32
# A row that is late by more rows than this is the start of a new stretch of the log.
_MOST_LATE = 100
# These roles say where the targets and groups are, and have no bearing on the signal.
_TARGET_ROLES = ("label", "task", "names", "group", "labels", "join_key", "join_on")


def find_cases(source: Source, opened: Table | Parsed, roles: Roles) -> Cases:
    """Return all the cases of a source, once for all readings that differ only in target."""
    if isinstance(opened, Parsed) or roles.layout == "transposed":
        return cases_of(opened, roles)
    key = (opened, roles.row_per_point, roles.id, roles.time, roles.channel, roles.signal)
    return source.remembered(key, lambda: cases_of(opened, roles))


def describe_cases(source: Source, every: Cases, roles: Roles) -> tuple[Cases, list[str]]:
    """Return the cases that are kept, with the fields of their names and their table of labels."""
    cases = every.described(roles)
    if roles.labels is None or roles.join_on == BY_TIME:
        return cases, []
    table = source.label_table(roles.labels)
    if roles.join_on != BY_ORDER:
        table, varying = _rows_by_key(cases, table, roles)
        key = f"their {roles.join_key!r}, which matches the cases' {roles.join_on!r}"
        note = f"The labels are joined on {key}."
    elif len(table) == len(every):
        table, varying = table.take(every.kept(roles.drop)), {}
        note = Loss("The labels are joined to the cases in row order, since nothing names them.")
    else:
        raise UserError(f"It has {counted(len(table), 'row')} for {counted(len(cases), 'case')}.")
    joined = tuple(column.name for column in table.columns)
    return replace(cases.adding(table, varying), joined=joined), [note]


def _rows_by_key(cases: Cases, table: Table, roles: Roles) -> tuple[Table, dict[str, UserError]]:
    """Return each case's row of a table of labels, and why any column has no one value for it."""
    key = table.select(roles.join_key) or table.columns[:1]
    places = places_in(key, cases.keys(roles.join_on or BY_ID))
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


def extract(
    source: Source, opened: Table | Parsed, roles: Roles, axis: Floats | None
) -> Dataset | Stream:
    """Read an opened source by its roles. `axis` holds the coordinates that a model needs."""
    table = opened if isinstance(opened, Table) else Table([])
    roles = _with_signal_listed(table, roles) if table is opened else roles
    every = find_cases(source, opened, roles)
    cases, notes = describe_cases(source, every, roles)
    notes += [*table.notes, *(() if roles.layout == "transposed" else table.subhead_notes)]
    data, order = _signal(source, opened, every, roles, axis)
    # The signal may come from a reading with another target, so it gives only these roles.
    own = data.roles
    roles = replace(roles, step=own.step, spectral=own.spectral, signal=own.signal)
    data = _with_facts(
        replace(data, ids=cases.ids, roles=roles, notes=(*notes, *data.notes)), cases
    )
    if isinstance(data, Dataset):
        return _with_targets(data, cases, blanks=isinstance(opened, Parsed))

    if roles.covariates:
        raise UserError("A log takes no covariates. Make each a channel with --channels.")
    by_row = table.found(*cases.varying)
    steady = [c for c in by_row if c.name in data.roles.ignored and c.is_discrete and c.is_steady]
    data = replace(data, row_metadata={column.name: column.texts()[order] for column in steady})
    if roles.label is None:
        return data
    if roles.join_on == BY_TIME:
        intervals = source.label_table(roles.labels or "")
        return _with_row_targets(data, _interval_labels(data, intervals, roles), slice(None))
    if table.find(roles.label) in by_row:
        return _with_row_targets(data, table.named(roles.label), order)
    recordings = np.repeat(np.arange(len(cases)), data.lengths)
    return _with_row_targets(data, cases.column(roles.label), recordings)


def _with_signal_listed(table: Table, roles: Roles) -> Roles:
    """Spell out the ranges in the signal, and check that every column that it names is there."""
    if roles.time is not None:
        table.named(roles.time)
    if None in table.matching(roles.signal):
        roles = replace(roles, signal=tuple(column.name for column in table.select(roles.signal)))
    if roles.signal or roles.layout == "transposed":
        return roles
    keys = roles.id, roles.group, roles.time, roles.channel
    rest = table.without([roles.label, *keys, *roles.ignored, *roles.covariates])
    return replace(roles, signal=tuple(column.name for column in rest.columns))


def _signal(
    source: Source, opened: Table | Parsed, every: Cases, roles: Roles, axis: Floats | None
) -> tuple[Dataset | Stream, Any]:
    """Return the values of the cases that are kept, and for a table's log where each row was."""
    if isinstance(opened, Parsed):
        data = opened.dataset
    elif roles.layout == "stream":
        return _stream(opened, every, roles)
    else:
        key = replace(roles, **dict.fromkeys(_TARGET_ROLES))  # type: ignore[arg-type]
        data = source.remembered((opened, key), lambda: _dataset(opened, every, roles, axis))
    data = data.take(every.kept(roles.drop)) if roles.drop else data
    return Stream.of(data) if roles.layout == "stream" else data, None


def _as_gaps(values: Floats, codes: Sequence[float], notes: list[str]) -> Floats:
    """Return values with gaps for the codes in the roles, and note any other code among them."""
    if codes and (coded := np.isin(values, codes)).any():
        notes.append(
            Loss(f"Read {values[coded][0]:g} as no value, in {counted(int(coded.sum()), 'cell')}.")
        )
        values = np.where(coded, np.nan, values)
    if (lowest := float(np.fmin.reduce(values, axis=None))) in CODES:
        coded = np.isin(values, CODES)
        count = counted(int(coded.sum()), "cell")
        note = (
            f"{lowest:g}, in {count}, is read as a value. If it means none, blank it or add it to "
            "the codes in the roles."
        )
        if not np.any(values[~coded] < values[coded].max() / 2):
            notes.append(LikelyCode(note, np.unique(values[coded]).tolist()))
        elif coded.sum() > 2:
            notes.append(Loss(note))
    return values


def _dataset(table: Table, cases: Cases, roles: Roles, axis: Floats | None) -> Dataset:
    """Read the signal of a table whose cases are its columns, its rows or runs of its rows."""
    if roles.layout == "transposed":
        return _from_columns(Transposed.of(table, table.find(roles.time)), cases, roles, axis)
    if not roles.row_per_point:
        return _from_rows(table, cases, roles, axis)
    series, names = _series(table, cases, roles, _channel_names(table, roles))
    time = table.find(roles.time)
    when = row_numbers(series) if time is None else times(time, cases.owners)
    columns = [table.named(name).numbers() for name in roles.signal]
    notes = [] if time else ["There is no time column, so each case's rows are read in order."]
    starts = {BLOCK: "after each blank line", RESTART: "wherever the time or the id starts again"}
    notes += [
        f"A new case begins {starts[p]}."
        for p in table.parts(roles.id)
        if p in starts and not table.find(p)
    ]
    return replace(
        _gridded(series, when, columns, cases.ids, roles, axis, time).noting(*notes), channels=names
    )


def _from_rows(table: Table, cases: Cases, roles: Roles, axis: Floats | None) -> Dataset:
    """Read a wide table, on the axis that its names give."""
    signal = list(filter(None, table.matching(roles.signal)))
    block = find_block(signal) if table.headed else None
    block = block if block and len(block.columns) == len(signal) else None
    # A model that was trained on two blocks as one series still gets them so.
    block = block and (
        replace(block, axis=axis)
        if axis is not None and len(axis) == len(block.axis) > len(block.split().axis)
        else block.split()
    )
    columns = block.columns if block else signal
    # np.empty asks for huge pages, which can take a virtual machine longer than the parsing.
    values = np.frombuffer(bytearray(8 * len(table) * len(columns))).reshape(len(table), -1)
    for start in range(0, len(columns), _BATCH):
        values[:, start : start + _BATCH] = np.array(
            [c.numbers() for c in columns[start : start + _BATCH]]
        ).T
    if (empty := np.isnan(values).all(axis=1)).any() and not signal[0].places.python:
        raise signal[0].error(int(empty.argmax()), "this row has no values. Remove it.")
    notes: list[str] = []
    names = tuple(block.channels) if block and len(block.channels) > 1 else ()
    series = _as_gaps(values, roles.codes, notes).reshape(len(table), len(names) or 1, -1)
    if roles.channel is not None:
        slots, names = _series(table, cases, roles, names)
        for row in np.setdiff1d(np.arange(len(slots)), np.unique(slots, return_index=True)[1])[:1]:
            raise table.named(roles.channel).error(
                row, "its case has this channel twice. Give each its own id."
            )
        series = series[np.argsort(slots)].reshape(len(cases), len(names), -1)
    dataset = from_array(series).noting(*notes)
    hints = [column.name for column in table.without(signal).columns[:9] if not column.is_numeric]
    name, unit, spectral = block.measures(hints[:1]) if block else ("position", "", False)
    # Without a header, new files are matched by position.
    roles = replace(
        roles,
        spectral=spectral or roles.spectral,
        step=None,
        signal=roles.signal if table.headed else (),
    )
    return replace(
        dataset,
        channels=names or dataset.channels,
        axis=block.axis if block else dataset.axis,
        axis_name=name,
        axis_unit=unit,
        roles=roles,
    )


def _from_columns(sheet: Transposed, cases: Cases, roles: Roles, axis: Floats | None) -> Dataset:
    """Read a transposed table, in which each case may have its own column of coordinates."""
    pairs, columns, rows = sheet.pairs(roles), sheet.body.columns, len(sheet.body)
    values = np.concatenate([columns[place].numbers() for _, place in pairs])
    if sheet.place < 0:
        notes: list[str] = []
        dataset = from_array(_as_gaps(values, roles.codes, notes).reshape(len(pairs), 1, rows))
        return replace(dataset.noting(*notes), roles=replace(roles, step=None))
    coordinates = {
        place: columns[place].numbers()
        if pairs[-1][0] != sheet.place and columns[place].is_numeric
        else times(columns[place], np.zeros(rows, dtype=np.intp))
        for place in {place for place, _ in pairs}
    }
    known = ~np.isnan(when := np.concatenate([coordinates[place] for place, _ in pairs]))
    owners = np.repeat(np.arange(len(pairs)), rows)[known]
    dataset = _gridded(owners, when[known], [values[known]], cases.ids, roles, axis, sheet.axis)
    return dataset if roles.spectral else without_padding(dataset)


def _channel_names(table: Table, roles: Roles) -> tuple[str, ...]:
    """Return the names of the signal's columns, or numbered names if there is no header."""
    if len(set(roles.signal)) < len(roles.signal):
        raise UserError(f"Two of the channels {listed(roles.signal)} have one name. Rename one.")
    return roles.signal if table.headed else numbered_channels(len(roles.signal))


def _series(
    table: Table, cases: Cases, roles: Roles, names: tuple[str, ...]
) -> tuple[Ints, tuple[str, ...]]:
    """Number the series that each row belongs to, and name the channels of the result.

    Usually a row holds every channel, so its series is its case and `names` are returned as given.
    If `roles.channel` names a column of stacked sensors, each case has a series for each sensor,
    numbered case * sensors + sensor. The channels are then named after the sensors, followed by
    `names` if there are several, as in "gyro x".

    Raises:
        UserError: if a case lacks one of the sensors.
    """
    if roles.channel is None:
        return cases.owners, names
    (column := table.named(roles.channel)).require_filled("channel")
    codes, texts = column.encoded
    levels = sorted(texts, key=natural_order)
    ranks = {text: rank for rank, text in enumerate(levels)}
    slots = cases.owners.astype(np.intp) * len(levels) + np.array([ranks[t] for t in texts])[codes]
    if len(present := np.unique(slots)) < len(cases) * len(levels):
        case, level = divmod(
            int(np.argmax(np.r_[present, -1] != np.arange(len(present) + 1))), len(levels)
        )
        raise UserError(
            f"Case {str(cases.ids[case])!r} has no row whose {column.name!r} is "
            f"{levels[level]!r}. Every case needs every channel."
        )
    levels = [f"{column.name} {level}" for level in levels] if column.is_numeric else levels
    each = [f"{level} {name}" for level in levels for name in names]
    return slots, tuple(each if names[1:] else levels)


def _gridded(
    series: Ints,
    when: Floats,
    columns: list[Floats],
    ids: Array,
    roles: Roles,
    axis: Floats | None,
    time: Column | None,
) -> Dataset:
    """Put rows on one axis as spectra, or as recordings that each start at their own time."""
    notes: list[str] = []
    columns = [_as_gaps(values, roles.codes, notes) for values in columns]
    name, unit = "position", ""
    if time is not None and roles.spectral:
        name, unit = spectral_axis(time.name)
        if name.startswith(("column ", "unnamed ")) or (is_metadata(name) and not says(name, TIME)):
            name = UNNAMED_SPECTRAL
    elif time is not None:
        name = time.name if time.is_numeric else "seconds"
        if time.is_numeric and (seconds := unpacked(when, roles.date_format)) is not None:
            when, name = seconds - seconds.min(), "seconds"
            notes.append(f"The numbers in {time.name!r} are read as {roles.date_format}.")
        if "count_on" in roles.repairs and (later := counted_on(when, series)) is not None:
            when = later
            notes.append(f"Where {time.name!r} comes full circle, it counts on.")
        if (
            "spread" in roles.repairs
            and (spread := spread_ties(series, when, columns, roles.step)) is not None
        ):
            when = spread
            notes.append(
                Loss("Rows share their timestamps, so they are spread evenly in the file's order.")
            )
    points = in_order(series, when, columns, roles)
    if 2 * points.lost >= len(when) and roles.step is None:
        raise Rivals(
            f"Most rows share their {name} with another row of their case, and averaging them "
            "would lose most of the data. Give each case its own id: --id A,B joins columns into "
            "one.",
            [Answer("the rows in their order", {"ignore": roles.time or ""})],
            confirm=True,
        )
    if roles.spectral:
        dataset = on_shared_axis(points, ids, replace(roles, step=None), name, axis)
    else:
        dataset = on_grid(points, ids, roles, in_seconds=name == "seconds")
    return replace(dataset.noting(*notes), axis_name=name, axis_unit=unit)


def _stream(table: Table, cases: Cases, roles: Roles) -> tuple[Stream, Any]:
    """Return a log's rows without their targets, and where in the table each came from."""
    owners, time, notes = cases.owners, table.find(roles.time), list[str]()
    when = row_numbers(owners) if time is None else times(time, owners, elapsed=False)
    order: Any = grouping(owners)
    if roles.drop:
        order = np.arange(len(table))[order][np.isin(owners[order], cases.kept(roles.drop))]
    sorting = _time_order(when[order], owners[order], everywhere=roles.channel is not None)
    if sorting is not None:
        order = np.arange(len(table))[order][sorting]
        if roles.channel is None:
            roles.require("sort", "The rows are not in the order of their times")
            notes.append(Loss("Some rows were out of order, and are sorted by their times."))
    slots, names = _series(table, cases, roles, _channel_names(table, roles))
    values: Floats = np.empty((len(when[order]), len(roles.signal)))
    for channel, name in enumerate(roles.signal):
        values[:, channel] = _as_gaps(table.named(name).numbers(), roles.codes, notes)[order]
    if roles.channel is not None:
        values, order = (
            _side_by_side(values, when[order], slots[order], len(names)),
            order[slots[order] % (len(names) // len(roles.signal)) == 0],
        )
        notes.append(f"Each {roles.channel!r} is interpolated to the times of the first.")
    when, starts = when[order], changes(owners[order])
    # Where many rows share each coarse timestamp, the step is the tick divided among them.
    ticks = np.flatnonzero((steps := np.diff(when)[~starts[1:]]) > 0)
    step = usual_step(steps[ticks])
    step = step / float(np.median(np.diff(ticks))) if step and len(ticks) > 1 else step
    is_moved = roles.channel is None and not isinstance(order, slice) and np.any(np.diff(order) < 0)
    stream = Stream(
        values=values,
        times=when,
        time_form="row" if time is None else instants(time).form,
        starts=np.r_[np.flatnonzero(starts), len(starts)],
        ids=cases.ids[owners[order][starts]],
        channels=names,
        roles=replace(roles, step=step or roles.step or 1.0),
        notes=tuple(notes),
        sources=order if is_moved else None,
        time_values=time and _as_written(time)[order],
    )
    return stream, order


def _time_order(when: Floats, owners: Ints, *, everywhere: bool) -> Ints | None:
    """Return the order that sorts a log's late rows, or None. A restart is not lateness."""
    starts = changes(owners)
    back = np.flatnonzero((np.diff(when) < 0) & ~starts[1:])
    if everywhere or 4 * len(back) > len(when):
        return np.asarray(np.lexsort((when, owners)))
    if not len(back):
        return None
    leap = when[back] - when[back + 1] > 20 * np.median(np.abs(np.diff(when)))
    stays_behind = when[np.minimum(back + _MOST_LATE, len(when) - 1)] < when[back]
    first = when[starts][np.cumsum(starts)[back] - 1]
    restarts = back[(leap & stays_behind) | (when[back + 1] == first)]
    starts[restarts + 1] = True
    return np.lexsort((when, np.cumsum(starts))) if len(restarts) < len(back) else None


def _as_written(time: Column) -> Any:
    """Return a column of times as a pandas array that loses nothing of them."""
    import pandas as pd

    if not time.is_text:
        return time.cells.to_pandas().array
    if not time.is_numeric:
        return pd.arrays.ArrowExtensionArray(time.cells)
    # A float cannot hold a count of nanoseconds since 1970.
    with suppress(pa.ArrowInvalid):
        return time.cells.cast(pa.int64()).to_pandas().array
    return pd.Series(instants(time).values).array


def _side_by_side(values: Floats, when: Floats, slots: Ints, channels: int) -> Floats:
    """Interpolate the values of stacked sensors to the times of the first sensor."""
    levels = channels // values.shape[1]
    check_cells(int(np.sum(slots % levels == 0)), channels)
    order = np.argsort(slots, kind="stable")
    series = np.split(order, np.flatnonzero(changes(slots[order]))[1:])
    recordings = []
    for first in range(0, len(series), levels):
        columns = []
        for rows in series[first : first + levels]:
            reach = usual_step(np.diff(np.unique(when[rows]))) or 0.0
            columns += [
                resample(when[rows], own, when[series[first]], reach) for own in values[rows].T
            ]
        recordings.append(np.column_stack(columns))
    return np.concatenate(recordings)


def _with_facts(data: Dataset | Stream, cases: Cases) -> Dataset | Stream:
    """Add the groups, and keep the columns that have no role as metadata."""
    roles, about = data.roles, cases.about
    if groups := [cases.column(name) for name in about.parts(roles.group)]:
        for column in groups:
            column.require_filled("group")
        names, notes = linked([column.texts() for column in groups])
        shared = " or ".join(repr(column.name) for column in groups)
        data = replace(data, groups=names).noting(
            *notes,
            f"{'Recordings' if isinstance(data, Stream) else 'Cases'} with the same {shared} stay "
            f"in one fold ({counted(len(np.unique(names)), 'group')}). "
            "--group none turns that off.",
        )
    facts = about.without([roles.label, *roles.covariates, *groups])
    unused = facts.without([roles.id, roles.join_key, FILE, cases.heading]).columns
    ignored = [c.name for c in unused] + [name for name in cases.varying if name != roles.label]
    parts = {} if cases.paths is None else cases.name_parts
    metadata = {name: np.array(part) for name, part in parts.items()}
    # Among many columns, the numbers are parts of a spectrum that were not chosen.
    metadata |= {c.name: _plain(c) for c in facts.columns if len(unused) <= 50 or not c.is_numeric}
    roles = replace(roles, ignored=tuple(dict.fromkeys([*ignored, *roles.ignored])))
    return replace(data, roles=roles, metadata=metadata, dropped=roles.drop)


def _plain(column: Column) -> Array:
    """Return a column as floats, as dates or as text."""
    with suppress(UserError):
        if column.is_numeric:
            return column.quantities()
        if holds_dates(column) and instants(column).form == "date":
            return np.asarray(instants(column).values.astype("datetime64[ns]"))
    return column.texts()


def _with_targets(data: Dataset, cases: Cases, *, blanks: bool) -> Dataset:
    """Add the targets and the covariates. With `blanks`, a case may lack its class."""
    roles, notes = data.roles, list[str]()
    beside = [cases.column(name) for name in roles.covariates]
    covariates = {
        c.name: _as_gaps(c.quantities(), roles.codes, notes) if c.is_numeric else c.texts()
        for c in beside
    }
    data = replace(data, covariates=covariates)
    if not (targets := [cases.column(name) for name in cases.about.parts(roles.label)]):
        return data.noting(*notes)
    task = roles.task or ("regression" if targets[1:] else plausible_tasks(targets[0])[0])
    if task == "regression":
        labels = np.column_stack([_as_gaps(c.quantities(), roles.codes, notes) for c in targets])
        labels = labels if targets[1:] else labels[:, 0]
    elif targets[1:]:
        raise UserError(
            "Several targets must all be quantities. Fit each set of classes in its own run."
        )
    else:
        if not blanks and targets[0].name not in cases.joined:
            targets[0].require_filled("label")
        labels = _classes(targets[0].labels(), roles, notes)
    return replace(
        data.noting(*notes),
        labels=labels,
        task=task,
        target_names=tuple(column.name for column in targets),
        target_units=tuple(column.unit for column in targets) if task == "regression" else (),
    )


def _classes(labels: Array, roles: Roles, notes: list[str]) -> Array:
    """Return labels in the spellings that the roles give, and note any that still look alike."""
    if labels.dtype.kind != "U":
        return labels
    written, codes = np.unique(labels, return_inverse=True)
    spellings = {old: new for old, new in roles.spellings if old in written}
    if spellings:
        notes.append(
            Loss(f"Read the label {', '.join(f'{a!r} as {b!r}' for a, b in spellings.items())}.")
        )
    spelt = [spellings.get(label, label) for label in written.tolist()]
    alike = {folded(label): label for label in spelt}
    for label in [label for label in spelt if alike[folded(label)] != label][:1]:
        notes.append(
            Loss(
                f"{label!r} and {alike[folded(label)]!r} are separate classes. If they are one, "
                "add them to the spellings in the roles."
            )
        )
    return np.asarray(np.array(spelt)[codes])


def _with_row_targets(stream: Stream, label: Column, rows: Any) -> Stream:
    """Give each row of a log the target in the cell of `label` at `rows`."""
    roles, notes = stream.roles, list[str]()
    if (roles.task or plausible_tasks(label)[0]) == "regression":
        numbers = _as_gaps(label.quantities(), roles.codes, notes)[rows]
        return replace(
            stream.noting(*notes),
            targets=None if np.isnan(numbers).all() else numbers,
            classes=np.empty(0),
            task="regression",
            target_units=(label.unit,),
        )
    codes, texts = label.encoded
    used = np.bincount(codes[rows], minlength=len(texts)) > 0
    known = np.flatnonzero(used & ~np.isin(texts, BLANKS))
    if not len(known):
        return stream
    firsts = first_rows_of(codes)[known]
    classes, places = np.unique(
        _classes(label.take(firsts).labels(), roles, notes), return_inverse=True
    )
    index = np.full(len(texts), -1, dtype=np.int32)
    index[known] = places
    return replace(
        stream.noting(*notes), targets=index[codes[rows]], classes=classes, task="classification"
    )


def _interval_labels(stream: Stream, table: Table, roles: Roles) -> Column:
    """Return a label for each row of a log, from the interval that it lies in, or else a blank."""
    start, end, *recording = (
        table.find(name) or table.file_column for name in table.parts(roles.join_key)
    )
    if not recording and len(stream.ids) > 1:
        raise UserError(
            f"The intervals need a column that names their recording, as {listed(stream.ids, 2)}."
        )
    entries = combined(recording, len(table))
    first, last = (instants(c).values / (1 if c.is_numeric else 1e9) for c in (start, end))
    last = first + last if is_duration(end.name) else last
    # Against dates or a clock, plain numbers are seconds from the start of the recording.
    is_elapsed = stream.time_form in {"date", "clock"} - {instants(start).form}
    chosen = np.full(len(stream), -1)
    for number, place in enumerate(places_in(recording, stream.ids.tolist()) if recording else [0]):
        begin, stop = stream.starts[number : number + 2]
        rows = begin + np.argsort(stream.times[begin:stop], kind="stable")
        when = stream.times[rows] - (stream.times[rows[0]] if is_elapsed else 0)
        # Where intervals overlap, the one that starts later wins.
        for row in sorted(np.flatnonzero(entries == place), key=first.__getitem__):
            chosen[rows[when.searchsorted(first[row]) : when.searchsorted(last[row], "right")]] = (
                row
            )
    if np.all(chosen < 0):
        raise UserError(
            f"No row lies in any interval: they run from {first.min():g} to {last.max():g}, and "
            f"the log from {stream.times.min():g} to {stream.times.max():g}. "
            "Give both in the same unit."
        )
    label = table.named(roles.label)
    cells = label.cells.take(pa.array(chosen, mask=chosen < 0))
    return Column(label.name, cells, label.places.take(chosen.clip(0)))
