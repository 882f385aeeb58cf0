import numpy as np
import pytest
from sklearn.linear_model import Ridge

from automl_ts.plugin.context import FitContext
from automl_ts_plugins import kernels
from automl_ts_plugins.heads import kernel_heads, ridge
from automl_ts_plugins.heads.ridge import RidgeClassifier, left_out_residuals


def correlated(cases, features):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(cases, 30)) / np.arange(1, 31) ** 0.5
    X = 1 + hidden @ rng.normal(size=(30, features)) + rng.normal(size=(cases, features))
    return X.astype(np.float32), hidden[:, 2:5].argmax(axis=1)


@pytest.mark.parametrize("features", [4, 60])
@pytest.mark.parametrize("groups", [np.arange(15), np.array([0, 1, 2, 3, 4] * 2 + [0, 0, 1, 5, 6])])
def test_left_out_residuals_equal_refitting(features, groups):
    X, y = correlated(15, features)
    X, Y, alphas = X.astype(float), np.eye(3)[y], np.array([1e-3, 1, 100])
    U, singular, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    residuals = left_out_residuals(U * singular, singular**2, Y, groups, alphas)
    for alpha, residual in zip(alphas, residuals, strict=True):
        for out in groups == np.unique(groups)[:, None]:
            refitted = Ridge(alpha).fit(X[~out], Y[~out])
            assert residual[out] == pytest.approx(Y[out] - refitted.predict(X[out]), abs=1e-6)


@pytest.mark.parametrize(
    ("cases", "features", "tolerance"),
    [(80, 20, 1e-5), (80, 200, 1e-5), (500, 40, 1e-5), (500, 300, 0.03)],
    ids=["primal", "dual", "narrow", "wide"],
)
def test_each_solver_finds_the_ridge_solution(cases, features, tolerance, monkeypatch):
    monkeypatch.setattr(ridge, "EXACT_CASES", 100)
    monkeypatch.setattr(ridge, "SAMPLE", 100)
    monkeypatch.setattr(ridge, "RANK", 20)
    X, y = correlated(cases + 100, features)
    X, y, new = X[:cases], y[:cases], X[cases:]
    head = RidgeClassifier().fit(X, y)
    peer = Ridge(head.alpha_ * X.var(axis=0).sum()).fit(X.astype(float), np.eye(3)[y])
    scores = (new - head.mean_) @ head.coef_ + head.intercept_
    assert scores == pytest.approx(peer.predict(new), abs=tolerance)


def test_classes_of_one_group_leave_the_scale_alone():
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(30) % 2, 2, 3, 4, 4, 4]
    groups = np.r_[np.arange(32), 32, 32, 32]
    X = 3 * rng.normal(size=(5, 50))[y] + rng.normal(size=(35, 50))
    proba = RidgeClassifier().fit(X, y, FitContext(groups)).predict_proba(X[:30])
    assert proba.max(axis=1).min() > 0.95


@pytest.mark.parametrize("exact_cases", [1000, 100])
def test_a_kernel_learns_a_ring(exact_cases, monkeypatch):
    monkeypatch.setattr(kernel_heads, "EXACT_CASES", exact_cases)
    monkeypatch.setattr(kernels, "LANDMARKS", 50)
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.hypot(*X.T) > 1.2
    assert RidgeClassifier("gaussian").fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


@pytest.mark.parametrize("is_number", [False, True])
def test_relearning_in_batches_solves_the_ridge_of_all_the_cases(is_number):
    from sklearn.linear_model import Ridge as Reference

    from automl_ts_plugins.heads.ridge import RidgeClassifier, RidgeRegressor

    random = np.random.default_rng(0)
    X = random.normal(3, 1, size=(400, 30))
    y = X[:, 0] + random.normal(size=400)
    y = y if is_number else np.digitize(y, [2, 4])
    head = (RidgeRegressor if is_number else RidgeClassifier)().fit(X[:100], y[:100])
    assert head.relearn(((X[n : n + 70], y[n : n + 70]) for n in range(0, 400, 70)), 100) == 400
    reference = Reference(2 * head.alpha_ * head.unit_).fit(X, y if is_number else np.eye(3)[y])
    scores = (X - head.mean_) @ head.coef_ + head.intercept_
    np.testing.assert_allclose(scores.squeeze(), reference.predict(X), atol=1e-4)
