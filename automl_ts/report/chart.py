"""A chart as plain data. The page draws it as SVG, and `plots` as a matplotlib figure."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from automl_ts.arrays import Floats

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a4c93", "#3d3d3d")
GREY = "#aab3bd"
HIGHLIGHT = "#f2b705"


@dataclass(frozen=True, eq=False)
class Line:
    """Points, joined or not. NaN leaves a gap, and `spread` is a (low, high) ribbon."""

    x: Floats
    y: Floats
    colour: str
    label: str = ""
    style: Literal["solid", "thick", "dashed", "dots"] = "solid"
    spread: tuple[Floats, Floats] | None = None

    def runs(self) -> list[slice]:
        """The stretches between its gaps."""
        edges = np.flatnonzero(np.diff(np.isfinite(self.y), prepend=False, append=False))
        return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


@dataclass(frozen=True)
class Shade:
    """A highlighted stretch of the x axis, with a `strength` from 0 to 1."""

    start: float
    end: float
    strength: float = 1.0

    @property
    def opacity(self) -> float:
        return round(0.06 + 0.3 * self.strength, 2)


@dataclass(frozen=True, eq=False)
class Chart:
    """One pair of axes.

    Attributes:
        reach: the x axis includes these, so that neighbouring charts line up.
        y_names: if the y values are categories, the names of 0, 1, 2 and so on.
        ribbon: what its lines' spreads are.
    """

    title: str
    x_label: str
    lines: list[Line]
    shades: tuple[Shade, ...] = ()
    reach: tuple[float, ...] = ()
    y_names: tuple[str, ...] = ()
    y_label: str = ""
    ribbon: str = "± one standard deviation"

    @property
    def legend(self) -> dict[str, Line]:
        """Grey lines are drawn first, as the background, but are named last."""
        lines = sorted(self.lines, key=lambda line: line.colour == GREY)
        return {line.label: line for line in lines if line.label}
