import numpy as np
import pytest
from sklearn.feature_selection import RFE, f_classif, f_regression
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

from automl_ts.plugin import Shape
from automl_ts.plugin.context import FitContext
from automl_ts_plugins.heads.targets import Classes
from automl_ts_plugins.kernels import KERNELS
from automl_ts_plugins.rankers import elimination
from automl_ts_plugins.rankers.anova import Anova
from automl_ts_plugins.rankers.elimination import ActiveFeatures, GradientRfe, SvmRfe
from automl_ts_plugins.specs.rankers import automl_ts_rankers

SPECS = automl_ts_rankers()
every = pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
eliminating = pytest.mark.parametrize("spec", SPECS[1:], ids=lambda spec: spec.name)


def planted(cases, features, classes, shift):
    """Noise, where column 3 + c is shifted in class c."""
    X, y = np.random.default_rng(0).normal(size=(cases, features)), np.arange(cases) % classes
    X[np.arange(cases), 3 + y] += shift
    return X, y


@every
@pytest.mark.parametrize("shape", [(100, 20, 2, 1.5), (100, 12, 5, 3), (60, 4000, 2, 3)])
def test_finds_shifted_means(spec, shape):
    X, y = planted(*shape)
    classes = shape[2]
    ranker = spec.load()(keep=classes).fit(X, y)
    assert list(ranker.get_support(indices=True)) == list(range(3, 3 + classes))
    assert sorted(ranker.ranking_) == list(range(1, X.shape[1] + 1))


@eliminating
def test_finds_xor(spec):
    X = np.random.default_rng(0).normal(size=(120, 15))
    ranker = spec.load()(keep=2).fit(X, X[:, 5] * X[:, 9] > 0)
    assert list(ranker.get_support(indices=True)) == [5, 9]


@eliminating
def test_a_subsample_keeps_the_rare_class(spec, monkeypatch):
    monkeypatch.setattr(elimination, "RANKED_CASES", 60)
    X = np.random.default_rng(0).normal(size=(5000, 6))
    y = np.arange(5000) % 250 == 0
    X[y, 4] += 3
    assert spec.load()().fit(X, y, FitContext(np.arange(5000) // 2)).ranking_[4] == 1


@every
def test_column_scales_do_not_matter_and_constants_come_last(spec):
    X, y = planted(40, 8, 2, 1)
    X[:, 0] = 0.1
    ranking = spec.load()().fit(X, y).ranking_
    assert ranking[0] == 8
    assert np.array_equal(spec.load()().fit(X * 10.0 ** np.arange(-4, 4) + 1, y).ranking_, ranking)


@every
@pytest.mark.parametrize("keep", [3, 100, 0.5])
def test_one_case_per_class_gives_the_declared_shape(spec, keep):
    X, y = planted(3, 8, 3, 1)
    declared = spec.output(Shape(3, 1, 8, 3), {**spec.params, "keep": keep})
    assert spec.load()(keep=keep).fit_transform(X, y).shape == (3, declared.width)


@pytest.mark.parametrize("chunk", [10**6, 500])
def test_anova_follows_the_f_statistic(chunk, monkeypatch):
    monkeypatch.setattr("automl_ts_plugins.chunks.CHUNK_VALUES", chunk)
    X, y = planted(150, 30, 3, 1)
    assert np.array_equal(np.argsort(Anova().fit(X, y).ranking_), np.argsort(-f_classif(X, y)[0]))


@pytest.mark.parametrize("classes", [2, 3])
def test_linear_svm_rfe_equals_scikit_learn(classes):
    X, y = planted(60, 15, classes, 1)
    peer = RFE(SVC(kernel="linear"), n_features_to_select=1).fit(scale(X), y)
    assert np.array_equal(SvmRfe(kernel="linear").fit(X, y).ranking_, peer.ranking_)


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
@pytest.mark.parametrize(("exact_values", "error"), [(10**9, 1e-3), (0, 0.03)])
def test_losses_equal_recomputing_the_kernel(kernel, exact_values, error, monkeypatch):
    monkeypatch.setattr(elimination, "EXACT_VALUES", exact_values)
    X, y = planted(10, 300, 2, 0)
    weights = np.random.default_rng(1).normal(size=(10, 2, 10))
    whole = ActiveFeatures(X, Classes(y), kernel, 300)
    changes = [
        whole.matrix - ActiveFeatures(np.delete(X, j, 1), Classes(y), kernel, 300).matrix
        for j in range(300)
    ]
    expected = np.einsum("amb,jab->amj", weights, changes)
    losses = np.concatenate(list(whole.losses(weights)), axis=2)
    assert np.linalg.norm(losses - expected) < error * np.linalg.norm(expected)


def test_gradient_worth_equals_finite_differences():
    X, y = planted(40, 5, 2, 1)
    svc = SVC(gamma=1 / 5).fit(X, y)
    at, f = svc.support_vectors_, svc.decision_function
    gradients = np.column_stack([f(at + step) - f(at - step) for step in 1e-5 * np.eye(5)])
    angles = np.arccos(np.abs(gradients) / np.linalg.norm(gradients, axis=1, keepdims=True))
    importance = GradientRfe().importance(ActiveFeatures(X, Classes(y), KERNELS["gaussian"], 5), [])
    assert importance == pytest.approx(1 - 2 / np.pi * angles.mean(axis=0), abs=1e-3)


@pytest.mark.parametrize("spec", automl_ts_rankers(), ids=lambda spec: spec.name)
def test_the_features_behind_a_number_come_first(spec):
    X = np.random.default_rng(0).normal(size=(80, 12))
    ranker = spec.load()(keep=2).fit(X, 1e4 * (X[:, 3] - X[:, 7]))
    assert ranker.get_support(indices=True).tolist() == [3, 7]


def test_for_a_number_anova_and_linear_elimination_follow_scikit_learn():
    rng = np.random.default_rng(0)
    X = scale(rng.normal(size=(60, 8)))
    y = scale(X @ rng.normal(size=8) + rng.normal(size=60))
    by_f = np.argsort(np.argsort(-f_regression(X, y)[0])) + 1
    assert Anova().fit(X, y).ranking_.tolist() == by_f.tolist()
    peer = RFE(SVR(kernel="linear"), n_features_to_select=1).fit(X, y)
    assert SvmRfe(kernel="linear").fit(X, y).ranking_.tolist() == peer.ranking_.tolist()


@every
def test_whole_numbers_are_ranked_for_the_task_that_is_given(spec):
    ages = np.repeat(np.arange(20, 50), 3)
    X = np.random.default_rng(0).normal(size=(90, 3))
    X[:, 0] += ages / 6
    X[:, 1] += 30 * (ages % 2)  # Tells the ages apart, but does not rise with them.
    with pytest.raises(ValueError, match='task="regression"'):
        spec.load()().fit(X, ages)
    assert spec.load()(task="regression").fit(X, ages).ranking_[0] == 1
    as_text = spec.load()().fit(X, ages.astype(str)).ranking_
    assert spec.load()(task="classification").fit(X, ages).ranking_.tolist() == as_text.tolist()


def test_whole_numbers_that_never_repeat_are_a_quantity_in_any_unit():
    y = np.arange(100, 500, 10)
    X = np.random.default_rng(0).normal(size=(len(y), 60))
    X[:, 5:8] += y[:, None] / 50
    for target in (y, y.astype(float), y / 1000):
        assert Anova(keep=3).fit(X, target).get_support(indices=True).tolist() == [5, 6, 7]
