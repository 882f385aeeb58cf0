"""The long layout: a row for each point, with an id, a time and a column for each channel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.axis import UNNAMED_SPECTRAL
from automl_ts.data.clocks import counted_on, find_packing, unpacked
from automl_ts.data.codes import as_gaps
from automl_ts.data.dataset import Dataset, natural_order
from automl_ts.data.extract.cases import Cases
from automl_ts.data.grid import in_order, on_grid, spread_ties
from automl_ts.data.roles import BLOCK, FILE, RESTART, Roles
from automl_ts.data.series import numbered_channels
from automl_ts.data.spectra import on_shared_axis
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import (
    case_names,
    combined,
    first_rows_of,
    key_columns,
    per_case,
    row_numbers,
)
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import times
from automl_ts.data.tables.vocabulary import TIME, is_metadata, says, spectral_axis
from automl_ts.data.wording import Loss, counted, listed, option
from automl_ts.errors import UserError


def long_cases(table: Table, roles: Roles) -> Cases:
    """A case for the rows that share an id."""
    key = key_columns(table, roles)
    for column in key:
        column.require_filled("id")
    owners = combined(key, len(table))
    ids = case_names(key, owners)
    used = [table.find(name) for name in (roles.time, roles.channel, *roles.signal)]
    rest = table.without(used).columns
    if table.files is not None and len(key) > 1:
        rest = [*rest, table.files]
    about, varying = per_case(Table(rest), owners, ids)
    return Cases(ids, about, varying, owners, files_of(table, first_rows_of(owners)))


def files_of(table: Table, rows: Ints) -> Array | None:
    """The paths of the files that some rows came from, in a folder."""
    files = table.columns[0].origin.files if table.files and table.columns else None
    return None if files is None else np.array(files.take(rows).to_pylist())


def channel_levels(
    column: Column, cases: Cases, names: Sequence[str]
) -> tuple[Ints, tuple[str, ...]]:
    """Where channels are stacked: each row's series among all the cases', and the channels."""
    assert cases.owners is not None
    column.require_filled("channel")
    codes, texts = column.encoded
    levels = sorted(texts, key=natural_order)
    place = {level: index for index, level in enumerate(levels)}
    slots = cases.owners.astype(np.intp) * len(levels) + np.array([place[t] for t in texts])[codes]
    if len(present := np.unique(slots)) < len(cases) * len(levels):
        absent = np.flatnonzero(np.r_[present, -1] != np.arange(len(present) + 1))[0]
        case, level = divmod(int(absent), len(levels))
        raise UserError(
            f"Case {str(cases.ids[case])!r} has no row whose {column.name!r} is "
            f"{levels[level]!r}. Every case needs every channel."
        )
    if column.is_numeric:
        levels = [f"{column.name} {level}" for level in levels]
    if len(names) < 2:
        return slots, tuple(levels)
    return slots, tuple(f"{level} {name}" for level in levels for name in names)


def channel_names(table: Table, roles: Roles) -> tuple[str, ...]:
    """The names of the signal's columns, if the source gave them any."""
    if len(set(roles.signal)) < len(roles.signal):
        raise UserError(f"Two of the channels {listed(roles.signal)} have one name. Rename one.")
    return roles.signal if table.headed else numbered_channels(len(roles.signal))


def long_values(table: Table, cases: Cases, roles: Roles, axis: Floats | None) -> Dataset:
    """The cases' rows, on one axis."""
    assert cases.owners is not None
    owners, names, time = cases.owners, channel_names(table, roles), table.find(roles.time)
    series = owners
    if roles.channel is not None:
        series, names = channel_levels(table.named(roles.channel), cases, names)
    when = row_numbers(series) if time is None else times(time, owners)
    columns = [table.named(name).numbers() for name in roles.signal]
    dataset = gridded(series, when, columns, cases.ids, roles, axis, time)
    if time is None:
        dataset = dataset.noting("There is no time column, so each case's rows are read in order.")
    *whole, last = table.parts(roles.id)
    if last in (BLOCK, RESTART) and not table.find(last):
        joining = option("id", ",".join(whole) or FILE)
        dataset = dataset.noting(
            f"Blank lines part the {counted(len(cases), 'case')}. {joining} joins them."
            if last == BLOCK
            else "A new case begins wherever the time or the id starts again."
        )
    return replace(dataset, channels=names)


def gridded(
    series: Ints,
    when: Floats,
    columns: list[Floats],
    ids: Array,
    roles: Roles,
    axis: Floats | None,
    time: Column | None,
) -> Dataset:
    """Rows as spectra on one axis, or as recordings that each start at their own time.

    Each case has the same number of `series`, which are numbered case by case.
    """
    stack = (int(series.max()) + 1) // len(ids)
    columns, codes, notes = as_gaps(columns, roles.codes)
    roles = replace(roles, codes=codes)
    if time is not None and not roles.spectral:
        when, roles, said = _steady_times(when, series, time, roles)
        notes += said
    spread = None if roles.spectral else spread_ties(series, when, columns, roles.step)
    points = in_order(series, when if spread is None else spread, columns)
    name, unit = _axis_of(time, roles)
    if 2 * points.lost >= len(when) and roles.step is None:
        raise UserError(
            f"Most rows share their {name} with another row of their case, and averaging them "
            "would lose most of the data. Give each case its own id. When fitting, --id A,B "
            f"joins columns into one, and --ignore {roles.time!r} reads the rows in their order."
        )
    if roles.spectral:
        dataset = on_shared_axis(points, np.repeat(ids, stack), name, axis, roles.ranges)
    else:
        dataset = on_grid(points, np.repeat(ids, stack), roles.step, stack)
    if spread is not None:
        note = "Rows share their timestamps, so they are spread evenly in the file's order."
        notes.append(Loss(note))
    return replace(
        dataset.noting(*notes),
        values=dataset.values.reshape(len(ids), -1, dataset.length),
        lengths=dataset.lengths.reshape(len(ids), -1).max(axis=1),
        ids=ids,
        axis_name=name,
        axis_unit=unit,
        roles=replace(roles, step=dataset.roles.step),
    )


def _steady_times(
    when: Floats, series: Ints, time: Column, roles: Roles
) -> tuple[Floats, Roles, list[str]]:
    """Times without the leaps of their notation. Only training data shows how they are packed."""
    notes = []
    if roles.step is None and time.is_numeric:
        roles = replace(roles, packing=find_packing(when, series))
    if roles.packing and time.is_numeric:
        when = unpacked(when, roles.packing)
        notes.append(f"The numbers in {time.name!r} are read as {roles.packing}.")
    if (later := counted_on(when, series)) is not None:
        when = later
        notes.append(f"Where {time.name!r} comes full circle, it counts on.")
    return when, roles, notes


def _axis_of(time: Column | None, roles: Roles) -> tuple[str, str]:
    if time is None:
        return "position", ""
    if not roles.spectral:
        return (time.name if time.is_numeric and not roles.packing else "seconds"), ""
    name, unit = spectral_axis(time.name)
    nameless = name.startswith(("column ", "unnamed ")) or (
        is_metadata(name) and not says(name, TIME)
    )
    return (UNNAMED_SPECTRAL if nameless else name), unit
