"""Estimators that only repeat stored answers, for a scikit-learn scorer to ask."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from automl_ts.arrays import Array, Floats


@dataclass
class StoredClassifier(ClassifierMixin, BaseEstimator):
    classes_: Array
    predictions: Array
    probabilities: Floats

    def predict(self, X: Array) -> Array:
        return self.predictions

    def predict_proba(self, X: Array) -> Floats:
        return self.probabilities


@dataclass
class StoredRegressor(RegressorMixin, BaseEstimator):
    predictions: Floats

    def predict(self, X: Array) -> Floats:
        return self.predictions
