"""Marks new cases that are unlike the training data. docs/methods/novelty.md has the method."""

from automl_ts.model.novelty.assessment import MOST_NOVELTY, OK, Assessment
from automl_ts.model.novelty.detector import Detector, assess, fit_detector
from automl_ts.model.novelty.fingerprints import case_hashes, fingerprints, share_seen

__all__ = [
    "MOST_NOVELTY",
    "OK",
    "Assessment",
    "Detector",
    "assess",
    "case_hashes",
    "fingerprints",
    "fit_detector",
    "share_seen",
]
