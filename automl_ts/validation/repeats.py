"""Finds the test or cognition cases that are not independent of the training cases."""

from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Array, Ints, Mask
from automl_ts.data import Dataset, Stream, concatenate
from automl_ts.data.labels import group_key
from automl_ts.plugin.splits import merge_groups
from automl_ts.validation.candidates import clusters, from_likeness
from automl_ts.validation.groups import GroupTest, known_groups
from automl_ts.validation.overlaps import find_timeline
from automl_ts.validation.probe import summaries
from automl_ts.validation.scoring import TASK_TYPES

_COPY_GAP = 10  # Cases this much closer to each other than to any other are copies.


@dataclass(frozen=True, eq=False)
class Repeats:
    """The further cases, or recordings of a log, that are not independent of training.

    Attributes:
        rows: their positions in the further data.
        groups: the names of the groups that both sets have.
        twins: the ids of the others, which are copies, near twins or overlaps of training cases.
    """

    rows: Ints
    groups: list[str]
    twins: list[str]


def repeats_of(training: Dataset, further: Dataset) -> Repeats:
    """Return the `further` cases that repeat training. They must be labelled and conformed."""
    names, trained = further.groups, len(training)
    if (
        names is None
        and training.groups is not None
        and np.isin(training.groups, training.ids).all()
    ):
        names = further.ids  # Repeated ids made the groups, and here each id comes only once.
    old, new = _keys(training.groups), _keys(names)
    both = concatenate(replace(training, groups=old), replace(further, groups=new))
    groups, rows = known_groups(both.values, both.groups), np.arange(len(both))
    timeline = None if training.roles.ungrouped else find_timeline(both.values)
    if not (timeline or training.roles.ungrouped):
        groups = _with_twins(both, groups)
    is_repeat = np.isin(groups[trained:], groups[:trained])
    if timeline:
        is_repeat |= timeline.overlapping(rows[trained:], rows[:trained])
    return _named(is_repeat, training.groups, names, further.ids)


def repeated_recordings(training: Stream, further: Stream) -> Repeats:
    """Return the recordings that are in a training group, or are copies of training recordings."""
    old, new = (
        [hash(rows.tobytes()) for rows in np.split(log.values, log.starts[1:-1])]
        for log in (training, further)
    )
    return _named(np.isin(new, old), training.groups, further.groups, further.ids)


def _with_twins(data: Dataset, groups: Ints) -> Ints:
    """Join near copies, and the looser twins that matter to a score."""
    task, views = TASK_TYPES[data.task].of(np.asarray(data.labels)), summaries(data)
    y = task.encode(np.asarray(data.labels))
    classes = task.class_codes(y)
    twins = (one for one in from_likeness(views, classes) if one.kind != "kinds")
    found = GroupTest(views, task, y).costliest(twins, groups)
    copies = clusters(views[0], _COPY_GAP, np.bincount(classes)[classes] / 5)
    return merge_groups(found.groups if found else groups, copies)


def _named(is_repeat: Mask, trained: Array | None, groups: Array | None, ids: Array) -> Repeats:
    old, new = _keys(trained), _keys(groups)
    in_shared = np.zeros(len(ids), bool) if old is None or new is None else np.isin(new, old)
    shared = [] if groups is None else groups[in_shared].astype(str).tolist()
    twins = ids[is_repeat & ~in_shared].tolist()
    return Repeats(np.flatnonzero(is_repeat | in_shared), list(dict.fromkeys(shared)), twins)


def _keys(names: Array | None) -> Array | None:
    return None if names is None else np.array([group_key(str(name)) for name in names.tolist()])
