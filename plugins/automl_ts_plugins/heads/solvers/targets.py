"""What a head is fitted to. The solvers see classes and numbers alike, as columns to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.splits import complete_splits
from automl_ts_plugins.heads.solvers.calibration import calibrate, choose
from automl_ts_plugins.heads.solvers.svm import EPSILON, Machines, Tube, train, train_tube


@dataclass(frozen=True)
class Likelihood:
    """Each setting's −2 log likelihood on the training cases, which form this many `groups`."""

    deviances: Floats
    groups: int


@dataclass(frozen=True)
class Classes:
    """Labels that count from 0. Their scores need a scale, for the softmax.

    Attributes:
        alphas: the penalties worth trying, in units of the Gram matrix's mean diagonal.
    """

    y: Ints
    alphas: ClassVar[Floats] = np.logspace(-5, 2, 15)

    @property
    def classes(self) -> Ints:
        return self.y

    @cached_property
    def columns(self) -> Floats:
        """The class indicators, as (cases, classes)."""
        return np.asarray(self.y[:, None] == np.arange(self.y.max() + 1), dtype=np.float64)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.y[rows])

    def judge(self, scores: Floats, rows: Ints | Mask, default: float) -> tuple[float, float]:
        """Return the softmax scale and the summed loss of held-out scores for these rows."""
        return calibrate(scores, self.y[rows], default)

    def choose(
        self, path: Floats, rows: Ints | Mask, default: float, likelihood: Likelihood | None = None
    ) -> tuple[int, float]:
        """Return the best setting in held-out (settings, rows, columns) scores, and its scale."""
        return choose(path, self.y[rows], default)

    def machine(self, kernel: Floats, C: float, rows: Ints | None = None) -> Machines:
        """Train a support vector machine on `rows` of a kernel matrix."""
        return train(kernel, self.y, C, rows)


@dataclass(frozen=True)
class Numbers:
    """A number per case, with the methods of `Classes`. A prediction keeps the default scale."""

    y: Floats
    # Spectra have so little noise that their faintest directions still carry signal.
    alphas: ClassVar[Floats] = np.logspace(-9, 2, 23)

    @property
    def classes(self) -> Ints:
        return np.zeros(len(self.y), dtype=int)

    @property
    def columns(self) -> Floats:
        return self.y[:, None]

    def take(self, rows: Ints) -> Self:
        return type(self)(self.y[rows])

    def judge(self, scores: Floats, rows: Ints | Mask, default: float) -> tuple[float, float]:
        return default, float(np.sum((scores - self.columns[rows]) ** 2))

    def choose(
        self, path: Floats, rows: Ints | Mask, default: float, likelihood: Likelihood | None = None
    ) -> tuple[int, float]:
        """Choose the least squared error or, given a `likelihood`, the likeliest near it.

        The likelihood is the steadier guide, but takes replicates for independent cases. So it
        chooses only among the errors within one standard error of the least.
        """
        errors = np.sum((path - self.columns[rows]) ** 2, axis=(1, 2))
        if likelihood is None:
            return int(errors.argmin()), default
        is_near = errors <= errors.min() * (1 + np.sqrt(2 / likelihood.groups))
        return int(np.where(is_near, likelihood.deviances, np.inf).argmin()), default

    def machine(self, kernel: Floats, C: float, rows: Ints | None = None) -> Tube:
        return train_tube(kernel, self.y, C, EPSILON, rows)


Targets: TypeAlias = Classes | Numbers


def targets_for(y: Array, context: FitContext) -> Targets:
    return Numbers(y) if context.task == "regression" else Classes(y)


def inner_splits(
    targets: Targets, context: FitContext, count: int, seed: int
) -> list[tuple[Ints, Ints]]:
    """Return the context's splits that train on every class, until enough cases are held out."""
    return complete_splits(context.splits(targets.y, count, seed), targets.classes)
