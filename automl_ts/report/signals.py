"""Charts of the data, and of what the model reads in it. Their size is bounded on any data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri, ndtri
from sklearn.utils.extmath import randomized_svd

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.data.wording import shortened
from automl_ts.errors import notify
from automl_ts.pipeline.pipeline import FittedBranch, Pipeline
from automl_ts.plugin.protocols import Linear, Locatable
from automl_ts.report.chart import (
    GREY,
    PALETTE,
    Chart,
    Line,
    NothingToPlot,
    Shade,
    cases_and_outliers,
    dots,
)
from automl_ts.report.importance import segments
from automl_ts.report.variables import Coefficient, kept, trace
from automl_ts.report.wording import target_label, time_unit
from automl_ts.run.result import Result
from automl_ts.validation import subsample

_MOST_CLASSES, _MOST_CHANNELS, _MOST_BANDS = 60, 12, 16
# Ribbons hide one another when there are more classes than this.
_MOST_RIBBONS = 4
_MOST_POINTS, _MOST_POINTS_IN_ALL, _MOST_DOTS = 500, 60_000, 1500
# How many values of the data are sampled for the mean curves, the wavelet bands and the PCA.
_CURVE_VALUES, _DECOMPOSED_VALUES, _PCA_VALUES = 2_000_000, 100_000, 1_000_000


def class_curves(result: Result) -> list[Chart]:
    """Chart the mean of each class, or of each third of a target's range, in each channel.

    A lone channel gets a second chart of the differences, since spectra differ by little.
    """
    data, codes = _sample(result, _CURVE_VALUES)
    channels = _leading_channels(result)[:_MOST_CHANNELS]
    points = _MOST_POINTS_IN_ALL // (min(codes.max() + 1, _MOST_CLASSES) * len(channels))
    lines = {c: _class_lines(result, data.axis, data.values[:, c], codes, points) for c in channels}
    charts = [_along_axis(result, c, data.channels[c], "signal", lines[c]) for c in channels]
    if len(data.channels) > 1:
        return charts
    overall = _nanmean(np.array([line.y for line in charts[0].lines]))
    gaps = [replace(line, y=line.y - overall, spread=None) for line in charts[0].lines]
    return [
        replace(charts[0], title=f"Mean of each {result.problem.task.category_labels[0]}"),
        replace(
            charts[0], title="Difference from the overall mean", lines=gaps, y_label="difference"
        ),
    ]


def importance_curves(result: Result) -> list[Chart]:
    """Chart the importance along the axis, for each channel in which it was measured."""
    data, charts = result.problem.data, []
    for name in dict.fromkeys(point.channel for point in result.importance_curve):
        own = [point for point in result.importance_curve if point.channel == name]
        points = np.array([((p.start + p.end) / 2, p.value, p.low, p.high) for p in own], float).T
        x, (y, low, high) = _for_drawing(data.axis, points[0], points[1:], len(own))
        curve = Line(x, y, PALETTE[6], "importance", spread=(low, high))
        lines = [Line(data.axis[[0, -1]], np.zeros(2), GREY, style="dashed"), curve]
        title = "Importance" + f" in {name}" * (len(data.channels) > 1)
        chart = _along_axis(result, data.channels.index(name), title, "importance", lines)
        charts.append(replace(chart, ribbon="95% interval"))
    return charts


def linear_members(result: Result) -> dict[int, Floats]:
    """Return the coefficients of each member that weighs the points of the pretreated series.

    The keys are indices into `model.members`, the weightiest first. Each value is (channels, time,
    outputs), with NaN at an unused point. A log has none, since its windows slide.
    """
    members, found = () if result.log else result.model.members, {}
    for place, member in sorted(enumerate(members), key=lambda pair: -pair[1].weight):
        head, points = member.pipeline.head.estimator, _points(member.pipeline)
        if points and isinstance(head, Linear) and (weights := head.coefficients()) is not None:
            found[place] = np.full(
                (*result.problem.data.values.shape[1:], weights.shape[1]), np.nan
            )
            found[place][points] = weights[: len(points[0])]  # Any covariates come last.
    return found


def coefficient_curves(result: Result) -> list[Chart]:
    """Chart the weightiest linear member's coefficients along the axis."""
    if not (linear := linear_members(result)):
        raise NothingToPlot(
            "No member is linear in the series. Fit with only='flatten' to get one."
        )
    data, names, charts = result.problem.data, result.problem.task.class_names, []
    place, coefficients = next(iter(linear.items()))
    weight = result.model.members[place].weight
    # Of two classes only the second is drawn, since the first is its mirror image.
    drawn = [*colours(result).items()][len(names) == 2 :] if names else [(0, PALETTE[0])]
    for channel in _leading_channels(result)[:4]:
        x, rows = _for_drawing(data.axis, data.axis, coefficients[channel].T, 2 * _MOST_POINTS)
        lines = [
            Line(x, rows[code], colour, (names or ["coefficient"])[code])
            for code, colour in drawn
            if code < len(rows)
        ]
        title = f"Coefficients of member {place + 1} ({100 * weight:.3g}% of the model)"
        title += f" in {data.channels[channel]}" * (len(data.channels) > 1)
        charts.append(_along_axis(result, channel, title, "coefficient", lines))
    return charts


