"""Two sets of cases as one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from automl_ts.arrays import Array
from automl_ts.data.dataset import Dataset
from automl_ts.errors import UserError


def concatenate(first: Dataset, second: Dataset) -> Dataset:
    """The cases of `first`, then those of `second`, which conforms to the schema of `first`."""
    if first.channels != second.channels:
        raise UserError(f"The channels differ: {first.channels} and {second.channels}.")
    if (first.labels is None) != (second.labels is None):
        raise UserError("One set of cases has labels, and the other has none.")
    longer = max(first, second, key=lambda part: part.length)
    values = np.full((len(first) + len(second), len(first.channels), longer.length), np.nan)
    values[: len(first), :, : first.length] = first.values
    values[len(first) :, :, : second.length] = second.values
    labels = [part.labels for part in (first, second) if part.labels is not None]
    groups = None
    if first.groups is not None or second.groups is not None:
        groups = np.concatenate([_groups(first, "first"), _groups(second, "second")])
    return replace(
        first,
        values=values,
        lengths=np.concatenate([first.lengths, second.lengths]),
        labels=np.concatenate(labels) if labels else None,
        ids=np.concatenate([first.ids, second.ids]),
        groups=groups,
        axis=longer.axis,
        covariates=_joined(first.covariates, second.covariates),
        weights=None if first.weights is None else np.r_[first.weights, _weights(second)],
        metadata=_joined(first.metadata, second.metadata),
    )


def _joined(first: Mapping[str, Array], second: Mapping[str, Array]) -> dict[str, Array]:
    """Join the columns that both sets have with the same kind of value."""
    return {
        name: np.concatenate([column, second[name]])
        for name, column in first.items()
        if name in second and second[name].dtype.kind == column.dtype.kind
    }


def _groups(part: Dataset, name: str) -> Array:
    """Groups as text, so that 7 and "7" are one; a case without a group gets its own."""
    if part.groups is not None:
        return part.groups.astype(str)
    return np.array([f"<case {number} of the {name} set>" for number in range(1, len(part) + 1)])


def _weights(part: Dataset) -> Array:
    return np.ones(len(part)) if part.weights is None else part.weights
