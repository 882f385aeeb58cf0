"""One torch training loop for every network plugin. The engine itself never imports this."""

from automl_ts.nn.hardware import Hardware, seeded
from automl_ts.nn.inference import Weights, infer, restored, weights_of
from automl_ts.nn.network import Network, NetworkClassifier, NetworkRegressor
from automl_ts.nn.objectives import CROSS_ENTROPY, SQUARED_ERROR, encode, standardise
from automl_ts.nn.schedule import Schedule
from automl_ts.nn.stepper import Stepper
from automl_ts.nn.training import train

__all__ = [
    "CROSS_ENTROPY",
    "SQUARED_ERROR",
    "Hardware",
    "Network",
    "NetworkClassifier",
    "NetworkRegressor",
    "Schedule",
    "Stepper",
    "Weights",
    "encode",
    "infer",
    "restored",
    "seeded",
    "standardise",
    "train",
    "weights_of",
]
