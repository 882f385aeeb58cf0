"""Which columns of a long table are its channels."""

from collections.abc import Sequence

import numpy as np

from automl_ts.data.axis import is_regular
from automl_ts.data.infer.keys import Key
from automl_ts.data.infer.times import TRIAL_ROWS, trial_values
from automl_ts.data.options import Options
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import paired, steps_within, varies, varying_cases
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.vocabulary import LABEL, TIME, is_metadata, mentions, names_a_clock, says
from automl_ts.errors import UserError


def measured(columns: Sequence[Column]) -> list[Column]:
    """The numeric columns that are not named as ids, labels or counters are."""
    return [
        column
        for column in columns
        if column.is_numeric
        and not names_a_clock(column.name)
        and not says(column.name, LABEL[:1])
        and not (column.is_discrete and is_metadata(column.name) and not says(column.name, TIME))
    ]


def find_channels(
    table: Table, free: Table, key: Key, time: Column | None, spectral: bool, options: Options
) -> list[Column]:
    """The numbers that change within a case, and are no counter or second clock."""
    chosen = table.select(options.channel_names if spectral else options.channels)
    if chosen := [column for column in chosen if column in free.columns]:
        return chosen
    reserved = [table.find(part) for part in table.parts(options.group)]
    signal = [c for c in measured(free.without(reserved).columns) if _is_channel(c, key, time)]
    if not signal:
        raise UserError(
            "No column holds numbers that change within a case. Name the signal with --channels, "
            "or the cases with --id."
        )
    return signal


def _is_channel(column: Column, key: Key, time: Column | None) -> bool:
    top, cases = trial_values(column), key.cases[:TRIAL_ROWS]
    if top is None:
        return True  # Its bad cell is named when it is read.
    if not varies(top, cases):
        if column.is_discrete:
            return bool(varying_cases(column, key.cases))
        return len(top) < len(key.cases) and varies(column.numbers(), key.cases)
    steps = steps_within(top, cases)
    if len(top) > 20 and np.all(np.diff(top) == 1):
        return False
    if not mentions(column.name, TIME):
        return True
    # A clock's other hands only move on, or follow from the time.
    if (
        says(column.name, TIME)
        and np.mean(steps < 0) <= 0.02
        and (column.is_discrete or time is None)
    ):
        return False
    ticks = None if time is None else trial_values(time)
    if ticks is None:
        return True
    pace, known = steps_within(ticks, cases), ~np.isnan(steps)
    rates = steps[known & (pace != 0)] / pace[known & (pace != 0)]
    return not (np.mean(steps < 0) <= 0.02 and is_regular(rates))


def rows_follow_on(table: Table, key: Key, label: Column | None) -> bool:
    """Whether neighbouring rows are more alike than others of their recording and class."""
    cases = (key.cases if label is None else paired(key.cases, label.meanings))[:TRIAL_ROWS]
    ratios = []
    for column in measured(table.without([label, *key.columns]).columns)[:12]:
        values = trial_values(column)
        if values is not None and (known := ~np.isnan(values)).sum() > 10:
            values, owners = values[known] / (np.abs(values[known]).max() or 1), cases[known]
            means = np.bincount(owners, values) / np.maximum(np.bincount(owners), 1)
            spread, steps = np.var(values - means[owners]), steps_within(values, owners)
            if spread > 1e-20 and len(steps):
                # Von Neumann's ratio, halved: 1 for independent rows.
                ratios.append(np.mean(steps**2) / (2 * spread))
    return bool(ratios) and bool(np.median(ratios) < 0.6)
