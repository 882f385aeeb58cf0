"""Charts of why a model answers as it does: importance, linear coefficients and scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.utils.extmath import randomized_svd

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.pipeline.pipeline import FittedBranch, Pipeline
from automl_ts.plugin.protocols import Linear, Locatable
from automl_ts.report.axis import (
    axis_label,
    band_shades,
    broken,
    category_names,
    colours,
    leading_channels,
    sample,
    thinned,
)
from automl_ts.report.chart import GREY, PALETTE, Chart, Line
from automl_ts.report.coefficients import trace
from automl_ts.run.result import Result

_MOST_CHANNELS, _MOST_POINTS = 4, 1000
_MOST_DOTS, _SCORED_VALUES = 1500, 1_000_000
_TRACED_POINTS = 200


@dataclass(frozen=True, eq=False)
class LinearMember:
    """A member that weighs the points of the series, once they are pretreated and scaled.

    Attributes:
        place: in `model.members`.
        coefficients: (channels, time, outputs). NaN marks a point that it does not use.
    """

    place: int
    pipeline: Pipeline
    coefficients: Floats


def importance_curves(result: Result) -> list[Chart]:
    """For each channel that has one, the curve with its 95% interval, and the bands shaded."""
    data, found = result.problem.data, []
    for channel in dict.fromkeys(point.channel for point in result.importance_curve):
        own = [point for point in result.importance_curve if point.channel == channel]
        x, y, low, high = np.array([((p.start + p.end) / 2, p.value, p.low, p.high) for p in own]).T
        ends = data.axis[[0, -1]]
        curve = broken(Line(x, y, PALETTE[6], "importance", spread=(low, high)), data.axis)
        found.append(
            Chart(
                f"Importance in {channel}" if len(data.channels) > 1 else "Importance",
                axis_label(data),
                [Line(ends, 0 * ends, GREY, style="dashed"), curve],
                band_shades(result, channel),
                y_label="importance",
                ribbon="95% interval",
            )
        )
    return found


def linear_members(result: Result) -> Iterator[LinearMember]:
    """The weightiest first. A log has none, since the points of a sliding window mean nothing."""
    if result.log:
        return
    members, shape = result.model.members, result.problem.data.values.shape[1:]
    for place in sorted(range(len(members)), key=lambda place: -members[place].weight):
        pipeline = members[place].pipeline
        head, points = pipeline.head.estimator, _points(pipeline)
        weights = head.coefficients() if points and isinstance(head, Linear) else None
        if points and weights is not None:
            coefficients = np.full((*shape, weights.shape[1]), np.nan)
            coefficients[points] = weights
            yield LinearMember(place, pipeline, coefficients)


def coefficient_curves(result: Result, member: LinearMember) -> list[Chart]:
    """Of two classes only the second is drawn, since the first is its mirror image."""
    data, classes = result.problem.data, [str(name) for name in result.model.classes.tolist()]
    coloured = colours(result) if classes else {0: PALETTE[0]}
    names = classes or ["coefficient"]
    weight, found = result.model.members[member.place].weight, []
    for channel in leading_channels(result)[:_MOST_CHANNELS]:
        name = data.channels[channel]
        x, rows = thinned(data.axis, data.axis, member.coefficients[channel].T, _MOST_POINTS)
        lines = [
            broken(Line(x, rows[code], colour, names[code]), data.axis)
            for code, colour in list(coloured.items())[len(classes) == 2 :]
            if code < len(rows)
        ]
        title = f"Coefficients of member {member.place + 1} ({100 * weight:.3g}% of the model)"
        title += f" in {name}" if len(data.channels) > 1 else ""
        shades = band_shades(result, name)
        found.append(Chart(title, axis_label(data), lines, shades, y_label="coefficient"))
    return found


def score_plot(result: Result) -> Chart | None:
    """The first two principal components, after the leading linear member's pretreatment.

    They never see the target, so unlike PLS scores they show no separation that is not there.
    """
    if result.log:
        return None
    values = min(_SCORED_VALUES, _MOST_DOTS * result.problem.shape.width)
    data, codes = sample(result, values)
    linear = next(linear_members(result), None)
    series = _pretreatment(result, linear)(data).reshape(len(data), -1).astype(float)
    series -= series.mean(axis=0)
    if min(series.shape) < 2 or not series.any():
        return None
    directions, sizes, _ = randomized_svd(series, 2, random_state=0)
    (x, y), shares = (directions * sizes).T, sizes**2 / (series**2).sum()
    names, coloured = category_names(result), colours(result)
    others = ~np.isin(codes, list(coloured))
    lines = [Line(x[others], y[others], GREY, "other classes", "dots")] * bool(others.any())
    for code, colour in coloured.items():
        lines.append(Line(x[codes == code], y[codes == code], colour, names[code], "dots"))
    title = "PCA scores"
    if linear and linear.pipeline.branches[0].decomposers:
        title += f", pretreated as in member {linear.place + 1}"
    return Chart(title, f"PC 1 ({shares[0]:.1%})", lines, y_label=f"PC 2 ({shares[1]:.1%})")


def _pretreatment(result: Result, linear: LinearMember | None) -> Callable[[Dataset], Floats]:
    pipeline = linear.pipeline if linear else result.model.members[0].pipeline
    branch: FittedBranch = pipeline.branches[0]
    last = branch.decomposers[-1] if linear and branch.decomposers else branch.stages[0]
    return partial(branch.up_to(last).transform, memo={})


def _points(pipeline: Pipeline) -> tuple[Ints, Ints] | None:
    """The channel and position of each of the head's inputs, if every one stands for a point."""
    branch, *others = pipeline.branches
    if others or pipeline.ranker or not isinstance(branch.extractor, Locatable):
        return None
    own = branch.extractor.origins()
    # Tracing every point of a long series would take much of the page's time.
    some = own[:: -(-len(own) // _TRACED_POINTS)]
    traced = trace(some, branch.decomposers)
    if not traced or not all(
        point.stop == point.start + 1
        and point.channel is not None
        and source.channel == point.channel
        and source.start <= point.start < source.stop
        for point, source in zip(some, traced, strict=True)
    ):
        return None
    channels, positions = np.array([(point.channel, point.start) for point in own]).T
    return channels, positions
