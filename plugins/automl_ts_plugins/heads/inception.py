"""One network of InceptionTime (Ismail Fawaz et al. 2020)."""

import torch
from torch import Tensor, nn

from automl_ts.nn import NetworkClassifier, NetworkRegressor
from automl_ts_plugins.heads.convolutional import (
    Convolution,
    Convolutional,
    Pooled,
    Residual,
    normalised,
)


class Inception(Convolutional):
    """Six Inception modules, with a shortcut around each three."""

    def build_module(self, channels: int, length: int, classes: int) -> nn.Module:
        filters = self.filters(32)
        joined = 4 * filters
        groups: list[nn.Module] = []
        for inputs in channels, joined:
            main = nn.Sequential(*(_Module(n, filters) for n in (inputs, joined, joined)))
            groups.append(Residual(main, shortcut=normalised(inputs, joined, 1, bias=False)))
        return Pooled(groups, joined, classes)

    def paper_batch_size(self, cases: int) -> int:
        return 64


class InceptionClassifier(Inception, NetworkClassifier):
    pass


class InceptionRegressor(Inception, NetworkRegressor):
    pass


class _Module(nn.Module):
    """Three long convolutions behind a bottleneck, beside a pooled branch."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        narrow = filters if inputs > 1 else 1
        self.bottleneck = (
            Convolution(inputs, narrow, 1, bias=False) if inputs > 1 else nn.Identity()
        )
        self.scales = nn.ModuleList(
            Convolution(narrow, filters, size, bias=False) for size in (40, 20, 10)
        )
        self.pooled = nn.Sequential(
            nn.MaxPool2d((1, 3), stride=1, padding=(0, 1)),
            Convolution(inputs, filters, 1, bias=False),
        )
        self.norm = nn.BatchNorm2d(4 * filters)

    def forward(self, x: Tensor) -> Tensor:
        narrow = self.bottleneck(x)
        branches = [*(scale(narrow) for scale in self.scales), self.pooled(x)]
        return torch.relu_(self.norm(torch.cat(branches, dim=1)))
