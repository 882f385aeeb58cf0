"""Chooses where a network trains. By default, an accelerator must first agree with the CPU."""

import copy
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor, nn

from automl_ts.nn.hardware import Hardware, seeded
from automl_ts.nn.objectives import Objective
from automl_ts.nn.stepper import Stepper

logger = logging.getLogger(__name__)

_CASES = 4
# Of a weight's own step, and of the whole network's. A GPU may convolve with 10 bits of precision.
_OWN_TOLERANCE, _SHARED_TOLERANCE = 0.1, 0.002


def trusted_hardware(
    name: str, build: Callable[[], nn.Module], X: Tensor, y: Tensor, objective: Objective
) -> Hardware:
    """The device of that name. For "auto", the best one, if it trains this very network rightly.

    Drivers have faults in single layers and layouts: MPS has given wrong gradients for BatchNorm
    with the channels last, which is how the built-in networks are laid out.
    """
    hardware = Hardware.named(name)
    if name != "auto" or hardware.device == Hardware().device:
        return hardware
    with seeded(0):
        module = build()
    batch = X[:_CASES], y[:_CASES], objective
    expected = _step(module, Hardware(), *batch)
    try:
        found = _step(module, replace(hardware, bfloat16=False), *batch)
    except (RuntimeError, TypeError) as error:
        fault = f"failed ({error})"
    else:
        if _agree(found, expected):
            return hardware
        fault = "differed from the CPU's"
    _warn_once(f"A trial step on {hardware.device} {fault}, so such networks train on the CPU.")
    return Hardware.named("cpu")


def _step(
    module: nn.Module, hardware: Hardware, X: Tensor, y: Tensor, objective: Objective
) -> list[Tensor]:
    """How one step moves each weight of a copy, times the size of its gradient.

    Adam's first step is only the gradient's sign, which is noise wherever that is near zero.
    """
    moved = copy.deepcopy(module).to(hardware.device).train()
    for layer in moved.modules():
        # Devices draw different random numbers.
        if "Dropout" in type(layer).__name__:
            layer.eval()
    stepper = Stepper(moved, hardware, objective=objective)
    with seeded(0):
        stepper.step(X.to(hardware.device), y.to(hardware.device), rate=0.01)
    return [
        ((after.cpu() - before) * stepper.moments[after][0].cpu().abs()).detach()
        for before, after in zip(module.parameters(), moved.parameters(), strict=True)
    ]


def _agree(found: list[Tensor], expected: list[Tensor]) -> bool:
    slack = _SHARED_TOLERANCE * torch.stack([step.norm() for step in expected]).norm()
    return all(
        (one - other).norm() <= _OWN_TOLERANCE * other.norm() + slack
        for one, other in zip(found, expected, strict=True)
    )


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
