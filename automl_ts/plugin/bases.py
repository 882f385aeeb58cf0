"""Optional base classes for components. They check the input, and a subclass does the maths."""

from collections import defaultdict
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_parameters
from automl_ts.plugin.protocols import Locatable

_FEW_CLASSES = 20
FLOATS = [np.float64, np.float32]


def as_series(X: ArrayLike, shape: tuple[int, ...] | None = None) -> Floats:
    """Return X as a finite, writeable, C-ordered float32 array of (cases, channels, time).

    Args:
        X: the series. A 2-D array is taken as one channel.
        shape: the (channels, time) that X must have, if any.
    """
    series: Any = X
    if not _is_ready(X):
        series = check_array(X, dtype=np.float32, order="C", allow_nd=True, force_writeable=True)
    if series.ndim == 2:
        series = series.reshape(len(series), 1, -1)
    if series.ndim != 3:
        raise ValueError(f"Series must be (cases, channels, time), not of shape {series.shape}.")
    if shape is not None and series.shape[1:] != tuple(shape):
        raise ValueError(f"Fitted on (channels, time) = {shape}, but given {series.shape[1:]}.")
    return np.asarray(series)


def _is_ready(X: Any) -> bool:
    """Tell whether X is an array as the engine passes it, which needs no further checks.

    For a single case, scikit-learn's checks take longer than most components do.
    """
    is_plain = type(X) is np.ndarray and X.dtype == np.float32 and X.flags.carray
    return bool(is_plain and X.size and X.ndim > 1 and np.isfinite(X.min()) & np.isfinite(X.max()))


def _as_features(estimator: Any, X: Any) -> Any:
    """Return X after checking that a fitted estimator can take it as its features."""
    has_names = hasattr(estimator, "feature_names_in_")
    if _is_ready(X) and X.shape[1:] == (getattr(estimator, "n_features_in_", 0),) and not has_names:
        return X
    check_is_fitted(estimator)
    return validate_data(estimator, X, dtype=FLOATS, reset=False)


def evident_task(y: Array | None) -> str | None:
    """Return the task of a fit outside the engine, or None if the target could be either kind.

    Many whole numbers that repeat may be ages just as well as the codes of classes.
    """
    if y is None or y.dtype.kind not in "fiu":
        return "classification"
    distinct = len(np.unique(y))
    if np.any(y % 1) or distinct > max(_FEW_CLASSES, len(y) / 2):
        return "regression"
    return "classification" if distinct <= _FEW_CLASSES else None


class SeriesTransformer(TransformerMixin, BaseEstimator):
    """Base class for decomposers and extractors.

    A subclass writes `apply`, and also `learn` if it has anything to fit.

    Attributes:
        scaled: an extractor sets this to keep its features from being standardised one by one.
        shape_: the (channels, time) seen in `fit`.

    >>> class Range(SeriesTransformer):
    ...     def apply(self, X):
    ...         return X.max(axis=2) - X.min(axis=2)
    >>> Range().fit_transform([[1, 5, 2], [0, 1, 0]]).tolist()
    [[4.0], [1.0]]
    """

    scaled: ClassVar[bool] = False

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        """Set the fitted attributes from checked series. `y` is None if the spec is shareable."""

    def apply(self, X: Floats) -> Floats:
        """Turn checked series into series or features. No case may affect another's output."""
        raise NotImplementedError

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, context: FitContext | None = None
    ) -> Self:
        """Fit on series of (cases, time) or (cases, channels, time), with optional targets."""
        check_parameters(self)
        series = as_series(X)
        self.shape_ = series.shape[1:]
        target = None if y is None else np.asarray(y)
        context = context or FitContext(task=evident_task(target) or "classification")
        self.learn(series, target, context)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return a decomposer's (cases, channels, time), or an extractor's (cases, features)."""
        if not hasattr(self, "shape_"):
            check_is_fitted(self)
        return self.apply(as_series(X, self.shape_))

    def bands(self, X: ArrayLike) -> dict[str, Floats]:
        """Return a decomposer's output cut into named sub-bands, each (cases, channels, time).

        The names come from `origins`, if the class has that method. Whatever has no name there
        forms the band "series".
        """
        output = self.transform(X)
        if not isinstance(self, Locatable):
            return {"series": output}
        positions = defaultdict(list)
        for position, origin in enumerate(self.origins()):
            positions[origin.band or "series"].append(position)
        return {name: output[..., members] for name, members in positions.items()}

    def _gives_features(self) -> bool:
        return not hasattr(self, "shape_") or self._blank_output().ndim == 2

    def _blank_output(self) -> Floats:
        return self.apply(np.zeros((1, *self.shape_), np.float32))

    @available_if(_gives_features)
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of an extractor's features, which `set_output` needs."""
        check_is_fitted(self)
        prefix, count = type(self).__name__.lower(), self._blank_output().shape[1]
        return np.array([f"{prefix}{number}" for number in range(count)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class FeatureClassifier(ClassifierMixin, BaseEstimator):
    """Base class for classifiers of features. A subclass writes `learn` and `probabilities`.

    In a recipe, the features arrive standardised.

    Attributes:
        classes_: the labels, sorted.

    >>> class Prior(FeatureClassifier):
    ...     def learn(self, X, y, context):
    ...         self.shares_ = np.bincount(y) / len(y)
    ...     def probabilities(self, X):
    ...         return np.tile(self.shares_, (len(X), 1))
    >>> Prior().fit([[0], [1], [2]], ["a", "b", "b"]).predict([[0]]).tolist()
    ['b']
    """

    def learn(self, X: Floats, y: Ints, context: FitContext) -> None:
        """Set the fitted attributes. X is (cases, features), and y indexes `classes_`."""
        raise NotImplementedError

    def probabilities(self, X: Floats) -> Floats:
        """Return (cases, classes) probabilities for checked features. Each row sums to 1."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, context: FitContext | None = None) -> Self:
        """Fit on X, which is (cases, features), and a label for each case."""
        check_parameters(self)
        features, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("A classifier needs two classes or more, but y has one class.")
        self.learn(features, codes, context or FitContext())
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return (cases, classes) probabilities, in the order of `classes_`."""
        return self.probabilities(_as_features(self, X))

    def predict(self, X: ArrayLike) -> Array:
        """Return each case's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class FeatureRegressor(RegressorMixin, BaseEstimator):
    """Base class for regressors of features. A subclass writes `learn` and `predictions`.

    In a recipe, the features and the targets arrive standardised.

    >>> class Median(FeatureRegressor):
    ...     def learn(self, X, y, context):
    ...         self.median_ = np.median(y)
    ...     def predictions(self, X):
    ...         return np.full(len(X), self.median_)
    >>> Median().fit([[0], [1], [2]], [1, 2, 9]).predict([[0]]).tolist()
    [2.0]
    """

    def learn(self, X: Floats, y: Floats, context: FitContext) -> None:
        """Set the fitted attributes. X is (cases, features), and y has a number per case."""
        raise NotImplementedError

    def predictions(self, X: Floats) -> Floats:
        """Return a number for each row of checked features."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike, context: FitContext | None = None) -> Self:
        """Fit on X, which is (cases, features), and a number for each case."""
        check_parameters(self)
        features, target = validate_data(self, X, y, dtype=FLOATS, y_numeric=True)
        context = replace(context or FitContext(), task="regression")
        self.learn(features, target.astype(np.float64), context)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return the predicted number for each case."""
        return self.predictions(_as_features(self, X))


def __getattr__(name: str) -> Any:
    """Import `Ranker` on first use."""
    if name != "Ranker":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name("automl_ts.plugin.ranker:Ranker")
