"""The charts of a run. Their size is bounded, however large the data."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from automl_ts.data.wording import shortened
from automl_ts.errors import notify
from automl_ts.pipeline.pipeline import FittedBranch
from automl_ts.pipeline.prepare import cropped, is_trailing
from automl_ts.plugin.protocols import Locatable, Origin
from automl_ts.report.axis import (
    MOST_CLASSES,
    axis_label,
    band_shades,
    class_lines,
    in_time_units,
    leading_channels,
    nanmean,
    sample,
)
from automl_ts.report.chart import GREY, PALETTE, Chart, Line, Shade
from automl_ts.report.coefficients import Coefficient, trace
from automl_ts.run.held_out import HeldOut
from automl_ts.run.result import Result
from automl_ts.search.trial import Trial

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
        chart = Chart(name, axis_label(data), lines, band_shades(result, name), y_label="signal")
        charts.append(in_time_units(result, chart))
    if len(data.channels) > 1:
        return charts
    (chart,) = charts
    overall = nanmean(np.array([line.y for line in chart.lines]))
    contrasts = [replace(line, y=line.y - overall, spread=None) for line in chart.lines]
    each, every = result.problem.task.category_labels
    return [
        replace(chart, title=f"Mean of each {each}"),
        replace(
            chart, title=f"Less the mean of all {every}", lines=contrasts, y_label="difference"
        ),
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
    x_label = "probability given to the answer"
    return Chart("Calibration, held out", x_label, lines, y_label="share that was right")


def roc(held_out: HeldOut, colours: Mapping[int, str]) -> Chart:
    """Of two classes only the second is drawn, since the first is its mirror image."""
    curves, ends = held_out.roc(), np.array([0.0, 1.0])
    lines = [Line(ends, ends, GREY, "chance", "dashed")]
    for code, colour in list(colours.items())[len(held_out.classes) == 2 :]:
        if curve := curves.get(name := held_out.classes[code]):
            label = f"{shortened(name, 18)} (AUC {curve.area:.3f})"
            lines.append(Line(curve.false, curve.true, colour, label))
    return Chart("ROC, held out", "false positive rate", lines, y_label="true positive rate")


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
    title = f"Validation loss ({result.problem.metric.losses.label})"
    return Chart(title, "seconds since the start", lines, y_label="loss")


def sizes(result: Result) -> Chart | None:
    """The score against the number of variables; None unless rankers kept several small numbers."""
    if len(best := best_by_size(result)) < _LEAST_SIZES:
        return None

    def dots(trials: Iterable[Trial], colour: str, label: str) -> Line:
        x, y = np.array([(t.variables, t.score) for t in trials], float).reshape(-1, 2).T
        return Line(x, y, colour, label, "dots")

    small, metric = _small_trials(result), result.problem.metric.label
    scores = np.array([trial.score for trial in best.values()])
    lines = [
        dots(small, GREY, "other trials"),
        Line(np.array([*best], float), scores, PALETTE[0], "best with at most so many"),
        dots((t for t in small if t.recipe in result.model.weights), PALETTE[1], "in the model"),
    ]
    title = f"Validation {metric} by number of variables"
    return Chart(title, "variables", [line for line in lines if len(line.x)], y_label=metric)


def best_by_size(result: Result) -> dict[int, Trial]:
    """For each small number of variables that was tried, the least loss with at most so many."""
    small = _small_trials(result)
    return {
        count: min((t for t in small if (t.variables or 0) <= count), key=lambda t: t.rank)
        for count in sorted({trial.variables or 0 for trial in small})
    }


def _small_trials(result: Result) -> list[Trial]:
    most = result.settings.scope.max_variables or _MOST_VARIABLES
    ranked = (trial for trial in result.trials if trial.is_selectable and trial.recipe.ranker)
    return [trial for trial in ranked if (trial.variables or 0) <= most]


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
    axis = cropped(data, branch.stages[0].estimator.window, trailing=is_trailing(data)).axis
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
        shades = _merged(ranges, half_step)
        chart = Chart(title, axis_label(data), lines, shades, ends, y_label="coefficient")
        charts.append(in_time_units(result, chart))
    return charts


def _merged(ranges: Sequence[tuple[float, float]], margin: float) -> tuple[Shade, ...]:
    shades: list[Shade] = []
    for start, end in sorted(ranges):
        if shades and start - 1.5 * margin <= shades[-1].end:
            shades[-1] = replace(shades[-1], end=max(shades[-1].end, end + margin))
        else:
            shades.append(Shade(start - margin, end + margin))
    return tuple(shades)
