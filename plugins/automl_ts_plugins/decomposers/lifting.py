"""A wavelet learned by lifting: the frequency decomposition network of Ouyang et al. (2021).

The paper is "Adaptive Multi-Scale Wavelet Neural Network for Time Series Classification".

In the layers, halves are (cases, time, channels, 1) and candidates are (cases, time, channels,
candidates). With the candidates last, every operation runs along contiguous memory, and the
branches of all kernel sizes and channels share one convolution. Each channel has its own weights.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, huber_loss, logsigmoid, pad

from automl_ts.arrays import Array, Floats
from automl_ts.nn import CROSS_ENTROPY, SQUARED_ERROR, Trainable, infer, restored, weights_of
from automl_ts.plugin.bases import SeriesTransformer
from automl_ts.plugin.context import FitContext
from automl_ts.plugin.parameters import Constraint, Count, NonNegative, check_parameters, one_of
from automl_ts.plugin.portable import Expression, through_torch
from automl_ts.plugin.protocols import Origin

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

    def build_module(self, channels: int, length: int) -> "LiftingNetwork":
        """Return the untrained layers for series of this shape."""
        check_parameters(self)
        return LiftingNetwork(self, channels, length)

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


class Split(nn.Module):
    """Splits series into even and odd samples, optionally after mixing neighbours.

    The adaptive split learns two rotations, one of the pairs (0, 1), (2, 3), ... and one of the
    pairs (1, 2), (3, 4), ... The map is orthogonal at any angles. They start at zero, which is the
    fixed split.
    """

    def __init__(self, channels: int, adaptive: bool) -> None:
        super().__init__()
        self.angles = nn.Parameter(torch.zeros(2, channels, 1)) if adaptive else None

    def forward(self, series: Tensor) -> tuple[Tensor, Tensor]:
        if series.shape[-1] % 2:
            series = torch.cat([series, series[..., -1:]], dim=-1)
        samples = series.mT.unsqueeze(-1)
        even, odd = samples[:, 0::2], samples[:, 1::2]
        if self.angles is None:
            return even, odd
        return _rotate_across(*_rotate(even, odd, self.angles[0]), self.angles[1])

    def merge(self, even: Tensor, odd: Tensor) -> Tensor:
        """Undo the split for each candidate, giving (cases, channels, candidates, time)."""
        if self.angles is not None:
            even, odd = _rotate(*_rotate_across(even, odd, -self.angles[1]), -self.angles[0])
        return torch.stack([even, odd], dim=2).flatten(1, 2).movedim(1, -1)


def _rotate(first: Tensor, second: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = angle.cos(), angle.sin()
    return cos * first + sin * second, cos * second - sin * first


def _rotate_across(even: Tensor, odd: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate each odd sample with the next even one. The two ends have no partner."""
    inner_odd, inner_even = _rotate(odd[:, :-1], even[:, 1:], angle)
    return torch.cat([even[:, :1], inner_even], dim=1), torch.cat([inner_odd, odd[:, -1:]], dim=1)


