"""Marks new cases that are unlike the training data. docs/methods/novelty.md has the method."""

from automl_ts.model.novelty.assessment import MOST_NOVELTY, OK, Assessment, assess
from automl_ts.model.novelty.detector import Detector, fit_detector
from automl_ts.model.novelty.fingerprints import fingerprints, share_seen
from automl_ts.model.novelty.profiles import in_channels

__all__ = [
    "MOST_NOVELTY",
    "OK",
    "Assessment",
    "Detector",
    "assess",
    "fingerprints",
    "fit_detector",
    "in_channels",
    "share_seen",
]
