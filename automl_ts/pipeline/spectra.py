"""Tells spectra from other series by their structure."""

import numpy as np

from automl_ts.data import Dataset
from automl_ts.pipeline.prepare import Preparer

LEAST_LIKENESS = 0.85
_SAMPLE_CASES, _SAMPLE_VALUES = 200, 2**20


def are_spectra(data: Dataset) -> bool:
    """Whether the cases are single curves of one length, and nearly of one shape.

    Each position then means the same in every case, which is what calibration methods rely on.
    """
    if len(data.channels) > 1 or np.ptp(data.lengths):
        return False
    count = np.clip(_SAMPLE_VALUES // data.length, 8, _SAMPLE_CASES)
    sample = data.take(np.arange(0, len(data), -(-len(data) // count)))
    shapes = Preparer(normalise="cases").fit(sample).transform(sample)[:, 0]
    typical = np.median(shapes, axis=0)
    correlations = shapes @ typical / data.length / (typical.std() or np.inf)
    return bool(np.median(correlations) >= LEAST_LIKENESS)
