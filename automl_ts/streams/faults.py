"""Watches a log for faults that no single window shows: a dead sensor, and a turned one.

A limit is learnt from the training log. Its `watch` follows one stretch of a new log, a chunk at a
time, and gives each row a verdict: 1 for the fault, 0 for none, or NaN if it cannot tell yet. A
live feed takes NaN as no fault. A whole log takes the next verdict that is known.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from automl_ts.arrays import Floats, Ints
from automl_ts.data.wording import listed
from automl_ts.validation.probe import unit_rows

Watch: TypeAlias = Callable[[Floats, Floats], Floats]
"""From the next (rows, channels) and their times in sampling intervals, to their verdicts."""
Vector: TypeAlias = tuple[float, float, float]

# A channel stands still while it keeps to one of this many parts of its range in training.
_BANDS = 200
_IDLE_MARGIN = 2

# Gravity's direction is a mean over the latest blocks of rows in which the sensor moved.
_BLOCK_ROWS, _RECENT_BLOCKS = 64, 16
_MOVING_QUANTILE = 0.65
# In degrees. A sensor whose direction varies by more than the most does not feel gravity, or has
# no one way to be worn.
_ANGLE_MARGIN, _LEAST_ANGLE, _MOST_ANGLE = 10.0, 30.0, 70.0


class IdleLimit(BaseModel):
    """How long a channel may stand still.

    A light sensor reads 0 all night, so no window shows that it has died, or that its unit has
    become a thousand times larger. What shows it is a longer rest than any in training.

    Attributes:
        channel: the channel's number.
        band: the channel stands still while its values round to one multiple of this.
        longest: the limit, in sampling intervals.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channel: int = Field(ge=0)
    band: float = Field(gt=0)
    longest: float = Field(gt=0)

    @classmethod
    def of(cls, channel: int, values: Floats, times: Floats, starts: Ints) -> Self:
        """Learn the limit from a log's (rows, channels), in stretches that begin at `starts`."""
        series = values[:, channel]
        band = float(np.nanmax(series) - np.nanmin(series)) / _BANDS
        # A rest may straddle the edge of a band, but not the edges of both these wider ones.
        rests = (
            times[a:b] - times[a:b][_rest_starts(series[a:b] / (2 * band) + shift)]
            for a, b in pairwise(starts)
            for shift in (0, 0.5)
        )
        longest = max(1.0, *(rest.max() for rest in rests))
        return cls(channel=channel, band=band, longest=_IDLE_MARGIN * longest)

    def reason(self, channels: Sequence[str]) -> str:
        """Return the fault in words, given the channels' names."""
        where = f" in {channels[self.channel]!r}" if len(channels) > 1 else ""
        return f"too long a time with almost no change{where}"

    def watch(self) -> Watch:
        """Return a function that follows one stretch of a log."""
        level, since = np.nan, np.nan

        def verdicts(values: Floats, times: Floats) -> Floats:
            nonlocal level, since
            levels, times = np.r_[level, values[:, self.channel] / self.band], np.r_[since, times]
            firsts = _rest_starts(levels)
            level, since = levels[firsts[-1]], times[firsts[-1]]
            rests = (times - times[firsts])[1:]
            return np.select([rests > self.longest, rests == 0], [1.0, 0.0], np.nan)

        return verdicts


