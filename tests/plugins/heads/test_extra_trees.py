from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import log_loss

from automl_ts_plugins.heads.extra_trees import Forest, TreesClassifier

X, y = make_blobs(400, n_features=30, centers=4, cluster_std=12, random_state=0)


@pytest.mark.parametrize("least", [2, 20, 500], ids=["pure", "mixed", "no split"])
def test_votes_equal_scikit_learn(least):
    peer = ExtraTreesClassifier(10, min_samples_split=least, random_state=0).fit(X[:100], y[:100])
    forest = Forest.pack([tree.tree_ for tree in peer.estimators_])
    assert forest.votes(X) == pytest.approx(peer.predict_proba(X), abs=1e-6)


def test_sharpening_beats_the_plain_votes():
    head = TreesClassifier().fit(X[:100], y[:100])
    peer = ExtraTreesClassifier(200, random_state=0).fit(X[:100], y[:100])
    ours, theirs = (log_loss(y[100:], model.predict_proba(X[100:])) for model in (head, peer))
    assert ours < 0.8 * theirs


@pytest.mark.parametrize("trees", [3, 21])
def test_grows_the_same_trees_on_any_number_of_threads(trees):
    one, two = (TreesClassifier(trees, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert len(one.forest_["roots"]) == trees
    assert np.array_equal(one.predict_proba(X + 5), two.predict_proba(X + 5))


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("roots", lambda a: a + 10**6),
        ("feature", lambda a: a + 30),
        ("feature", lambda a: a - 30),
        ("threshold", lambda a: a[1:]),
        ("branches", np.zeros_like),
        ("leaves", lambda a: a[:1]),
    ],
)
def test_damaged_arrays_are_refused(field, damage):
    forest = Forest(**TreesClassifier(2).fit(X, y).forest_)
    with pytest.raises(ValueError, match="damaged"):
        replace(forest, **{field: damage(getattr(forest, field))}).votes(X)
