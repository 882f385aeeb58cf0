"""What the charts along a run's axis share: cases, colours, shaded bands and gaps."""

from dataclasses import replace

import numpy as np

from automl_ts.arrays import Floats, Ints
from automl_ts.data import Dataset
from automl_ts.data.wording import shortened
from automl_ts.report.chart import GREY, PALETTE, Chart, Line, Shade
from automl_ts.report.importance.windows import segments
from automl_ts.run.result import Result
from automl_ts.streams.sample import Sample
from automl_ts.validation import subsample

MOST_CLASSES = 60
# Ribbons hide one another when there are more classes than this.
_MOST_RIBBONS = 4
_LONGEST_TARGET = 24
_WHOLE_AXIS_STRENGTH = 0.25
_DATE_UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def leading_channels(result: Result) -> list[int]:
    """The channels' numbers, those that matter most first."""
    channels = result.problem.data.channels
    bands = (*(result.importance or ()), *result.channel_importance)
    values = {band.channel: band.channel_value or 0.0 for band in bands}
    return sorted(range(len(channels)), key=lambda place: -values.get(channels[place], 0.0))


def axis_label(data: Dataset) -> str:
    return f"{data.axis_name} ({data.axis_unit})" if data.axis_unit else data.axis_name


def time_unit(sample: Sample, rows: float) -> tuple[str, float]:
    """The name of a unit that suits this many rows of a log, and the length of a row in it."""
    name = sample.facts.axis_name
    if name != "seconds":
        return "rows" if name == "row" else name, sample.interval
    name = next((n for n, size in _DATE_UNITS.items() if rows * sample.interval > 3 * size), name)
    return name, sample.interval / _DATE_UNITS[name]


def in_time_units(result: Result, chart: Chart) -> Chart:
    """A chart along a log's window, in a unit that suits its length. Any other is left as it is."""
    if (sample := result.log) is None:
        return chart
    unit, per_row = time_unit(sample, result.problem.data.length)
    scale = per_row / sample.interval
    return replace(
        chart,
        x_label=f"{unit} from the row that is answered",
        lines=[replace(line, x=scale * line.x) for line in chart.lines],
        shades=tuple(replace(s, start=scale * s.start, end=scale * s.end) for s in chart.shades),
        reach=tuple(scale * x for x in chart.reach),
    )


def target_name(result: Result) -> str:
    return shortened(result.problem.data.roles.label or "target", _LONGEST_TARGET)


def category_names(result: Result) -> list[str]:
    """Of the classes; or of the thirds of a target's range, which mean nothing without its name."""
    names = result.problem.task.categories(result.problem.y)[1]
    return names if len(result.model.classes) else [f"{target_name(result)} {n}" for n in names]


def band_shades(result: Result, channel: str) -> tuple[Shade, ...]:
    """A whole channel's value dwarfs any band's, so it is tinted and not compared with them."""
    bands, extent = result.importance or (), np.ptp(result.problem.data.axis)
    local = [band for band in bands if band.end - band.start < extent]
    return tuple(
        Shade(b.start, b.end, b.value / local[0].value if b in local else _WHOLE_AXIS_STRENGTH)
        for b in bands
        if b.channel == channel
    )


def sample(result: Result, values: int) -> tuple[Dataset, Ints]:
    problem = result.problem
    codes, _ = problem.task.categories(problem.y)
    rows = subsample(codes, values // problem.shape.width, problem.seed)
    return problem.data.take(rows), codes[rows]


def colours(result: Result) -> dict[int, str]:
    """For the largest classes, or for each third of a target's range."""
    return dict(zip(sorted(_by_size(result)[: len(PALETTE)]), PALETTE, strict=False))


def broken(line: Line, axis: Floats) -> Line:
    """The line with a gap wherever a region was excluded from the axis."""
    cuts = _cuts(line.x, axis)

    def cut(values: Floats) -> Floats:
        return np.insert(values.astype(float), cuts, np.nan)

    spread = line.spread and (cut(line.spread[0]), cut(line.spread[1]))
    return replace(line, x=cut(line.x), y=cut(line.y), spread=spread)


def thinned(axis: Floats, x: Floats, rows: Floats, points: int) -> tuple[Floats, Floats]:
    """`x` and (rows, x) with neighbours averaged, but not across a gap, down to about `points`."""
    step, parts = -(-len(x) // points), []
    for part in np.split(np.vstack([x, rows]), _cuts(x, axis), axis=1):
        padded = np.pad(part, ((0, 0), (0, -part.shape[1] % step)), constant_values=np.nan)
        parts.append(nanmean(padded.reshape(len(part), -1, step), axis=2))
    return np.hstack(parts)[0], np.hstack(parts)[1:]


def _cuts(x: Floats, axis: Floats) -> Ints:
    """The places in `x` that come just after a gap in the axis."""
    gaps = [(axis[run.start - 1] + axis[run.start]) / 2 for run in segments(axis)[1:]]
    return np.flatnonzero(np.diff(np.searchsorted(sorted(gaps), x))) + 1


def _by_size(result: Result) -> list[int]:
    codes, _ = result.problem.task.categories(result.problem.y)
    return list(np.argsort(-np.bincount(codes), kind="stable")[:MOST_CLASSES].tolist())


def class_lines(result: Result, x: Floats, series: Floats, y: Ints, points: int) -> list[Line]:
    """The largest classes in colour, over the rest in grey. A ribbon spans one deviation."""
    axis, names = result.problem.data.axis, category_names(result)
    largest, coloured = _by_size(result), colours(result)
    x, series = thinned(axis, x, series, points)
    lines = []
    for code in [*largest[len(PALETTE) :], *coloured]:
        own = series[y == code]
        mean, spread = nanmean(own), None
        if len(largest) <= _MOST_RIBBONS:
            deviation = np.sqrt(nanmean((own - mean) ** 2))
            spread = mean - deviation, mean + deviation
        label = names[code] if code in coloured else "other classes"
        lines.append(broken(Line(x, mean, coloured.get(code, GREY), label, spread=spread), axis))
    return lines


def nanmean(values: Floats, axis: int = 0) -> Floats:
    """`np.nanmean`, without its warning where nothing is known."""
    known = np.isfinite(values)
    total, count = values.sum(axis, where=known, dtype=float), known.sum(axis)
    return np.asarray(total / np.where(count, count, np.nan))
