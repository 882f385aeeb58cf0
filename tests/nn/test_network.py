import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn

from automl_ts.errors import UserError
from automl_ts.nn import NetworkClassifier
from automl_ts.plugin.context import FitContext, Pruned


class Perceptron(NetworkClassifier):
    """A third party's network. Its BatchNorm raises on a batch of one."""

    def build_module(self, channels, length, classes):
        return nn.Sequential(
            nn.Flatten(),
            nn.Linear(channels * length, 16),
            nn.BatchNorm1d(16),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(16, classes),
        )


class Gain(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(()))

    def forward(self, series):
        return self.gain * series[..., ::2]

    def penalty(self):
        return 100 * (self.gain - 2) ** 2


class Halver:
    """A third party's trainable decomposer."""

    def build_module(self, channels, length):
        return Gain()

    def adopt_module(self, module):
        self.gain_ = module.gain.item()


def problem(cases=24, seed=0):
    y = np.arange(cases) % 2
    X = np.random.default_rng(seed).normal(size=(cases, 2, 6)) + 2 * y[:, None, None]
    return X.astype(np.float32), np.array(["low", "high"])[y]


def test_a_module_is_all_that_a_network_needs():
    X, y = problem()
    network = Perceptron(epochs=30, random_state=0).fit(X, y)
    assert network.score(*problem(seed=1)) > 0.9
    np.testing.assert_allclose(network.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_array_equal(X, problem()[0])


def test_fitted_state_is_plain_and_restores_the_network():
    X, y = problem()
    network = Perceptron(epochs=2).fit(X, y)
    assert all(type(value) is np.ndarray for value in network.weights_.values())
    copy = clone(network)
    copy.classes_, copy.shape_, copy.weights_ = network.classes_, (2, 6), network.weights_
    np.testing.assert_array_equal(copy.predict_proba(X), network.predict_proba(X))
    copy.weights_ = {**network.weights_, "1.weight": np.zeros((3, 3), np.float32)}
    with pytest.raises(ValueError, match="do not fit"):
        copy.predict(X)


def test_a_prediction_does_not_depend_on_its_batch():
    network = Perceptron(epochs=2).fit(*problem())
    X = problem(cases=700)[0]
    np.testing.assert_allclose(network.predict_proba(X[-1:]), network.predict_proba(X)[-1:], 1e-5)


def test_a_decomposer_trains_with_the_network_and_on_its_penalty():
    X, y = problem()
    network, halver = Perceptron(epochs=40, learning_rate=0.1, random_state=0), Halver()
    network.fit_jointly(halver, X, y, FitContext())
    assert halver.gain_ == pytest.approx(2, abs=0.05)
    assert network.score(halver.gain_ * X[..., ::2], y) > 0.9


@pytest.mark.parametrize(("cases", "batch_size"), [(2, None), (9, 8), (17, None), (5, 2), (5, 1)])
def test_no_batch_is_left_with_one_case(cases, batch_size):
    X, y = problem(cases)
    assert np.isfinite(Perceptron(epochs=1, batch_size=batch_size).fit(X, y).predict_proba(X)).all()


def test_the_seed_decides_the_model_and_torch_is_left_as_it_was():
    X, y = problem()
    before, threads = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (
        Perceptron(epochs=2, random_state=seed).fit(X, y).predict_proba(X) for seed in (1, 1, 2)
    )
    Perceptron(epochs=1, random_state=0, n_jobs=threads + 1).fit(X, y)
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.get_num_threads() == threads


def test_each_epoch_is_reported_until_the_trial_is_pruned():
    heard = []

    def listener(done, loss):
        heard.append(done)
        if done >= 0.75:
            raise Pruned

    network = Perceptron(epochs=4)
    with pytest.raises(Pruned):
        network.fit(*problem(), FitContext(listener=listener))
    assert heard == [0.25, 0.5, 0.75]
    assert not hasattr(network, "classes_")


@pytest.mark.parametrize(
    "params", [{"epochs": 0}, {"schedule": "cosine"}, {"batch_size": 0}, {"learning_rate": -1}]
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(UserError, match=next(iter(params))):
        Perceptron(**params).fit(*problem())


def test_a_missing_device_is_refused():
    with pytest.raises(UserError, match="no device 'cuda:99'"):
        Perceptron().fit(*problem(), FitContext(device="cuda:99"))


def test_training_does_not_import_the_compiler():
    code = (
        "import sys, torch; from automl_ts.nn import Hardware, Stepper;"
        "Stepper(torch.nn.Linear(2, 2), Hardware()).step(torch.eye(2), torch.arange(2), 0.1);"
        "assert 'torch._dynamo' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_history_has_a_row_for_each_epoch_with_the_loss_that_was_reported():
    heard, network = [], Perceptron(epochs=5, schedule="paper", random_state=0)
    network.fit_jointly(Halver(), *problem(), FitContext(listener=lambda _, x: heard.append(x)))
    history = network.history_
    assert history["epoch"].tolist() == [1, 2, 3, 4, 5]
    assert history["loss"].tolist() == heard
    np.testing.assert_allclose(history["learning_rate"], 0.001)
    np.testing.assert_allclose(history["cross_entropy"] + history["penalty"], heard, rtol=1e-5)
    assert history["penalty"][0] == pytest.approx(100, rel=0.02)  # The gain starts at 1.
