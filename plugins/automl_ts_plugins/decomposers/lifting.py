"""A wavelet learned by lifting.

Ouyang et al. (2021), "Adaptive Multi-Scale Wavelet Neural Network for Time Series Classification".
"""

from collections.abc import Sequence
from typing import Annotated, Any

from torch import nn

from automl_ts.arrays import Array, Floats
from automl_ts.nn import CROSS_ENTROPY, SQUARED_ERROR, Trainable, infer, restored, weights_of
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Constraint, Count, NonNegative, check_parameters, one_of
from automl_ts.plugin.portable import Expression, through_torch
from automl_ts.plugin.protocols import Origin
from automl_ts_plugins.decomposers.lifting_layers import Filters, LiftingNetwork, Selector, Split

STEP_VALUES = 2**21  # With more values in a pass, each step would have to allocate fresh memory.
ODD_SIZES = Constraint(
    "odd numbers, as in (5, 3, 1)",
    lambda sizes: isinstance(sizes, Sequence) and sizes and all(map(_is_odd_count, sizes)),
)


def _is_odd_count(size: object) -> bool:
    return isinstance(size, int) and size > 0 and size % 2 == 1


class Lifting(Trainable, SeriesTransformer):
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
        lambda1: NonNegative = 0.01,
        lambda2: NonNegative = 0.0,
        ratio: Count = 8,
        kernel_sizes: Annotated[Sequence[int], ODD_SIZES] = (5, 3, 1),
        channels: Count = 32,
        split: Annotated[str, one_of(["fixed", "adaptive"])] = "fixed",
        selection: Annotated[str, one_of(["soft", "hard"])] = "soft",
        epochs: int = 50,
        schedule: str = "one_cycle",
        batch_size: int | None = None,
        learning_rate: float | None = None,
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        super().__init__(epochs, schedule, batch_size, learning_rate, random_state, n_jobs)
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.ratio = ratio
        self.kernel_sizes = kernel_sizes
        self.channels = channels
        self.split = split
        self.selection = selection

    def build_module(self, channels: int, length: int) -> LiftingNetwork:
        """Return the untrained layers for series of this shape."""
        check_parameters(self)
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
        objective = SQUARED_ERROR if context.task == "regression" else CROSS_ENTROPY
        targets, _ = objective.encode(y)
        outputs = 1 if context.task == "regression" else int(targets.max()) + 1
        _, channels, length = X.shape

        def build() -> nn.Sequential:
            head = nn.Linear(channels * (length + length % 2), outputs)
            return nn.Sequential(self.build_module(channels, length), nn.Flatten(), head)

        chunk = max(1, STEP_VALUES // (X[0].size * len(self.kernel_sizes) * self.channels))
        lifting, *_ = self.train_module(
            build, X, targets, self.batch_size, context, objective=objective, chunk=chunk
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
