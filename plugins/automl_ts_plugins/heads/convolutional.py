"""What FCN, ResNet and Inception share.

Their layers work on (cases, channels, 1, time), stored with the channels last. That is the layout
of the fast convolution kernels, and torch offers it for 2-D layers only.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from automl_ts.nn import Network
from automl_ts.plugin.parameters import check_positive


class Convolutional(Network):
    """A network whose filter counts are the published ones times `width`."""

    def __init__(
        self,
        width: float = 1.0,
        epochs: int = 100,
        schedule: str = "one_cycle",
        batch_size: int | None = None,
        learning_rate: float | None = None,
        random_state: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        super().__init__(epochs, schedule, batch_size, learning_rate, random_state, n_jobs)
        self.width = width

    def filters(self, published: int) -> int:
        check_positive("width", self.width)
        return max(1, round(published * self.width))


class Convolution(nn.Conv2d):
    """A convolution along time that keeps the length. An even size looks further to the right."""

    def __init__(self, inputs: int, outputs: int, size: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, (1, size), padding=(0, (size - 1) // 2), bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size[1] % 2 == 0:
            x = pad(x, (0, 1))
        return conv2d(x, self.weight, self.bias, padding=self.padding)


def normalised(inputs: int, outputs: int, size: int, bias: bool = True) -> nn.Sequential:
    """A convolution, then BatchNorm."""
    return nn.Sequential(Convolution(inputs, outputs, size, bias), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    """ReLU of the sum of two paths."""

    def __init__(self, main: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.main = main
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.main(x) + self.shortcut(x))


class Pooled(nn.Module):
    """Layers that end in `features` channels, then their mean over time and a linear layer.

    Those two stay in float32, which keeps small differences between cases.
    """

    def __init__(self, layers: list[nn.Module], features: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.head = nn.Linear(features, classes)
        for weight in self.layers.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.to(memory_format=torch.channels_last)

    def forward(self, series: Tensor) -> Tensor:
        maps = self.layers(series.unsqueeze(2).to(memory_format=torch.channels_last))
        means = maps.squeeze(2).mT.sum(dim=1, dtype=torch.float32) / series.shape[-1]
        with torch.autocast(series.device.type, enabled=False):
            logits: Tensor = self.head(means)
        return logits
