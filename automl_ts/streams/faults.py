"""Watches a log for faults that no single window shows: a dead sensor, and a turned one.

A limit is learnt from the training log. Its `watch` follows one stretch of a new log, a chunk at a
time, and gives each row a verdict: 1 for the fault, 0 for none, or NaN if it cannot tell yet. A
live feed takes NaN as no fault. A whole log takes the next verdict that is known.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from automl_ts.arrays import Floats, Ints
from automl_ts.data.wording import listed
from automl_ts.pipeline.motion import axis_swaps
from automl_ts.validation.probe import unit_rows

Watch: TypeAlias = Callable[[Floats, Floats], Floats]
"""From the next (rows, channels) and their times in sampling intervals, to their verdicts."""
Vector: TypeAlias = tuple[float, float, float]

# A channel stands still while it keeps to one of this many parts of its range in training.
_BANDS = 200
_IDLE_MARGIN = 2

# A sensor's mounting is judged over the latest blocks of rows in which the sensor moved.
_BLOCK_ROWS, _RECENT_BLOCKS = 64, 16
_MOVING_QUANTILE = 0.65
# In degrees. A sensor whose direction varies by more than the most does not feel gravity, or has
# no one way to be worn.
_ANGLE_MARGIN, _LEAST_ANGLE, _MOST_ANGLE = 10.0, 30.0, 70.0
_LAGS = (0, 2, 4, 8)
# With too few stretches to show how wearers differ, a swap must fit far better.
_FEWEST_STRETCHES, _LEAST_RATIO, _UNTESTED_RATIO = 8, 1.2, 2.0
_SLACK = 0.01  # Among patterns that all fit this well, a ratio of distances would be noise.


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


class MotionLimit(BaseModel):
    """How far a summary of three-axis sensors may be from its usual value while they are moving.

    A sensor that was put on sideways reads, at rest, like a wearer who is lying down. But nobody
    walks while lying down. So the verdict is reached during motion, and is kept through the rests.

    Attributes:
        axes: the sensors' channel numbers.
        motion: the standard deviation above which a block of rows counts as moving.
        usual: the mean summary of the moving blocks in training.
        most: the limit of `deviations`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    axes: tuple[int, ...]
    motion: float
    usual: tuple[float, ...] = ()
    most: float = 0.0

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        width = self.summaries(np.empty((0, _BLOCK_ROWS, len(self.axes)))).shape[1]
        if len(self.usual) not in (0, width):
            raise ValueError("its usual summary does not suit its axes")
        return self

    @staticmethod
    @abstractmethod
    def summaries(blocks: Floats) -> Floats:
        """Return a vector for each of (blocks, rows, axes)."""

    @abstractmethod
    def deviations(self, means: Floats, usual: Floats) -> Floats:
        """Return how far each mean of some summaries is from the usual one."""

    @abstractmethod
    def margin(self, stretches: list[Floats]) -> float | None:
        """Return the limit, or None for none, from each training stretch's recent means."""

    @classmethod
    def of(cls, axes: tuple[int, ...], values: Floats, starts: Ints) -> Self | None:
        """Learn the limit from a log's (rows, channels). Return None if the log sets none."""
        spreads = _blocks(values[:, axes])[1]
        if np.count_nonzero(spreads > 0) < 4 * _RECENT_BLOCKS:
            return None
        limit = cls(axes=axes, motion=float(np.nanquantile(spreads, _MOVING_QUANTILE)))
        recent = (_recent_means(limit._moving(values[a:b])) for a, b in pairwise(starts))
        stretches = [own[_RECENT_BLOCKS - 1 :] for own in recent if len(own) >= _RECENT_BLOCKS]
        if not stretches or (most := limit.margin(stretches)) is None:
            return None
        usual = np.vstack(stretches).mean(axis=0).tolist()
        return cls(axes=axes, motion=limit.motion, usual=usual, most=most)

    def recentred(self, values: Floats) -> Self:
        """Return the limit about a new wearer's own summary, if this one would mark their log."""
        if len(moving := self._moving(values)):
            own = moving.mean(axis=0)
            if self.deviations(own[None], np.array(self.usual)) > self.most:
                return self.model_copy(update={"usual": tuple(own.tolist())})
        return self

    def watch(self) -> Watch:
        """Return a function that follows one stretch of a log."""
        rows, moving = np.empty((0, len(self.axes))), np.empty((0, len(self.usual)))

        def verdicts(values: Floats, times: Floats) -> Floats:
            nonlocal rows, moving
            kept, rows = len(rows), np.r_[rows, values[:, self.axes]]
            blocks, spreads = _blocks(rows)
            # For each row, how many moving blocks had been completed by then.
            counts = len(moving) + np.r_[0, np.cumsum(spreads > self.motion)]
            counts = counts[np.arange(kept + 1, len(rows) + 1) // _BLOCK_ROWS]
            moving = np.r_[moving, self.summaries(blocks[spreads > self.motion])]
            found = np.r_[np.nan, self.deviations(_recent_means(moving), np.array(self.usual))]
            rows, moving = rows[len(blocks) * _BLOCK_ROWS :], moving[-_RECENT_BLOCKS:]
            return np.asarray(np.heaviside(found[counts] - self.most, 0))

        return verdicts

    def _moving(self, values: Floats) -> Floats:
        """Return the summaries of the moving blocks of a log's (rows, channels)."""
        blocks, spreads = _blocks(values[:, self.axes])
        return self.summaries(blocks[spreads > self.motion])


class TiltLimit(MotionLimit):
    """How many degrees gravity may point from its usual direction in one sensor."""

    @staticmethod
    def summaries(blocks: Floats) -> Floats:
        return unit_rows(blocks.mean(axis=1))

    def deviations(self, means: Floats, usual: Floats) -> Floats:
        return np.asarray(np.degrees(np.arccos((unit_rows(means) @ unit_rows(usual)).clip(-1, 1))))

    def margin(self, stretches: list[Floats]) -> float | None:
        means = np.vstack(stretches)
        angle = np.quantile(self.deviations(means, means.mean(axis=0)), 0.99) + _ANGLE_MARGIN
        return max(float(angle), _LEAST_ANGLE) if angle <= _MOST_ANGLE else None

    def reason(self, channels: Sequence[str]) -> str:
        """Return the fault in words, given the channels' names."""
        return f"what may be a turned sensor in {listed([channels[axis] for axis in self.axes])}"


class SwapLimit(MotionLimit):
    """How many times more familiar the motion may become when the sensors' axes are swapped.

    Gravity does not show a turn about the vertical. The way in which the axes move together does:
    in a step, say, the forward axis leads the vertical one, and the sideways axis does not.
    """

    @staticmethod
    def summaries(blocks: Floats) -> Floats:
        """Return the covariances of the axes at a few lags, with each sensor scaled to size 1."""
        count, rows, axes = blocks.shape
        sensors = (blocks - blocks.mean(axis=1, keepdims=True)).reshape(count, rows, axes // 3, 3)
        sizes = np.sqrt(np.square(sensors).sum(axis=(1, 3), keepdims=True))
        scaled = (sensors / np.where(sizes > 0, sizes, 1)).reshape(blocks.shape)
        products = [scaled[:, lag:].mT @ scaled[:, : rows - lag] for lag in _LAGS]
        return np.hstack([each.reshape(count, axes**2) for each in products])

    def deviations(self, means: Floats, usual: Floats) -> Floats:
        """Return each squared distance from `usual`, over the least under any swap or flip."""
        width = len(self.axes)
        turns = np.kron(np.eye(width // 3), axis_swaps())[:, None]
        turned = (turns @ usual.reshape(-1, width, width) @ turns.mT).reshape(len(turns), -1)
        squares = np.square(means).sum(axis=1)[:, None] + usual @ usual - 2 * means @ turned.T
        return np.asarray((squares[:, 0] + _SLACK) / (squares.min(axis=1) + _SLACK))

    def margin(self, stretches: list[Floats]) -> float | None:
        if len(stretches) < _FEWEST_STRETCHES:
            return _UNTESTED_RATIO
        # A stretch is compared with the others, as a new wearer will be.
        total, count = sum(own.sum(axis=0) for own in stretches), sum(map(len, stretches))
        ratios = [
            self.deviations(own, (total - own.sum(axis=0)) / (count - len(own)))
            for own in stretches
        ]
        return max(float(np.quantile(np.concatenate(ratios), 0.99)), _LEAST_RATIO)

    def reason(self, channels: Sequence[str]) -> str:
        """Return the fault in words. It concerns all the sensors, so it names no channel."""
        return "motion that looks as if the sensor were turned, or its axes swapped"


def whole_log_verdicts(
    limit: IdleLimit | MotionLimit, values: Floats, times: Floats, starts: Ints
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
    """Cut (rows, axes) into whole blocks. Return them, and the standard deviation of each."""
    blocks = rows[: len(rows) // _BLOCK_ROWS * _BLOCK_ROWS].reshape(-1, _BLOCK_ROWS, rows.shape[1])
    return blocks, np.sqrt(blocks.var(axis=1).sum(axis=1))


def _recent_means(summaries: Floats) -> Floats:
    """Return the mean of the latest summaries up to each one; NaN while there are too few."""
    sums = summaries.cumsum(axis=0, dtype=float)
    sums[_RECENT_BLOCKS:] -= sums[:-_RECENT_BLOCKS].copy()
    sums[: _RECENT_BLOCKS - 1] = np.nan
    return np.asarray(sums / _RECENT_BLOCKS)
