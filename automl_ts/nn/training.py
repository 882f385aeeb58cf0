"""The training loop."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from automl_ts.arrays import Array, Floats
from automl_ts.nn.hardware import Hardware, seeded, threads
from automl_ts.nn.head import finish_head
from automl_ts.nn.objectives import CROSS_ENTROPY, Objective
from automl_ts.nn.schedule import Schedule
from automl_ts.plugin.context import FitContext

BLOW_UP = 100
"""An epoch has diverged if its loss is this many times that of the untrained network."""
SETBACKS = 6
NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


class Stepper:
    """Fused Adam steps on the objective plus the `penalty()` of every layer that has one.

    It calls Adam as a function: torch's optimiser classes import the compiler, which takes seconds.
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
        self.penalties: list[Callable[[], Tensor]] = [
            penalty
            for layer in module.modules()
            if callable(penalty := getattr(layer, "penalty", None))
        ]
        self.moments = {
            weight: (torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(()))
            for weight in module.parameters()
        }

    def loss(self, series: Tensor, labels: Tensor) -> Tensor:
        with self.hardware.autocast():
            outputs = self.module(series)
        misfit = self.objective.loss(outputs.float(), labels)
        return sum((penalty() for penalty in self.penalties), misfit)

    def step(self, series: Tensor, labels: Tensor, rate: float) -> Tensor:
        """Learn from one batch, and return its loss without waiting for the device."""
        loss = self._backward(series, labels)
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
        return loss

    def epoch(self, series: Tensor, labels: Tensor, rates: Sequence[float]) -> float:
        """One shuffled pass, with a batch for each rate. Returns the mean loss."""
        batches = torch.randperm(len(series)).to(series.device).tensor_split(len(rates))
        losses = [
            self.step(series[rows], labels[rows], rate)
            for rows, rate in zip(batches, rates, strict=True)
        ]
        return float(torch.stack(losses).mean())

    def _backward(self, series: Tensor, labels: Tensor) -> Tensor:
        """Add the gradient of the batch's loss to the weights', and return that loss."""
        if self.chunk is None or len(series) <= self.chunk:
            loss = self.loss(series, labels)
            loss.backward()
            return loss.detach()
        total = series.new_zeros(())
        for cases, truth in zip(series.split(self.chunk), labels.split(self.chunk), strict=True):
            share = self.loss(cases, truth) * (len(cases) / len(series))
            share.backward()
            total += share.detach()
        return total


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
) -> nn.Sequential:
    """Build layers from series to outputs, train them, and return them on the CPU.

    `X` is float32 (cases, channels, time), and `y` comes from `encode` or `standardise`. With
    `finish`, the last linear layer is then solved for, as in `finish_head`. With `chunk`, a CPU
    sums a batch's gradient over that many cases at a time, which is right only if no layer mixes
    cases.
    """
    hardware = Hardware.named(context.device)
    with seeded(random_state, hardware.device), threads(context.threads), torch.enable_grad():
        module = build().to(hardware.device).train()
        series = torch.from_numpy(X).to(hardware.device)
        labels = torch.tensor(y, device=hardware.device)
        _descend(Stepper(module, hardware, chunk, objective), series, labels, schedule, context)
        _settle(module, series, chunk)
        if finish:
            finish_head(module, series, y, objective.solver)
    return module.cpu()


def _descend(
    stepper: Stepper, series: Tensor, labels: Tensor, schedule: Schedule, context: FitContext
) -> None:
    """Run the epochs. After one that diverges, go back and carry on at a tenth of the rate."""
    module, batches = stepper.module, schedule.batches(len(series))
    sound = best = start = _snapshot(module)
    with torch.no_grad():
        limit = BLOW_UP * max(1.0, float(stepper.loss(series[:8], labels[:8])))
    losses: list[float] = []
    setbacks = 0
    while len(losses) < schedule.epochs:
        rates = [rate / 10**setbacks for rate in schedule.rates(losses, batches)]
        loss = stepper.epoch(series, labels, rates)
        if loss < limit:
            # An epoch's loss vouches for the weights that it began with, not for its last step.
            sound, start = start, _snapshot(module)
            if loss < min(losses, default=math.inf):
                best = start
            losses.append(loss)
            context.report(len(losses) / schedule.epochs, loss)
            continue
        setbacks += 1
        if setbacks > SETBACKS:
            raise FloatingPointError(
                f"The loss diverged (to {loss:g}) even at a learning rate of {max(rates):g}."
            )
        module.load_state_dict(sound)
        stepper = Stepper(module, stepper.hardware, stepper.chunk, stepper.objective)
        best = start = sound
    if schedule.name == "paper":
        module.load_state_dict(best)


def _snapshot(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in module.state_dict().items()}


@torch.no_grad()
def _settle(module: nn.Module, series: Tensor, chunk: int | None) -> None:
    """Measure BatchNorm's statistics anew, for the final weights, and check the output.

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