class TiltLimit(BaseModel):
    """How far gravity may point from its usual direction while a three-axis sensor is moving.

    A sensor that was put on sideways reads, at rest, like a wearer who is lying down. But nobody
    walks while lying down. So the verdict is reached during motion, and is kept through the rests.

    Attributes:
        axes: the sensor's channel numbers.
        motion: the standard deviation above which a block of rows counts as moving.
        direction: gravity's usual direction during motion, as a unit vector.
        angle: the limit, in degrees.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    axes: tuple[int, int, int]
    motion: float
    direction: Vector = (0.0, 0.0, 0.0)
    angle: float = _MOST_ANGLE

    @classmethod
    def of(cls, axes: tuple[int, int, int], values: Floats, starts: Ints) -> Self | None:
        """Learn the limit from a log's (rows, channels). Return None if it has no one direction."""
        spreads = _blocks(values[:, axes])[1]
        if np.count_nonzero(spreads > 0) < 4 * _RECENT_BLOCKS:
            return None
        motion = float(np.nanquantile(spreads, _MOVING_QUANTILE))
        blocks = (_blocks(values[a:b, axes]) for a, b in pairwise(starts))
        recent = np.vstack([_recent_means(units[own > motion]) for units, own in blocks])
        recent = recent[~np.isnan(recent).any(axis=1)]
        if not len(recent):
            return None
        direction = unit_rows(recent.sum(axis=0))
        angle = max(np.quantile(_degrees(recent, direction), 0.99) + _ANGLE_MARGIN, _LEAST_ANGLE)
        if not angle <= _MOST_ANGLE:
            return None
        return cls(axes=axes, motion=motion, direction=direction.tolist(), angle=angle)

    def recentred(self, values: Floats) -> Self:
        """Return the limit about a new wearer's own direction, if this one would mark their log."""
        units, spreads = _blocks(values[:, self.axes])
        direction = unit_rows(units[spreads > self.motion].sum(axis=0))
        if not direction.any() or _degrees(direction, np.array(self.direction)) < self.angle:
            return self
        return self.model_copy(update={"direction": tuple(direction.tolist())})

    def reason(self, channels: Sequence[str]) -> str:
        """Return the fault in words, given the channels' names."""
        return f"what may be a turned sensor in {listed([channels[axis] for axis in self.axes])}"

    def watch(self) -> Watch:
        """Return a function that follows one stretch of a log."""
        rows, moving = np.empty((0, 3)), np.empty((0, 3))

        def verdicts(values: Floats, times: Floats) -> Floats:
            nonlocal rows, moving
            kept, rows = len(rows), np.r_[rows, values[:, self.axes]]
            units, spreads = _blocks(rows)
            # For each row, how many moving blocks had been completed by then.
            counts = len(moving) + np.r_[0, np.cumsum(spreads > self.motion)]
            counts = counts[np.arange(kept + 1, len(rows) + 1) // _BLOCK_ROWS]
            moving = np.r_[moving, units[spreads > self.motion]]
            angles = np.r_[np.nan, _degrees(_recent_means(moving), np.array(self.direction))]
            rows, moving = rows[len(units) * _BLOCK_ROWS :], moving[-_RECENT_BLOCKS:]
            return np.asarray(np.heaviside(angles[counts] - self.angle, 0))

        return verdicts


def whole_log_verdicts(
    limit: IdleLimit | TiltLimit, values: Floats, times: Floats, starts: Ints
) -> Iterator[Floats]:
    """Yield the verdicts for each stretch, with the next known one in place of each NaN."""
    for a, b in pairwise(starts):
        verdicts = np.r_[limit.watch()(values[a:b], times[a:b]), 0]
        known = np.flatnonzero(~np.isnan(verdicts))
        yield verdicts[known[known.searchsorted(np.arange(b - a))]]


def _rest_starts(levels: Floats) -> Ints:
    """Return for each row the first of the run that rounds to its level. A gap ends no run."""
    known, firsts = np.flatnonzero(~np.isnan(levels)), np.zeros(len(levels), dtype=int)
    changes = known[np.diff(np.rint(levels[known]), prepend=np.nan) != 0]
    firsts[changes] = changes
    return np.maximum.accumulate(firsts)


def _blocks(rows: Floats) -> tuple[Floats, Floats]:
    """Return the mean direction and the standard deviation of each whole block of (rows, 3)."""
    blocks = rows[: len(rows) // _BLOCK_ROWS * _BLOCK_ROWS].reshape(-1, _BLOCK_ROWS, 3)
    return unit_rows(blocks.mean(axis=1)), np.sqrt(blocks.var(axis=1).sum(axis=1))


def _recent_means(units: Floats) -> Floats:
    """Return the mean of the directions up to each one; NaN while there are too few of them."""
    sums = units.cumsum(axis=0)
    sums[_RECENT_BLOCKS:] -= sums[:-_RECENT_BLOCKS].copy()
    sums[: _RECENT_BLOCKS - 1] = np.nan
    return unit_rows(sums)


def _degrees(units: Floats, direction: Floats) -> Floats:
    return np.asarray(np.degrees(np.arccos((units @ direction).clip(-1, 1))))
