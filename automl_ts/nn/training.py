"""The training loop."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from automl_ts.arrays import Array, Floats
from automl_ts.nn.agreement import trusted_hardware
from automl_ts.nn.hardware import seeded, threads
from automl_ts.nn.head import finish_head
from automl_ts.nn.objectives import CROSS_ENTROPY, Objective
from automl_ts.nn.schedule import Schedule
from automl_ts.nn.stepper import Stepper
from automl_ts.plugin.context import FitContext

BLOW_UP = 100
"""An epoch has diverged if its loss is this many times that of the untrained network."""
SETBACKS = 6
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
) -> nn.Sequential:
    """Build layers from series to outputs, train them, and return them on the CPU.

    `X` is float32 (cases, channels, time), and `y` comes from `encode` or `standardise`. With
    `finish`, the last linear layer is then solved for, as in `finish_head`. With `chunk`, a CPU
    sums a batch's gradient over that many cases at a time, which is right only if no layer mixes
    cases.
    """
    series, labels = torch.from_numpy(X), torch.tensor(y)
    with threads(context.threads), torch.enable_grad():
        hardware = trusted_hardware(context.device, build, series, labels, objective)
    with seeded(random_state, hardware.device), threads(context.threads), torch.enable_grad():
        module = build().to(hardware.device).train()
        series, labels = series.to(hardware.device), labels.to(hardware.device)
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
