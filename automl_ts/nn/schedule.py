"""How long a network trains, in what batches and at what learning rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from automl_ts.errors import unknown
from automl_ts.plugin.parameters import check_count, check_positive

RATES = {"one_cycle": 5e-3, "paper": 1e-3}
WARM_UP = 0.2
PATIENCE = 50
PLATEAU = 1e-4
LOWEST_RATE = 1e-4


@dataclass(frozen=True)
class Schedule:
    """A plan of training.

    Attributes:
        name: "one_cycle" raises the rate, anneals it to zero and keeps the last weights. "paper"
            halves it on each plateau and keeps the weights of the lowest training loss.
        batch_size: None takes a sixteenth of the cases, but from 8 to 64.
        learning_rate: the highest rate. None takes the schedule's own, from `RATES`.
    """

    name: str
    epochs: int
    batch_size: int | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        if self.name not in RATES:
            raise unknown("schedule", str(self.name), RATES)
        check_count("epochs", self.epochs)
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size)
        if self.learning_rate is not None:
            check_positive("learning_rate", self.learning_rate)

    def batches(self, cases: int) -> int:
        """How many near-equal batches make an epoch. None has one case, which breaks BatchNorm."""
        size = self.batch_size or min(max(cases // 16, 8), 64)
        return max(1, min(math.ceil(cases / size), cases // 2))

    def rates(self, losses: Sequence[float], steps: int) -> list[float]:
        """The learning rate of each step of the next epoch, after epochs with these losses."""
        peak = self.learning_rate or RATES[self.name]
        if self.name == "paper":
            return [max(peak * 0.5 ** _plateaus(losses), min(peak, LOWEST_RATE))] * steps
        done = [(len(losses) + (step + 0.5) / steps) / self.epochs for step in range(steps)]
        return [peak * _one_cycle(share) for share in done]


def _one_cycle(done: float) -> float:
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2


def _plateaus(losses: Sequence[float]) -> int:
    """How many times the loss has gone `PATIENCE` epochs without improving."""
    best, waited, count = math.inf, 0, 0
    for loss in losses:
        best, waited = (loss, 0) if loss < best - PLATEAU else (best, waited + 1)
        if waited == PATIENCE:
            waited, count = 0, count + 1
    return count
