"""Times a training step of `lifting → fcn` beside the same model in plain eager float32 PyTorch.

    python studies/benchmarks/lifting_step.py

The plain model gets the same weights, and must give the same loss before anything is timed. A
step's time does not depend on the values, so the series are random.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, huber_loss

from automl_ts.nn import Hardware, Stepper
from automl_ts_plugins.decomposers.lifting import Lifting
from automl_ts_plugins.decomposers.lifting_layers import LiftingNetwork
from automl_ts_plugins.heads.fcn import FCNClassifier

CLASSES = 10
RATE = 1e-4


def branch(inputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ReflectionPad1d(size // 2),
        nn.Conv1d(inputs, 32, size, groups=inputs),
        nn.ReLU(),
        nn.Conv1d(32, 32, 1, groups=32),
        nn.Tanh(),
    )


class Plain(nn.Module):
    """The paper's layers, one torch module each."""

    def __init__(self) -> None:
        super().__init__()
        self.updaters = nn.ModuleList(branch(1, size) for size in (5, 3, 1))
        self.predictors = nn.ModuleList(branch(32, size) for size in (5, 3, 1))
        self.gates = nn.Sequential(nn.Linear(96, 12), nn.ReLU(), nn.Linear(12, 96), nn.Sigmoid())
        self.fcn = nn.Sequential()
        for inputs, outputs, size in (1, 128, 8), (128, 256, 5), (256, 128, 3):
            convolution = nn.Conv1d(inputs, outputs, size, padding="same")
            self.fcn.extend([convolution, nn.BatchNorm1d(outputs), nn.ReLU()])
        self.fcn.extend([nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(128, CLASSES)])

    def forward(self, series: Tensor, labels: Tensor) -> Tensor:
        even, odd = series[..., 0::2], series[..., 1::2]
        coarse = [even + updater(odd) for updater in self.updaters]
        detail = torch.cat([odd - p(c) for p, c in zip(self.predictors, coarse, strict=True)], 1)
        candidates = torch.cat([torch.cat(coarse, dim=1), detail], dim=2)
        gates = self.gates(candidates.mean(dim=2)).unsqueeze(2)
        chosen = (gates * candidates).sum(dim=1, keepdim=True) / gates.sum(dim=1, keepdim=True)
        penalty = 0.01 * huber_loss(detail, torch.zeros_like(detail))
        return cross_entropy(self.fcn(chosen), labels) + penalty


def plain_copy(lifting: LiftingNetwork, fcn: nn.Module) -> Plain:
    weights = []
    for filters in lifting.updater, lifting.predictor:
        branches = zip(filters.taps().split(32, 1), filters.affine.split(32, 1), strict=True)
        for unused, (taps, affine) in enumerate(branches):
            weights += [taps[unused : 5 - unused].T, *affine]
    selector = lifting.selector
    weights += [selector.squeeze.mT, selector.squeeze_bias, selector.excite.mT]
    weights += [selector.excite_bias, *fcn.parameters()]
    plain = Plain()
    with torch.no_grad():
        for target, weight in zip(plain.parameters(), weights, strict=True):
            target.copy_(weight.reshape(target.shape))
    return plain


def contenders(hardware: Hardware, batch: int, length: int) -> dict[str, Callable[[], Tensor]]:
    """Functions that each take one step, the plain one first."""
    series = torch.randn(batch, 1, length, device=hardware.device)
    labels = torch.randint(CLASSES, (batch,), device=hardware.device)
    lifting, fcn = (
        Lifting().build_module(1, length),
        FCNClassifier().build_module(1, length, CLASSES),
    )
    plain = plain_copy(lifting, fcn).to(hardware.device)
    tuned = nn.Sequential(lifting, fcn).to(hardware.device)
    optimiser = torch.optim.Adam(plain.parameters(), RATE)

    def plain_step() -> Tensor:
        optimiser.zero_grad()
        loss: Tensor = plain(series, labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    steppers = {"float32": Stepper(tuned, replace(hardware, bfloat16=False))}
    if hardware.bfloat16:
        steppers["bfloat16"] = Stepper(tuned, hardware)
    torch.testing.assert_close(
        steppers["float32"].loss(series, labels), plain(series, labels), rtol=1e-4, atol=0
    )
    steps = {name: partial(s.step, series, labels, RATE) for name, s in steppers.items()}
    return {"plain": plain_step, **steps}


def milliseconds(steps: Sequence[Callable[[], Tensor]], rounds: int) -> list[float]:
    """Median times. The contenders take turns, so that a change in load reaches them all."""
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(rounds):
        for step, taken in zip(steps, times, strict=True):
            step().item()
            for _ in range(3):
                start = time.perf_counter()
                step().item()
                taken.append(time.perf_counter() - start)
    return [1000 * statistics.median(taken) for taken in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    warnings.filterwarnings("ignore", "Using padding='same'")
    hardware = Hardware.named(arguments.device)
    for batch, length in (8, 64), (8, 256), (16, 512):
        steps = contenders(hardware, batch, length)
        times = milliseconds(list(steps.values()), arguments.rounds)
        results = (
            f"{name} {ms:.1f} ms ({times[0] / ms:.2f}×)"
            for name, ms in zip(steps, times, strict=True)
        )
        print(f"batch {batch}, length {length}: {', '.join(results)}")


if __name__ == "__main__":
    main()
