"""Checks test or cognition cases against the training cases."""

from dataclasses import dataclass, replace

import numpy as np

from automl_ts.arrays import Array, Ints
from automl_ts.data import Dataset, concatenate
from automl_ts.data.groups import group_key
from automl_ts.splits import bound_together, find_repeats


@dataclass(frozen=True, eq=False)
class Repeats:
    """The further cases that are not independent of training.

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
    declared, labels = bound_together(both.values, both.groups), np.asarray(both.labels)
    if training.roles.ungrouped:
        is_repeat = np.isin(declared[trained:], declared[:trained])
    else:
        y = (
            labels
            if both.task == "regression"
            else np.unique(labels.astype(str), return_inverse=True)[1]
        )
        is_repeat = find_repeats(both.values, both.lengths, y, declared, trained)
    in_shared = np.zeros(len(further), bool) if old is None or new is None else np.isin(new, old)
    shared = [] if names is None else names[in_shared].astype(str).tolist()
    twins = further.ids[is_repeat & ~in_shared].tolist()
    return Repeats(np.flatnonzero(is_repeat), list(dict.fromkeys(shared)), twins)


def _keys(names: Array | None) -> Array | None:
    return None if names is None else np.array([group_key(str(name)) for name in names.tolist()])
