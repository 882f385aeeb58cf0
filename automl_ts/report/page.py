"""Renders report.html, and the card that a notebook shows. Templates escape all the user's text."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jinja2

from automl_ts.data.wording import counted, shortened
from automl_ts.model.contents import method_of
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry
from automl_ts.report import performance, signals, trials, wording
from automl_ts.report.chart import HIGHLIGHT, Frame, NothingToPlot
from automl_ts.report.variables import kept
from automl_ts.run.concerns import concerns
from automl_ts.run.result import Result
from automl_ts.validation.metric import significant


def render(results: Result | Sequence[Result], catalog: Catalog | None = None) -> str:
    """Return the whole report, as one file that loads nothing and runs nothing.

    Args:
        results: a run's result; or one result for each of its targets, which then get a section
            each under a table that compares them.
        catalog: the components, whose specs describe the members.
    """
    results = [results] if isinstance(results, Result) else results
    template = templates().get_template("report.html")
    return template.render(results=results, catalog=catalog or Registry().catalog)


def render_card(result: Result) -> str:
    """Return the estimate, the bands and the members, as HTML whose styles touch nothing else."""
    return templates().get_template("card.html").render(result=result)


def _if_any(make: Callable[[Result], Any], result: Result) -> Any:
    """Return what a function makes of a result, or None if the run has nothing of that kind."""
    try:
        return make(result)
    except NothingToPlot:
        return None


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("automl_ts.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "performance": performance,
        "signals": signals,
        "trials": trials,
        "wording": wording,
        "concerns": concerns,
        "if_any": _if_any,
        "kept": kept,
        "method_of": method_of,
        "zip": zip,
        "Frame": Frame,
        "HIGHLIGHT": HIGHLIGHT,
    }
    environment.filters |= {
        "counted": counted,
        "percent": "{:.0%}".format,
        "place": lambda value: f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}",
        "score": "{:.3f}".format,
        "shortened": shortened,
        "significant": significant,
        "weight": lambda share: f"{100 * share:.3g}%",
        "width": "{:.2%}".format,
    }
    return environment
