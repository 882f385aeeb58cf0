"""The frequency decomposition network of Ouyang et al. (2021), in torch.

Halves are (cases, time, channels, 1) and candidates are (cases, time, channels, candidates). With
the candidates last, every operation runs along contiguous memory, and the branches of all kernel
sizes and channels share one convolution. Each channel has weights of its own.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, huber_loss, pad


class Split(nn.Module):
    """Even and odd samples. If adaptive, neighbours are first mixed by two learned rotations.

    One turns the pairs (0, 1), (2, 3), ... and the other (1, 2), (3, 4), ... Any angles give an
    orthogonal map; they start at zero, which is the fixed split.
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
        """The inverse, for each candidate: (cases, channels, candidates, time)."""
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
    """An updater or a predictor: convolution, ReLU, a scale and a shift, then tanh."""

    def __init__(self, channels: int, kernel_sizes: Sequence[int], copies: int) -> None:
        super().__init__()
        self.reach = max(kernel_sizes) // 2
        self.kernels = nn.ParameterList(
            _uniform(size, channels, copies, size) for size in kernel_sizes
        )
        self.bias = nn.Parameter(
            torch.cat([_uniform(size, channels, copies) for size in kernel_sizes], dim=1)
        )
        self.scale = nn.Parameter(_uniform(1, *self.bias.shape))
        self.shift = nn.Parameter(_uniform(1, *self.bias.shape))

    def forward(self, x: Tensor) -> Tensor:
        """A correction for each candidate, from one half or from that candidate's own values."""
        kernels = torch.cat([pad(k, [self.reach - k.shape[-1] // 2] * 2) for k in self.kernels], 1)
        image = x.flatten(2).unsqueeze(1).permute(0, 3, 1, 2)
        mode = "reflect" if x.shape[1] > self.reach else "replicate"
        image = pad(image, (self.reach, self.reach, 0, 0), mode)
        if x.shape[-1] == 1:
            windows = image.squeeze(2).unfold(2, kernels.shape[-1], 1)
            filtered = torch.einsum("bctk,cmk->btcm", windows, kernels) + self.bias
        else:
            weight = kernels.flatten(0, 1)[:, None, None]
            image = conv2d(image, weight, self.bias.flatten(), groups=len(weight))
            filtered = image.permute(0, 2, 3, 1).reshape(x.shape)
        return torch.addcmul(self.shift, filtered.relu(), self.scale).tanh_()


class Selector(nn.Module):
    """Squeeze and excitation: from each candidate's mean to its share of the output."""

    def __init__(self, channels: int, candidates: int, ratio: int, hard: bool) -> None:
        super().__init__()
        hidden = max(1, candidates // ratio)
        self.hard = hard
        self.squeeze = nn.Parameter(_uniform(candidates, channels, candidates, hidden))
        self.squeeze_bias = nn.Parameter(_uniform(candidates, channels, 1, hidden))
        self.excite = nn.Parameter(_uniform(hidden, channels, hidden, candidates))
        self.excite_bias = nn.Parameter(_uniform(hidden, channels, 1, candidates))

    def forward(self, means: Tensor) -> Tensor:
        """Both are (cases, channels, candidates)."""
        hidden = torch.baddbmm(self.squeeze_bias, means.transpose(0, 1), self.squeeze).relu()
        scores = torch.baddbmm(self.excite_bias, hidden, self.excite).transpose(0, 1)
        # Each sigmoid over the sum of them all, in a form that cannot divide by zero.
        shares = nn.functional.logsigmoid(scores).softmax(dim=-1)
        if not self.hard:
            return shares
        best = torch.zeros_like(shares).scatter_(-1, scores.argmax(dim=-1, keepdim=True), 1.0)
        return best + (shares - shares.detach())


class LiftingNetwork(nn.Module):
    """Series to series: the selected coarse half, then the selected detail half."""

    def __init__(
        self,
        shape: tuple[int, int],
        parts: tuple[Split, Filters, Filters, Selector],
        lambda1: float,
        lambda2: float,
    ) -> None:
        super().__init__()
        self.shape = shape
        self.split, self.updater, self.predictor, self.selector = parts
        self.lambda1, self.lambda2 = lambda1, lambda2

    def candidates(self, series: Tensor) -> tuple[Tensor, Tensor]:
        """Every candidate's coarse and detail coefficients."""
        even, odd = self.split(series)
        coarse = even + self.updater(odd)
        return coarse, odd - self.predictor(coarse)

    def invert(self, coarse: Tensor, detail: Tensor) -> Tensor:
        """The series as each candidate rebuilds it: (cases, channels, candidates, time)."""
        odd = detail + self.predictor(coarse)
        return self.split.merge(coarse - self.updater(odd), odd)[..., : self.shape[1]]

    def forward(self, series: Tensor) -> Tensor:
        # Small corrections to the signal itself would drown in bfloat16's rounding.
        with torch.autocast(series.device.type, enabled=False):
            coarse, detail = self.candidates(series)
            half = coarse.shape[1]
            coarse_means = coarse.sum(dim=1) / half
            shares = self.selector((coarse_means + detail.sum(dim=1) / half) / 2).unsqueeze(1)
            self._latest = detail, coarse_means - series.mean(dim=-1, keepdim=True)
            return torch.cat([(band * shares).sum(dim=-1) for band in (coarse, detail)], 1).mT

    def penalty(self) -> Tensor:
        """The detail loss and the mean loss of the latest batch, over all candidates."""
        detail, gap = self._latest
        huber = huber_loss(detail, detail.new_zeros(()).expand_as(detail))
        return self.lambda1 * huber + self.lambda2 * gap.square().mean()


def _uniform(fan_in: int, *shape: int) -> Tensor:
    """First weights, as torch's own layers draw them."""
    return torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5)
