"""A wavelet learned by lifting.

Ouyang et al. (2021), "Adaptive Multi-Scale Wavelet Neural Network for Time Series Classification".
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import nn

from automl_ts.arrays import Array, Floats
from automl_ts.nn import (
    CROSS_ENTROPY,
    SQUARED_ERROR,
    Schedule,
    TrainingHistory,
    encode,
    infer,
    restored,
    standardise,
    train,
    weights_of,
)
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import check_choice, check_count
from automl_ts.plugin.portable import Expression, through_torch
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.decomposers.lifting_layers import Filters, LiftingNetwork, Selector, Split

STEP_VALUES = 2**21  # With more values in a pass, each step would have to allocate fresh memory.


class Lifting(TrainingHistory, SeriesTransformer):
    """Learns a wavelet from the targets, and gives each channel's coarse half and detail half.

    Before a network, it is trained with that network and on the network's schedule. Otherwise
    `fit` trains it under a linear layer, which is then discarded. The series should be of about
    unit size, as they are in a recipe.

    Args:
        lambda1: the weight of the detail loss, the Huber loss of the detail coefficients.
        lambda2: the weight of the mean loss, the squared gap between the means of the coarse half
            and of the series.
        ratio: the selector's hidden layer is this many times smaller than its input.
        kernel_sizes: odd numbers, one for each branch of the updater and the predictor.
        channels: the number of candidate decompositions in each branch.
        split: "fixed" takes even and odd samples. "adaptive" learns to mix neighbours first.
        selection: "soft" gives the candidates' weighted mean, and "hard" the best one alone.
        epochs, schedule, batch_size, learning_rate, random_state, n_jobs: as for a network. The
            first five apply only to `fit`.

    Attributes:
        history_: after `fit`, a table of each epoch's loss and its parts. After joint training,
            the network has that table.

    >>> X = [[0, 1, 0, 1, 0, 1], [0, 0, 0, 1, 1, 1]]
    >>> bands = Lifting(epochs=2).fit(X, ["fast", "slow"]).bands(X)
    >>> {name: band.shape for name, band in bands.items()}
    {'coarse': (2, 1, 3), 'detail': (2, 1, 3)}
    """

    def __init__(
        self,
        lambda1: float = 0.01,
        lambda2: float = 0.0,
        ratio: int = 8,
        kernel_sizes: Sequence[int] = (5, 3, 1),
        channels: int = 32,
        split: str = "fixed",
        selection: str = "soft",
        epochs: int = 50,
        schedule: str = "one_cycle",
        batch_size: int | None = None,
        learning_rate: float | None = None,
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.ratio = ratio
        self.kernel_sizes = kernel_sizes
        self.channels = channels
        self.split = split
        self.selection = selection
        self.epochs = epochs
        self.schedule = schedule
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def build_module(self, channels: int, length: int) -> LiftingNetwork:
        """Return the untrained layers for series of this shape."""
        self._check_params()
        candidates = len(self.kernel_sizes) * self.channels
        parts = (
            Split(channels, adaptive=self.split == "adaptive"),
            Filters(channels, self.kernel_sizes, self.channels),
            Filters(channels, self.kernel_sizes, self.channels),
            Selector(channels, candidates, self.ratio, hard=self.selection == "hard"),
        )
        return LiftingNetwork((channels, length), parts, self.lambda1, self.lambda2)

    def adopt_module(self, module: Any) -> None:
        """Become fitted, with the weights of a trained module."""
        self.shape_, self.weights_ = module.shape, weights_of(module)

    def fitted_module(self) -> nn.Module:
        """Return the trained `LiftingNetwork`, whose `candidates` and `invert` can be inspected."""
        return restored(lambda: self.build_module(*self.shape_), self.weights_)

    def learn(self, X: Floats, y: Array | None, context: FitContext) -> None:
        self._check_params()
        if context.task == "regression":
            objective, outputs, targets = SQUARED_ERROR, 1, standardise(y, X)[2]
        else:
            classes, targets = encode(y, X)
            objective, outputs = CROSS_ENTROPY, len(classes)
        _, channels, length = X.shape

        def build() -> nn.Sequential:
            head = nn.Linear(channels * (length + length % 2), outputs)
            return nn.Sequential(self.build_module(channels, length), nn.Flatten(), head)

        schedule = Schedule(self.schedule, self.epochs, self.batch_size, self.learning_rate)
        context = replace(context, threads=max(context.threads, self.n_jobs))
        chunk = max(1, STEP_VALUES // (X[0].size * len(self.kernel_sizes) * self.channels))
        (lifting, *_), self.losses_ = train(
            build,
            X,
            targets,
            schedule,
            context,
            self.random_state,
            objective=objective,
            chunk=chunk,
        )
        self.adopt_module(lifting)

    def apply(self, X: Floats) -> Floats:
        return infer(self.fitted_module(), X, self.n_jobs)

    def portable(self, x: Expression) -> Expression:
        return through_torch(x, self.fitted_module())

    def origins(self) -> list[Origin]:
        length = self.shape_[1]
        return [
            Origin(start, min(start + 2, length), band)
            for band in ("coarse", "detail")
            for start in range(0, length, 2)
        ]

    def _check_params(self) -> None:
        check_count("ratio", self.ratio)
        check_count("channels", self.channels)
        sizes = self.kernel_sizes
        if not (isinstance(sizes, Sequence) and sizes and all(map(_is_odd_count, sizes))):
            raise ValueError(f"kernel_sizes must be odd numbers, as in (5, 3, 1), not {sizes!r}.")
        for name, weight in ("lambda1", self.lambda1), ("lambda2", self.lambda2):
            if not 0 <= weight < math.inf:
                raise ValueError(f"{name} must be 0 or more, not {weight!r}.")
        check_choice("split", self.split, ("fixed", "adaptive"))
        check_choice("selection", self.selection, ("soft", "hard"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _is_odd_count(size: object) -> bool:
    return isinstance(size, int) and size > 0 and size % 2 == 1
