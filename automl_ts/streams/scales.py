"""The lengths that suit a log: of its windows, and of the step between their answers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.streams.timeline import Timeline, run_starts

DIVISORS = (1, 2, 4, 16, 64)
"""The search compares the longest window divided by each of these."""
SHORTEST, LONGEST = 4, 1024
# Labels that flicker say little about how much signal it takes to judge a row.
_LEAST_CONTEXT = 64
# Where the label never changes, validation cannot see that long windows blur a change.
_LONGEST_UNCHANGING = 256
# Points in a window, over all channels. Two thousand such windows take 130 MB.
_MOST_POINTS = 2**13
# The points of windows that a row of a log may cost in prediction, where its events allow.
_POINTS_PER_ROW = 48


@dataclass(frozen=True)
class Scales:
    """Typical lengths in a log, in rows.

    Attributes:
        event: the run that a labelled row typically lies in, for the class where that is shortest.
        brief: the median run, for the class where that is shortest.
        stretch: the stretch that a labelled row typically lies in.
        labelled: how many rows have a label.
        changing: whether the label ever changes within a stretch.
    """

    event: int
    brief: int
    stretch: int
    labelled: int
    changing: bool

    @classmethod
    def of(cls, timeline: Timeline, strata: Ints) -> Self:
        """`strata` has each row's class, or -1 where it is unlabelled."""
        starts = run_starts(strata, timeline.starts)
        labelled = strata[starts] >= 0
        starts, runs = starts[labelled], np.diff(starts, append=len(strata))[labelled]
        classes, stretches = strata[starts], timeline.stretch_of(starts)
        by_class = [runs[classes == code] for code in np.unique(classes)]
        return cls(
            event=min(_median(lengths, weights=lengths) for lengths in by_class),
            brief=min(_median(lengths) for lengths in by_class),
            stretch=_median(np.diff(timeline.starts)[stretches], weights=runs),
            labelled=int(runs.sum()),
            changing=bool(np.any((np.diff(classes) != 0) & (np.diff(stretches) == 0))),
        )

    def windows(self, channels: int) -> list[int]:
        """The lengths worth comparing, the longest first.

        The longest shows a short event with what comes before and after it, yet leaves the log
        enough windows that share no row.
        """
        wanted = max(4 * self.event, _LEAST_CONTEXT) if self.changing else _LONGEST_UNCHANGING
        affordable = max(_MOST_POINTS // channels, _LEAST_CONTEXT)
        most = min(wanted, affordable, LONGEST, self.stretch // 2, self.labelled // 12)
        longest = 2 ** int(np.log2(max(most, SHORTEST)))
        return [length for divisor in DIVISORS if (length := longest // divisor) >= SHORTEST]

    def step(self, windows: list[int], channels: int) -> int:
        """Short enough to place the ends of brief events, and for the `windows` to overlap."""
        affordable = max(windows) * channels // _POINTS_PER_ROW
        wanted = np.clip(affordable, self.brief // 4, self.brief // 2)
        return int(max(1, min(wanted, max(windows) // 4), min(windows) // 16))


def _median(lengths: Ints, weights: Ints | None = None) -> int:
    return int(np.quantile(lengths, 0.5, weights=weights, method="inverted_cdf"))
