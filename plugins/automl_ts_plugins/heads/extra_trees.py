"""Extremely randomised trees (Geurts et al., 2006), set as in QUANT (Dempster et al., 2024)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.bases import FeatureClassifier, FeatureRegressor
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Count
from automl_ts.plugin.portable import softmax
from automl_ts_plugins.compiling import cached_njit
from automl_ts_plugins.heads.targets import Classes, calibrate, inner_splits

INNER_FOLDS = 8
FLOOR = 0.02  # Added to each share of the votes, since a class without votes is not impossible.


class _ExtraTrees:
    """The base of both forests.

    Args:
        trees: how many to grow.
        features: the share of the features that each split tries.
        random_state: seeds the trees.
        n_jobs: the threads that grow them.

    Attributes:
        forest_: the arrays of a `Forest`.
    """

    forest_: dict[str, Any]

    def __init__(
        self, trees: Count = 200, features: float = 0.1, random_state: int = 0, n_jobs: int = 1
    ) -> None:
        self.trees = trees
        self.features = features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _columns(self, X: Floats) -> Floats:
        """Return the training cases in the scale and memory order that the trees are grown on."""
        # scikit-learn takes a range below 1e-7 for a constant, whatever the features' scale.
        self.unit_ = float(max(X.max(), -X.min())) / 1024 or 1.0
        return self._rescale(X, "F")

    def _settings(self, cases: int, seeds: np.random.Generator) -> dict[str, Any]:
        return {
            "max_features": float(self.features),
            # Bounds the trees' size, so that time and the model file stay linear or better.
            "min_samples_split": max(2, cases // 4000),
            "random_state": int(seeds.integers(2**31)),
            "n_jobs": self.n_jobs,
        }

    def _votes(self, X: Floats) -> Floats:
        return Forest(**self.forest_).votes(self._rescale(X, "C"))

    def _rescale(self, X: Floats, order: Literal["C", "F"]) -> Floats:
        return np.asarray(np.divide(X, self.unit_, out=np.empty(X.shape, np.float32, order)))


class TreesClassifier(_ExtraTrees, FeatureClassifier):
    """A forest whose shares of the vote are raised to a power, to cure their underconfidence.

    Each inner fold is hidden from an eighth of the trees. Their votes on it choose the power, so
    no tree is grown for that purpose alone.

    Attributes:
        scale_: the power.
    """

    def learn(self, X: Floats, y: Ints, context: FitContext) -> None:
        from sklearn.ensemble import ExtraTreesClassifier  # Predicting need not wait for this.

        columns, seeds = self._columns(X), np.random.default_rng(self.random_state)

        def grow(count: int, rows: Ints) -> list[object]:
            settings = self._settings(len(X), seeds)
            forest = ExtraTreesClassifier(count, criterion="entropy", **settings)
            forest.fit(columns, y, sample_weight=np.bincount(rows, minlength=len(y)))
            return [estimator.tree_ for estimator in forest.estimators_]

        share = self.trees // INNER_FOLDS
        splits = inner_splits(Classes(y), context, INNER_FOLDS, self.random_state) if share else []
        trees, votes, truth = [], [], []
        for rows, held in splits:
            trees += grow(share, rows)
            votes.append(Forest.pack(trees[-share:]).votes(self._rescale(X[held], "C")))
            truth.append(y[held])
        if len(trees) < self.trees:
            trees += grow(self.trees - len(trees), np.arange(len(y)))
        self.forest_ = vars(Forest.pack(trees))
        self.scale_ = _power(np.vstack(votes), np.concatenate(truth), share) if splits else 1.0

    def probabilities(self, X: Floats) -> Any:
        return softmax(self.scale_ * np.log(self._votes(X) + FLOOR))


class TreesRegressor(_ExtraTrees, FeatureRegressor):
    """The mean of trees that split on variance. It never predicts beyond the training targets.

    Args:
        leaf: the fewest cases in a leaf. More average out a noisy target.
    """

    def __init__(
        self,
        trees: int = 200,
        features: float = 0.1,
        leaf: Count = 5,
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        super().__init__(trees, features, random_state, n_jobs)
        self.leaf = leaf

    def learn(self, X: Floats, y: Floats, context: FitContext) -> None:
        from sklearn.ensemble import ExtraTreesRegressor

        columns, seeds = self._columns(X), np.random.default_rng(self.random_state)
        self.mean_, self.spread_ = float(y.mean()), float(y.std()) or 1.0
        # Rounded, since the last bits of a target would otherwise break ties between splits.
        standard = np.round((y - self.mean_) / self.spread_ * 2**20) / 2**20
        forest = ExtraTreesRegressor(
            self.trees, min_samples_leaf=self.leaf, **self._settings(len(X), seeds)
        )
        trees = [estimator.tree_ for estimator in forest.fit(columns, standard).estimators_]
        self.forest_ = vars(Forest.pack(trees))

    def predictions(self, X: Floats) -> Floats:
        return self._votes(X)[:, 0] * self.spread_ + self.mean_


def _power(votes: Floats, y: Ints, voters: int) -> float:
    """Estimate the power for a whole forest, from held-out votes by an eighth of it.

    The sampling noise of few voters flattens the fitted power, as noise in a predictor flattens a
    regression's slope. That noise is binomial, so the flattening can be undone. At least a fifth
    is assumed, since the voters also saw fewer cases than the forest has.
    """
    scores = np.log(votes + FLOOR)
    scale, _ = calibrate(scores, y, 1.0)
    variance = votes.var(axis=0).sum()
    noise = np.sum(votes * (1 - votes), axis=1).mean() / max(voters - 1, 1)
    steady = 1 - np.clip(noise / max(variance, 1e-12), 0.2, 0.6) * (1 - 1 / INNER_FOLDS)
    return float(max(scale / steady, 1.0))


@dataclass(frozen=True)
class Forest:
    """Decision trees as five plain arrays.

    The splits of all trees are numbered together. A negative number n stands for leaf `~n`.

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
