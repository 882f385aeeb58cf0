"""The torch training loop that every network plugin shares. The engine never imports it."""

from automl_ts.nn.hardware import Hardware, Weights, infer, restored, seeded, weights_of
from automl_ts.nn.network import Network, NetworkClassifier, NetworkRegressor, Trainable
from automl_ts.nn.objectives import CROSS_ENTROPY, SQUARED_ERROR
from automl_ts.nn.training import Schedule, Stepper, train

__all__ = [
    "CROSS_ENTROPY",
    "SQUARED_ERROR",
    "Hardware",
    "Network",
    "NetworkClassifier",
    "NetworkRegressor",
    "Schedule",
    "Stepper",
    "Trainable",
    "Weights",
    "infer",
    "restored",
    "seeded",
    "train",
    "weights_of",
]
