"""Optional base classes, which spare a component its input checks."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.context import FitContext


def as_series(X: ArrayLike, shape: tuple[int, ...] | None = None) -> Floats:
    """Finite, writeable, C-ordered float32 (cases, channels, time). A 2-D array is one channel.

    If given, `shape` is the (channels, time) that it must have.
    """
    series: Floats = check_array(
        X, dtype=np.float32, order="C", allow_nd=True, force_writeable=True
    )
    if series.ndim == 2:
        series = series.reshape(len(series), 1, -1)
    if series.ndim != 3:
        raise ValueError(f"Series must be (cases, channels, time), not of shape {series.shape}.")
    if shape is not None and series.shape[1:] != tuple(shape):
        raise ValueError(f"Fitted on (channels, time) = {shape}, but given {series.shape[1:]}.")
    return series


def _implied_by(y: Array | None) -> FitContext:
    """The context of a fit outside the engine. As in scikit-learn, fractions are no classes."""
    has_fractions = y is not None and y.dtype.kind == "f" and np.any(y % 1)
    return FitContext(task="regression" if has_fractions else "classification")


class SeriesTransformer(TransformerMixin, BaseEstimator):
    """A decomposer or an extractor. Write `apply`, and `learn` if there is anything to fit.

    Attributes:
        scaled: an extractor sets this if its features must not be standardised one by one.
        shape_: the (channels, time) seen in `fit`.
    """

    scaled: ClassVar[bool] = False

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        """Set the fitted attributes from checked series. `y` is None if the spec is shareable."""

    def apply(self, X: Floats) -> Floats:
        """Series or features, from checked series. Each case's output depends on it alone."""
        raise NotImplementedError

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, context: FitContext | None = None
    ) -> Self:
        series = as_series(X)
        self.shape_ = series.shape[1:]
        target = None if y is None else np.asarray(y)
        self.learn(series, target, context or _implied_by(target))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.apply(as_series(X, self.shape_))

    def _gives_features(self) -> bool:
        return not hasattr(self, "shape_") or self._blank_output().ndim == 2

    def _blank_output(self) -> Floats:
        return self.apply(np.zeros((1, *self.shape_), np.float32))

    @available_if(_gives_features)
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """An extractor's, for `set_output`. A decomposer's series do not fit in a DataFrame."""
        check_is_fitted(self)
        prefix, count = type(self).__name__.lower(), self._blank_output().shape[1]
        return np.array([f"{prefix}{number}" for number in range(count)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class Ranker(SelectorMixin, BaseEstimator):
    """A ranker. Write `order`, which must not depend on `keep`: one fit serves all its values.

    Attributes:
        keep: how many features to pass on, or with a float below 1, what share of them.
        ranking_: each feature's place; 1 is best.
    """

    def __init__(self, keep: float = 10) -> None:
        self.keep = keep

    def order(self, X: Floats, y: Array, context: FitContext) -> Ints:
        """All column numbers, best first.

        `y` counts the classes from 0, or holds floats if `context.task` is "regression".
        """
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, context: FitContext | None = None) -> Self:
        features, target = validate_data(self, X, y, dtype=[np.float64, np.float32])
        context = context or _implied_by(target)
        if context.task == "regression":
            target = target.astype(np.float64)
        else:
            check_classification_targets(target)
            target = np.unique(target, return_inverse=True)[1]
        self.ranking_ = np.argsort(self.order(features, target, context)) + 1
        return self

    def transform(self, X: ArrayLike) -> Array:
        # The mixin's `X[:, mask]` walks down one column after another, and misses the cache.
        support = self.get_support()
        return np.compress(support, validate_data(self, X, reset=False), axis=1)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        if isinstance(self.keep, Integral) and self.keep >= 1:
            return self.ranking_ <= self.keep
        if 0 < self.keep < 1:
            return self.ranking_ <= max(1, round(self.keep * len(self.ranking_)))
        raise ValueError(f"keep must be a count from 1, or a share below 1, not {self.keep!r}.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class FeatureClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of features. Write `learn` and `probabilities`.

    In a recipe, the features arrive standardised.
    """

    def learn(self, X: Floats, y: Ints, context: FitContext) -> None:
        """Set the fitted attributes. `y` holds positions in `classes_`."""
        raise NotImplementedError

    def probabilities(self, X: Floats) -> Floats:
        """(cases, classes), each row summing to 1."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, context: FitContext | None = None) -> Self:
        features, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("A classifier needs two classes or more, but y has one class.")
        self.learn(features, codes, context or FitContext())
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        features = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return self.probabilities(features)

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class FeatureRegressor(RegressorMixin, BaseEstimator):
    """A regressor of features. Write `learn` and `predictions`.

    In a recipe, the features and the targets arrive standardised.
    """

    def learn(self, X: Floats, y: Floats, context: FitContext) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def predictions(self, X: Floats) -> Floats:
        """A number for each case."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, context: FitContext | None = None) -> Self:
        features, target = validate_data(self, X, y, dtype=[np.float64, np.float32], y_numeric=True)
        context = replace(context or FitContext(), task="regression")
        self.learn(features, target.astype(np.float64), context)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.predictions(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))
