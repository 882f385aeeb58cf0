"""The targets that solvers fit, and the solutions that they give.

A solver sees classes and numbers alike, as columns to predict. Class scores become probabilities
by a softmax with one scale, which `calibrate` fits on held-out scores.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from automl_ts.arrays import Array, Floats, Ints, Mask
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.portable import Expression, softmax
from automl_ts.plugin.splits import complete_splits

GAIN = 0.998  # A neighbouring setting must bring the Brier score down to this share.


@dataclass(frozen=True)
class Solution:
    """A linear model of features, or of kernel values.

    Attributes:
        coef: a row for each of those, and a column for each output.
        scale: what multiplies class scores in the softmax. It is 1 for a number.
        alpha: the penalty, if the solver chose one.
    """

    coef: Floats
    intercept: Floats
    scale: float = 1.0
    alpha: float = 0.0

    def scores(self, design: Floats | Expression) -> Any:
        return design @ self.coef + self.intercept


def calibrate(scores: Floats, y: Ints, default: float) -> tuple[float, float]:
    """Return the softmax scale with the least log loss, and the summed Brier score there.

    The targets allow for half a mistake, so that a few easy cases do not end in certainty. Where
    no scores differ, the scale is `default`.
    """
    gaps = (scores - scores.max(axis=1, keepdims=True, initial=-np.inf)).astype(np.float64)
    cases, classes = gaps.shape
    if not gaps.any():
        return default, cases * (1 - 1 / classes)
    doubt = 0.5 / (cases + 1)
    own = gaps[np.arange(cases), y].sum()
    target = (1 - doubt) * own + doubt * (gaps.sum() - own) / (classes - 1)
    # The loss is convex in the scale, so Newton's steps need only a floor and a brake.
    least = -0.01 / gaps.mean()
    scale = 100 * least
    for _ in range(30):
        weighted = softmax(scale * gaps) * gaps
        expected = weighted.sum(axis=1)
        curvature = np.vdot(weighted, gaps) - expected @ expected
        step = (target - expected.sum()) / max(curvature, 1e-100)
        previous, scale = scale, max(min(scale + step, 4 * scale), scale / 2, least)
        if abs(scale - previous) < 1e-3 * scale:
            break
    errors = softmax(scale * gaps)
    errors[np.arange(cases), y] -= 1
    return float(scale), float(np.vdot(errors, errors))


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
        untuned_scale: the scale for estimates of `columns`, if nothing can be held out.
    """

    y: Ints
    alphas: ClassVar[Floats] = np.logspace(-5, 2, 15)
    untuned_scale: ClassVar[float] = 8.0

    @property
    def classes(self) -> Ints:
        return self.y

    @cached_property
    def columns(self) -> Floats:
        """The class indicators, as (cases, classes)."""
        return np.asarray(self.y[:, None] == np.arange(self.y.max() + 1), dtype=np.float64)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.y[rows])

    def judge(self, scores: Floats, rows: Ints | Mask) -> tuple[float, float]:
        """Return the softmax scale and the summed loss of held-out scores for these rows."""
        return calibrate(scores, self.y[rows], self.untuned_scale)

    def choose(
        self, path: Floats, rows: Ints | Mask, likelihood: Likelihood | None = None
    ) -> tuple[int, float]:
        """Return the best setting in held-out (settings, rows, columns) scores, and its scale.

        Squared error is steady on few cases, but prefers more shrinkage than probabilities do. So
        it gives the start, and the choice then moves to neighbours while the Brier score falls.
        """
        y = self.y[rows]
        errors = np.einsum("sik,sik->s", path, path) - 2 * path[:, np.arange(len(y)), y].sum(axis=1)
        best = start = int(np.argmax(errors <= errors.min() + 1e-9 * len(y)))
        scale, brier = self.judge(path[best], rows)
        for onward in (range(start - 1, -1, -1), range(start + 1, len(path))):
            for index in onward:
                next_scale, next_brier = self.judge(path[index], rows)
                if next_brier >= GAIN * brier:
                    break
                best, scale, brier = index, next_scale, next_brier
        return best, scale


@dataclass(frozen=True)
class Numbers:
    """A number per case, with the methods of `Classes`. Its scale is always 1."""

    y: Floats
    # Spectra have so little noise that their faintest directions still carry signal.
    alphas: ClassVar[Floats] = np.logspace(-9, 2, 23)
    untuned_scale: ClassVar[float] = 1.0

    @property
    def classes(self) -> Ints:
        return np.zeros(len(self.y), dtype=int)

    @property
    def columns(self) -> Floats:
        return self.y[:, None]

    def take(self, rows: Ints) -> Self:
        return type(self)(self.y[rows])

    def judge(self, scores: Floats, rows: Ints | Mask) -> tuple[float, float]:
        return 1.0, float(np.sum((scores - self.columns[rows]) ** 2))

    def choose(
        self, path: Floats, rows: Ints | Mask, likelihood: Likelihood | None = None
    ) -> tuple[int, float]:
        """Choose the least squared error or, given a `likelihood`, the likeliest near it.

        The likelihood is the steadier guide, but takes replicates for independent cases. So it
        chooses only among the errors within one standard error of the least.
        """
        errors = np.sum((path - self.columns[rows]) ** 2, axis=(1, 2))
        if likelihood is None:
            return int(errors.argmin()), 1.0
        is_near = errors <= errors.min() * (1 + np.sqrt(2 / likelihood.groups))
        return int(np.where(is_near, likelihood.deviances, np.inf).argmin()), 1.0


Targets: TypeAlias = Classes | Numbers


def targets_for(y: Array, context: FitContext) -> Targets:
    return Numbers(y) if context.task == "regression" else Classes(y)


def inner_splits(
    targets: Targets, context: FitContext, count: int, seed: int
) -> list[tuple[Ints, Ints]]:
    """Return the context's splits that train on every class, until enough cases are held out."""
    return complete_splits(context.splits(targets.y, count, seed), targets.classes)