class Filters(nn.Module):
    """The updater or the predictor: a convolution, ReLU, a scale and a shift, and then tanh.

    Attributes:
        weights: the taps of every kernel, in one vector.
        affine: the bias, the scale and the shift of each candidate of each channel.
    """

    def __init__(self, channels: int, kernel_sizes: Sequence[int], copies: int) -> None:
        super().__init__()
        sizes = torch.tensor(kernel_sizes).repeat_interleave(copies).repeat(channels)
        reach = max(kernel_sizes) // 2
        used = torch.arange(-reach, reach + 1).abs().unsqueeze(1) <= sizes // 2
        places = (used.flatten().cumsum(0) - 1).clamp(min=0).view_as(used)
        self.used = nn.Buffer(used.float(), persistent=False)
        self.places = nn.Buffer(places, persistent=False)
        self.doubling = nn.Buffer(torch.tensor([[1.0], [2.0], [2.0]]), persistent=False)
        self.weights = nn.Parameter((_uniform(1, *used.shape) / sizes.sqrt())[used])
        affine = _uniform(1, 3, len(sizes))
        affine[0] /= sizes.sqrt()
        self.affine = nn.Parameter(affine)

    def taps(self) -> Tensor:
        """Return the kernels as columns, with the shorter ones centred between zeros."""
        return self.weights[self.places] * self.used

    def forward(self, base: Tensor, sign: int, x: Tensor) -> Tensor:
        """Return `base + sign * filters(x)`, where x is a half or a value for each candidate."""
        shape = (*x.shape[:3], self.affine.shape[1] // x.shape[2])
        # tanh(v) = 2 sigmoid(2v) - 1, which a CPU computes several times faster.
        inputs = x.expand(shape).flatten(2), self.taps(), self.affine * self.doubling
        if x.device.type == "cpu" and torch.is_grad_enabled():
            # Imported here, so that predicting needs neither numba nor its compiling.
            from automl_ts_plugins.decomposers.lifting_kernels import FusedFilter

            doubled = FusedFilter.apply(*inputs)  # type: ignore[no-untyped-call]
        else:
            doubled = portable_filter(*inputs)
        return torch.add(base - sign, doubled.sigmoid_().view(shape), alpha=2 * sign)


def portable_filter(x: Tensor, taps: Tensor, affine: Tensor) -> Tensor:
    """Compute what `FusedFilter` does, with torch's own operations and so on any device."""
    bias, scale, shift = affine
    image = x.contiguous().unsqueeze(1).permute(0, 3, 1, 2)
    reach = len(taps) // 2
    while reach:  # One reflection cannot be longer than the series.
        part = max(1, min(reach, x.shape[1] - 1))
        image = pad(image, (part, part, 0, 0), "reflect" if x.shape[1] > 1 else "replicate")
        reach -= part
    hidden = conv2d(image, taps.T[:, None, None], bias, groups=len(bias)).squeeze(2).mT
    return torch.addcmul(shift, hidden.relu(), scale)


class Selector(nn.Module):
    """A squeeze-and-excitation block, which gives each candidate its share of the output."""

    def __init__(self, channels: int, candidates: int, ratio: int, hard: bool) -> None:
        super().__init__()
        hidden = max(1, candidates // ratio)
        self.hard = hard
        self.squeeze = nn.Parameter(_uniform(candidates, channels, candidates, hidden))
        self.squeeze_bias = nn.Parameter(_uniform(candidates, channels, 1, hidden))
        self.excite = nn.Parameter(_uniform(hidden, channels, hidden, candidates))
        self.excite_bias = nn.Parameter(_uniform(hidden, channels, 1, candidates))

    def forward(self, means: Tensor) -> Tensor:
        """Turn the candidates' means into their shares. Both are (cases, channels, candidates)."""
        hidden = torch.baddbmm(self.squeeze_bias, means.transpose(0, 1), self.squeeze).relu()
        scores = torch.baddbmm(self.excite_bias, hidden, self.excite).transpose(0, 1)
        # Each sigmoid over the sum of them all, in a form that cannot divide by zero.
        shares = logsigmoid(scores).softmax(dim=-1)
        if not self.hard:
            return shares
        best = torch.zeros_like(shares).scatter_(-1, scores.argmax(dim=-1, keepdim=True), 1.0)
        return best + (shares - shares.detach())


class LiftingNetwork(nn.Module):
    """The whole lifting block. Its output is the coarse half followed by the detail half."""

    def __init__(self, settings: Lifting, channels: int, length: int) -> None:
        super().__init__()
        self.shape = channels, length
        self.lambda1, self.lambda2 = settings.lambda1, settings.lambda2
        self.split = Split(channels, adaptive=settings.split == "adaptive")
        self.updater = Filters(channels, settings.kernel_sizes, settings.channels)
        self.predictor = Filters(channels, settings.kernel_sizes, settings.channels)
        candidates = len(settings.kernel_sizes) * settings.channels
        self.selector = Selector(channels, candidates, settings.ratio, settings.selection == "hard")

    def candidates(self, series: Tensor) -> tuple[Tensor, Tensor]:
        """Return the coarse and the detail coefficients of every candidate."""
        even, odd = self.split(series)
        coarse = self.updater(even, +1, odd)
        return coarse, self.predictor(odd, -1, coarse)

    def invert(self, coarse: Tensor, detail: Tensor) -> Tensor:
        """Rebuild the series from each candidate, giving (cases, channels, candidates, time)."""
        odd = self.predictor(detail, +1, coarse)
        return self.split.merge(self.updater(coarse, -1, odd), odd)[..., : self.shape[1]]

    def forward(self, series: Tensor) -> Tensor:
        # Small corrections to the signal itself would drown in bfloat16's rounding.
        with torch.autocast(series.device.type, enabled=False):
            coarse, detail = self.candidates(series)
            if not torch.compiler.is_exporting():  # An exported module may keep no tensors.
                self._latest = series, coarse, detail
            means = (coarse.sum(dim=1) + detail.sum(dim=1)) / (2 * coarse.shape[1])
            shares = self.selector(means).unsqueeze(1)
            return torch.cat([(band * shares).sum(dim=-1) for band in (coarse, detail)], 1).mT

    def penalty(self) -> dict[str, Tensor]:
        """Return the weighted detail loss and mean loss of the latest batch's candidates."""
        series, coarse, detail = self._latest
        detail_loss = self.lambda1 * huber_loss(detail, torch.zeros_like(detail))
        mean_loss = series.new_zeros(())
        if self.lambda2:  # The paper's value is 0, which saves a backward pass through the mean.
            gap = coarse.mean(dim=1) - series.mean(dim=-1, keepdim=True)
            mean_loss = self.lambda2 * gap.square().mean()
        return {"detail_loss": detail_loss, "mean_loss": mean_loss}


def _uniform(fan_in: int, *shape: int) -> Tensor:
    """Draw initial weights as torch's own layers do."""
    return torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5)
