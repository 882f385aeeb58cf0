"""report.html, and the card that a notebook shows. Templates escape all of the user's text."""

import json
from collections import Counter
from functools import cache
from typing import Any

import jinja2

from automl_ts.data.wording import counted, shortened
from automl_ts.model.wording import method_of
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import Registry
from automl_ts.report import charts, descriptions, explanations, repeating
from automl_ts.report.chart import HIGHLIGHT, Chart
from automl_ts.report.coefficients import Coefficient, kept
from automl_ts.report.findings import FINDINGS
from automl_ts.report.parameter_effects import effects
from automl_ts.report.svg import Frame
from automl_ts.report.timelines import timelines
from automl_ts.run.concerns import concerns
from automl_ts.run.result import Result
from automl_ts.validation.metric import significant

_MOST_DECOMPOSITIONS = 2


def render(result: Result, catalog: Catalog | None = None) -> str:
    """The whole report: one file that loads nothing and runs nothing."""
    catalog = catalog or Registry().catalog
    linear = next(explanations.linear_members(result), None)
    return _render(
        "report.html",
        result,
        importance=explanations.importance_curves(result),
        curves=charts.class_curves(result),
        coefficients=linear and explanations.coefficient_curves(result, linear),
        scores=explanations.score_plot(result),
        **FINDINGS[result.problem.task.name].values(result, catalog),
        timelines=timelines(result),
        windowing=descriptions.windowing_in_words(result),
        words=[descriptions.in_words(member.pipeline, catalog) for member in result.model.members],
        methods=[_sentence(method_of(m.pipeline, catalog).words) for m in result.model.members],
        insides=_insides(result),
        records=descriptions.component_records(result),
        progress=charts.progress(result),
        sizes=charts.sizes(result),
        effects=effects(result.trials),
        outcomes=Counter(trial.outcome for trial in result.trials),
        skipped=result.skipped_by_reason(),
        command=repeating.command(result),
        study=repeating.study_file(result.settings),
        scope=json.dumps(result.settings.to_json()["scope"], ensure_ascii=False, default=str),
    )


def render_card(result: Result) -> str:
    """The verdict, the bands and the members, as a fragment whose styles touch nothing else."""
    return _render("card.html", result)


def _insides(result: Result) -> list[tuple[int, list[Chart], list[Coefficient]]]:
    """Each member that has bands or kept coefficients to show, with its place."""
    coefficients, insides, drawn = kept(result), [], 0
    for place in range(len(result.model.members)):
        own = [coefficient for coefficient in coefficients if coefficient.member == place]
        bands = charts.decomposition(result, place, own) if drawn < _MOST_DECOMPOSITIONS else []
        drawn += bool(bands)
        if bands or own:
            insides.append((place, bands, own))
    return insides


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:]


def _render(template: str, result: Result, **values: Any) -> str:
    facts = result.facts
    shared = {"result": result, "facts": facts, "concerns": concerns(result)}
    shared["findings"] = FINDINGS[result.problem.task.name]
    shared["importance_caveat"] = descriptions.importance_caveat(result)
    return _templates().get_template(template).render(shared | values)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("automl_ts.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "Frame": Frame,
        "HIGHLIGHT": HIGHLIGHT,
        "STUDY_FILE": repeating.STUDY_FILE,
    }
    environment.filters |= {
        "counted": counted,
        "score": "{:.3f}".format,
        "significant": significant,
        "place": lambda value: f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}",
        "percent": "{:.0%}".format,
        # Members' weights may be eighths, which would not add up if they were rounded.
        "weight": lambda share: f"{100 * share:.3g}%",
        "shortened": shortened,
        "width": "{:.2%}".format,
    }
    return environment
