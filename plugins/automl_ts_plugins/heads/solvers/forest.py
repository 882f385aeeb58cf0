"""Decision trees as five plain arrays, and their votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts_plugins.compiling import cached_njit


@dataclass(frozen=True)
class Forest:
    """The splits of all trees, numbered together. A negative number n stands for leaf `~n`.

    Attributes:
        roots: where each tree starts.
        feature: the column that each split reads.
        threshold: the value above which a case takes the second branch.
        branches: (splits, 2), where each leads.
        leaves: (leaves, classes) shares, where all pure leaves of a class are one row; or
            (leaves, 1) means of a number.
    """

    roots: Ints
    feature: Ints
    threshold: Floats
    branches: Ints
    leaves: Floats

    @classmethod
    def pack(cls, trees: Sequence[Any]) -> Self:
        """Build a forest from the `tree_` of scikit-learn's classifiers or regressors."""
        classes = trees[0].max_n_classes
        roots, feature, threshold, branches, leaves = [], [], [], [], [np.eye(classes)]
        split_count, leaf_count = 0, classes
        for tree in trees:
            shares, splits = tree.value[:, 0], tree.children_left >= 0
            mixed = ~splits & (shares.max(axis=1) != 1)
            number = ~shares.argmax(axis=1)
            number[mixed] = ~(leaf_count + np.arange(mixed.sum()))
            number[splits] = split_count + np.arange(splits.sum())
            split_count, leaf_count = split_count + splits.sum(), leaf_count + mixed.sum()
            roots.append(number[0])
            feature.append(tree.feature[splits])
            threshold.append(tree.threshold[splits])
            branches.append(number[np.c_[tree.children_left, tree.children_right][splits]])
            leaves.append(shares[mixed])
        return cls(
            np.array(roots, dtype=np.int32),
            np.concatenate(feature, dtype=np.int32),
            _round_down(np.concatenate(threshold)),
            np.concatenate(branches, dtype=np.int32),
            np.concatenate(leaves, dtype=np.float32),
        )

    def votes(self, X: Floats) -> Floats:
        """Return the mean of the leaves that each case reaches, as (cases, classes)."""
        roots, feature, branches = (
            np.require(a, np.int32, ["C", "W"]) for a in (self.roots, self.feature, self.branches)
        )
        X, threshold, leaves = (
            np.require(a, np.float32, ["C", "W"]) for a in (X, self.threshold, self.leaves)
        )
        splits = np.arange(len(feature))[:, None]
        sound = (
            roots.size > 0
            and feature.shape == threshold.shape == (len(splits),)
            and branches.shape == (len(splits), 2)
            and np.all((feature >= 0) & (feature < X.shape[1]))
            and all(np.all((a >= -len(leaves)) & (a < len(splits))) for a in (roots, branches))
            and np.all((branches < 0) | (branches > splits))  # so that every walk ends
        )
        if not sound:
            raise ValueError("The forest is damaged: its indices do not describe trees.")
        totals = np.zeros((len(X), leaves.shape[1]))
        _walk(X, roots, feature, threshold, branches, leaves, totals)
        return totals / len(roots)


def _round_down(values: Floats) -> Floats:
    """Return float32 thresholds that split float32 data exactly as `values` do."""
    nearest = values.astype(np.float32)
    return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)


@cached_njit(nogil=True)
def _walk(
    X: Floats,
    roots: Ints,
    feature: Ints,
    threshold: Floats,
    branches: Ints,
    leaves: Floats,
    totals: Floats,
) -> None:
    for start in range(0, len(X), 64):  # these cases and one tree stay in the cache together
        for root in roots:
            for case in range(start, min(start + 64, len(X))):
                node = root
                while node >= 0:
                    node = branches[node, int(X[case, feature[node]] > threshold[node])]
                for label in range(leaves.shape[1]):
                    totals[case, label] += leaves[~node, label]
