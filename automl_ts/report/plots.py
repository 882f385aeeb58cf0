"""The report's plots as matplotlib figures.

Each takes a run's folder, a fitted estimator or its `result_`.
"""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from automl_ts.data.wording import shortened
from automl_ts.errors import UserError
from automl_ts.report import charts, explanations, findings
from automl_ts.report.axis import colours, target_name
from automl_ts.report.chart import GREY, HIGHLIGHT, PALETTE, Chart
from automl_ts.report.coefficients import kept
from automl_ts.report.descriptions import importance_caveat
from automl_ts.report.residuals import Residuals
from automl_ts.report.sources import open_result
from automl_ts.report.timelines import timelines
from automl_ts.run.held_out import HeldOut
from automl_ts.run.result import Result

_NOTHING_HELD_OUT = "No case could be held out, so there is nothing to plot."
_NUMBERED_CLASSES, _NAMED_CLASSES, _NAMED_CHANNELS = 16, 64, 30
_LONGEST_NAME, _LONGEST_LABEL, _LETTERS_PER_INCH = 30, 44, 11
_STYLES: dict[str, dict[str, Any]] = {
    "solid": {"linewidth": 1.4},
    "thick": {"linewidth": 7.0, "alpha": 0.6},
    "faint": {"linewidth": 0.6, "alpha": 0.6},
    "dashed": {"linewidth": 1.0, "linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 4},
}


class NothingToPlot(UserError):
    """The run has nothing of this kind."""


class _Figure(Figure):
    """Notebooks show a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def curves(source: Any) -> Figure:
    """Each class's mean curve, with the important bands shaded."""
    result = open_result(source)
    shaded = "important channel" if result.log else "important band"
    return _with_caveat(_figure(charts.class_curves(result), shaded=shaded), result)


def importance(source: Any) -> Figure:
    """The importance along the axis, with its 95% interval. For a log, that of each channel."""
    result = open_result(source)
    if panels := explanations.importance_curves(result):
        return _with_caveat(_figure(panels, shaded="important band"), result)
    if not (channels := result.channel_importance[:_NAMED_CHANNELS][::-1]):
        raise NothingToPlot("Importance was not measured. Use importance(), or automl-ts report.")
    figure = _Figure(figsize=(6, 1.2 + 0.3 * len(channels)), layout="constrained")
    axes = figure.add_subplot(xlabel="importance, with its 95% interval")
    values, highs = np.array([(band.value, band.high) for band in channels]).T
    names = [_plain(shortened(band.channel, _LONGEST_NAME)) for band in channels]
    axes.barh(range(len(names)), values, xerr=highs - values, tick_label=names, color=PALETTE[0])
    axes.spines[["top", "right"]].set_visible(False)
    return _with_caveat(figure, result)


def coefficients(source: Any) -> Figure:
    """The weightiest linear member's coefficients along the axis."""
    result = open_result(source)
    if member := next(explanations.linear_members(result), None):
        panels = explanations.coefficient_curves(result, member)
        return _with_caveat(_figure(panels, shaded="important band"), result)
    raise NothingToPlot("No member is linear in the series. Fit with only='flatten' to get one.")


def scores(source: Any) -> Figure:
    """The cases on their first two principal components."""
    if chart := explanations.score_plot(open_result(source)):
        return _figure([chart], (5.5, 5))
    raise NothingToPlot("A score plot needs whole cases that differ.")


def decomposition(source: Any, member: int | None = None) -> Figure:
    """A member's wavelet bands, with its kept coefficients shaded.

    Args:
        member: its place in `model.members`, from 0. By default, the first that has bands.
    """
    every = kept(result := open_result(source))
    for place in range(len(result.model.members)):
        own = [coefficient for coefficient in every if coefficient.member == place]
        if member in (None, place) and (bands := charts.decomposition(result, place, own)):
            return _figure(bands, shaded="kept")
    subject = "No member splits" if member is None else f"There is no member {member} that splits"
    raise NothingToPlot(f"{subject} the series into bands. Fit with only='dwt' to get one.")


def confusion(source: Any) -> Figure:
    """The held-out cases by true and predicted class, coloured by their share of the true class."""
    held_out = _held_out(result := open_result(source))
    counts = held_out.confusion
    names = [_plain(shortened(name, _LONGEST_NAME)) for name in held_out.classes]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    side = min(11, 4 + 0.14 * len(names) + max(map(len, names)) / 15)
    figure = _Figure(figsize=(side + 1.2, side), layout="constrained")
    axes = figure.add_subplot(xlabel="predicted class", ylabel="true class")
    axes.set_title(f"Held-out {result.problem.unit}s", loc="left", fontsize=11)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    figure.colorbar(image, shrink=0.7, label="share of the true class")
    if len(names) <= _NAMED_CLASSES:
        is_crowded = len(names) * (max(map(len, names)) + 2) > (side - 1) * _LETTERS_PER_INCH
        axes.set_xticks(range(len(names)), names, rotation=90 * is_crowded, fontsize=8)
        axes.set_yticks(range(len(names)), names, fontsize=8)
    if len(names) <= _NUMBERED_CLASSES:
        for true, predicted in np.ndindex(counts.shape):
            colour = "white" if shares[true, predicted] > 0.5 else "black"
            count = str(counts[true, predicted])
            axes.text(predicted, true, count, ha="center", va="center", color=colour)
    return figure


def roc(source: Any) -> Figure:
    """Each of the largest classes against the rest, from the held-out predictions."""
    result = open_result(source)
    return _figure([charts.roc(_held_out(result), colours(result))], (5.5, 5.5))


def calibration(source: Any) -> Figure:
    """How often the model was right, against how sure it was."""
    return _figure([charts.calibration(_held_out(source))], (5, 4.5))


def residuals(source: Any) -> Figure:
    """A number's held-out predictions, and their residuals, against the measured values."""
    result = open_result(source)
    if len(result.model.classes):
        raise NothingToPlot(
            "This model predicts a class, which has no residuals. Plot its confusion."
        )
    if (found := Residuals.of(result)) is None:
        raise NothingToPlot(_NOTHING_HELD_OUT)
    target = target_name(result)
    return _figure([findings.agreement(found, target), findings.errors(found, target)], (5.5, 8))


def timeline(source: Any) -> Figure:
    """The labelled and the predicted target along held-out stretches of a log."""
    if panels := timelines(open_result(source)):
        return _figure(panels)
    raise NothingToPlot("This model was not fitted on a log, so there is no timeline to plot.")


def progress(source: Any) -> Figure:
    """Every trial's validation loss over time, and the best so far."""
    if chart := charts.progress(open_result(source)):
        return _figure([chart], (8, 3.5))
    raise NothingToPlot("No trial was complete, so there is no progress to plot.")


def sizes(source: Any) -> Figure:
    """The validation score against the number of variables."""
    if chart := charts.sizes(open_result(source)):
        figure = _figure([chart], (8, 3.5))
        figure.axes[0].locator_params("x", integer=True)
        return figure
    raise NothingToPlot("Too few trials kept a small number of variables. Fit with max_variables.")


ALL: tuple[Callable[[Any], Figure], ...] = (
    *(curves, importance, coefficients, scores, decomposition),
    *(confusion, roc, calibration, residuals, timeline, progress, sizes),
)


def _held_out(source: Any) -> HeldOut:
    result = open_result(source)
    if not len(result.model.classes):
        raise NothingToPlot(
            "This model predicts a number, which has no classes. Plot its residuals."
        )
    if held_out := HeldOut.of(result):
        return held_out
    raise NothingToPlot(_NOTHING_HELD_OUT)


def _with_caveat(figure: Figure, result: Result) -> Figure:
    """A figure travels without its report, so it must itself say if its importance is partial."""
    if caveat := importance_caveat(result):
        lines = textwrap.fill(caveat, int(figure.get_figwidth() * _LETTERS_PER_INCH))
        figure.suptitle(lines, fontsize=9, color=PALETTE[1])
    return figure


def _figure(
    panels: Sequence[Chart], size: tuple[float, float] | None = None, *, shaded: str = ""
) -> Figure:
    columns = 1 if len(panels) <= 3 else 2
    rows = math.ceil(len(panels) / columns)
    figure = _Figure(figsize=size or (10, 0.8 + 2.2 * rows), layout="constrained")
    for place, chart in enumerate(panels, 1):
        letter = f"({ascii_lowercase[place - 1]}) " * (len(panels) > 1)
        _draw(replace(chart, title=letter + chart.title), figure.add_subplot(rows, columns, place))
    drawn = dict(zip(panels[0].lines, figure.axes[0].lines, strict=True))
    legend: dict[str, Artist] = {label: drawn[line] for label, line in panels[0].legend.items()}
    if (last := panels[0].lines[-1]).spread:
        colour = last.colour if len(legend) == 1 else GREY
        legend[panels[0].ribbon] = Patch(color=colour, alpha=0.2, linewidth=0)
    if any(chart.shades for chart in panels):
        legend[shaded] = Patch(color=HIGHLIGHT, alpha=0.36, linewidth=0)
    names = [_plain(shortened(label, _LONGEST_LABEL)) for label in legend]
    # A legend's sample of its line takes the room of about six letters.
    across = int(figure.get_figwidth() * _LETTERS_PER_INCH / (max(map(len, names)) + 6))
    figure.legend(legend.values(), names, loc="outside lower center", ncols=across, frameon=False)
    return figure


def _draw(chart: Chart, axes: Axes) -> None:
    for shade in chart.shades:
        axes.axvspan(shade.start, shade.end, color=HIGHLIGHT, alpha=shade.opacity, linewidth=0)
    for line in chart.lines:
        if line.spread:
            axes.fill_between(line.x, *line.spread, color=line.colour, alpha=0.15, linewidth=0)
        style = "faint" if (line.colour, line.style) == (GREY, "solid") else line.style
        axes.plot(line.x, line.y, color=line.colour, **_STYLES[style])
    axes.update_datalim([(x, 0) for x in chart.reach], updatey=False)
    if names := [_plain(shortened(name, _LONGEST_NAME)) for name in chart.y_names]:
        axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_title(_plain(chart.title), loc="left", fontsize=11)
    axes.set_ylabel(_plain(chart.y_label))
    axes.set_xlabel(_plain(chart.x_label))
    axes.spines[["top", "right"]].set_visible(False)


def _plain(text: str) -> str:
    """matplotlib would read what lies between two dollar signs as a formula."""
    return text.replace("$", r"\$")
