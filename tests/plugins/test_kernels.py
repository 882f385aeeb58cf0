import numpy as np
import pytest
from sklearn.metrics import pairwise

from automl_ts_plugins.heads.ridge import RidgeRegressor
from automl_ts_plugins.kernels import KERNELS, centre_and_unit

X = np.random.default_rng(0).normal(3, 2, size=(12, 5))
TRAINED = X[:8]


def textbook(name, a):
    A, B = X - TRAINED.mean(axis=0), TRAINED - TRAINED.mean(axis=0)
    r = pairwise.euclidean_distances(A, B, squared=True)
    return {
        "linear": A @ B.T / a,
        "polynomial": pairwise.polynomial_kernel(A, B, degree=2, gamma=1 / a),
        "sigmoid": pairwise.sigmoid_kernel(A, B, gamma=1 / a, coef0=-1),
        "gaussian": pairwise.rbf_kernel(A, B, gamma=1 / a),
        "cauchy": a / (a + r),
        "inverse_multiquadric": np.sqrt(a / (r + a)),
    }[name]


@pytest.mark.parametrize("name", KERNELS)
def test_features_and_gram_give_the_textbook_kernel(name, monkeypatch):
    monkeypatch.setattr("automl_ts_plugins.chunks.PRODUCT_VALUES", 30)
    monkeypatch.setattr("automl_ts_plugins.chunks.CHUNK_VALUES", 30)
    kernel, expected = KERNELS[name], textbook(name, 2 * TRAINED.var(axis=0).sum())
    assert kernel.between(X, TRAINED, *centre_and_unit(TRAINED, 2)) == pytest.approx(expected)
    assert kernel.from_gram(X @ X.T, 8, 2) == pytest.approx(expected)


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_slope_is_the_derivative(kernel):
    t = np.linspace(0.1, 3, 7)
    numerical = (kernel.value(t + 1e-6) - kernel.value(t - 1e-6)) / 2e-6
    assert kernel.slope(t) == pytest.approx(numerical)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match=r"cauchy.*not 'rbf'"):
        RidgeRegressor("rbf").fit(X, X[:, 0])
    with pytest.raises(ValueError, match="width must be above 0"):
        RidgeRegressor(width=0).fit(X, X[:, 0])
