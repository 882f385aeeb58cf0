import numpy as np
from aeon.transformations.collection.feature_based import Catch22

from automl_ts import component
from automl_ts.testing import assert_conforms


def test_conforms():
    assert_conforms("automl-ts-aeon")


def test_catch22_gives_aeons_features_for_each_channel():
    X = np.random.default_rng(0).normal(size=(3, 2, 40)).astype(np.float32)
    expected = Catch22(replace_nans=True).fit_transform(X.astype(float))
    features = component("catch22", moments=False).fit_transform(X)
    np.testing.assert_allclose(features, expected, rtol=1e-5, atol=1e-7)


def test_dtw_forgives_a_shift():
    X = [[0, 5, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0]]
    classifier = component("dtw", window=0.5).fit(X, ["tall", "low"])
    assert classifier.predict([[0, 0, 5, 0, 0, 0]]).tolist() == ["tall"]


def test_dtw_grades_classes_by_their_nearest_case():
    classifier = component("dtw", sharpness=1).fit([[0, 0], [3, 3], [9, 9]], ["a", "b", "b"])
    # The squared distances are 2 and 8.
    np.testing.assert_allclose(classifier.predict_proba([[1, 1]]), [[0.8, 0.2]])
