"""The report's plots as matplotlib figures.

Each takes a run's folder, a fitted estimator or its `result_`. It raises `NothingToPlot`, a kind of
`UserError`, if the run has nothing of that kind.
"""

import io
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from automl_ts.data.wording import shortened
from automl_ts.report import performance, signals, trials
from automl_ts.report.chart import GREY, HIGHLIGHT, PALETTE, Chart, NothingToPlot
from automl_ts.report.performance import HeldOutClasses, HeldOutNumbers
from automl_ts.report.runs import open_result
from automl_ts.report.wording import importance_caveat
from automl_ts.run.result import Result

_NUMBERED_CLASSES, _NAMED_CLASSES, _NAMED_CHANNELS = 16, 64, 30
_LONGEST_NAME, _LONGEST_LABEL, _LETTERS_PER_INCH = 30, 44, 11
_STYLES: dict[str, dict[str, Any]] = {
    "solid": {"linewidth": 1.4},
    "thick": {"linewidth": 7.0, "alpha": 0.6},
    "faint": {"linewidth": 0.6, "alpha": 0.6},
    "dashed": {"linewidth": 1.0, "linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 4},
}


class _Figure(Figure):
    """A figure that a notebook shows even if pyplot has never been used."""

    def _repr_png_(self) -> bytes:
        return _image(self, "png")


def curves(source: Any) -> Figure:
    """Plot each class's mean curve, with the important bands shaded."""
    return _with_caveat(_figure(signals.class_curves(result := open_result(source))), result)


def importance(source: Any) -> Figure:
    """Plot the importance along the axis, or for a log of each channel, with its 95% interval."""
    if panels := signals.importance_curves(result := open_result(source)):
        return _with_caveat(_figure(panels), result)
    if not (channels := result.channel_importance[:_NAMED_CHANNELS][::-1]):
        raise NothingToPlot("Importance was not measured. Use importance(), or automl-ts report.")
    figure = _Figure(figsize=(6, 1.2 + 0.3 * len(channels)), layout="constrained")
    axes = figure.add_subplot(xlabel="importance, with its 95% interval")
    values, highs = np.array([(band.value, band.high) for band in channels]).T
    names = [plain_text(band.channel, _LONGEST_NAME) for band in channels]
    axes.barh(range(len(names)), values, xerr=highs - values, tick_label=names, color=PALETTE[0])
    axes.spines[["top", "right"]].set_visible(False)
    return _with_caveat(figure, result)


def coefficients(source: Any) -> Figure:
    """Plot the weightiest linear member's coefficients along the axis."""
    return _with_caveat(_figure(signals.coefficient_curves(result := open_result(source))), result)


def scores(source: Any) -> Figure:
    """Plot the cases on their first two principal components."""
    return _figure(signals.principal_components(open_result(source))[:1], (5.5, 5))


def influence(source: Any) -> Figure:
    """Plot each case's Hotelling's T² against its Q residual, and name those beyond the limits."""
    return _figure(signals.principal_components(open_result(source))[1:], (5.5, 5))


def decomposition(source: Any, member: int | None = None) -> Figure:
    """Plot a member's wavelet bands, with its kept coefficients shaded.

    `member` is an index into `model.members`. By default it is the first member that has bands.
    """
    for place in range(len((result := open_result(source)).model.members)):
        if member in (None, place) and (bands := signals.decomposition(result, place)):
            return _figure(bands)
    subject = "No member splits" if member is None else f"There is no member {member} that splits"
    raise NothingToPlot(f"{subject} the series into bands. Fit with only='dwt' to get one.")


def confusion(source: Any) -> Figure:
    """Plot the held-out cases by true and predicted class."""
    counts = HeldOutClasses.of(result := open_result(source)).confusion
    names = [plain_text(name, _LONGEST_NAME) for name in result.problem.task.class_names]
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
    """Plot the held-out ROC curve of each of the largest classes against the rest."""
    return _figure([HeldOutClasses.of(open_result(source)).roc()], (5.5, 5.5))


def calibration(source: Any) -> Figure:
    """Plot how often the model was right against how sure it was."""
    return _figure([HeldOutClasses.of(open_result(source)).calibration()], (5, 4.5))


def residuals(source: Any) -> Figure:
    """Plot a number's held-out predictions, and their residuals, against the measured values."""
    return _figure(HeldOutNumbers.of(open_result(source)).charts(), (5.5, 8))


def test_set(source: Any) -> Figure:
    """Plot a number's test predictions, and their residuals, against the measured values."""
    return _figure(performance.charts_of_test_set(open_result(source)), (5.5, 8))


def learning_curve(source: Any) -> Figure:
    """Plot the held-out score against the number of training cases."""
    return _figure([performance.learning_curve(open_result(source))], (5.5, 4))


def timeline(source: Any) -> Figure:
    """Plot the labelled and the predicted target along held-out stretches of a log."""
    return _figure(performance.timelines(open_result(source)))


def progress(source: Any) -> Figure:
    """Plot every trial's validation loss over time, and the best so far."""
    return _figure([trials.progress(open_result(source))], (8, 3.5))


def sizes(source: Any) -> Figure:
    """Plot the validation score against the number of variables."""
    figure = _figure([trials.sizes(open_result(source))], (8, 3.5))
    figure.axes[0].locator_params("x", integer=True)
    return figure


ALL: tuple[Callable[[Any], Figure], ...] = (
    *(curves, importance, coefficients, scores, influence, decomposition, confusion, roc),
    *(calibration, residuals, test_set, learning_curve, timeline, progress, sizes),
)


# Text stays text in an SVG, and the same figure gives the same bytes.
@rc_context({"svg.fonttype": "none", "svg.hashsalt": "automl-ts"})
def image_files(name: str, figure: Figure, **options: Any) -> dict[str, bytes]:
    """Return the contents of NAME.png and NAME.svg. The options are those of `savefig`."""
    return {
        f"{name}.{kind}": _image(figure, kind, metadata={"Date": None}, **options)
        for kind in ("png", "svg")
    }


def _image(figure: Figure, kind: str, **options: Any) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=kind, **options)
    return image.getvalue()


