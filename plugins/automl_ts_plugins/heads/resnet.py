"""The residual network of Wang, Yan and Oates (2017)."""

from torch import nn

from automl_ts.nn import NetworkClassifier, NetworkRegressor
from automl_ts_plugins.heads.convolutional import (
    Convolutional,
    Pooled,
    Residual,
    normalised,
)


class ResNet(Convolutional):
    """Three residual blocks of three convolutions each."""

    def build_module(self, channels: int, length: int, classes: int) -> nn.Module:
        blocks: list[nn.Module] = []
        for filters in map(self.filters, (64, 128, 128)):
            main = nn.Sequential(
                nn.Identity() if blocks else nn.BatchNorm2d(channels),
                normalised(channels, filters, 8),
                nn.ReLU(inplace=True),
                normalised(filters, filters, 5),
                nn.ReLU(inplace=True),
                normalised(filters, filters, 3),
            )
            blocks.append(Residual(main, shortcut=normalised(channels, filters, 1)))
            channels = filters
        return Pooled(blocks, channels, classes)


class ResNetClassifier(ResNet, NetworkClassifier):
    pass


class ResNetRegressor(ResNet, NetworkRegressor):
    pass
