import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_blobs

from automl_ts_plugins.classifiers import pls_da
from automl_ts_plugins.classifiers.pls_da import PartialLeastSquares


@pytest.mark.parametrize("classes", [2, 4])
def test_equals_nipals(classes):
    X, y = make_blobs(40, n_features=60, centers=classes, cluster_std=15, random_state=0)
    head = PartialLeastSquares(5).fit(X, y)
    peer = PLSRegression(5, scale=False, tol=1e-14, max_iter=5000).fit(X, np.eye(classes)[y])
    assert head.coef_ == pytest.approx(peer.coef_.T, abs=1e-6)


def test_takes_enough_components_to_see_past_interference():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    bands = rng.normal(size=(4, 50))
    X = rng.normal(size=(200, 3)) * [30, 10, 3] @ bands[:3] + y[:, None] * bands[3]
    X += 0.3 * rng.normal(size=X.shape)
    head = PartialLeastSquares().fit(X[:60], y[:60])
    assert 3 <= head.components_ <= 6
    assert head.score(X[60:], y[60:]) == 1
    assert PartialLeastSquares(1).fit(X[:60], y[:60]).score(X[60:], y[60:]) < 0.7


def test_stops_at_the_rank():
    X, y = make_blobs(30, n_features=2, random_state=0)
    assert PartialLeastSquares(5).fit(np.tile(X, 4), y).components_ == 2


def test_tuning_on_principal_scores_changes_nothing(monkeypatch):
    X, y = make_blobs(30, n_features=80, cluster_std=20, random_state=0)
    rotated = PartialLeastSquares().fit(X, y)
    monkeypatch.setattr(pls_da, "FEW_CASES", 0)
    plain = PartialLeastSquares().fit(X, y)
    assert rotated.components_ == plain.components_
    assert rotated.scale_ == pytest.approx(plain.scale_)