def principal_components(result: Result) -> list[Chart]:
    """Chart the PCA scores, and T² against Q, after the leading linear member's pretreatment.

    The components never see the target, so unlike PLS scores they show no false separation.
    """
    data, codes = _sample(result, min(_PCA_VALUES, _MOST_DOTS * result.problem.shape.width))
    linear = linear_members(result)
    place = next(iter(linear), 0)
    branch = result.model.members[place].pipeline.branches[0]
    last = branch.decomposers[-1] if linear and branch.decomposers else branch.stages[0]
    X = branch.up_to(last).transform(data, {}).reshape(len(data), -1).astype(float)
    X -= X.mean(axis=0)
    if result.log or min(X.shape) < 2 or not X.any():
        raise NothingToPlot("Principal components need whole cases that differ.")
    directions, sizes, _ = randomized_svd(X, np.clip(min(X.shape) // 4, 2, 10), random_state=0)
    scores, shares = directions * sizes, sizes**2 / np.square(X).sum()
    count = min(np.searchsorted(shares.cumsum(), 0.99) + 1, len(shares))
    t2 = (len(X) - 1) * np.square(directions[:, :count]).sum(axis=1)
    q = (np.square(X).sum(axis=1) - np.square(scores[:, :count]).sum(axis=1)) / np.square(X).sum()
    q = (q * len(X)).round(9).clip(0)
    # The cube root of Q is nearly normal (Wilson and Hilferty), and medians ignore the outliers.
    middle = np.median(np.cbrt(q))
    spread = np.median(abs(np.cbrt(q) - middle)) / ndtri(0.75)
    limits = chdtri(count, 0.01), max((middle + ndtri(0.99) * spread) ** 3, 1e-6)
    excess = np.maximum(t2 / limits[0], q / limits[1])
    worst = np.argsort(-excess)[: min(8, np.sum(excess > 1))]
    names, coloured = _category_names(result), colours(result)
    pc1, pc2 = scores[:, :2].T
    by_class = [
        dots(pc1, pc2, data.ids, ~np.isin(codes, [*coloured]), GREY, "other classes"),
        *(dots(pc1, pc2, data.ids, codes == k, coloured[k], names[k]) for k in coloured),
    ]
    box = np.array([[0, 1, 1], [1, 1, 0]]) * np.array(limits)[:, None]
    distances = [
        Line(box[0], box[1], GREY, "99% limits", "dashed"),
        *cases_and_outliers(t2, q, data.ids, worst, "furthest beyond a limit"),
    ]
    how = f", pretreated as in member {place + 1}" if linear and branch.decomposers else ""
    return [
        Chart(f"PCA scores{how}", f"PC 1 ({shares[0]:.1%})", f"PC 2 ({shares[1]:.1%})", by_class),
        Chart(
            f"T² against Q, with {count} of the components ({shares[:count].sum():.1%})",
            "Hotelling's T²",
            "Q residual (share of the variance)",
            distances,
        ),
    ]


def decomposition(result: Result, member: int) -> list[Chart]:
    """Chart each band into which a member splits the leading channel, if it splits it at all."""
    own = [coefficient for coefficient in kept(result.model) if coefficient.member == member]
    branches = result.model.members[member].pipeline.branches
    try:
        charts = (
            _band_charts(result, b.up_to(d), own) for b in branches for d in b.decomposers[::-1]
        )
        return next(filter(None, charts), [])
    except Exception as error:  # A plugin's fault must not cost the user the whole report.
        notify(f"The bands of member {member + 1} cannot be drawn: {error!r}")
        return []


def colours(result: Result) -> dict[int, str]:
    """Give a colour to each of the largest classes, or to each third of a target's range."""
    return dict(zip(sorted(_by_size(result)[: len(PALETTE)]), PALETTE, strict=False))


def _band_charts(
    result: Result, branch: FittedBranch, chosen: Sequence[Coefficient]
) -> list[Chart]:
    """Chart the bands that the branch's last decomposer gives, with the `chosen` parts shaded."""
    *earlier, last = branch.decomposers
    origins = (
        trace(last.estimator.origins(), earlier) if isinstance(last.estimator, Locatable) else []
    )
    bands: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for position, origin in enumerate(origins or ()):
        bands[origin.band].append(((origin.start + origin.stop - 1) / 2, position))
    if not 1 < len(bands) <= _MOST_BANDS or all(len(band) == 1 for band in bands.values()):
        return []
    data, codes = _sample(result, _DECOMPOSED_VALUES)
    favoured = [data.channels.index(c.channel) for c in chosen[:1] if c.rank and c.channel]
    channel = (favoured or _leading_channels(result))[0]
    name, coefficients = data.channels[channel], branch.transform(data, {})[:, channel]
    points = min(_MOST_POINTS // 2, 2 * _MOST_POINTS_IN_ALL // (_MOST_CLASSES * len(bands)))
    axis, charts = result.problem.cases(branch.stages[0].estimator.length_).axis, []
    for band, members in bands.items():
        centres, positions = zip(*sorted(members), strict=True)
        x = np.interp(centres, np.arange(len(axis)), axis)
        lines = _class_lines(result, x, coefficients[:, positions], codes, points)
        ranges = [(c.start, c.end) for c in chosen if (c.channel, c.band) == (name, band)]
        shades = _merged(ranges, float(np.ptp(axis)) / max(1, len(axis) - 1) / 2)
        title = f"{name}: " * (len(data.channels) > 1) + band
        chart = Chart(title, "", "coefficient", lines, shades, "kept", reach=(axis[0], axis[-1]))
        charts.append(_in_axis_units(result, chart))
    return charts


def _merged(ranges: Sequence[tuple[float, float]], margin: float) -> tuple[Shade, ...]:
    shades: list[Shade] = []
    for start, end in sorted(ranges):
        if shades and start - 1.5 * margin <= shades[-1].end:
            shades[-1] = replace(shades[-1], end=max(shades[-1].end, end + margin))
        else:
            shades.append(Shade(start - margin, end + margin))
    return tuple(shades)


def _points(pipeline: Pipeline) -> tuple[Ints, Ints] | None:
    """Return the channel and position of each of the head's inputs, if each stands for a point."""
    branch, *others = pipeline.branches
    if others or pipeline.ranker or not isinstance(branch.extractor, Locatable):
        return None
    own = branch.extractor.origins()
    some = own[:: -(-len(own) // 200)]  # Tracing every point of a long series would be slow.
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


def _along_axis(result: Result, channel: int, title: str, y_label: str, lines: list[Line]) -> Chart:
    """Chart lines along a channel's axis, with that channel's important bands shaded."""
    data, bands = result.problem.data, result.importance or ()
    # A whole channel's value dwarfs any band's, so it is tinted and not compared with them.
    local = [band for band in bands if band.end - band.start < np.ptp(data.axis)]
    shades = tuple(
        Shade(
            b.start, b.end, round(0.06 + 0.3 * b.value / local[0].value, 2) if b in local else 0.14
        )
        for b in bands
        if b.channel == data.channels[channel]
    )
    shaded = "important channel" if result.log else "important band"
    return _in_axis_units(result, Chart(title, "", y_label, lines, shades, shaded))


def _in_axis_units(result: Result, chart: Chart) -> Chart:
    """Label a chart's x axis. Along a log's window, also convert it to a suitable unit of time."""
    data = result.problem.data
    if not result.log:
        return replace(
            chart, x_label=data.axis_name + f" ({data.axis_unit})" * bool(data.axis_unit)
        )
    unit, per_row = time_unit(result.log, data.length)
    scale = per_row / result.log.interval
    return replace(
        chart,
        x_label=f"{unit} from the row that is answered",
        lines=[replace(line, x=scale * line.x) for line in chart.lines],
        shades=tuple(replace(s, start=scale * s.start, end=scale * s.end) for s in chart.shades),
        reach=tuple(scale * x for x in chart.reach),
    )


def _class_lines(result: Result, x: Floats, series: Floats, codes: Ints, points: int) -> list[Line]:
    """Return the mean of each class: the largest classes in colour, over the rest in grey."""
    names = _category_names(result)
    largest, coloured, lines = _by_size(result), colours(result), []
    x, series = _for_drawing(result.problem.data.axis, x, series, min(points, _MOST_POINTS))
    for code in [*largest[len(PALETTE) :], *coloured]:
        mean = _nanmean(series[codes == code])
        deviation = np.sqrt(_nanmean((series[codes == code] - mean) ** 2))
        spread = (mean - deviation, mean + deviation) if len(largest) <= _MOST_RIBBONS else None
        label = names[code] if code in coloured else "other classes"
        lines.append(Line(x, mean, coloured.get(code, GREY), label, spread=spread))
    return lines


def _leading_channels(result: Result) -> list[int]:
    """Return the channels' numbers, the most important first."""
    channels = result.problem.data.channels
    bands = (*(result.importance or ()), *result.channel_importance)
    values = {band.channel: band.channel_value or 0.0 for band in bands}
    return sorted(range(len(channels)), key=lambda place: -values.get(channels[place], 0.0))


def _category_names(result: Result) -> list[str]:
    """Name the classes, or the thirds of a target's range."""
    task = result.problem.task
    prefix = "" if task.has_classes else f"{shortened(target_label(result), 24)} "
    return [prefix + name for name in task.categories(result.problem.y)[1]]


def _by_size(result: Result) -> list[int]:
    codes, _ = result.problem.task.categories(result.problem.y)
    return list(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CLASSES].tolist())


def _sample(result: Result, values: int) -> tuple[Dataset, Ints]:
    """Return cases that hold about so many values, with each one's category."""
    problem, (codes, _) = result.problem, result.problem.task.categories(result.problem.y)
    rows = subsample(codes, values // problem.shape.width, problem.seed)
    return problem.data.take(rows), codes[rows]


def _for_drawing(axis: Floats, x: Floats, rows: Floats, points: int) -> tuple[Floats, Floats]:
    """Average neighbours in `x` and in (rows, x) down to about `points`.

    Where a region was excluded from the axis, nothing is averaged across it, and a NaN marks it.
    """
    gaps = [(axis[run.start - 1] + axis[run.start]) / 2 for run in segments(axis)[1:]]
    cuts = np.flatnonzero(np.diff(np.searchsorted(sorted(gaps), x))) + 1
    step, parts = -(-len(x) // points), []
    for part in np.split(np.vstack([x, rows]), cuts, axis=1):
        padded = np.pad(part, ((0, 0), (0, -part.shape[1] % step + step)), constant_values=np.nan)
        parts.append(_nanmean(padded.reshape(len(part), -1, step), axis=2))
    means = np.hstack(parts)[:, :-1]
    return means[0], means[1:]


def _nanmean(values: Floats, axis: int = 0) -> Floats:
    """Return the mean of the known values, or NaN. Unlike `np.nanmean`, it never warns."""
    count = np.isfinite(values).sum(axis)
    return np.asarray(np.nansum(values, axis, dtype=float) / np.where(count, count, np.nan))
