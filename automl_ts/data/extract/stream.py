"""The stream layout: a log with a target in each row."""

from dataclasses import replace

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.data.extract.cases import Cases, groups_of, task_of
from automl_ts.data.extract.long import channel_levels, channel_names
from automl_ts.data.grid import resample, usual_step
from automl_ts.data.labels import repaired_spellings
from automl_ts.data.limits import check_cells
from automl_ts.data.roles import Roles
from automl_ts.data.stream import Stream
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.numerals import BLANKS
from automl_ts.data.tables.rows import changes, grouping, row_numbers, steps_within
from automl_ts.data.tables.table import Table
from automl_ts.data.tables.times import instants, times
from automl_ts.data.wording import Loss
from automl_ts.plugin.spec import TaskName


def stream_of(table: Table, cases: Cases, roles: Roles, task: TaskName | None) -> Stream:
    """The recordings' rows, end to end."""
    assert cases.owners is not None
    owners, names, time = cases.owners, channel_names(table, roles), table.find(roles.time)
    when = row_numbers(owners) if time is None else times(time, owners, elapsed=False)
    order, notes = grouping(owners), list[str]()
    steps = steps_within(when, owners)
    if roles.channel is not None or np.count_nonzero(steps < 0) > len(steps) / 4:
        order = np.lexsort((when, owners))
        notes += [] if roles.channel else [Loss("The rows were out of order, and are sorted.")]
    values: Floats = np.empty((len(table), len(names)))
    for channel, name in enumerate(roles.signal):
        values[:, channel] = table.named(name).numbers()[order]
    if roles.channel is not None:
        slots, names = channel_levels(table.named(roles.channel), cases, names)
        slots = slots[order]
        values, kept = _side_by_side(values, when[order], slots, len(names))
        order = np.arange(len(table))[order][kept]
        notes.append(f"Each {roles.channel!r} is interpolated to the times of the first.")

    targets, classes = None, np.empty(0)
    if roles.label is not None:
        per_row = roles.label in cases.varying and table.find(roles.label)
        label = per_row or cases.column(roles.label)
        task = task or task_of(label)
        targets, classes, spelling = _targets(label, task)
        notes += spelling
        if targets is not None:
            targets = targets[order] if per_row else targets[owners[order]]
    groups, said = groups_of(cases, roles)
    when, owners = when[order], owners[order]
    own = _spacing(np.diff(when)[~changes(owners)[1:]])
    sources = np.arange(len(table))[order]
    is_moved = roles.channel is None and np.any(np.diff(sources) < 0)
    return Stream(
        values=values,
        times=when,
        time_form="row" if time is None else instants(time).form,
        starts=np.r_[np.flatnonzero(changes(owners)), len(owners)],
        ids=cases.ids,
        groups=groups,
        targets=targets,
        classes=classes,
        channels=names,
        roles=replace(roles, step=own or roles.step or 1.0),
        task=task or "classification",
        notes=(*notes, *said),
        sources=sources if is_moved else None,
    )


def _side_by_side(values: Floats, when: Floats, slots: Ints, channels: int) -> tuple[Floats, Mask]:
    """Stacked sensors' values at the times of the first sensor, and which rows those are."""
    levels = channels // values.shape[1]
    kept = slots % levels == 0
    check_cells(int(kept.sum()), channels)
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
    return np.concatenate(recordings), kept


def _targets(label: Column, task: TaskName) -> tuple[Array | None, Array, list[str]]:
    """Each cell's number or class, the classes, and notes on their spelling."""
    if task == "regression":
        numbers = label.quantities()
        return None if np.isnan(numbers).all() else numbers, np.empty(0), []
    codes, texts = label.encoded
    counts = np.bincount(codes).tolist()
    known = {text: n for text, n in zip(texts, counts, strict=True) if text not in BLANKS}
    if not known:
        return None, np.empty(0), []
    if label.origin.python:
        firsts = np.unique(codes, return_index=True)[1][[text in known for text in texts]]
        given, notes = label.take(firsts).labels(), list[str]()
    else:
        spelt, notes = repaired_spellings(known)
        given = np.array([spelt[text] for text in known])
    classes, places = np.unique(given, return_inverse=True)
    index = dict(zip(known, places.tolist(), strict=True))
    return np.array([index.get(text, -1) for text in texts], dtype=np.int32)[codes], classes, notes


def _spacing(steps: Floats) -> float | None:
    """The usual time from row to row, also where many rows share each coarse timestamp."""
    ticks = np.flatnonzero(steps > 0)
    step = usual_step(steps[ticks])
    return step / float(np.median(np.diff(ticks))) if step and len(ticks) > 1 else step
