"""The report's plots as matplotlib figures. Each takes a fitted estimator or a `Result`."""

import io
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from automl_ts.errors import UserError
from automl_ts.evaluation.held_out import HeldOut
from automl_ts.evaluation.residuals import Residuals
from automl_ts.evaluation.result import result_of
from automl_ts.report import charts, findings
from automl_ts.report.chart import GREY, HIGHLIGHT, Chart, shortened
from automl_ts.report.coefficients import kept
from automl_ts.report.timelines import timelines

_NOTHING_HELD_OUT = "No case could be held out, so there is nothing to plot."
_NUMBERED_CLASSES, _NAMED_CLASSES = 16, 64
_LONGEST_NAME, _LETTERS_PER_INCH = 30, 11
_STYLES: dict[str, dict[str, Any]] = {
    "solid": {"linewidth": 1.4},
    "thick": {"linewidth": 7.0, "alpha": 0.6},
    "faint": {"linewidth": 0.6, "alpha": 0.6},
    "dashed": {"linewidth": 1.0, "linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 4},
}


class _Figure(Figure):
    """Notebooks show a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def curves(source: Any) -> Figure:
    """Each class's mean curve, with the important bands shaded."""
    return _figure(charts.class_curves(result_of(source)), shaded="important band")


def decomposition(source: Any, member: int | None = None) -> Figure:
    """A member's wavelet bands, with its kept coefficients shaded.

    Args:
        member: its place in `model.members`, from 0. By default, the first that has bands.
    """
    result, coefficients = result_of(source), kept(source)
    for place in range(len(result.model.members)):
        own = [coefficient for coefficient in coefficients if coefficient.member == place]
        if member in (None, place) and (bands := charts.decomposition(result, place, own)):
            return _figure(bands, shaded="kept")
    subject = "No member splits" if member is None else f"There is no member {member} that splits"
    raise UserError(f"{subject} the series into bands. Fit with only='dwt' to get one.")


def confusion(source: Any) -> Figure:
    """The held-out cases by true and predicted class, coloured by their share of the true class."""
    held_out = _held_out(source)
    counts = held_out.confusion
    names = [_plain(shortened(name, _LONGEST_NAME)) for name in held_out.classes]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    side = min(11, 4 + 0.14 * len(names) + max(map(len, names)) / 15)
    figure = _Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.add_subplot(xlabel="predicted class", ylabel="true class")
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, shrink=0.7, label="share of the true class")
    if len(names) <= _NAMED_CLASSES:
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=8)
        axes.set_yticks(range(len(names)), names, fontsize=8)
    if len(names) <= _NUMBERED_CLASSES:
        for true, predicted in zip(*counts.nonzero(), strict=True):
            colour = "white" if shares[true, predicted] > 0.5 else "black"
            count = str(counts[true, predicted])
            axes.text(predicted, true, count, ha="center", va="center", color=colour)
    return figure


def calibration(source: Any) -> Figure:
    """How often the model was right, against how sure it was."""
    return _figure([charts.calibration(_held_out(source))], (5, 4.5))


def residuals(source: Any) -> Figure:
    """A number's held-out predictions, and their residuals, against the measured values."""
    result = result_of(source)
    if len(result.model.classes):
        raise UserError("This model predicts a class, which has no residuals. Plot its confusion.")
    if (found := Residuals.of(result)) is None:
        raise UserError(_NOTHING_HELD_OUT)
    return _figure([findings.agreement(found), findings.errors(found)], (5.5, 8))


def timeline(source: Any) -> Figure:
    """The labelled and the predicted target along held-out stretches of a log."""
    if panels := timelines(result_of(source)):
        return _figure(panels)
    raise UserError("This model was not fitted on a log, so there is no timeline to plot.")


def progress(source: Any) -> Figure:
    """Every trial's validation loss over time, and the best so far."""
    if chart := charts.progress(result_of(source)):
        return _figure([chart], (8, 3.5))
    raise UserError("No trial was complete, so there is no progress to plot.")


def sizes(source: Any) -> Figure:
    """The validation score against the number of variables."""
    if chart := charts.sizes(result_of(source)):
        return _figure([chart], (8, 3.5))
    raise UserError("Too few trials kept a small number of variables. Fit with max_variables.")


def _held_out(source: Any) -> HeldOut:
    result = result_of(source)
    if not len(result.model.classes):
        raise UserError("This model predicts a number, which has no classes. Plot its residuals.")
    if held_out := HeldOut.of(result):
        return held_out
    raise UserError(_NOTHING_HELD_OUT)


def _figure(
    panels: Sequence[Chart], size: tuple[float, float] | None = None, *, shaded: str = ""
) -> Figure:
    columns = 1 if len(panels) <= 3 else 2
    rows = math.ceil(len(panels) / columns)
    figure = _Figure(figsize=size or (10, 0.8 + 2.2 * rows), layout="constrained")
    for place, chart in enumerate(panels, 1):
        _draw(chart, figure.add_subplot(rows, columns, place))
    drawn = dict(zip(panels[0].lines, figure.axes[0].lines, strict=True))
    legend: dict[str, Artist] = {label: drawn[line] for label, line in panels[0].legend.items()}
    if any(chart.shades for chart in panels):
        legend[shaded] = Patch(color=HIGHLIGHT, alpha=0.36, linewidth=0)
    names = [_plain(shortened(label, _LONGEST_NAME)) for label in legend]
    # A legend's sample of its line takes the room of about six letters.
    across = int(figure.get_figwidth() * _LETTERS_PER_INCH / (max(map(len, names)) + 6))
    figure.legend(legend.values(), names, loc="outside lower center", ncols=across, frameon=False)
    return figure


def _draw(chart: Chart, axes: Axes) -> None:
    for shade in chart.shades:
        axes.axvspan(shade.start, shade.end, color=HIGHLIGHT, alpha=shade.opacity, linewidth=0)
    for line in chart.lines:
        if line.spread:
            axes.fill_between(line.x, *line.spread, color=line.colour, alpha=0.1, linewidth=0)
        style = "faint" if (line.colour, line.style) == (GREY, "solid") else line.style
        axes.plot(line.x, line.y, color=line.colour, **_STYLES[style])
    axes.update_datalim([(x, 0) for x in chart.reach], updatey=False)
    if names := [_plain(shortened(name, _LONGEST_NAME)) for name in chart.y_names]:
        axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_title(_plain(chart.title), loc="left", fontsize=11)
    axes.set_xlabel(_plain(chart.x_label))
    axes.spines[["top", "right"]].set_visible(False)


def _plain(text: str) -> str:
    """matplotlib would read what lies between two dollar signs as a formula."""
    return text.replace("$", r"\$")
