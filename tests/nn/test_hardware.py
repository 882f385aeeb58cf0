"""Choosing a device."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd.graph import saved_tensors_hooks

from automl_ts.nn import Hardware, training
from automl_ts.nn.objectives import CROSS_ENTROPY
from automl_ts.plugin.context import FitContext
from automl_ts_plugins.heads.networks import FCNClassifier


@pytest.mark.parametrize(
    ("cuda", "mps", "name", "expected"),
    [
        (True, True, "auto", ("cuda", True)),
        (True, False, "cuda:1", ("cuda:1", False)),
        (False, True, "auto", ("mps", False)),
        (False, False, "auto", ("cpu", False)),
        (True, True, "cpu", ("cpu", False)),
    ],
)
def test_the_best_device_is_taken_with_bfloat16_only_if_native(
    monkeypatch, cuda, mps, name, expected
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda d: (7 if d.index else 8, 0))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    hardware = Hardware.named(name)
    assert (str(hardware.device), hardware.bfloat16) == expected


X = np.random.default_rng(0).normal(size=(12, 2, 32)).astype(np.float32)
Y = np.arange(12) % 2


def crash(saved):
    raise RuntimeError("view size is not compatible")


def mislay(saved):
    """Takes maps that have their channels last for ones that have them first."""
    is_map = saved.ndim == 4 and saved.shape[0] > 1 and saved.shape[-1] == X.shape[-1]
    return saved.permute(0, 2, 3, 1).reshape(saved.shape) if is_map else saved


def round_to_ten_bits(saved):
    return saved.half().float() if saved.dtype == torch.float32 else saved


@pytest.fixture
def accelerator(monkeypatch):
    """Installs a device whose outputs are right, and whose backward pass reads through `fault`."""

    def install(fault):
        @dataclass(frozen=True)
        class Fake(Hardware):
            def autocast(self):
                return saved_tensors_hooks(torch.Tensor.detach, fault)

        fake = Fake(torch.device("cpu", 1))
        monkeypatch.setattr(Hardware, "named", lambda name: Hardware() if name == "cpu" else fake)
        training._warn_once.cache_clear()
        return fake

    return install


def chosen(name="auto"):
    def build():
        return nn.Sequential(nn.Dropout(0.5), FCNClassifier(width=0.125).build_module(2, 32, 2))

    return training.trusted_hardware(name, build, torch.tensor(X), torch.tensor(Y), CROSS_ENTROPY)


def test_an_accelerator_that_only_rounds_is_used(accelerator, caplog):
    assert accelerator(round_to_ten_bits) is chosen()
    assert not caplog.records


@pytest.mark.parametrize(("fault", "said"), [(mislay, "differed"), (crash, "view size")])
def test_a_faulty_one_is_passed_over_unless_it_is_named(accelerator, caplog, fault, said):
    fake = accelerator(fault)
    assert chosen() == chosen() == Hardware()
    assert caplog.text.count(said) == 1
    assert chosen("mps") is fake


def test_the_network_is_then_the_one_that_the_cpu_gives(accelerator):
    accelerator(mislay)
    by_default, on_cpu = (
        FCNClassifier(width=0.125, epochs=2, random_state=0).fit(X, Y, FitContext(device=name))
        for name in ("auto", "cpu")
    )
    np.testing.assert_array_equal(by_default.predict_proba(X), on_cpu.predict_proba(X))
