"""Puts the range rules and the learnt detector together."""

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data import Dataset, Schema
from automl_ts.model.novelty.assessment import Assessment
from automl_ts.model.novelty.detector import Detector
from automl_ts.model.novelty.profile import Invariance
from automl_ts.model.novelty.ranges import broken_rules

MOST_NOVELTY = 100.0
"""A case that breaks a range rule has this much."""

_BATCH_VALUES = 2**17


def assess(data: Dataset, schema: Schema, detector: Detector | None) -> Assessment:
    """For cases that conform to the schema. The reasons on offer do not depend on the cases."""
    faults = broken_rules(schema, data, sizes=not detector or detector.ignored == Invariance())
    reasons = [*faults, *(detector.reasons(schema.channels) if detector else ())]
    novelty, causes = np.zeros(len(data)), np.zeros(len(data), dtype=int)
    if detector:
        size = max(1, _BATCH_VALUES // (len(data.channels) * data.length))
        for rows in (slice(start, start + size) for start in range(0, len(data), size)):
            novelty[rows], causes[rows] = detector.novelty(data.take(rows))
    broken = np.array(list(faults.values()))
    is_broken = broken.any(axis=0)
    causes = np.where(is_broken, broken.argmax(axis=0), len(faults) + causes if detector else 0)
    evidence: Floats = np.zeros((len(data), len(reasons)))
    evidence[np.arange(len(data)), causes] = np.where(is_broken, np.inf, novelty)
    return Assessment(evidence.clip(max=MOST_NOVELTY), reasons, detector.usual if detector else 1.0)
