"""Binds cases into groups: by pairs, by other groupings, and by being exact duplicates."""

import hashlib

import numpy as np

from automl_ts.arrays import Array, Floats, Ints


def bound_together(values: Floats, groups: Array | None) -> Ints:
    """A number per case, shared by the cases of a group and by exact duplicates."""
    cases = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values))
    # Adding 0.0 gives -0.0 the bytes of 0.0.
    contents = np.array([hashlib.md5(case + 0.0, usedforsecurity=False).digest() for case in cases])
    return merged(contents) if groups is None else merged(contents, groups)


def connected(count: int, first: Ints, second: Ints) -> Ints:
    """A number per case, shared by all that the pairs join, and rising with their first case."""
    root = np.arange(count)
    while (apart := root[first] != root[second]).any():
        one, other = root[first[apart]], root[second[apart]]
        np.minimum.at(root, np.maximum(one, other), np.minimum(one, other))
        while (root[root] != root).any():
            root = root[root]
    return np.unique(root, return_inverse=True)[1]


def merged(*groupings: Array) -> Ints:
    """The groups in which cases are together if any of the groupings has them together."""
    leaders = []
    for groups in groupings:
        _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
        leaders.append(first[group_of])
    cases = np.arange(len(groupings[0]))
    return connected(len(cases), np.tile(cases, len(leaders)), np.concatenate(leaders))


def largest_share(groups: Ints, strata: Ints) -> Array:
    """For each case, the largest share of any one stratum that its group holds."""
    pairs, counts = np.unique(groups * (strata.max() + 1) + strata, return_counts=True)
    group, stratum = np.divmod(pairs, strata.max() + 1)
    shares = np.zeros(groups.max() + 1)
    np.maximum.at(shares, group, counts / np.bincount(strata)[stratum])
    return np.asarray(shares[groups])
