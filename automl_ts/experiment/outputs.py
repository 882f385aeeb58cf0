"""Writes a comparison for a paper: its table of scores, and its two standard figures."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from automl_ts.atomic import write_files
from automl_ts.data import csv_text, for_excel
from automl_ts.experiment.comparison import Comparison, Pair
from automl_ts.experiment.ranks import cliques
from automl_ts.experiment.tables import Results
from automl_ts.report.plots import image_files, plain_text

INK, GREY, FAINT, BLUE, ORANGE = "#1f2933", "#7b8794", "#cbd2d9", "#1f6fb2", "#d9730d"
MOST_PANELS = 16
LONGEST_NAME = 40
ROW, BAR = 0.25, 0.09
"""The inches between two methods' lines, and between two cliques' bars."""

_STYLE: Any = {
    "text.usetex": False,
    "text.color": INK,
    "font.size": 10,
    "axes.edgecolor": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
}


@rc_context(_STYLE)
def write_comparison(comparison: Comparison, folder: Path) -> list[Path]:
    """Write the table of scores as CSV and LaTeX, and both figures as PNG and SVG.

    A file that the user has written or edited is never replaced.
    """
    table = score_table(comparison.results)
    contents = {
        "scores.csv": for_excel(
            csv_text(["dataset", *table], table.itertuples()), anywhere=True
        ).encode(),
        "scores.tex": f"% This table needs the package booktabs.\n{_latex(table)}".encode(),
        **image_files("critical_difference", _diagram(comparison), dpi=150, bbox_inches="tight"),
        **image_files("pairwise", _scatter_plots(comparison), dpi=150),
    }
    write_files(folder, contents, record=".comparison.sha256")
    return [folder / name for name in contents]


def score_table(results: Results) -> pd.DataFrame:
    """Return the table of data sets by methods, with each cell as "mean ± SD" over the seeds."""
    style = "#.4g" if results.is_relative else ".4f"

    def cell(mean: float, deviation: float, failures: int) -> str:
        if np.isnan(mean):
            return "failed"
        text = " ± ".join(format(x, style) for x in (mean, deviation) if not np.isnan(x))
        return f"{text} ({failures:.0f} failed)" if failures else text

    cells = np.vectorize(cell, otypes=[object])(
        results.values, results.deviations, results.failures
    )
    return pd.DataFrame(cells, results.datasets, results.methods)


def _latex(table: pd.DataFrame) -> str:
    styled = table.style.format(lambda cell: cell.replace("±", r"$\pm$"))
    # The braces keep a name that begins with "[" from being read as an option of the line break.
    styled = styled.format_index("{{{}}}", escape="latex").format_index(escape="latex", axis=1)
    return str(styled.to_latex(hrules=True, column_format="l" + "r" * table.shape[1]))


def _diagram(comparison: Comparison) -> Figure:
    """Draw the methods by mean rank. A bar joins those that Nemenyi's test cannot separate."""
    count = len(comparison.standings)
    groups = cliques(
        np.array([s.rank for s in comparison.standings]), comparison.critical_difference
    )
    first_row = 0.35 + BAR * len(groups)
    top, bottom = -0.8, first_row + ROW * math.ceil(count / 2) + 0.3

    # Down the figure, the unit is the inch.
    figure = Figure(figsize=(min(4.5 + 0.15 * count, 10), bottom - top))
    margin = 0.08 * (count - 1)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(1 - margin, count + margin), ylim=(bottom, top))
    axes.set_axis_off()
    _rank_axis(axes, comparison)
    _method_lines(axes, comparison, first_row)
    for level, ends in enumerate(groups):
        span = [comparison.standings[end].rank for end in ends]
        axes.plot(span, [0.17 + BAR * level] * 2, color=INK, lw=3.2, solid_capstyle="round")
    axes.text((1 + count) / 2, bottom, _caption(comparison), ha="center", size=8.5, color=GREY)
    return figure


