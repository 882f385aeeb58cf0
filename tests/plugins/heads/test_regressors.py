"""What every regressor of features promises, and each against a peer."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR, LinearSVR

from automl_ts.plugin.context import FitContext
from automl_ts_plugins import kernels
from automl_ts_plugins.heads import kernel_heads, ridge
from automl_ts_plugins.heads.extra_trees import Forest
from automl_ts_plugins.heads.pls import PlsRegressor
from automl_ts_plugins.heads.ridge import RidgeRegressor, deviances
from automl_ts_plugins.heads.svm import SupportVectorRegressor, solve_tube
from automl_ts_plugins.specs.classifiers import automl_ts_regressors

SPECS = {spec.name: spec for spec in automl_ts_regressors()}
SOLVED = [("ridge_regressor", {}), ("ridge_regressor", {"kernel": "cauchy"}), ("svr", {})]
OTHERS = [("pls", {}), ("extra_trees_regressor", {"trees": 30, "features": 0.5})]
HEADS = [(*head, "small") for head in SOLVED + OTHERS] + [(*head, "large") for head in SOLVED]


@pytest.fixture(params=HEADS, ids=str)
def head(request, monkeypatch):
    name, params, solver = request.param
    if solver == "large":
        monkeypatch.setattr(ridge, "EXACT_CASES", 20)
        monkeypatch.setattr(kernel_heads, "EXACT_CASES", 20)
        monkeypatch.setattr(kernels, "LANDMARKS", 60)
    return SPECS[name].load()(**{**SPECS[name].params, **params})


def mixtures(cases, features, noise=0.05):
    """Three compounds, of which the first is the target."""
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(cases, 3))
    X = amounts @ rng.normal(size=(3, features)) + noise * rng.normal(size=(cases, features))
    return X, amounts[:, 0]


def test_it_learns_whatever_the_units(head):
    X, y = mixtures(300, 12)
    predicted = head.fit(X[:200], y[:200]).predict(X[200:])
    assert np.std(predicted - y[200:]) < 0.3
    for factor, offset in (1e-9, 0), (1e6, 3e8):
        converted = head.fit(X[:200], factor * y[:200] + offset).predict(X[200:])
        assert (converted - offset) / factor == pytest.approx(predicted, abs=0.03)


def test_constant_features_or_a_constant_target_give_its_centre(head):
    X, y = mixtures(40, 6)
    assert head.fit(X, np.full(40, 7.0)).predict(X) == pytest.approx(7)
    assert head.fit(np.ones_like(X), y + 7).predict(X) == pytest.approx(7, abs=0.3)


@pytest.mark.parametrize("regressor", [RidgeRegressor(), RidgeRegressor("cauchy"), PlsRegressor(1)])
def test_it_follows_a_trend_beyond_the_training_range(regressor):
    X = np.linspace(0, 1, 30)[:, None]
    y = X[:, 0] + np.random.default_rng(0).normal(scale=0.02, size=30)
    assert regressor.fit(X, y).predict([[5.0]]) == pytest.approx(5, rel=0.1)


def test_without_the_trend_a_kernel_falls_back():
    X = np.linspace(0, 1, 30)[:, None]
    assert RidgeRegressor("gaussian", trend=0).fit(X, X[:, 0]).predict([[5.0]]) < 1


def test_replicates_do_not_make_ridge_fit_random_targets():
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(40), 4)
    X = rng.normal(size=(40, 42))[groups] + 0.01 * rng.normal(size=(160, 42))
    y, new = rng.normal(size=40)[groups], rng.normal(size=(200, 42))
    aware = RidgeRegressor().fit(X, y, FitContext(groups)).predict(new).std()
    assert aware < 0.6 < RidgeRegressor().fit(X, y).predict(new).std()


@pytest.mark.parametrize(
    ("cases", "features", "tolerance"),
    [(80, 20, 1e-6), (80, 200, 1e-6), (500, 40, 1e-6), (500, 300, 0.05)],
    ids=["primal", "dual", "narrow", "wide"],
)
def test_each_solver_finds_the_ridge_solution(cases, features, tolerance, monkeypatch):
    monkeypatch.setattr(ridge, "EXACT_CASES", 100)
    monkeypatch.setattr(ridge, "SAMPLE", 100)
    X, y = mixtures(cases + 50, features, noise=1)
    head = RidgeRegressor().fit(X[:cases], y[:cases])
    peer = Ridge(head.alpha_ * X[:cases].var(axis=0).sum()).fit(X[:cases], y[:cases])
    assert head.predict(X[cases:]) == pytest.approx(peer.predict(X[cases:]), abs=tolerance)


def test_deviances_differ_as_gaussian_likelihoods_do():
    X, y = mixtures(12, 4, noise=1)
    U, singular, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    contrasts = np.linalg.svd(np.ones((1, 12)))[2][1:]  # They remove the intercept.
    alphas, r, A = np.array([0.1, 1, 30]), contrasts @ y, contrasts @ X
    expected = []
    for shape in (A @ A.T / alpha + np.eye(11) for alpha in alphas):
        variance = r @ np.linalg.solve(shape, r) / 11
        expected.append(-2 * multivariate_normal(cov=variance * shape).logpdf(r))
    found = deviances(U * singular, singular**2, y[:, None], alphas)
    assert np.diff(found) == pytest.approx(np.diff(expected))


def test_pls_equals_nipals_and_finds_the_number_of_compounds():
    X, y = mixtures(60, 80)
    peer = PLSRegression(5, scale=False).fit(X, y)
    assert PlsRegressor(5).fit(X, y).predict(X + 1) == pytest.approx(peer.predict(X + 1))
    assert 3 <= PlsRegressor().fit(X, y + 0.02 * np.cos(np.arange(60))).components_ <= 4


def test_svr_equals_libsvm():
    X, y = mixtures(80, 5)
    y /= y.std()
    peer = SVR(C=3, gamma=1 / X.var(axis=0).sum()).fit(X, y)
    head = SupportVectorRegressor("gaussian", C=3).fit(X, y)
    assert head.predict(X + 0.1) == pytest.approx(peer.predict(X + 0.1), abs=5e-3)


def test_the_large_svr_equals_liblinear():
    X, y = mixtures(300, 4, noise=1)
    y /= y.std()
    loss = "squared_epsilon_insensitive"
    peer = LinearSVR(epsilon=0.3, C=0.5, loss=loss, dual=False, intercept_scaling=100).fit(X, y)
    solution = solve_tube(X.astype(np.float32), y, 0.5, 0.3)
    assert solution.scores(X)[:, 0] == pytest.approx(peer.predict(X), abs=0.05)


def test_a_packed_forest_predicts_as_scikit_learn_does():
    X, y = mixtures(60, 5)
    y[:5] = 1  # A leaf of 1 is stored as a pure class is.
    peer = ExtraTreesRegressor(10, random_state=0).fit(X[:40], 3 * y[:40] - 2)
    forest = Forest.pack([tree.tree_ for tree in peer.estimators_])
    assert forest.votes(X)[:, 0] == pytest.approx(peer.predict(X), abs=1e-5)
