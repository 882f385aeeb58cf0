"""catch22: Lubba and others, "CAnonical Time-series CHaracteristics" (2019)."""

import numpy as np
from aeon.transformations.collection import feature_based

from automl_ts.arrays import Floats
from automl_ts.plugin.bases import SeriesTransformer


class Catch22(SeriesTransformer):
    """22 features of each channel; with `moments`, its mean and standard deviation too."""

    def __init__(self, moments: bool = True) -> None:
        self.moments = moments

    def apply(self, X: Floats) -> Floats:
        # aeon's transformer learns nothing, so none is kept, and the model file stays plain.
        transformer = feature_based.Catch22(replace_nans=True)
        series = X.reshape(-1, 1, X.shape[2]).astype(np.float64)
        features = np.zeros((len(series), 22))
        # aeon refuses series that barely vary. They have no dynamics to describe.
        varies = series.std(axis=2)[:, 0] > 1e-6
        if varies.any():
            features[varies] = transformer.fit_transform(series[varies])
        if self.moments:
            features = np.hstack([features, series.mean(axis=2), series.std(axis=2)])
        return features.reshape(len(X), -1).astype(np.float32)
