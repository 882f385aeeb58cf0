"""Lays a chart out in pixels, for the page's template.

The page is written inside the time budget. matplotlib takes most of a second to import, and
several more on its first use, to index the fonts.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.data.wording import shortened
from automl_ts.report.chart import Chart, Line

_LEFT, _RIGHT, _TOP, _BOTTOM, _TITLE = 52, 14, 6, 38, 14
_PIXELS_PER_X_TICK, _PIXELS_PER_Y_TICK = 75, 38
_PIXELS_PER_DIGIT, _PIXELS_PER_LETTER = 7.5, 9.0
_LONGEST_NAME = 22


@dataclass(frozen=True)
class Scale:
    """Maps the values `low` to `high` onto the pixels `first` to `last`."""

    low: float
    high: float
    first: float
    last: float

    @classmethod
    def around(cls, values: Floats, margin: float, first: float, last: float) -> Self:
        known = values[np.isfinite(values)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
        room = margin * (high - low)
        if high - low <= 1e-12 * abs(high):
            room = abs(high) / 10 or 1.0
        return cls(low - room, high + room, first, last)

    def __call__(self, values: Floats | float) -> Floats:
        shares = (np.asarray(values) - self.low) / (self.high - self.low)
        return np.asarray(np.round(self.first + shares.clip(0, 1) * (self.last - self.first), 1))

    def ticks(self, spacing: float) -> list[tuple[float, str]]:
        """Two or more round values about `spacing` pixels apart, as (pixel, label)."""
        rough = (self.high - self.low) * spacing / abs(self.last - self.first)
        steps = np.array([1, 2, 5, 10]) * 10.0 ** math.floor(math.log10(rough))
        for step in steps[np.argsort(np.abs(np.log(steps / rough)))]:
            counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            if len(counts) > 1:
                break
        return [(float(self(count * step)), f"{count * step:.13g}") for count in counts]

    def label_width(self, spacing: float) -> float:
        return _PIXELS_PER_DIGIT * max((len(label) for _, label in self.ticks(spacing)), default=0)


@dataclass(frozen=True)
class Frame:
    """A chart's axes in a picture of a given size."""

    x: Scale
    y: Scale
    y_ticks: list[tuple[float, str]]

    @classmethod
    def of(cls, chart: Chart, width: int, height: int) -> Self:
        xs = [line.x for line in chart.lines] + [np.array([s.start, s.end]) for s in chart.shades]
        ys = [values for line in chart.lines for values in (line.y, *(line.spread or ()))]
        margin = 0.03 * any(line.style == "dots" for line in chart.lines)
        if names := [shortened(name, _LONGEST_NAME) for name in chart.y_names]:
            y = Scale(-0.6, len(names) - 0.4, height - _BOTTOM, _TOP)
            ticks = [(float(y(level)), name) for level, name in enumerate(names)]
        else:
            y = Scale.around(np.concatenate(ys), 0.06, height - _BOTTOM, _TOP)
            ticks = y.ticks(_PIXELS_PER_Y_TICK)
        longest = max((len(label) for _, label in ticks), default=0)
        labels = round(longest * (_PIXELS_PER_LETTER if names else _PIXELS_PER_DIGIT)) + 7
        left = max(_LEFT, labels + _TITLE * bool(chart.y_label))
        x = Scale.around(np.hstack([*xs, chart.reach]), margin, left, width - _RIGHT)
        return cls(x, y, ticks)

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        # A round step can be as little as 0.63 of the spacing that is asked for.
        return self.x.ticks(max(_PIXELS_PER_X_TICK, 1.7 * self.x.label_width(_PIXELS_PER_X_TICK)))

    def path(self, line: Line) -> str:
        """Path data. A dot is a stroke of no length, with round caps."""
        runs = [self._points(line.x[run], line.y[run]) for run in line.runs()]
        if line.style == "dots":
            runs = [[point] for run in runs for point in run]
        return "".join(f"M{' '.join(run)}{'h0' * (len(run) == 1)}" for run in runs)

    def ribbon(self, line: Line) -> str:
        """Path data for the areas around a line."""
        low, high = line.spread or (line.y, line.y)
        outlines = (
            self._points(line.x[run], low[run]) + self._points(line.x[run], high[run])[::-1]
            for run in line.runs()
        )
        return "".join(f"M{' '.join(outline)}z" for outline in outlines)

    def _points(self, xs: Floats, ys: Floats) -> list[str]:
        pairs = zip(self.x(xs).tolist(), self.y(ys).tolist(), strict=True)
        return [f"{x:g},{y:g}" for x, y in pairs]
