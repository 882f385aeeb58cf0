"""What the scikit-learn estimators share: checking input, and predicting with a fitted `Model`."""

import copy
from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TypeGuard

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_ts.arrays import Array, Floats
from automl_ts.data import Dataset, Stream, as_dataset
from automl_ts.data.reading import in_case_order
from automl_ts.errors import UserError
from automl_ts.model.model import Model

if TYPE_CHECKING:
    import pandas as pd

_INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


class ModelEstimator(BaseEstimator):
    """The base of an estimator whose `fit` makes a `Model`."""

    plugins: Iterable[object]
    random_state: int | np.random.RandomState | None
    n_jobs: int | None
    model_: Model

    def predict(self, X: Any, covariates: Any = None) -> Array:
        """Return each case's class or number.

        Args:
            X: the cases, in any form that `fit` takes, or the path of a file.
            covariates: their covariates, if `fit` had any and `X` does not hold them.
        """
        checked = self._checked(X)
        return self.model_.predict(checked, jobs=self.n_jobs, covariates=covariates)

    def predict_frame(
        self, X: Any, by: str | None = None, covariates: Any = None
    ) -> "pd.DataFrame":
        """Return the table that the command `predict` writes. `by` is that command's `--by`."""
        checked = self._checked(X)
        return self.model_.predict_frame(checked, by=by, jobs=self.n_jobs, covariates=covariates)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which `automl_ts.load` and the commands read."""
        check_is_fitted(self)
        self.model_.save(path)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _training_data(self, X: Any, y: Any, **beside: Any) -> Dataset | Stream:
        """Check the arguments of `fit`, and return them as one data set or log."""
        for name in _INPUT_ATTRIBUTES:
            self.__dict__.pop(name, None)
        self._fitted_plainly = _is_plain(X)
        if self._fitted_plainly and _has_columns(y) and is_regressor(self):
            X = validate_data(self, X, allow_nd=True, ensure_all_finite="allow-nan")
        elif self._fitted_plainly:
            X, y = validate_data(self, X, y, allow_nd=True, ensure_all_finite="allow-nan")
        return self._dataset(X, y, **beside)

    def _dataset(self, X: Any, y: Any, **beside: Any) -> Dataset | Stream:
        """Return the training cases for this estimator's task."""
        raise NotImplementedError

    def _adopt(self, model: Model) -> None:
        """Become fitted, with this model."""
        self.model_ = model
        for name in _INPUT_ATTRIBUTES:
            if not self._fitted_plainly and hasattr(model, name):
                setattr(self, name, getattr(model, name))

    def _checked(self, X: Any) -> Any:
        """Return new cases, after those of scikit-learn's checks that suit them."""
        check_is_fitted(self)
        if _is_plain(X) and self._fitted_plainly and not self.model_.schema.any_length:
            return validate_data(self, X, allow_nd=True, ensure_all_finite="allow-nan", reset=False)
        return X

    @staticmethod
    def _in_case_order(values: Any, X: Any, cases: Dataset) -> Any:
        """Return a value for each case. Those for the cases of a long table are matched by id."""
        return in_case_order(values, X, cases, "y") if hasattr(X, "columns") else values

    def _score(self, X: Any, y: Any, weights: Any, covariates: Any, name: str) -> float:
        check_is_fitted(self)
        model = self.model_
        if y is None:
            value = model.evaluate(X, jobs=self.n_jobs, covariates=covariates).to_json()[name]
            return np.nan if value is None else float(value)
        if hasattr(X, "columns") and model.schema.roles.layout != "stream":
            # The rows of a long table are not cases, so its labels are matched by id.
            cases = model.schema.conform(X, for_prediction=True, covariates=covariates)
            X, y, covariates = cases, in_case_order(y, X, cases, "y"), None
        score = {"accuracy": accuracy_score, "r2": r2_score}[name]
        predicted = self.predict(X, covariates)
        if predicted.ndim == 1:
            return float(score(y, predicted, sample_weight=weights))
        weights = np.ones(len(predicted)) if weights is None else np.asarray(weights)
        pairs = zip(np.asarray(y, dtype=float).T, predicted.T, strict=True)
        # A blank gets no weight.
        each = [score(np.nan_to_num(a), b, sample_weight=weights * ~np.isnan(a)) for a, b in pairs]
        return float(np.mean(each))

    def __sklearn_clone__(self) -> Self:
        # A plugin may be a module, which cannot be copied.
        bare = copy.copy(self)
        bare.plugins = ()
        twin: Self = BaseEstimator.__sklearn_clone__(bare)
        twin.plugins = self.plugins
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags


class ModelClassifier(ClassifierMixin, ModelEstimator):
    """The base of an estimator whose model predicts a class."""

    @property
    def classes_(self) -> Array:
        """The labels, exactly as they were given, sorted."""
        return self.model_.classes

    def predict_proba(self, X: Any, covariates: Any = None) -> Floats:
        """Return the probabilities as (cases, classes), in the order of `classes_`."""
        checked = self._checked(X)
        return self.model_.predict_proba(checked, jobs=self.n_jobs, covariates=covariates)

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, covariates: Any = None
    ) -> float:
        """Return the accuracy. A `Dataset` brings its own labels."""
        return self._score(X, y, sample_weight, covariates, "accuracy")

    def _dataset(self, X: Any, y: Any, **beside: Any) -> Dataset | Stream:
        if _is_plain(X):
            check_classification_targets(y)
        data = X if _is_log(X, y, *beside.values()) else as_dataset(X, y, **beside)
        if data.task != "classification":
            regressor = type(self).__name__.replace("Classifier", "Regressor")
            raise UserError(
                f"Unknown label type: the target is continuous. Use {regressor} or, if its values "
                'are classes, pass them as text or read the file with task="classification".'
            )
        return data


class ModelRegressor(RegressorMixin, ModelEstimator):
    """The base of an estimator whose model predicts a number."""

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, covariates: Any = None
    ) -> float:
        """Return R², or its mean over several targets. A `Dataset` brings its own targets."""
        return self._score(X, y, sample_weight, covariates, "r2")

    def _dataset(self, X: Any, y: Any, **beside: Any) -> Dataset | Stream:
        if _is_log(X, y, *beside.values()) and X.task == "regression":
            return X
        return as_dataset(X, y, task="regression", **beside)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _has_columns(y: Any) -> bool:
    """Return whether `y` holds several targets, which unlike a single one may have blanks."""
    return np.asarray(y).ndim == 2 and np.asarray(y).shape[1] > 1


def _is_log(X: Any, *beside: Any) -> TypeGuard[Stream]:
    return isinstance(X, Stream) and all(argument is None for argument in beside)


def _is_plain(X: Any) -> bool:
    """Return whether scikit-learn's checks suit X, which has no names, mask or unequal lengths."""
    if isinstance(X, Dataset | Stream | str | PathLike | np.ma.MaskedArray):
        return False
    if hasattr(X, "columns"):
        return type(X.columns).__name__ == "RangeIndex"
    if isinstance(X, list | tuple):
        return all(np.ndim(case) == 0 for case in X) and len(X) > 0
    return not (isinstance(X, np.ndarray) and X.dtype.kind == "O" and X.ndim == 1)
