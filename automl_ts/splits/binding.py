"""Binds cases that must stay on one side of every split."""

import hashlib
from collections.abc import Hashable, Sequence

import numpy as np

from automl_ts.arrays import Array, Floats, Ints


def bound_together(values: Floats, groups: Array | None) -> Ints:
    """A number per case, shared by the cases of a group and by exact duplicates."""
    cases = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values))
    # Adding 0.0 gives -0.0 the bytes of 0.0.
    contents = [hashlib.md5(case + 0.0, usedforsecurity=False).digest() for case in cases]
    return _joined(contents, [] if groups is None else groups.tolist())


def _joined(*keys: Sequence[Hashable]) -> Ints:
    """Union-find: cases that share any one of the keys get one number."""
    root = list(range(len(keys[0])))

    def find(case: int) -> int:
        while root[case] != case:
            root[case] = root[root[case]]
            case = root[case]
        return case

    for values in keys:
        first: dict[Hashable, int] = {}
        for case, value in enumerate(values):
            earlier, later = sorted((find(first.setdefault(value, case)), find(case)))
            root[later] = earlier
    return np.unique([find(case) for case in range(len(root))], return_inverse=True)[1]
