"""Lulls: the times in a log during which a channel all but stands still.

A light sensor reads 0 all night, so no single window shows that it has died, or that its unit has
become a thousand times larger. What shows it is a lull that lasts longer than any in training.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from automl_ts.arrays import Floats, Ints, Mask
from automl_ts.model.novelty import in_channels

# A channel stands still while it keeps to one of this many parts of its range in training.
_BANDS = 200
_MARGIN = 2


class LullLimit(BaseModel):
    """How long a channel may keep to one `band` of values, in sampling intervals."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channel: int = Field(ge=0)
    band: float = Field(gt=0)
    longest: float = Field(gt=0)

    @classmethod
    def of(cls, channel: int, values: Floats, times: Floats, starts: Ints) -> Self:
        """From a training log's (rows, channels), in stretches that begin at `starts`."""
        series = values[:, channel]
        band = float(np.nanmax(series) - np.nanmin(series)) / _BANDS
        # A lull may straddle the edge of a band, but not the edges of both these wider ones.
        lulls = (_lengths(series / (2 * band) + shift, times, starts) for shift in (0, 0.5))
        longest = max(1.0, *(lengths.max() for lengths in lulls))
        return cls(channel=channel, band=band, longest=_MARGIN * longest)

    def exceeded(self, values: Floats, times: Floats, starts: Ints) -> Mask:
        """The rows of a whole log that lie in a lull that is too long."""
        return _lengths(values[:, self.channel] / self.band, times, starts) > self.longest


class LullWatch:
    """Follows one stretch of a live log, which cannot know how long a lull will go on."""

    def __init__(self, limit: LullLimit) -> None:
        self._limit = limit
        self._level, self._since = np.nan, np.nan

    def exceeded(self, values: Floats, times: Floats) -> Mask:
        """Those of the next rows by which a lull has lasted too long."""
        levels = np.r_[self._level, values[:, self._limit.channel] / self._limit.band]
        times = np.r_[self._since, times]
        firsts = _firsts(levels)
        self._level, self._since = levels[firsts[-1]], times[firsts[-1]]
        return np.asarray(times - times[firsts] > self._limit.longest)[1:]


def lull_reasons(limits: Sequence[LullLimit], channels: Sequence[str]) -> list[str]:
    reasons = in_channels("too long a time with almost no change", channels)
    return [reasons[limit.channel] for limit in limits]


def _lengths(levels: Floats, times: Floats, starts: Ints) -> Floats:
    """For each row, how long its lull lasts in all."""
    firsts = np.concatenate([a + _firsts(levels[a:b]) for a, b in pairwise(starts)])
    return np.asarray(times[firsts.searchsorted(firsts, "right") - 1] - times[firsts])


def _firsts(levels: Floats) -> Ints:
    """For each row, the first of the run that rounds to its level. A gap does not end a run."""
    known, firsts = np.flatnonzero(~np.isnan(levels)), np.zeros(len(levels), dtype=int)
    changes = known[np.diff(np.rint(levels[known]), prepend=np.nan) != 0]
    firsts[changes] = changes
    return np.maximum.accumulate(firsts)