def _with_caveat(figure: Figure, result: Result) -> Figure:
    """A figure travels without its report, so it must itself say if its importance is partial."""
    if caveat := importance_caveat(result):
        lines = textwrap.fill(caveat, int(figure.get_figwidth() * _LETTERS_PER_INCH))
        figure.suptitle(lines, fontsize=9, color=PALETTE[1])
    return figure


def _figure(panels: Sequence[Chart], size: tuple[float, float] | None = None) -> Figure:
    columns = 1 if len(panels) <= 3 else 2
    rows = math.ceil(len(panels) / columns)
    figure = _Figure(figsize=size or (10, 0.8 + 2.2 * rows), layout="constrained")
    for place, chart in enumerate(panels, 1):
        letter = f"({ascii_lowercase[place - 1]}) " * (len(panels) > 1)
        _draw(chart, figure.add_subplot(rows, columns, place), letter)
    drawn = dict(zip(panels[0].lines, figure.axes[0].lines, strict=True))
    legend: dict[str, Artist] = {label: drawn[line] for label, line in panels[0].legend.items()}
    if (last := panels[0].lines[-1]).spread:
        colour = last.colour if len(legend) == 1 else GREY
        legend[panels[0].ribbon] = Patch(color=colour, alpha=0.2, linewidth=0)
    if any(chart.shades for chart in panels):
        legend[panels[0].shaded] = Patch(color=HIGHLIGHT, alpha=0.36, linewidth=0)
    names = [plain_text(label, _LONGEST_LABEL) for label in legend]
    # A legend's sample of its line takes the room of about six letters.
    across = int(figure.get_figwidth() * _LETTERS_PER_INCH / (max(map(len, names)) + 6))
    figure.legend(legend.values(), names, loc="outside lower center", ncols=across, frameon=False)
    return figure


def _draw(chart: Chart, axes: Axes, letter: str) -> None:
    for shade in chart.shades:
        axes.axvspan(shade.start, shade.end, color=HIGHLIGHT, alpha=shade.opacity, linewidth=0)
    for line in chart.lines:
        if line.spread:
            axes.fill_between(line.x, *line.spread, color=line.colour, alpha=0.15, linewidth=0)
        style = "faint" if (line.colour, line.style) == (GREY, "solid") else line.style
        axes.plot(line.x, line.y, color=line.colour, **_STYLES[style])
    axes.update_datalim([(x, 0) for x in chart.reach], updatey=False)
    if names := [plain_text(name, _LONGEST_NAME) for name in chart.y_names]:
        axes.set_yticks(range(len(names)), names, fontsize=8)
    for x, y, name, is_left in chart.annotations():
        side: dict[str, Any] = {
            "xytext": (-5 if is_left else 5, 0),
            "ha": "right" if is_left else "left",
        }
        axes.annotate(
            plain_text(name), (x, y), textcoords="offset points", va="center", size=8, **side
        )
    axes.set_title(letter + plain_text(chart.title), loc="left", fontsize=11)
    axes.set(xlabel=plain_text(chart.x_label), ylabel=plain_text(chart.y_label))
    axes.spines[["top", "right"]].set_visible(False)


def plain_text(text: str, most: int = 200) -> str:
    """Shorten a user's text, and keep it from becoming a formula or breaking an SVG file."""
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
    return shortened(printable, most).replace("$", r"\$")
