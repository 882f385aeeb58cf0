import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_blobs

from automl_ts_plugins.heads import pls
from automl_ts_plugins.heads.pls import PlsClassifier


@pytest.mark.parametrize("classes", [2, 4])
def test_equals_nipals(classes):
    X, y = make_blobs(40, n_features=60, centers=classes, cluster_std=15, random_state=0)
    head = PlsClassifier(5).fit(X, y)
    peer = PLSRegression(5, scale=False, tol=1e-14, max_iter=5000).fit(X, np.eye(classes)[y])
    assert head.coef_ == pytest.approx(peer.coef_.T, abs=1e-6)


def test_takes_enough_components_to_see_past_interference():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    bands = rng.normal(size=(4, 50))
    X = rng.normal(size=(200, 3)) * [30, 10, 3] @ bands[:3] + y[:, None] * bands[3]
    X += 0.3 * rng.normal(size=X.shape)
    head = PlsClassifier().fit(X[:60], y[:60])
    assert 3 <= head.components_ <= 6
    assert head.score(X[60:], y[60:]) == 1
    assert PlsClassifier(1).fit(X[:60], y[:60]).score(X[60:], y[60:]) < 0.7


def test_stops_at_the_rank():
    X, y = make_blobs(30, n_features=2, random_state=0)
    assert PlsClassifier(5).fit(np.tile(X, 4), y).components_ == 2


def test_tuning_on_principal_scores_changes_nothing(monkeypatch):
    X, y = make_blobs(30, n_features=80, cluster_std=20, random_state=0)
    rotated = PlsClassifier().fit(X, y)
    monkeypatch.setattr(pls, "FEW_CASES", 0)
    plain = PlsClassifier().fit(X, y)
    assert rotated.components_ == plain.components_
    assert rotated.scale_ == pytest.approx(plain.scale_)
