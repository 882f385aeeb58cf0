"""Checks test or cognition cases against the training cases."""

from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Array, Ints, Mask
from automl_ts.data import Dataset, Stream, concatenate
from automl_ts.data.groups import group_key
from automl_ts.validation.groups import find_repeats, known_groups


@dataclass(frozen=True, eq=False)
class Repeats:
    """The further cases, or recordings of a log, that are not independent of training.

    Attributes:
        groups: the names of the groups that both sets have.
        twins: the ids of those of the `rows` that are in no such group.
    """

    rows: Ints
    groups: list[str]
    twins: list[str]


def repeats_of(training: Dataset, further: Dataset) -> Repeats:
    """`further` has labels, and conforms to the schema of `training`."""
    names, trained = further.groups, len(training)
    if (
        names is None
        and training.groups is not None
        and np.isin(training.groups, training.ids).all()
    ):
        names = further.ids  # Repeated ids made the groups, and here each id comes only once.
    old, new = _keys(training.groups), _keys(names)
    both = concatenate(replace(training, groups=old), replace(further, groups=new))
    declared, labels = known_groups(both.values, both.groups), np.asarray(both.labels)
    if training.roles.ungrouped:
        is_repeat = np.isin(declared[trained:], declared[:trained])
    else:
        y = (
            labels
            if both.task == "regression"
            else np.unique(labels.astype(str), return_inverse=True)[1]
        )
        is_repeat = find_repeats(both.values, both.lengths, y, declared, trained)
    return _named(is_repeat, training.groups, names, further.ids)


def repeated_recordings(training: Stream, further: Stream) -> Repeats:
    """The recordings that are in a training group, or are copies of training recordings."""
    old, new = (
        [hash(rows.tobytes()) for rows in np.split(log.values, log.starts[1:-1])]
        for log in (training, further)
    )
    return _named(np.isin(new, old), training.groups, further.groups, further.ids)


def _named(is_repeat: Mask, trained: Array | None, groups: Array | None, ids: Array) -> Repeats:
    old, new = _keys(trained), _keys(groups)
    in_shared = np.zeros(len(ids), bool) if old is None or new is None else np.isin(new, old)
    shared = [] if groups is None else groups[in_shared].astype(str).tolist()
    twins = ids[is_repeat & ~in_shared].tolist()
    return Repeats(np.flatnonzero(is_repeat | in_shared), list(dict.fromkeys(shared)), twins)


def _keys(names: Array | None) -> Array | None:
    return None if names is None else np.array([group_key(str(name)) for name in names.tolist()])
