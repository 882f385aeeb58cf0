"""The training loop: its schedule, its steps, and the check that a device trains correctly."""

import copy
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from automl_ts.arrays import Array, Floats
from automl_ts.nn.hardware import Hardware, seeded, threads
from automl_ts.nn.objectives import CROSS_ENTROPY, Objective, finish_head
from automl_ts.plugin.context import FitContext

History: TypeAlias = dict[str, Floats]
"""Columns with a value for each epoch: the learning rate, the loss, and the parts of the loss."""

RATES = {"one_cycle": 5e-3, "paper": 1e-3}
WARM_UP = 0.2
PATIENCE = 50
PLATEAU = 1e-4
LOWEST_RATE = 1e-4


@dataclass(frozen=True)
class Schedule:
    """How long a network trains, in what batches, and at what learning rate.

    Args:
        name: "one_cycle" raises the rate, anneals it to zero and keeps the last weights. "paper"
            halves the rate on each plateau, and keeps the weights with the lowest training loss.
        epochs: the number of passes over the training cases.
        batch_size: by default a sixteenth of the cases, but at least 8 and at most 64.
        learning_rate: the highest rate. The default is the schedule's entry in `RATES`.
    """

    name: str
    epochs: int
    batch_size: int | None = None
    learning_rate: float | None = None

    def batches(self, cases: int) -> int:
        """Return the number of batches in an epoch. BatchNorm needs two cases in each."""
        size = self.batch_size or min(max(cases // 16, 8), 64)
        return max(1, min(math.ceil(cases / size), cases // 2))

    def rates(self, losses: Sequence[float], steps: int) -> list[float]:
        """Return the learning rate of each step of the next epoch, given the losses so far."""
        peak = self.learning_rate or RATES[self.name]
        if self.name == "paper":
            return [max(peak * 0.5 ** _count_plateaus(losses), min(peak, LOWEST_RATE))] * steps
        done = [(len(losses) + (step + 0.5) / steps) / self.epochs for step in range(steps)]
        return [peak * _one_cycle(share) for share in done]


def _one_cycle(done: float) -> float:
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2


def _count_plateaus(losses: Sequence[float]) -> int:
    """Count the times that the loss has gone `PATIENCE` epochs without improving."""
    best, waited, count = math.inf, 0, 0
    for loss in losses:
        best, waited = (loss, 0) if loss < best - PLATEAU else (best, waited + 1)
        if waited == PATIENCE:
            waited, count = 0, count + 1
    return count


class Stepper:
    """Takes Adam steps on the objective plus the `penalty()` of every layer that has one.

    Adam is called as a function, because torch's optimiser classes take seconds to import.

    Args:
        module: the layers to train. A layer's `penalty()` returns a tensor, or tensors by name.
        hardware: the device that the module is on, and its precision.
        chunk: on a CPU, the most cases to pass through the module at once.
        objective: the loss of the outputs.
    """

    def __init__(
        self,
        module: nn.Module,
        hardware: Hardware,
        chunk: int | None = None,
        objective: Objective = CROSS_ENTROPY,
    ) -> None:
        self.objective = objective
        self.module = module
        self.hardware = hardware
        self.chunk = chunk if hardware.device.type == "cpu" else None
        # Once glibc has freed a block this large, it keeps each step's memory for the next one.
        torch.empty(30 * 2**20, dtype=torch.uint8)
        self.penalties: list[Callable[[], Tensor | dict[str, Tensor]]] = [
            penalty
            for layer in module.modules()
            if callable(penalty := getattr(layer, "penalty", None))
        ]
        self.moments = {
            weight: (torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(()))
            for weight in module.parameters()
        }

    def losses(self, series: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Return a batch's "loss", and the named parts that it is the sum of."""
        with self.hardware.autocast():
            outputs = self.module(series)
        parts = {self.objective.name: self.objective.loss(outputs.float(), labels)}
        for terms in (penalty() for penalty in self.penalties):
            for name, term in (terms if isinstance(terms, dict) else {"penalty": terms}).items():
                parts[name] = parts.get(name, 0) + term
        return {"loss": reduce(torch.add, parts.values()), **parts}

    def step(self, series: Tensor, labels: Tensor, rate: float) -> dict[str, Tensor]:
        """Learn from one batch, and return its losses without waiting for the device."""
        losses = self._backward(series, labels)
        gradients = {weight: weight.grad for weight in self.moments if weight.grad is not None}
        means, squares, steps = map(
            list, zip(*map(self.moments.__getitem__, gradients), strict=True)
        )
        with torch.no_grad():
            adam(
                list(gradients), list(gradients.values()), means, squares, [], steps,
                fused=True, lr=rate, beta1=0.9, beta2=0.999, eps=1e-8,
                weight_decay=0.0, amsgrad=False, maximize=False,
            )  # fmt: skip
        for weight in gradients:
            weight.grad = None
        return losses

    def epoch(self, series: Tensor, labels: Tensor, rates: Sequence[float]) -> dict[str, float]:
        """Make one shuffled pass, with a batch for each rate, and return the mean losses."""
        batches = torch.randperm(len(series)).to(series.device).tensor_split(len(rates))
        steps = [
            self.step(series[rows], labels[rows], rate)
            for rows, rate in zip(batches, rates, strict=True)
        ]
        return {
            name: float(torch.stack([step[name] for step in steps]).mean()) for name in steps[0]
        }

    def _backward(self, series: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Accumulate the gradient of a batch's loss, chunk by chunk, and return its losses."""
        size = self.chunk or len(series)
        totals: dict[str, Tensor] = {}
        for cases, truth in zip(series.split(size), labels.split(size), strict=True):
            losses, share = self.losses(cases, truth), len(cases) / len(series)
            (share * losses["loss"]).backward()
            totals = {name: totals.get(name, 0) + share * losses[name].detach() for name in losses}
        return totals


DIVERGENCE = 100
"""An epoch has diverged if its loss is this many times that of the untrained network."""
MOST_SETBACKS = 6
NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


def train(
    build: Callable[[], nn.Sequential],
    X: Floats,
    y: Array,
    schedule: Schedule,
    context: FitContext,
    random_state: int | None,
    *,
    objective: Objective = CROSS_ENTROPY,
    finish: bool = False,
    chunk: int | None = None,
) -> tuple[nn.Sequential, History]:
    """Build a module, train it, and return it on the CPU together with its history.

    Args:
        build: makes the untrained layers, from series to outputs.
        X: float32 series of (cases, channels, time).
        y: the targets, as the objective encodes them.
        schedule: the epochs, batches and learning rates.
        context: gives the device and the threads, and hears each epoch's loss.
        random_state: the seed of the first weights, the batches and dropout.
        objective: the loss of the outputs.
        finish: whether to solve for the last linear layer afterwards, with `finish_head`.
        chunk: on a CPU, the most cases to pass through the module at once. This saves memory,
            and is right only if no layer mixes cases.
    """
    series, labels = torch.from_numpy(X), torch.tensor(y)
    with threads(context.threads), torch.enable_grad():
        hardware = trusted_hardware(context.device, build, series, labels, objective)
    with seeded(random_state, hardware.device), threads(context.threads), torch.enable_grad():
        module = build().to(hardware.device).train()
        series, labels = series.to(hardware.device), labels.to(hardware.device)
        stepper = Stepper(module, hardware, chunk, objective)
        history = _run_epochs(stepper, series, labels, schedule, context)
        _refit_batch_norms(module, series, chunk)
        if finish:
            finish_head(module, series, y, objective.solver)
    return module.cpu(), history


def _run_epochs(
    stepper: Stepper, series: Tensor, labels: Tensor, schedule: Schedule, context: FitContext
) -> History:
    """Train for every epoch. If one diverges, go back and carry on at a tenth of the rate."""
    module, batches = stepper.module, schedule.batches(len(series))
    sound = best = start = _snapshot(module)
    with torch.no_grad():
        limit = DIVERGENCE * max(1.0, float(stepper.losses(series[:8], labels[:8])["loss"]))
    losses: list[float] = []
    rows = []
    setbacks = 0
    while len(losses) < schedule.epochs:
        rates = [rate / 10**setbacks for rate in schedule.rates(losses, batches)]
        row = stepper.epoch(series, labels, rates)
        if (loss := row["loss"]) < limit:
            # A sound loss shows that the epoch began with sound weights, not that it ended so.
            sound, start = start, _snapshot(module)
            if loss < min(losses, default=math.inf):
                best = start
            losses.append(loss)
            rows.append({"learning_rate": float(np.mean(rates)), **row})
            context.report(len(losses) / schedule.epochs, loss)
            continue
        setbacks += 1
        if setbacks > MOST_SETBACKS:
            raise FloatingPointError(
                f"The loss diverged (to {loss:g}) even at a learning rate of {max(rates):g}."
            )
        module.load_state_dict(sound)
        stepper = Stepper(module, stepper.hardware, stepper.chunk, stepper.objective)
        best = start = sound
    if schedule.name == "paper":
        module.load_state_dict(best)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _snapshot(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in module.state_dict().items()}


@torch.no_grad()
def _refit_batch_norms(module: nn.Module, series: Tensor, chunk: int | None) -> None:
    """Measure BatchNorm's statistics again for the final weights, and check the output.

    The running averages lag behind the weights, which ruins a briefly trained network.
    """
    module.eval()
    for layer in module.modules():
        if isinstance(layer, NORMS):
            layer.reset_running_stats()
            layer.momentum = None
            layer.train()
    rows = torch.randperm(len(series))[:1024].to(series.device)
    size = chunk or max(4, min(64, 2**16 // series[0].numel()))
    outputs = [module(series[batch]) for batch in rows.tensor_split(math.ceil(len(rows) / size))]
    module.eval()
    if not torch.cat(outputs).isfinite().all():
        raise FloatingPointError("The network diverged in its last step. Lower the learning rate.")


_TRIAL_CASES = 4
# Shares of one weight's step and of the whole network's. A GPU may convolve with only 10 bits.
_OWN_TOLERANCE, _SHARED_TOLERANCE = 0.1, 0.002


def trusted_hardware(
    name: str, build: Callable[[], nn.Module], X: Tensor, y: Tensor, objective: Objective
) -> Hardware:
    """Return the named device. For "auto", return the best one that trains this network correctly.

    Drivers have faults in single layers and layouts. MPS has given wrong gradients for BatchNorm
    with the channels last, which is the layout of the built-in networks. So an accelerator is
    used only if one step on it agrees with the same step on the CPU.
    """
    hardware = Hardware.named(name)
    if name != "auto" or hardware.device == Hardware().device:
        return hardware
    with seeded(0):
        module = build()
    batch = X[:_TRIAL_CASES], y[:_TRIAL_CASES], objective
    expected = _trial_step(module, Hardware(), *batch)
    try:
        found = _trial_step(module, replace(hardware, bfloat16=False), *batch)
    except (RuntimeError, TypeError) as error:
        fault = f"failed ({error})"
    else:
        if _agree(found, expected):
            return hardware
        fault = "differed from the CPU's"
    _warn_once(f"A trial step on {hardware.device} {fault}, so such networks train on the CPU.")
    return Hardware.named("cpu")


def _trial_step(
    module: nn.Module, hardware: Hardware, X: Tensor, y: Tensor, objective: Objective
) -> list[Tensor]:
    """Return how one step moves each weight of a copy, scaled by the size of its gradient.

    Adam's first step is only the gradient's sign, which is noise wherever the gradient is near 0.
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
    logging.getLogger(__name__).warning("%s", message)
