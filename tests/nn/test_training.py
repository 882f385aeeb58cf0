"""The training loop and its schedules."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

from automl_ts.nn import Hardware, Schedule, Stepper, train
from automl_ts.plugin.context import FitContext

Y = np.arange(32) % 2
X = (np.random.default_rng(0).normal(size=(32, 1, 4)) + 3 * Y[:, None, None]).astype(np.float32)


def linear():
    return nn.Sequential(nn.Flatten(), nn.Linear(4, 2))


def trained(build, schedule):
    losses = []
    context = FitContext(device="cpu", listener=lambda done, loss: losses.append(loss))
    return train(build, X, Y, schedule, context, 0)[0], losses


class Fault(nn.Module):
    """Multiplies its input by `factor` on the chosen training steps, counted from 1."""

    def __init__(self, steps, factor):
        super().__init__()
        self.steps, self.factor, self.count = steps, factor, 0

    def forward(self, x):
        self.count += torch.is_grad_enabled()
        return x * self.factor if torch.is_grad_enabled() and self.count in self.steps else x


def test_steps_follow_the_formulas_of_adam():
    module = linear().double()
    series, labels = torch.from_numpy(X).double(), torch.from_numpy(Y)
    stepper, weight = Stepper(module, Hardware()), module[1].weight
    expected, mean, square = weight.detach().clone(), 0, 0
    for t in (1, 2, 3):
        (gradient,) = torch.autograd.grad(stepper.losses(series, labels)["loss"], weight)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        expected -= 0.1 * mean / (1 - 0.9**t) / ((square / (1 - 0.999**t)).sqrt() + 1e-8)
        stepper.step(series, labels, 0.1)
    torch.testing.assert_close(weight.detach(), expected)


def test_a_batch_in_unequal_chunks_has_the_same_loss_and_step():
    series, labels = torch.from_numpy(X).double(), torch.from_numpy(Y)
    whole = Stepper(linear().double(), Hardware())
    chunked = Stepper(deepcopy(whole.module), Hardware(), chunk=10)
    for _ in range(3):
        expected = whole.step(series, labels, 0.1)
        torch.testing.assert_close(chunked.step(series, labels, 0.1), expected)
    torch.testing.assert_close(chunked.module.state_dict(), whole.module.state_dict())


def test_batch_norm_has_the_statistics_of_the_data_after_one_epoch():
    module, _ = trained(lambda: nn.Sequential(nn.BatchNorm1d(1), linear()), Schedule("paper", 1))
    assert module[0].running_mean.item() == pytest.approx(X.mean(), rel=1e-4)
    assert module[0].running_var.item() == pytest.approx(X.var(ddof=1), rel=1e-4)


def test_the_paper_schedule_keeps_the_weights_of_the_lowest_loss():
    def build():
        return nn.Sequential(linear(), Fault(range(11, 99), -1))

    longer, losses = trained(build, Schedule("paper", 8, batch_size=16, learning_rate=0.05))
    stopped, _ = trained(build, Schedule("paper", 5, batch_size=16, learning_rate=0.05))
    assert np.argmin(losses) == 4
    torch.testing.assert_close(longer.state_dict(), stopped.state_dict())


def test_training_recovers_from_a_loss_that_is_not_a_number():
    schedule = Schedule("one_cycle", 20, learning_rate=0.5)
    module, losses = trained(lambda: nn.Sequential(linear(), Fault([5], np.nan)), schedule)
    assert len(losses) == 20
    assert np.isfinite(losses).all()
    assert (module(torch.from_numpy(X)).argmax(1).numpy() == Y).mean() > 0.9


def test_a_rate_that_blows_the_loss_up_is_lowered():
    _, losses = trained(linear, Schedule("paper", 10, learning_rate=1e4))
    assert max(losses) < 500


def test_a_loss_that_never_recovers_is_an_error():
    with pytest.raises(FloatingPointError, match="diverged"):
        trained(lambda: nn.Sequential(linear(), Fault(range(99), np.nan)), Schedule("paper", 3))


def test_one_cycle_rises_to_its_peak_and_ends_near_zero():
    schedule = Schedule("one_cycle", 50, learning_rate=0.01)
    rates = np.concatenate([schedule.rates([1.0] * epoch, 4) for epoch in range(50)])
    assert rates.argmax() == 40
    assert rates.max() == pytest.approx(0.01, rel=1e-3)
    assert 0 < rates[-1] < rates[0] < 2e-4


@pytest.mark.parametrize(
    ("losses", "rate"),
    [
        ([1.0] * 50, 1e-3),
        ([1.0] * 51, 5e-4),
        ([1.0] * 101, 2.5e-4),
        ([1.0] * 50 + [0.5] * 50, 1e-3),
        ([1.0] * 999, 1e-4),
    ],
)
def test_the_paper_schedule_halves_the_rate_after_fifty_flat_epochs(losses, rate):
    assert Schedule("paper", 2000).rates(losses, 2) == [rate, rate]
