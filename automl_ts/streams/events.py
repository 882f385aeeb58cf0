"""Counts events: the runs of one class, as labelled and as predicted."""

from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.streams.timeline import run_starts


@dataclass(frozen=True)
class Events:
    """How the events of one class fared.

    Attributes:
        found: labelled runs of which some row was predicted rightly.
        missed: labelled runs of which none was.
        invented: predicted segments that hold labelled rows, none of them of this class.
    """

    found: int
    missed: int
    invented: int


def count_events(truth: Ints, predicted: Ints, starts: Ints, classes: int) -> list[Events]:
    """For each class. `truth` is -1 where a row is unlabelled, and runs end before `starts`."""
    runs, segments = run_starts(truth, starts), run_starts(predicted, starts)
    is_found = np.logical_or.reduceat(truth == predicted, runs)
    is_missed = ~is_found & (truth[runs] >= 0)
    is_invented = np.logical_or.reduceat(truth >= 0, segments)
    is_invented &= ~np.logical_or.reduceat(truth == predicted, segments)
    kinds = truth[runs[is_found]], truth[runs[is_missed]], predicted[segments[is_invented]]
    counts = [np.bincount(codes, minlength=classes).tolist() for codes in kinds]
    return [Events(*each) for each in zip(*counts, strict=True)]
