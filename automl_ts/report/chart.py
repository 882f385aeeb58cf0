"""A chart as plain data. The page draws it as SVG, and `plots` as a matplotlib figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from automl_ts.arrays import Array, Floats, Ints
from automl_ts.data.wording import shortened
from automl_ts.errors import UserError

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a4c93", "#3d3d3d")
GREY, HIGHLIGHT = "#aab3bd", "#f2b705"

_MOST_DOTS = 2000
_LEFT, _RIGHT, _TOP, _BOTTOM, _TITLE = 52, 14, 6, 38, 14
_PIXELS_PER_X_TICK, _PIXELS_PER_Y_TICK = 75, 38
_PIXELS_PER_DIGIT, _PIXELS_PER_LETTER, _LONGEST_NAME = 7.5, 9.0, 22


class NothingToPlot(UserError):
    """The run has nothing of the kind that a chart shows."""


@dataclass(frozen=True, eq=False)
class Line:
    """A series of points, joined or not. NaN leaves a gap.

    Attributes:
        label: its entry in the legend, if any.
        spread: the lower and upper edge of a ribbon around it.
        names: each point's name, which the page shows on hover.
        is_outlying: whether its points are outliers, whose names are written beside them.
    """

    x: Floats
    y: Floats
    colour: str
    label: str = ""
    style: Literal["solid", "thick", "dashed", "dots"] = "solid"
    spread: tuple[Floats, Floats] | None = None
    names: Sequence[str] = ()
    is_outlying: bool = False

    def runs(self) -> list[slice]:
        """Return the stretches between its gaps."""
        edges = np.flatnonzero(np.diff(np.isfinite(self.y), prepend=False, append=False))
        return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def dots(x: Floats, y: Floats, names: Array, rows: Array, colour: str, label: str) -> Line:
    """Return a named dot for each of these rows of the cases."""
    return Line(x[rows], y[rows], colour, label, "dots", names=names[rows].tolist())


def cases_and_outliers(
    x: Floats, y: Floats, names: Array, outliers: Ints, label: str
) -> list[Line]:
    """Return dots for the usual cases, thinned evenly if they are many, and for every outlier."""
    usual = np.delete(np.arange(len(names)), outliers)[:: math.ceil(len(names) / _MOST_DOTS)]
    return [
        dots(x, y, names, usual, PALETTE[0], "case"),
        replace(dots(x, y, names, outliers, PALETTE[1], label), is_outlying=True),
    ]


@dataclass(frozen=True)
class Shade:
    """A highlighted stretch of the x axis."""

    start: float
    end: float
    opacity: float = 0.36


@dataclass(frozen=True, eq=False)
class Chart:
    """One pair of axes with its lines.

    Attributes:
        shaded: what the `shades` mark, for the legend.
        ribbon: what the lines' ribbons show, for the legend.
        reach: values that the x axis includes, so that neighbouring charts line up.
        y_names: if the y values are categories, the names of 0, 1, 2 and so on.
    """

    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    shades: tuple[Shade, ...] = ()
    shaded: str = "important band"
    ribbon: str = "± one standard deviation"
    reach: tuple[float, ...] = ()
    y_names: tuple[str, ...] = ()

    @property
    def legend(self) -> dict[str, Line]:
        """The lines by their labels. Grey ones are drawn first, but are listed last."""
        lines = sorted(self.lines, key=lambda line: line.colour == GREY)
        return {line.label: line for line in lines if line.label and len(line.x)}

    def annotations(self) -> list[tuple[float, float, str, bool]]:
        """Return the outliers' x, y and name, and whether that name goes to the point's left.

        An outlier is passed over if its name would run into that of an earlier one.
        """
        points = np.hstack([[line.x, line.y] for line in self.lines])
        middle, room = (
            (points[0].min() + points[0].max()) / 2,
            np.ptp(points, axis=1) * [0.25, 0.05],
        )
        found: list[tuple[float, float, str, bool]] = []
        for line in (line for line in self.lines if line.is_outlying):
            for x, y, name in zip(line.x, line.y, line.names, strict=True):
                if all(abs(x - u) > room[0] or abs(y - v) > room[1] for u, v, *_ in found):
                    found.append((x, y, shortened(name, 18), x > middle))
        return found


@dataclass(frozen=True)
class Scale:
    """Maps the values `low` to `high` onto the pixels `first` to `last`."""

    low: float
    high: float
    first: float
    last: float

    @classmethod
    def around(cls, values: Floats, margin: float, first: float, last: float) -> Self:
        """Return the scale that holds the values, with a `margin` as a share of their range."""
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
        """Return two or more round values about `spacing` pixels apart, as (pixel, label)."""
        rough = (self.high - self.low) * spacing / abs(self.last - self.first)
        steps = np.array([1, 2, 5, 10]) * 10.0 ** math.floor(math.log10(rough))
        for step in steps[np.argsort(np.abs(np.log(steps / rough)))]:
            counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            if len(counts) > 1:
                break
        return [(float(self(count * step)), f"{count * step:.13g}") for count in counts]


class Frame:
    """A chart's axes, laid out in an SVG picture of so many pixels.

    The page is written inside the time budget, and matplotlib takes most of a second to import and
    several more on its first use, to index the fonts.
    """

    def __init__(self, chart: Chart, width: int, height: int) -> None:
        xs = [line.x for line in chart.lines] + [np.array([s.start, s.end]) for s in chart.shades]
        ys = [values for line in chart.lines for values in (line.y, *(line.spread or ()))]
        margin = 0.03 * any(line.style == "dots" for line in chart.lines)
        if names := [shortened(name, _LONGEST_NAME) for name in chart.y_names]:
            self.y = Scale(-0.6, len(names) - 0.4, height - _BOTTOM, _TOP)
            self.y_ticks = [(float(self.y(level)), name) for level, name in enumerate(names)]
        else:
            self.y = Scale.around(np.concatenate(ys), 0.06, height - _BOTTOM, _TOP)
            self.y_ticks = self.y.ticks(_PIXELS_PER_Y_TICK)
        longest = max((len(label) for _, label in self.y_ticks), default=0)
        labels = round(longest * (_PIXELS_PER_LETTER if names else _PIXELS_PER_DIGIT)) + 7
        left = max(_LEFT, labels + _TITLE * bool(chart.y_label))
        self.x = Scale.around(np.hstack([*xs, chart.reach]), margin, left, width - _RIGHT)
        digits = max((len(label) for _, label in self.x.ticks(_PIXELS_PER_X_TICK)), default=0)
        # Labels need room, and a round step can be as little as 0.63 of the spacing asked for.
        self.x_ticks = self.x.ticks(max(_PIXELS_PER_X_TICK, 1.7 * _PIXELS_PER_DIGIT * digits))

    def path(self, line: Line) -> str:
        """Return a line's SVG path data. A dot is a stroke of no length, with round caps."""
        runs = [self._points(line.x[run], line.y[run]) for run in line.runs()]
        if line.style == "dots":
            runs = [[point] for run in runs for point in run]
        return "".join(f"M{' '.join(run)}{'h0' * (len(run) == 1)}" for run in runs)

    def ribbon(self, line: Line) -> str:
        """Return the SVG path data of the ribbon around a line."""
        low, high = line.spread or (line.y, line.y)
        outlines = (
            self._points(line.x[run], low[run]) + self._points(line.x[run], high[run])[::-1]
            for run in line.runs()
        )
        return "".join(f"M{' '.join(outline)}z" for outline in outlines)

    def _points(self, xs: Floats, ys: Floats) -> list[str]:
        pairs = zip(self.x(xs).tolist(), self.y(ys).tolist(), strict=True)
        return [f"{x:g},{y:g}" for x, y in pairs]
