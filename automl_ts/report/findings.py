"""What the page says about held-out answers, and in which words, for each task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.plugin import Spec
from automl_ts.report import charts
from automl_ts.report.axis import target_name
from automl_ts.report.chart import GREY, PALETTE, Chart, Line
from automl_ts.report.residuals import Residuals, standard_methods
from automl_ts.run.held_out import HeldOut
from automl_ts.run.result import Result
from automl_ts.validation.metric import significant

_MOST_DOTS, _MOST_MARKED = 3000, 8


@dataclass(frozen=True)
class Findings:
    """A task's section of the page.

    Attributes:
        values: gives the template its variables. `held_out` is None if there is nothing to show.
        verb, estimator, outputs: the task's words in the other sections.
    """

    template: str
    values: Callable[[Result, Mapping[str, Spec]], dict[str, Any]]
    verb: str
    estimator: str
    outputs: str


def agreement(residuals: Residuals, target: str) -> Chart:
    ends = np.array([residuals.measured.min(), residuals.measured.max()])
    dots = _dots(residuals, residuals.predicted)
    lines = [Line(ends, ends, GREY, "perfect", "dashed"), *dots]
    figures = residuals.scores.figures()
    shown = [f"{name} {significant(figures[name])}" for name in ("RMSE", "R²") if name in figures]
    title = f"Held out: {', '.join(shown)}, n = {len(residuals.rows):,}"
    return Chart(title, f"measured {target}", lines, y_label=f"predicted {target}")


def errors(residuals: Residuals, target: str) -> Chart:
    ends = np.array([residuals.measured.min(), residuals.measured.max()])
    lines = [Line(ends, 0 * ends, GREY, "perfect", "dashed"), *_dots(residuals, residuals.errors)]
    return Chart("Residuals", f"measured {target}", lines, y_label="predicted less measured")


def _dots(residuals: Residuals, heights: Floats) -> list[Line]:
    """Evenly thinned on large data, but with every outlier that the page names."""
    marked = np.isin(residuals.rows + 1, [o.number for o in residuals.outliers(_MOST_MARKED)])
    others = np.flatnonzero(~marked)[:: -(-len(heights) // _MOST_DOTS)]
    x = residuals.measured
    lines = [
        Line(x[others], heights[others], PALETTE[0], "held-out case", "dots"),
        Line(x[marked], heights[marked], PALETTE[1], "outlier", "dots"),
    ]
    return [line for line in lines if len(line.x)]


def _of_classes(result: Result, catalog: Mapping[str, Spec]) -> dict[str, Any]:
    held_out = HeldOut.of(result)
    return {"held_out": held_out, "calibration": held_out and charts.calibration(held_out)}


def _of_a_number(result: Result, catalog: Mapping[str, Spec]) -> dict[str, Any]:
    if (residuals := Residuals.of(result)) is None:
        return {"held_out": None}
    return {
        "held_out": residuals,
        "agreement": agreement(residuals, target_name(result)),
        "residuals": errors(residuals, target_name(result)),
        "standards": standard_methods(result, catalog),
    }


FINDINGS = {
    "classification": Findings(
        "errors.html", _of_classes, "Classifying", "AutoClassifier", "probabilities"
    ),
    "regression": Findings(
        "residuals.html", _of_a_number, "Predicting", "AutoRegressor", "predictions"
    ),
}
