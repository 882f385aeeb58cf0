"""The fully convolutional network of Wang, Yan and Oates (2017)."""

from torch import nn

from automl_ts.nn import NetworkClassifier, NetworkRegressor
from automl_ts_plugins.heads.convolutional import Convolutional, Pooled, normalised


class FCN(Convolutional):
    """Three blocks of convolution, BatchNorm and ReLU."""

    def build_module(self, channels: int, length: int, classes: int) -> nn.Module:
        layers: list[nn.Module] = []
        for published, size in (128, 8), (256, 5), (128, 3):
            filters = self.filters(published)
            layers += [normalised(channels, filters, size), nn.ReLU(inplace=True)]
            channels = filters
        return Pooled(layers, channels, classes)


class FCNClassifier(FCN, NetworkClassifier):
    pass


class FCNRegressor(FCN, NetworkRegressor):
    pass
