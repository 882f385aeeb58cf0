"""The charts of a run. Their size is bounded, however large the data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from automl_ts.data.wording import shortened
from automl_ts.errors import notify
from automl_ts.evaluation.held_out import HeldOut
from automl_ts.evaluation.result import Result
from automl_ts.model.pipeline import FittedBranch
from automl_ts.model.prepare import middle
from automl_ts.plugin.protocols import Locatable, Origin
from automl_ts.report.axis import (
    MOST_CLASSES,
    axis_label,
    band_shades,
    class_lines,
    leading_channels,
    nanmean,
    sample,
)
from automl_ts.report.chart import GREY, PALETTE, Chart, Line, Shade
from automl_ts.report.coefficients import Coefficient, trace

_MOST_CHANNELS, _MOST_BANDS = 12, 16
_MOST_POINTS, _MOST_POINTS_IN_ALL = 500, 60_000
_CURVE_VALUES, _DECOMPOSED_VALUES = 2_000_000, 100_000
_MOST_VARIABLES, _LEAST_SIZES = 100, 3


def class_curves(result: Result) -> list[Chart]:
    """The mean of each class, or third of a target's range, with the important bands shaded.

    A lone channel gets a second chart, less the mean of all classes: spectra differ by little.
    """
    data, y = sample(result, _CURVE_VALUES)
    channels = leading_channels(result)[:_MOST_CHANNELS]
    classes = min(y.max() + 1, MOST_CLASSES)
    points = min(_MOST_POINTS, _MOST_POINTS_IN_ALL // (classes * len(channels)))
    charts = []
    for channel in channels:
        name = data.channels[channel]
        lines = class_lines(result, data.axis, data.values[:, channel], y, points)
        charts.append(Chart(name, axis_label(data), lines, band_shades(result, name)))
    if len(data.channels) > 1:
        return charts
    (chart,) = charts
    overall = nanmean(np.array([line.y for line in chart.lines]))
    contrasts = [replace(line, y=line.y - overall, spread=None) for line in chart.lines]
    each, every = result.problem.task.category_labels
    return [
        replace(chart, title=f"Mean of each {each}"),
        replace(chart, title=f"Less the mean of all {every}", lines=contrasts),
    ]


def decomposition(result: Result, member: int, kept: Sequence[Coefficient]) -> list[Chart]:
    """Each band that a member splits the leading channel into, with what it keeps shaded."""
    for branch in result.model.members[member].pipeline.branches:
        for decomposer in reversed(branch.decomposers):
            try:
                charts = _band_charts(result, branch.up_to(decomposer), kept)
            except Exception as error:
                # A plugin's fault must not cost the user the whole report.
                notify(f"The bands of {decomposer.name} cannot be drawn: {error!r}")
                return []
            if charts:
                return charts
    return []


def calibration(held_out: HeldOut) -> Chart:
    confidence, right = held_out.calibration()
    ends = np.array([min(confidence.min(), right.min(), 0.5), 1.0])
    lines = [
        Line(ends, ends, GREY, "perfect", "dashed"),
        Line(confidence, right, PALETTE[0]),
        Line(confidence, right, PALETTE[0], "this model", "dots"),
    ]
    return Chart("Calibration: share that was right", "probability given to the answer", lines)


def roc(held_out: HeldOut, colours: Mapping[int, str]) -> Chart:
    """Of two classes only the second is drawn, since the first is its mirror image."""
    curves, ends = held_out.roc(), np.array([0.0, 1.0])
    lines = [Line(ends, ends, GREY, "chance", "dashed")]
    for code, colour in list(colours.items())[len(held_out.classes) == 2 :]:
        if curve := curves.get(name := held_out.classes[code]):
            label = f"{shortened(name, 18)} (AUC {curve.area:.3f})"
            lines.append(Line(curve.false, curve.true, colour, label))
    return Chart("ROC", "false positive rate", lines, y_label="true positive rate")


def progress(result: Result) -> Chart | None:
    """None if no trial was complete."""
    complete = sorted((t for t in result.trials if t.is_selectable), key=lambda t: t.finished_at)
    if not complete:
        return None
    seconds, losses = np.array([(trial.finished_at, trial.rank[0]) for trial in complete]).T
    weights = result.model.weights
    chosen = np.array([trial.recipe in weights for trial in complete])
    best = np.minimum.accumulate(losses)
    lines = [
        Line(seconds, losses, GREY, "other trials", "dots"),
        Line(np.repeat(seconds, 2)[1:], np.repeat(best, 2)[:-1], PALETTE[0], "least so far"),
        Line(seconds[chosen], losses[chosen], PALETTE[1], "members", "dots"),
    ]
    return Chart(f"Validation loss ({result.problem.metric.losses.label})", "seconds", lines)


def sizes(result: Result) -> Chart | None:
    """The score against the number of variables; None unless rankers kept several small numbers."""
    most = result.settings.scope.max_variables or _MOST_VARIABLES
    ranked = sorted(
        (t for t in result.trials if t.is_selectable and t.recipe.ranker),
        key=lambda trial: (trial.variables, trial.rank),
    )
    counts, scores = np.array([(t.variables, t.score) for t in ranked], float).reshape(-1, 2).T
    small = counts <= most
    tried = np.unique(counts[small])
    if len(tried) < _LEAST_SIZES:
        return None
    losses = np.array([trial.rank[0] for trial in ranked])
    best = [losses[counts <= count].argmin() for count in tried]
    chosen = small & [trial.recipe in result.model.weights for trial in ranked]
    lines = [
        Line(counts[small], scores[small], GREY, "other trials", "dots"),
        Line(tried, scores[best], PALETTE[0], "least loss with at most so many"),
        Line(counts[chosen], scores[chosen], PALETTE[1], "in the model", "dots"),
    ]
    title = f"Validation {result.problem.metric.label} by number of variables"
    return Chart(title, "variables", [line for line in lines if len(line.x)])


def _band_charts(result: Result, branch: FittedBranch, kept: Sequence[Coefficient]) -> list[Chart]:
    """None are drawn unless the branch's last decomposer gives bands."""
    *earlier, last = branch.decomposers
    is_locatable = isinstance(last.estimator, Locatable)
    origins = trace(last.estimator.origins(), earlier) if is_locatable else None
    bands: dict[str, dict[int, Origin]] = defaultdict(dict)
    for position, origin in enumerate(origins or ()):
        bands[origin.band][position] = origin
    if not 1 < len(bands) <= _MOST_BANDS or all(len(band) == 1 for band in bands.values()):
        return []
    data, y = sample(result, _DECOMPOSED_VALUES)
    favoured = [data.channels.index(c.channel) for c in kept[:1] if c.rank and c.channel]
    channel = (favoured or leading_channels(result))[0]
    name = data.channels[channel]
    coefficients = branch.transform(data, {})[:, channel]
    points = min(_MOST_POINTS // 2, _MOST_POINTS_IN_ALL // (MOST_CLASSES * len(bands)) * 2)
    axis = middle(data, branch.stages[0].estimator.window).axis
    half_step = float(np.ptp(data.axis)) / max(1, data.length - 1) / 2
    charts = []
    for band, members in bands.items():
        centres = np.array([(origin.start + origin.stop - 1) / 2 for origin in members.values()])
        order = np.argsort(centres)
        x = np.interp(centres[order], np.arange(len(axis)), axis)
        lines = class_lines(result, x, coefficients[:, np.array([*members])[order]], y, points)
        ranges = [(c.start, c.end) for c in kept if (c.channel, c.band) == (name, band)]
        title = f"{name}: {band}" if len(data.channels) > 1 else band
        ends = (axis[0], axis[-1])
        charts.append(Chart(title, axis_label(data), lines, _merged(ranges, half_step), ends))
    return charts


def _merged(ranges: Sequence[tuple[float, float]], margin: float) -> tuple[Shade, ...]:
    shades: list[Shade] = []
    for start, end in sorted(ranges):
        if shades and start - 1.5 * margin <= shades[-1].end:
            shades[-1] = replace(shades[-1], end=max(shades[-1].end, end + margin))
        else:
            shades.append(Shade(start - margin, end + margin))
    return tuple(shades)
