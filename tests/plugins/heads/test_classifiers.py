"""What every classifier of features promises."""

import numpy as np
import pytest
from sklearn.base import clone

from automl_ts.plugin.context import FitContext
from automl_ts_plugins import kernels
from automl_ts_plugins.heads import kernel_heads, ridge
from automl_ts_plugins.kernels import KERNELS
from automl_ts_plugins.specs.classifiers import automl_ts_classifiers

SPECS = {spec.name: spec for spec in automl_ts_classifiers()}
WITH_LARGE_SOLVERS = [("ridge", {}), ("ridge", {"kernel": "cauchy"}), ("svm", {})]
SMALL = [(*head, "small") for head in [*WITH_LARGE_SOLVERS, ("extra_trees", {}), ("pls_da", {})]]
LARGE = [(*head, "large") for head in WITH_LARGE_SOLVERS]


@pytest.fixture(params=SMALL + LARGE, ids=str)
def head(request, monkeypatch):
    name, params, solver = request.param
    if solver == "large":
        monkeypatch.setattr(ridge, "EXACT_CASES", 2)
        monkeypatch.setattr(kernel_heads, "EXACT_CASES", 2)
        monkeypatch.setattr(kernels, "LANDMARKS", 60)
    return SPECS[name].load()(**{**SPECS[name].params, **params})


def blobs(cases, features, classes, gap=1.0):
    rng = np.random.default_rng(0)
    y = np.arange(cases) % classes
    X = rng.normal(size=(cases, features)) + gap * rng.normal(size=(classes, features))[y]
    return X.astype(np.float32), y


@pytest.mark.parametrize("classes", [2, 5])
def test_confidence_matches_accuracy(head, classes):
    X, y = blobs(1200, 10, classes, gap=0.6)
    proba = head.fit(X[:200], y[:200]).predict_proba(X[200:])
    accuracy = np.mean(proba.argmax(axis=1) == y[200:])
    assert accuracy > 1 / classes + 0.3
    assert proba.sum(axis=1) == pytest.approx(1)
    assert proba.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


def test_replicates_do_not_make_it_sure_of_random_labels(head):
    rng = np.random.default_rng(1)
    # Shuffled, since inner splits keep consecutive replicates together even without groups.
    groups = rng.permutation(np.repeat(np.arange(40), 4))
    X = rng.normal(size=(40, 60))[groups] + 0.01 * rng.normal(size=(160, 60))
    new = rng.normal(size=(200, 60))
    aware = head.fit(X, groups % 2, FitContext(groups)).predict_proba(new).max(axis=1).mean()
    unaware = head.fit(X, groups % 2).predict_proba(new).max(axis=1).mean()
    assert aware < min(0.65, unaware)


@pytest.mark.parametrize("head", SMALL, ids=str, indirect=True)
@pytest.mark.parametrize("factor", [2.0**-30, 2.0**20])
def test_overall_scale_does_not_matter(head, factor):
    X, y = blobs(80, 8, 3)
    expected = head.fit(X[:50], y[:50]).predict_proba(X[50:])
    X *= factor
    assert head.fit(X[:50], y[:50]).predict_proba(X[50:]) == pytest.approx(expected, abs=1e-4)


def test_one_case_per_class(head):
    X, y = blobs(40, 30, 4, gap=3)
    proba = head.fit(X[:4], y[:4]).predict_proba(X)
    assert np.array_equal(proba.argmax(axis=1), y)
    assert np.all((proba > 0) & (proba < 1))


def test_one_group_and_constant_features(head):
    X, y = blobs(20, 6, 2, gap=3)
    assert head.fit(X, y, FitContext(np.zeros(20, dtype=int))).score(X, y) == 1
    assert head.fit(np.full_like(X, 0.1), y).predict_proba(X) == pytest.approx(0.5, abs=0.1)


def test_public_attributes_restore_it_and_batches_do_not_matter(head):
    X, y = blobs(30, 40, 3, gap=0.3)
    X.setflags(write=False)
    expected = head.fit(X, y).predict_proba(X + 1)
    restored = clone(head)
    vars(restored).update({k: v for k, v in vars(head).items() if k.endswith("_")})
    assert restored.predict_proba(X[3:4] + 1) == pytest.approx(expected[3:4], abs=1e-6)


@pytest.mark.parametrize("features", [6, 100])
@pytest.mark.parametrize(
    ("name", "kernel"),
    [("ridge", k) for k in ("linear", "cauchy", "gaussian")] + [("svm", k) for k in KERNELS],
)
def test_gram_shortcut_equals_the_plain_fit(name, kernel, features):
    X, y = blobs(60, features, 3, gap=0.4)
    X, y, context = X + 2, 2 * y + 1, FitContext(np.arange(45) // 2)
    head = SPECS[name].load()(kernel=kernel)
    gram = X.astype(np.float64) @ X.T
    shortcut = head.predict_proba_from_gram(gram, y[:45], 15, context)
    plain = head.fit(X[:45], y[:45], context).predict_proba(X[45:])
    assert shortcut == pytest.approx(plain, abs=1e-5 if name == "ridge" else 2e-3)


def test_the_search_offers_every_kernel_to_svm():
    assert set(SPECS["svm"].space["kernel"].values) == set(KERNELS)
