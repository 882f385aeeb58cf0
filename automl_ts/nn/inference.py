"""A trained module as plain arrays, and its use on new cases."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from torch import nn

from automl_ts.arrays import Array, Floats
from automl_ts.nn.hardware import seeded, threads

Weights: TypeAlias = dict[str, Array]


def weights_of(module: nn.Module) -> Weights:
    """A copy of the parameters and buffers, which is tied to no device."""
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def restored(build: Callable[[], nn.Module], weights: Weights) -> nn.Module:
    """The module that `build` makes, on the CPU, with these weights and ready to predict."""
    with seeded(0):
        module = build()
    try:
        module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError as error:
        raise ValueError(f"The stored weights do not fit the network. {error}") from None
    return module.eval()


def in_batches(series: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Batches for predicting. On a CPU they are small enough to stay near its cache."""
    values = 2**12 if series.device.type == "cpu" else 2**16
    return torch.split(series, max(1, values // series[0].numel()))


def infer(module: nn.Module, X: Floats, n_jobs: int = 1) -> Floats:
    """The module's float32 output, on the CPU."""
    batches = in_batches(torch.from_numpy(X))
    with threads(n_jobs), torch.no_grad():
        return np.concatenate([module(batch).numpy() for batch in batches])
