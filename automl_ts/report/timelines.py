"""The labelled and the predicted target along time, for held-out stretches of a log."""

import numpy as np

from automl_ts.arrays import Ints
from automl_ts.report.axis import target_name, time_unit
from automl_ts.report.chart import GREY, PALETTE, Chart, Line
from automl_ts.run.held_out import decided
from automl_ts.run.result import Result

_MOST_CHARTS, _MOST_WINDOWS = 4, 250
# In units of the windows' usual spacing: a longer gap breaks a line, or ends a chart.
_LINE_GAP, _CHART_GAP = 2.5, 60


def timelines(result: Result) -> list[Chart]:
    """A few stretches from all through the log. Their errors play no part in choosing them."""
    problem, sample = result.problem, result.log
    if sample is None or (outputs := decided(result)) is None:
        return []
    task, rows = problem.task, problem.splits.scored
    places, stretches = np.array(sample.places)[rows], np.array(sample.stretches)[rows]
    is_apart = (np.diff(stretches) != 0) | (np.diff(places) > _CHART_GAP * sample.spacing)
    charts = []
    for part in _spread(np.split(np.arange(len(rows)), np.flatnonzero(is_apart) + 1)):
        truth, predicted = (
            problem.y[rows[part]],
            task.encode(task.predictions(outputs[part])),
        )
        names: tuple[str, ...] = ()
        if len(task.classes):
            codes, levels = np.unique([truth, predicted], return_inverse=True)
            names, (truth, predicted) = tuple(task.classes[codes].astype(str).tolist()), levels
        unit, per_row = time_unit(sample, float(np.ptp(places[part])))
        x = (places[part] - places[part[0]]) * per_row
        gaps = np.flatnonzero(np.diff(places[part]) > _LINE_GAP * sample.spacing) + 1
        lines = [
            Line(
                np.insert(x, gaps, x[gaps]),
                np.insert(truth * 1.0, gaps, np.nan),
                GREY,
                "labelled",
                "thick",
            ),
            Line(x, predicted * 1.0, PALETTE[0], "predicted", "dots"),
        ]
        title = f"From {problem.data.ids[rows[part[0]]]}"
        y_label = "" if names else target_name(result)
        charts.append(Chart(title, unit, lines, y_names=names, y_label=y_label))
    return charts


def _spread(stretches: list[Ints]) -> list[Ints]:
    parts = [p for rows in stretches for p in np.array_split(rows, -(-len(rows) // _MOST_WINDOWS))]
    parts = [part for part in parts if 2 * len(part) >= np.median([len(p) for p in parts])]
    chosen = np.linspace(0, len(parts) - 1, min(_MOST_CHARTS, len(parts))).round().astype(int)
    return [parts[place] for place in chosen]
