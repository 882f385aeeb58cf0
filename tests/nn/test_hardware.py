import pytest
import torch

from automl_ts.nn import Hardware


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
