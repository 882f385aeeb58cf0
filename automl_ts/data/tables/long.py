"""The long layout: a row for each point, with an id, a time and a column for each channel."""

from dataclasses import replace
from typing import Any

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.dataset import Dataset
from automl_ts.data.grid import in_order, on_grid, on_shared_axis
from automl_ts.data.options import Options
from automl_ts.data.roles import Roles
from automl_ts.data.tables.keys import case_names, check_repeats, combined
from automl_ts.data.tables.metadata import annotate, reserved
from automl_ts.data.tables.per_case import is_constant, per_case, varies
from automl_ts.data.tables.stream import read_stream
from automl_ts.data.tables.table import Column, Table
from automl_ts.data.tables.times import times
from automl_ts.data.tables.vocabulary import (
    LABEL,
    ROW_NUMBER,
    SPECTRAL,
    TIME,
    best,
    is_metadata,
    says,
    spectral_name,
)
from automl_ts.data.wording import listed
from automl_ts.errors import UserError


def read_long(table: Table, key: list[Column], time: Column | None, options: Options) -> Dataset:
    """The cases of a table in which the rows that share `key` are one."""
    for column in key:
        column.require_filled("id")
    cases = combined(key)
    ids = case_names(key, cases)
    free = table.without([*key, time, *reserved(table, options)])
    signal = _signal(table, free, cases, options)
    label = table.find(options.label or (options.learnt.label if options.learnt else None)) or next(
        iter(best(table.columns, LABEL)), None
    )
    changes = label and not options.learnt and not is_constant(label, cases)
    if options.layout == "stream" or (changes and len(cases) > 100 * len(ids)):
        stream: Any = read_stream(table, key, time, label, signal, options)
        return stream  # type: ignore[no-any-return]
    if time is None:
        order = np.argsort(cases, kind="stable")
        when: Floats = np.empty(len(cases))
        when[order] = np.arange(len(cases)) - np.searchsorted(cases[order], cases[order])
    else:
        when = times(time, cases)
    dataset = gridded(cases, when, list(signal.values()), ids, time, options)
    rest = table.without([time, *signal])
    if time is None:
        dataset = dataset.noting("There is no time column, so each case's rows are read in order.")
    elif len(cases) > 1.25 * dataset.lengths.sum():
        check_repeats(key, time, rest.without([*key, *table.select(options.ignore)]).columns)

    names = tuple(column.name for column in signal)
    if len(set(names)) < len(names):
        raise UserError(f"Two of the channels {listed(names)} have the same name. Rename one.")
    roles = Roles(
        "long",
        id=",".join(column.name for column in key),
        time=time.name if time else None,
        signal=names,
        step=dataset.roles.step,
    )
    channels = (_learnt_channels(options) or names) if table.headed else dataset.channels
    dataset = replace(dataset, channels=channels, roles=roles)
    about, varying = per_case(rest, cases, ids)
    return annotate(dataset, about, options, varying)


def gridded(
    cases: Ints,
    when: Floats,
    channels: list[Floats],
    ids: Array,
    time: Column | None,
    options: Options,
) -> Dataset:
    """Rows as spectra on one axis, or as recordings that each start at their own time."""
    points = in_order(cases, when, channels)
    if time is not None and _is_spectral(time, when, options):
        name = spectral_name(time.name) if says(time.name, SPECTRAL) else "wavelength"
        learnt = options.learnt
        numbered = learnt is None or learnt.layout in ("array", "archive")
        return on_shared_axis(points, ids, name, None if numbered else options.axis)
    dataset = on_grid(points, ids, options.step)
    if time is None:
        return replace(dataset, axis_name="position")
    return replace(dataset, axis_name=time.name if time.is_numeric else "seconds")


def _is_spectral(time: Column, when: Floats, options: Options) -> bool:
    if options.learnt and options.learnt.time is not None:
        return options.step is None
    unnamed = says(time.name, ROW_NUMBER) or time.name == "column 1"
    return says(time.name, SPECTRAL) or (unnamed and 100 <= when.min() <= when.max() <= 30_000)


def _learnt_channels(options: Options) -> tuple[str, ...]:
    learnt = options.learnt
    return learnt.signal if learnt and learnt.layout in ("long", "folder", "stream") else ()


def _signal(table: Table, free: Table, cases: Ints, options: Options) -> dict[Column, Floats]:
    """The channels: numbers that change within a case, and are no counter, time or label."""
    if learnt := _learnt_channels(options):
        if missing := [name for name in learnt if not table.find(name)]:
            names = listed(column.name for column in table.columns)
            raise UserError(
                f"The model needs the channels {listed(missing)}, but there are only {names}."
            )
        return {column: column.numbers() for column in table.select(learnt)}
    if options.channels is not None:
        return {column: column.numbers() for column in table.select(options.channels)}
    signal = {}
    for column in free.columns:
        naming = column.is_discrete and is_metadata(column.name)
        if not column.is_numeric or naming or says(column.name, TIME):
            continue
        if column.is_discrete and is_constant(column, cases):
            continue
        values = column.numbers()
        if varies(values, cases) and not (len(values) > 20 and np.all(np.diff(values) == 1)):
            signal[column] = values
    if not signal:
        raise UserError(
            "No column holds numbers that change within a case. Name the signal with --channels, "
            "or the cases with --id."
        )
    return signal
