import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.svm import SVC, LinearSVC

from automl_ts.plugin.context import FitContext
from automl_ts_plugins.heads.svm import SupportVectorMachine, solve_hinge, train
from automl_ts_plugins.heads.targets import Classes


def test_two_classes_follow_libsvm_even_when_unbalanced():
    X, y = make_blobs([150, 50], cluster_std=3, random_state=0)
    peer = SVC(C=3, gamma=1 / X[::2].var(axis=0).sum()).fit(X[::2], y[::2])
    head = SupportVectorMachine("gaussian", C=3).fit(X[::2], y[::2])
    assert np.array_equal(head.predict(X), peer.predict(X))
    odds = np.diff(np.log(head.predict_proba(X))).ravel()
    assert odds / (2 * head.scale_) == pytest.approx(peer.decision_function(X), abs=2e-3)


def test_pairwise_decisions_equal_libsvm():
    X, y = make_blobs(80, centers=4, cluster_std=3, random_state=0)
    rows = np.arange(10, 70)
    peer = SVC(kernel="linear", decision_function_shape="ovo").fit(X[rows], y[rows])
    decisions = train(X @ X.T, Classes(y), 1, rows).decisions(X @ X.T)
    upper = decisions[:, *np.triu_indices(4, 1)]
    assert upper == pytest.approx(peer.decision_function(X), abs=1e-2)


def test_large_solver_equals_liblinear():
    X, y = make_blobs(300, n_features=4, centers=3, cluster_std=6, random_state=0)
    X = X / 10 + 0.5
    peer = LinearSVC(C=0.5, intercept_scaling=100).fit(X, y)
    solution = solve_hinge(X.astype(np.float32), y, None, 0.5, 0)
    assert solution.scores(X) == pytest.approx(peer.decision_function(X), abs=0.1)


@pytest.mark.parametrize("name", ["C", "width"])
def test_a_bad_parameter_is_named_with_or_without_the_shortcut(name):
    head, y = SupportVectorMachine(**{name: 0}), np.array([0, 1])
    with pytest.raises(ValueError, match=f"{name} must be above 0"):
        head.fit(np.eye(2), y)
    with pytest.raises(ValueError, match=f"{name} must be above 0"):
        head.predict_proba_from_gram(np.eye(3), y, 1, FitContext())
