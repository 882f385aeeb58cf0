"""One torch training loop for every network plugin. The engine itself never imports this."""

from automl_ts.nn.classifier import NetworkClassifier, encode
from automl_ts.nn.hardware import Hardware, seeded
from automl_ts.nn.inference import Weights, infer, restored, weights_of
from automl_ts.nn.schedule import Schedule
from automl_ts.nn.training import Stepper, train

__all__ = [
    "Hardware",
    "NetworkClassifier",
    "Schedule",
    "Stepper",
    "Weights",
    "encode",
    "infer",
    "restored",
    "seeded",
    "train",
    "weights_of",
]
