"""Where a network runs: its device and precision, torch's global settings, and prediction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import nn

from automl_ts.arrays import Array, Floats
from automl_ts.errors import UserError

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Hardware:
    """The device on which a network trains, and whether its layers compute in bfloat16."""

    device: torch.device = CPU
    bfloat16: bool = False

    @classmethod
    def named(cls, name: str) -> Self:
        """Return the torch device of this name. "auto" prefers CUDA, then MPS, then the CPU."""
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
    """Return whether the device has native bfloat16. Emulation is far slower than float32."""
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


Weights: TypeAlias = dict[str, Array]


def weights_of(module: nn.Module) -> Weights:
    """Return a copy of the module's parameters and buffers, as numpy arrays."""
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def restored(build: Callable[[], nn.Module], weights: Weights) -> nn.Module:
    """Return the module that `build` makes, on the CPU, with these weights, ready to predict."""
    with seeded(0):
        module = build()
    try:
        module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError as error:
        raise ValueError(f"The stored weights do not fit the network. {error}") from None
    return module.eval()


def in_batches(series: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Split series into batches for prediction, which on a CPU nearly fit into its cache."""
    values = 2**12 if series.device.type == "cpu" else 2**16
    return torch.split(series, max(1, values // series[0].numel()))


def infer(module: nn.Module, X: Floats, n_jobs: int = 1) -> Floats:
    """Return the module's float32 output for X, computed on `n_jobs` cores of the CPU."""
    batches = in_batches(torch.from_numpy(X))
    with threads(n_jobs), torch.no_grad():
        return np.concatenate([module(batch).numpy() for batch in batches])
