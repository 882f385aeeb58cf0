"""Finds runs: cases that follow one another, and are more alike than others of their class."""

from dataclasses import dataclass

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.plugin.splits import connected_groups

FALSE_ALARMS = 0.001
LEAST_EXCESS = 0.25
"""On large data even a faint drift is significant, but it does not make replicates."""
CLOSEST_SHARE, CLOSE_DISTANCE = 0.25, 1 / 3
"""Neighbours in a run are among this share of the closest pairs, or within this part of the mean
distance. Looser likeness is a trend, which contiguous folds meet without binding anything."""
_SHUFFLES, _SHUFFLED_PAIRS = 20, 20_000


@dataclass(frozen=True, eq=False)
class Succession:
    """How each case differs from the one before it in its stratum.

    Attributes:
        previous: that case. The first of a stratum has itself.
        jumps: the share of random pairs from a stratum that differ less than these two.
        excess: the most by which small jumps are commoner than they are in a shuffled order.
        limit: the jump at which that is so, and which best tells a run from a break.
    """

    previous: Ints
    jumps: Floats
    excess: float
    limit: float

    def runs(self) -> Ints:
        """A number per case, shared by a run. Smirnov's one-sided test decides if there are any."""
        cases = np.arange(len(self.jumps))
        pairs = max(1, int(np.sum(self.previous != cases)))
        if self.excess < max(LEAST_EXCESS, np.sqrt(-np.log(FALSE_ALARMS) / (2 * pairs))):
            return cases
        linked = self.jumps <= self.limit
        return connected_groups(len(cases), cases[linked], self.previous[linked])


def succession(view: Floats, strata: Ints) -> Succession:
    """Compare the rows of `view`, which are in the order of acquisition, with shuffled ones."""
    cases, random = np.arange(len(view)), np.random.default_rng(0)
    previous = _previous(strata, cases)
    follows = previous != cases
    if not follows.any():
        return Succession(previous, np.ones(len(view)), 0.0, 0.0)
    shuffles = int(np.clip(_SHUFFLED_PAIRS // len(view), 2, _SHUFFLES))
    others = np.array([_previous(strata, random.permutation(cases)) for _ in range(shuffles)])
    paired = others != cases
    apart = np.array([np.linalg.norm(view - view[other], axis=1) for other in others])
    # Strata differ in spread, so each has its own unit of distance.
    totals, counts = (np.bincount(strata, part.sum(axis=0)) for part in (apart, paired))
    unit = np.where(totals > 0, totals / np.maximum(counts, 1), 1)[strata]
    by_chance = np.sort((apart / unit)[paired])
    distances = np.linalg.norm(view - view[previous], axis=1) / unit
    jumps = np.where(follows, np.searchsorted(by_chance, distances, "right") / len(by_chance), 1)
    ordered = np.sort(jumps[follows])
    excess = np.arange(1, len(ordered) + 1) / len(ordered) - ordered
    excess[ordered > max(CLOSEST_SHARE, np.mean(by_chance <= CLOSE_DISTANCE))] = 0
    return Succession(previous, jumps, float(excess.max()), float(ordered[excess.argmax()]))


def _previous(strata: Ints, order: Ints) -> Ints:
    rows = order[np.argsort(strata[order], kind="stable")]
    previous = np.arange(len(rows))
    same = strata[rows[1:]] == strata[rows[:-1]]
    previous[rows[1:][same]] = rows[:-1][same]
    return previous
