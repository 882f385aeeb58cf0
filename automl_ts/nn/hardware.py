"""The device and precision of a fit, and the loan of torch's global settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.utils import check_random_state

from automl_ts.errors import UserError

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Hardware:
    """Where a network trains, and whether its layers compute in bfloat16."""

    device: torch.device = CPU
    bfloat16: bool = False

    @classmethod
    def named(cls, name: str) -> Self:
        """From "auto", which prefers CUDA to MPS to the CPU, or from a torch device's name."""
        present = ["cpu"]
        if torch.backends.mps.is_available():
            present = ["mps", "mps:0", *present]
        if torch.cuda.is_available():
            present = ["cuda", *(f"cuda:{i}" for i in range(torch.cuda.device_count())), *present]
        if name not in ("auto", *present):
            raise UserError(
                f"There is no device {name!r}. Choose from: auto, {', '.join(present)}."
            )
        device = torch.device(present[0] if name == "auto" else name)
        return cls(device, _has_bfloat16(device))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)


def _has_bfloat16(device: torch.device) -> bool:
    """Whether it is native. torch also emulates it, far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return bool(native and torch.backends.mkldnn.is_available())


@contextmanager
def seeded(random_state: int | None, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch inside the block, then give the caller's random state back.

    Layers draw their first weights and their dropout from the global generators, so a private
    generator would not reach them.
    """
    seed = int(check_random_state(random_state).randint(np.iinfo(np.int32).max))
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if accelerators:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let torch use this many cores inside the block."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, count))
    try:
        yield
    finally:
        torch.set_num_threads(before)
