"""Finds a class that falls into tight clusters, too large for the search for twins to see."""

import numpy as np

from automl_ts.arrays import Floats, Ints

LEAST_GAP = 2.5
"""How many times wider the space between the clusters must be than the clusters are."""
LEAST_SIZE = 8
"""On average. A few cases fall into such clusters by chance."""
_MOST_CLUSTERS, _SAMPLE = 128, 2048


def clusters(view: Floats) -> Ints:
    """A number per case of one class: its cluster, or 0 for all if there are none.

    Each next centre is the case farthest from the centres so far (Gonzalez, 1985). That distance
    drops sharply once every cluster has one.
    """
    view = view - view.mean(axis=0)
    sample = view[np.random.default_rng(0).permutation(len(view))[:_SAMPLE]]
    floor = 1e-4 * np.linalg.norm(sample.std(axis=0))
    centres, radii, distances = [0], [], np.full(len(sample), np.inf)
    for _ in range(min(len(sample) // LEAST_SIZE, _MOST_CLUSTERS)):
        distances = np.minimum(distances, np.linalg.norm(sample - sample[centres[-1]], axis=1))
        centres.append(int(distances.argmax()))
        radii.append(distances.max() + floor)
    drops = np.flatnonzero(np.array(radii[:-1]) > LEAST_GAP * np.array(radii[1:]))
    if not len(drops):
        return np.zeros(len(view), int)
    chosen = sample[centres[: drops[-1] + 2]]
    return np.asarray((np.square(chosen).sum(axis=1) - 2 * view @ chosen.T).argmin(axis=1))
