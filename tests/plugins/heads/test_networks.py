import numpy as np
import pytest
import torch

from automl_ts_plugins.decomposers.lifting import Lifting
from automl_ts_plugins.heads.networks import (
    Convolution,
    FCNClassifier,
    FCNRegressor,
    InceptionClassifier,
    ResNetClassifier,
)

NETWORKS = pytest.mark.parametrize(
    "network", [FCNClassifier, ResNetClassifier, InceptionClassifier]
)


def waves(seed, cases=24):
    """Two frequencies, at random phases."""
    rng, y = np.random.default_rng(seed), np.arange(cases) % 2
    angles = np.outer(0.3 + 0.9 * y, np.arange(33)) + rng.uniform(0, 7, (cases, 1))
    return np.sin(angles) + rng.normal(0, 0.2, angles.shape), y


@pytest.mark.parametrize(
    ("network", "count"),
    [(FCNClassifier, 271_154), (ResNetClassifier, 526_964), (InceptionClassifier, 426_642)],
)
def test_parameter_counts_are_those_of_table_3(network, count):
    module = network().build_module(1, 270, 50)
    assert sum(weight.numel() for weight in module.parameters()) == count


@pytest.mark.parametrize("size", [1, 5, 8, 40])
def test_a_convolution_keeps_the_length_and_looks_further_right(size):
    layer, x = Convolution(1, 1, size, bias=False), np.arange(7, dtype=np.float32)
    padded = np.pad(x, ((size - 1) // 2, size // 2))
    expected = np.correlate(padded, layer.weight.detach().numpy().ravel())
    result = layer(torch.from_numpy(x).view(1, 1, 1, 7)).detach().ravel()
    np.testing.assert_allclose(result, expected, atol=1e-5)


@NETWORKS
def test_ten_epochs_give_right_and_graded_probabilities(network):
    X, y = waves(1)
    fitted = network(width=0.125, epochs=10, random_state=0).fit(*waves(0))
    probabilities = fitted.predict_proba(X)
    truth = probabilities[np.arange(len(y)), y]
    assert (truth > 0.5).mean() > 0.9
    assert 0.7 < np.median(truth) < 0.9999
    np.testing.assert_allclose(fitted.predict_proba(X[:1]), probabilities[:1], atol=1e-5)


def test_a_short_schedule_separates_cases_that_are_much_alike():
    X, y = waves(0, cases=64)
    X = 0.03 * X + np.linspace(-1.7, 1.7, 33)
    fitted = FCNClassifier(width=0.25, epochs=30, random_state=0).fit(X[:32], y[:32])
    assert fitted.score(X[32:], y[32:]) > 0.9


def test_lifting_and_a_network_train_together():
    X, y = waves(1)
    lifting, network = Lifting(), FCNClassifier(width=0.125, epochs=15, random_state=0)
    network.fit_jointly(lifting, *waves(0))
    assert network.score(lifting.transform(X), y) > 0.9


@NETWORKS
@pytest.mark.parametrize(("shape", "schedule"), [((2, 1, 1), "one_cycle"), ((3, 2, 4), "paper")])
def test_tiny_constant_data_gives_finite_probabilities(network, shape, schedule):
    X = np.zeros(shape)
    fitted = network(width=0.125, epochs=2, schedule=schedule).fit(X, np.arange(len(X)))
    assert np.isfinite(fitted.predict_proba(X)).all()


@pytest.mark.parametrize("jointly", [False, True])
def test_a_network_learns_an_amplitude_in_its_own_units(jointly):
    rng = np.random.default_rng(0)
    amplitude = rng.uniform(0.5, 2, 64)
    X = amplitude[:, None] * np.sin(np.arange(32) + rng.uniform(0, 6, (64, 1)))
    y = 5000 + 100 * amplitude
    lifting, network = Lifting(channels=4), FCNRegressor(width=0.125, epochs=10, random_state=0)
    if jointly:
        network.fit_jointly(lifting, X[:48], y[:48])
        X = lifting.transform(X)
    else:
        network.fit(X[:48], y[:48])
    assert network.score(X[48:], y[48:]) > 0.9
