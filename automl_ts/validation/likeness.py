"""Joins groups that are alike, in any order: near twins, and tight clusters within a class."""

from collections.abc import Iterator

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.splits import largest_share, merge_groups
from automl_ts.validation.clusters import LEAST_SIZE, clusters
from automl_ts.validation.twins import twins

SAMPLE_SHARE, OUTLIER_SHARE = 0.45, 0.2
"""Of a class. A cluster with more than the first may be a kind within it, not a sample. If less
than the second lies outside a cluster, that is a tight class with outliers."""


def with_twins(groups: Ints, views: list[Floats], y: Array, classes: Ints) -> Ints:
    """Known groups are compared by their means, so their own cases prove nothing."""
    firsts, means = _means(groups, views)
    class_sizes = np.bincount(classes[firsts])[classes[firsts]]
    found = [twins(mean, y[firsts], class_sizes) for mean in means]
    for rows, cluster in _clustered(means, classes[firsts]):
        if np.bincount(cluster).max() <= SAMPLE_SHARE * len(rows):
            found.append(np.arange(len(firsts)))
            found[-1][rows] = len(firsts) + cluster
    joined = merge_groups(*found)[groups]
    # Twins that join up, across views, into most of a class are no twins after all.
    return merge_groups(
        np.where(largest_share(joined, classes) > 0.5, groups, len(groups) + joined)
    )


def has_halves(groups: Ints, views: list[Floats], classes: Ints) -> bool:
    """Whether some class's groups form clusters that may as well be kinds as samples."""
    firsts, means = _means(groups, views)
    return any(
        SAMPLE_SHARE < np.bincount(cluster).max() / len(rows) <= 1 - OUTLIER_SHARE
        for rows, cluster in _clustered(means, classes[firsts])
    )


def _means(groups: Ints, views: list[Floats]) -> tuple[Ints, list[Floats]]:
    """Each group's first case, and its mean in each view."""
    rows, sizes = np.argsort(groups, stable=True), np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    if len(sizes) == len(groups):
        return rows, [view[rows] for view in views]
    return rows[starts], [np.add.reduceat(view[rows], starts) / sizes[:, None] for view in views]


def _clustered(views: list[Floats], classes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The rows of each class, with their clusters by curve and by slope."""
    for code in np.flatnonzero(np.bincount(classes) >= 2 * LEAST_SIZE):
        rows = np.flatnonzero(classes == code)
        yield from ((rows, clusters(view[rows])) for view in views[:2])
