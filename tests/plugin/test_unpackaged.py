import numpy as np

from automl_ts import AutoClassifier, load
from automl_ts.plugin import Spec
from automl_ts.plugin.bases import SeriesTransformer


def test_a_component_that_no_worker_can_import_is_searched_saved_and_loaded(tmp_path):
    class Level(SeriesTransformer):
        def apply(self, X):
            return X.mean(axis=2)

    plugins = [Spec("level", "extractor", "The mean", Level)]
    y = np.arange(20) % 2
    X = np.random.default_rng(0).normal(size=(20, 16)) + 5 * y[:, None]
    auto = AutoClassifier(trials=1, only=["level", "ridge"], plugins=plugins, n_jobs=1).fit(X, y)
    auto.save(tmp_path)
    model = load(tmp_path, plugins)
    assert model.plugins["level"] == "(unpackaged)"
    np.testing.assert_array_equal(model.predict(X), y)
