"""The nearest neighbour under dynamic time warping, with graded probabilities."""

from typing import Self

import numpy as np
from aeon.distances import dtw_pairwise_distance
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from automl_ts.arrays import Array, Floats
from automl_ts.plugin.bases import as_series


class DtwNeighbour(ClassifierMixin, BaseEstimator):
    """Predicts as one nearest neighbour does. It keeps every training case.

    Args:
        window: how far a point may be warped, as a share of the length.
        sharpness: a class's probability falls as this power of the distance to its nearest case.
    """

    def __init__(self, window: float = 0.1, sharpness: float = 4.0) -> None:
        self.window = window
        self.sharpness = sharpness

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.cases_ = as_series(X).copy()
        self.classes_, self.codes_ = np.unique(np.asarray(y), return_inverse=True)
        if len(self.codes_) != len(self.cases_):
            raise ValueError(f"There are {len(self.cases_)} cases, but {len(self.codes_)} labels.")
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        series = as_series(X, self.cases_.shape[1:]).astype(np.float64)
        distances = dtw_pairwise_distance(series, self.cases_.astype(np.float64), self.window)
        by_class = [distances[:, self.codes_ == code] for code in range(len(self.classes_))]
        nearest = np.column_stack([block.min(axis=1) for block in by_class]) + 1e-12
        weights: Floats = (nearest.min(axis=1, keepdims=True) / nearest) ** self.sharpness
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def predict(self, X: ArrayLike) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
