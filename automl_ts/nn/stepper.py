"""One step of training, and one epoch of them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from automl_ts.nn.hardware import Hardware
from automl_ts.nn.objectives import CROSS_ENTROPY, Objective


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
