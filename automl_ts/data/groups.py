"""Cases that must stay in one fold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset
from automl_ts.data.wording import Loss, counted
from automl_ts.plugin.splits import merge_groups


def group_key(name: str) -> str:
    """What is left of an id or a group's name without its letter case and spaces."""
    return "".join(name.split()).casefold()


def one_spelling(names: Array) -> Array:
    """Names, each in the commonest of the spellings that share its `group_key`."""
    if names.dtype.kind != "U":
        return names
    distinct, codes, counts = np.unique(names, return_inverse=True, return_counts=True)
    keys = [group_key(name) for name in distinct.tolist()]
    usual: dict[str, int] = {}
    for place in np.argsort(-counts, kind="stable").tolist():
        usual.setdefault(keys[place], place)
    spelt: Array = distinct[[usual[key] for key in keys]][codes]
    return spelt


def spelling_notes(written: Array, spelt: Array) -> list[str]:
    """A note, if `one_spelling` changed any name."""
    if not (changed := spelt != written).any():
        return []
    old, new = str(written[changed][0]), str(spelt[changed][0])
    return [Loss(f"Merged groups that differ only in case or spaces, such as {old!r} and {new!r}.")]


def linked(columns: Sequence[Array]) -> Array:
    """Groups in which cases that share a value in any column are together.

    Each is named as its first case is in the first column.
    """
    names = one_spelling(columns[0])
    groups = merge_groups(names, *map(one_spelling, columns[1:]))
    joined: Array = names[np.unique(groups, return_index=True)[1][groups]]
    return joined


def with_bound_ids(dataset: Dataset) -> Dataset:
    """Put cases with one id in one group, and spell each group's name in one way."""
    if dataset.roles.ungrouped:
        return replace(dataset, groups=None)
    if dataset.groups is not None:
        spelt = one_spelling(dataset.groups)
        dataset = replace(dataset, groups=spelt).noting(*spelling_notes(dataset.groups, spelt))
    if dataset.groups is not None and np.array_equal(dataset.groups, dataset.ids):
        return dataset
    if not 1 < len(set(map(group_key, dataset.ids.tolist()))) < len(dataset):
        return dataset
    groups = linked([dataset.ids] if dataset.groups is None else [dataset.groups, dataset.ids])
    count = len(np.unique(groups))
    if dataset.groups is not None and count in (1, len(np.unique(dataset.groups))):
        return dataset
    return replace(dataset, groups=groups).noting(
        f"Cases with the same id stay in one fold ({counted(count, 'group')}). "
        "--group none turns that off."
    )
