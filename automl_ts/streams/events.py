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


def count_events(
    truth: Ints, predicted: Ints, starts: Ints, classes: int, bridged: int = 0
) -> list[Events]:
    """For each class. Runs end before each of `starts`.

    Args:
        truth: -1 where a row is unlabelled.
        bridged: an event goes on across up to this many unlabelled rows.
    """
    rows, is_right = np.flatnonzero(truth >= 0), truth == predicted
    is_apart = (np.diff(rows) > bridged + 1) | (np.diff(starts.searchsorted(rows, "right")) > 0)
    runs = run_starts(truth[rows], np.flatnonzero(is_apart) + 1)
    events, is_found = truth[rows[runs]], np.logical_or.reduceat(is_right[rows], runs)
    segments = run_starts(predicted, starts)
    is_invented = np.logical_or.reduceat(truth >= 0, segments)
    is_invented &= ~np.logical_or.reduceat(is_right, segments)
    kinds = events[is_found], events[~is_found], predicted[segments[is_invented]]
    counts = [np.bincount(codes, minlength=classes).tolist() for codes in kinds]
    return [Events(*each) for each in zip(*counts, strict=True)]