def _scatter_plots(comparison: Comparison) -> Figure:
    """Draw a panel for each leading pair of methods, with a point for each data set."""
    pairs = comparison.leading_pairs[:MOST_PANELS]
    columns = {1: 1, 3: 3, 6: 3, 10: 5, 15: 5}.get(len(pairs), 4)
    rows = math.ceil(len(pairs) / columns)
    side = 3.3 if len(pairs) > 1 else 4.6

    # Fixed margins, because a layout engine takes seconds over this many panels.
    figure = Figure(figsize=(side * columns, side * rows))
    for place, pair in enumerate(pairs):
        row, column = divmod(place, columns)
        box = np.array([column + 0.19, rows - row - 0.85, 0.74, 0.74]) / ([columns, rows] * 2)
        _panel(figure.add_axes(tuple(box)), comparison.results, pair)
    return figure


def _rank_axis(axes: Axes, comparison: Comparison) -> None:
    count, difference = len(comparison.standings), comparison.critical_difference
    axes.plot([1, count], [0, 0], color=INK, lw=1)
    axes.vlines(range(1, count + 1), -0.06, 0, color=INK, lw=1)
    for rank in range(1, count + 1) if count <= 20 else [1, *range(5, count + 1, 5)]:
        axes.text(rank, -0.12, str(rank), ha="center", size=9)
    label = f"critical difference {difference:.3f}"
    if difference <= count - 1:
        axes.plot([1, 1 + difference], [-0.48] * 2, color=ORANGE, lw=1.5, marker="|", mew=1.5)
    else:
        label += ", longer than the axis"
    axes.text(1, -0.6, label, color=ORANGE, size=9)


def _method_lines(axes: Axes, comparison: Comparison, first_row: float) -> None:
    count = len(comparison.standings)
    for place, standing in enumerate(comparison.standings):
        left = place < count / 2
        edge = axes.get_xlim()[0 if left else 1]
        y = first_row + ROW * (place if left else count - 1 - place)
        x = standing.rank
        axes.plot([x, x, edge], [0, y, y], color=BLUE, lw=0.9, alpha=0.65, clip_on=False, zorder=1)
        axes.plot(x, 0, "o", color=BLUE, ms=4.5)
        axes.text(edge, y - 0.04, f"{x:.2f}", ha="left" if left else "right", size=8, color=GREY)
        axes.annotate(
            plain_text(standing.method, LONGEST_NAME),
            (edge, y),
            xytext=(-5 if left else 5, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
            annotation_clip=False,
        )


def _caption(comparison: Comparison) -> str:
    results = comparison.results
    return (
        f"Mean rank by {results.metric.replace('_', ' ')}; 1 is best. "
        f"Data sets: {len(results.datasets)}. Friedman p = {comparison.friedman_p:.2g}.\n"
        f"A bar joins methods that Nemenyi's test cannot tell apart at {comparison.alpha:g}."
    )


def _panel(axes: Axes, results: Results, pair: Pair) -> None:
    a, b = results.methods.index(pair.first), results.methods.index(pair.second)
    is_measured = ~results.failures[:, [a, b]].any(axis=1)
    y, x = points = results.values[is_measured][:, [a, b]].T
    lead = results.margins[is_measured, a, b]
    axes.locator_params(nbins=6, steps=[1, 2, 5])
    if results.is_relative and points.size and points.min() > 0:
        axes.set(xscale="log", yscale="log")
    # With every score on both axes their limits are equal, so that the diagonal marks a tie.
    axes.update_datalim(np.c_[points.ravel(), points.ravel()])
    axes.plot([0, 1], [0, 1], transform=axes.transAxes, color=FAINT, lw=1, zorder=1)
    colours = np.select([lead > 0, lead < 0], [BLUE, ORANGE], GREY)
    axes.scatter(x, y, c=colours, s=22, alpha=0.8, edgecolors="white", linewidths=0.4)
    axes.set_ylabel(plain_text(pair.first, 28), color=BLUE)
    axes.set_xlabel(plain_text(pair.second, 28), color=ORANGE)
    axes.tick_params(labelsize=8, length=2)
    axes.set_title(f"win {pair.wins} · tie {pair.ties} · loss {pair.losses}", size=9, y=1)
    tests = f"{results.metric.replace('_', ' ')}\nWilcoxon p = {pair.p_value:.2g}"
    if len(results.methods) > 2:
        tests += f"\nHolm p = {pair.p_holm:.2g}"
    if not is_measured.all():
        tests += f"\n{np.sum(~is_measured)} with failed runs not shown"
    axes.text(0.97, 0.03, tests, transform=axes.transAxes, ha="right", size=8, color=GREY)
