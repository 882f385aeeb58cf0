"""The torch training loop that every network plugin shares. The engine never imports it."""

from automl_ts.nn.hardware import Hardware, Weights, infer, restored, seeded, weights_of
from automl_ts.nn.network import Network, NetworkClassifier, NetworkRegressor, TrainingHistory
from automl_ts.nn.objectives import CROSS_ENTROPY, SQUARED_ERROR, encode, standardise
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
    "TrainingHistory",
    "Weights",
    "encode",
    "infer",
    "restored",
    "seeded",
    "standardise",
    "train",
    "weights_of",
]
