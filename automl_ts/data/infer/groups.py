"""Which columns keep cases together."""

from collections.abc import Sequence

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.extract.cases import Cases, task_of
from automl_ts.data.groups import linked
from automl_ts.data.infer.names import are_subjects
from automl_ts.data.options import Options
from automl_ts.data.roles import FILE, Roles
from automl_ts.data.tables.column import Column
from automl_ts.data.tables.rows import changes
from automl_ts.data.tables.times import holds_dates
from automl_ts.data.tables.vocabulary import (
    GROUP,
    ID,
    LABEL,
    REPLICATE,
    SAMPLE,
    SPLIT,
    ranked,
    says,
)


def find_groups(
    cases: Cases, free: Sequence[Column], label: Column | None, roles: Roles, options: Options
) -> list[Column]:
    """Every column that could be a group, as far as some groups remain to hold out."""
    if options.ungrouped:
        return []
    if options.group is not None:
        return [cases.column(name) for name in cases.about.parts(options.group)]
    classes = label if label and (options.task or task_of(label)) == "classification" else None
    free = [column for column in free if column.is_discrete and column.distinct > 1]
    subjects = ranked(free, GROUP[:1]) if roles.layout == "stream" else []
    named = [c for c in ranked(free, GROUP) if _repeats(c) and not _restates(c, classes)]
    free = [c for c in free if _repeats(c) and c.first_blank() is None and c not in named]
    # Those that plainly say so are groups even if that leaves nothing to validate on.
    declared = [
        c
        for c in named
        if c.name != "group"
        or options.names
        or are_subjects(c.encoded[1])
        or roles.layout == "stream"
    ] + [cases.about.find(roles.id)]
    samples = [c for c in ranked(free, ID) if _keeps_to_one(c, label)]
    samples += [c for c in free if c in declared or c.name == FILE]
    # Beside a subject, or in a long table, a sample's number that recurs in classes counts trials.
    samples += [] if named or roles.row_per_point else ranked(free, SAMPLE)
    unnamed = [column for column in free if _names_samples(column, label, classes)]

    chosen: list[Column] = []
    groups: Array = np.arange(len(cases))
    for column in dict.fromkeys([*named, *samples, *unnamed]):
        if column is next(iter(named), None):
            column.require_filled("group")
        joined = linked([groups, column.meanings]) if chosen else column.meanings
        count = len(np.unique(joined))
        binds = count < len(np.unique(groups))
        if binds and ((not chosen and column in declared) or _can_hold_out(joined, classes)):
            # The columns before it add nothing if their groups each lie within one of its own.
            alone = count == len(np.unique(column.meanings))
            chosen, groups = [*([] if alone else chosen), column], joined
    # A stream is validated by subject, even where each has just one recording.
    return chosen or subjects[:1]


def _repeats(column: Column) -> bool:
    return len(np.unique(column.meanings)) < len(column.cells)


def _restates(column: Column, classes: Column | None) -> bool:
    """Whether a column called "group" is only the label in other words."""
    if classes is None or "group" not in column.name.lower() or says(column.name, GROUP[:1]):
        return False
    return column.distinct == classes.distinct and labels_each(column, classes) == 1


def labels_each(column: Column, label: Column) -> float:
    """The mean number of targets that a value of this column appears with."""
    return len(np.unique(np.c_[column.meanings, label.meanings], axis=0)) / len(
        np.unique(column.meanings)
    )


def _names_samples(column: Column, label: Column | None, classes: Column | None) -> bool:
    """Whatever its name, a repeated word may name a sample."""
    if column.is_numeric or says(column.name, LABEL, REPLICATE) or holds_dates(column):
        return False
    if says(column.encoded[1][0], SPLIT) or column.distinct < 2 * (
        classes.distinct if classes else 2
    ):
        return False
    return _keeps_to_one(column, label)


def _keeps_to_one(column: Column, label: Column | None) -> bool:
    """Whether each value keeps to one target, or to one run of rows, as a sample's name does."""
    if label is not None and labels_each(column, label) <= 1.2:
        return True
    return column.distinct >= 8 and np.count_nonzero(changes(column.meanings)) == column.distinct


def _can_hold_out(groups: Array, classes: Column | None) -> bool:
    """Whether most classes still lie in more than one group."""
    if classes is None:
        return len(np.unique(groups)) > 2
    pairs = np.unique(np.c_[classes.meanings + 1, groups], axis=0)
    spans = np.bincount(pairs[:, 0])
    return bool(np.mean(spans[spans > 0] > 1) > 0.5)
