"""Three convolutional networks for series, each as a classifier and as a regressor.

FCN and ResNet follow Wang, Yan and Oates (2017), and Inception follows Ismail Fawaz et al. (2020).
Their layers work on (cases, channels, 1, time), stored with the channels last. The fast
convolution kernels need that layout, and torch offers it only for 2-D layers.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from automl_ts.nn import Network, NetworkClassifier, NetworkRegressor
from automl_ts.plugin.parameters import Positive


class Convolutional(Network):
    """Base class for networks whose numbers of filters can be scaled.

    Args:
        width: multiplies the published number of filters in every layer.
        epochs, schedule, batch_size, learning_rate, random_state, n_jobs: as for `Network`.
    """

    def __init__(
        self,
        width: Positive = 1.0,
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
        """Return the number of filters for a layer that was published with this many."""
        return max(1, round(published * self.width))


class Convolution(nn.Conv2d):
    """A convolution along time that keeps the length. An even size looks further to the right."""

    def __init__(self, inputs: int, outputs: int, size: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, (1, size), padding=(0, (size - 1) // 2), bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size[1] % 2 == 0:
            x = pad(x, (0, 1))
        return conv2d(x, self.weight, self.bias, padding=self.padding)


def normalised_convolution(
    inputs: int, outputs: int, size: int, bias: bool = True
) -> nn.Sequential:
    """Return a convolution followed by BatchNorm."""
    return nn.Sequential(Convolution(inputs, outputs, size, bias), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    """A residual block: the ReLU of the sum of a main path and a shortcut."""

    def __init__(self, main: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.main = main
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.main(x) + self.shortcut(x))


class Pooled(nn.Module):
    """Convolutional layers, followed by the mean over time and a linear layer.

    The mean and the linear layer stay in float32, which keeps small differences between cases.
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


class FCN(Convolutional):
    """The fully convolutional network: three blocks of convolution, BatchNorm and ReLU."""

    def build_module(self, channels: int, length: int, classes: int) -> nn.Module:
        layers: list[nn.Module] = []
        for published, size in (128, 8), (256, 5), (128, 3):
            filters = self.filters(published)
            layers += [normalised_convolution(channels, filters, size), nn.ReLU(inplace=True)]
            channels = filters
        return Pooled(layers, channels, classes)


class FCNClassifier(FCN, NetworkClassifier):
    """FCN as a classifier. It takes the arguments of `Convolutional`."""


class FCNRegressor(FCN, NetworkRegressor):
    """FCN as a regressor. It takes the arguments of `Convolutional`."""


class ResNet(Convolutional):
    """The residual network: three residual blocks of three convolutions each."""

    def build_module(self, channels: int, length: int, classes: int) -> nn.Module:
        blocks: list[nn.Module] = []
        for filters in map(self.filters, (64, 128, 128)):
            main = nn.Sequential(
                nn.Identity() if blocks else nn.BatchNorm2d(channels),
                normalised_convolution(channels, filters, 8),
                nn.ReLU(inplace=True),
                normalised_convolution(filters, filters, 5),
                nn.ReLU(inplace=True),
                normalised_convolution(filters, filters, 3),
            )
            blocks.append(Residual(main, shortcut=normalised_convolution(channels, filters, 1)))
            channels = filters
        return Pooled(blocks, channels, classes)


class ResNetClassifier(ResNet, NetworkClassifier):
    """The residual network as a classifier. It takes the arguments of `Convolutional`."""


class ResNetRegressor(ResNet, NetworkRegressor):
    """The residual network as a regressor. It takes the arguments of `Convolutional`."""


class Inception(Convolutional):
    """One InceptionTime network: six Inception modules, with a shortcut around each three."""

    def build_module(self, channels: int, length: int, classes: int) -> nn.Module:
        filters = self.filters(32)
        joined = 4 * filters
        groups: list[nn.Module] = []
        for inputs in channels, joined:
            main = nn.Sequential(*(InceptionModule(n, filters) for n in (inputs, joined, joined)))
            groups.append(
                Residual(main, shortcut=normalised_convolution(inputs, joined, 1, bias=False))
            )
        return Pooled(groups, joined, classes)

    def paper_batch_size(self, cases: int) -> int:
        return 64


class InceptionClassifier(Inception, NetworkClassifier):
    """One InceptionTime network as a classifier. It takes the arguments of `Convolutional`."""


class InceptionRegressor(Inception, NetworkRegressor):
    """One InceptionTime network as a regressor. It takes the arguments of `Convolutional`."""


class InceptionModule(nn.Module):
    """Three long convolutions behind a bottleneck, joined with a max-pooled branch."""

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
