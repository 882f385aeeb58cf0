"""A run in words: its members, its variables, and its components' best scores."""

from collections.abc import Mapping
from dataclasses import dataclass

from automl_ts.pipeline.pipeline import Pipeline
from automl_ts.plugin import Spec
from automl_ts.report.axis import time_unit
from automl_ts.report.coefficients import kept
from automl_ts.run.result import Extent, Result
from automl_ts.search.trial import Trial
from automl_ts.streams.model import LogModel


@dataclass(frozen=True)
class ComponentRecord:
    """A component's `best` of its complete `trials`, and the `weight` of the members it is in."""

    name: str
    trials: int
    best: Trial
    weight: float


def component_records(result: Result) -> list[ComponentRecord]:
    """For each component, the best first. Trials are compared by loss, as in the search."""
    ranked = sorted((trial for trial in result.trials if trial.is_selectable), key=lambda t: t.rank)
    trials: dict[str, list[Trial]] = {}
    for trial in ranked:
        for name in dict.fromkeys(step.name for step in trial.recipe.steps()):
            trials.setdefault(name, []).append(trial)
    weights = result.model.weights.items()
    return [
        ComponentRecord(
            name, len(own), own[0], sum(w for recipe, w in weights if name in recipe.names)
        )
        for name, own in trials.items()
    ]


def in_words(pipeline: Pipeline, catalog: Mapping[str, Spec]) -> list[tuple[str, str]]:
    """Each of a member's components once, in order, with what it does."""
    names = dict.fromkeys(step.name for step in pipeline.recipe.steps())
    return [(name, catalog[name].description) for name in names if name in catalog]


def windowing_in_words(result: Result) -> str:
    """How a model of streams goes along a log; nothing for any other."""
    return result.model.windowing_in_words() if isinstance(result.model, LogModel) else ""


def importance_caveat(result: Result) -> str:
    """What must be said wherever a partial importance is shown; nothing for any other."""
    extent = result.extent
    if result.importance is None or extent == Extent(1.0, was_hurried=False):
        return ""
    if extent is None:
        how = "an earlier release measured it, perhaps on only some members"
    elif extent.weight == 1:
        how = "time allowed only some of the cases or of the detail, so it may change"
    else:
        how = f"it describes members with only {100 * extent.weight:.3g}% of the model's weight"
    remedy = (
        "The others failed when they were measured."
        if result.is_measured_in_full
        else "`automl-ts report RUN` completes it, as does importance() in Python."
    )
    return f"The importance is partial: {how}. {remedy}"


def variables_in_words(result: Result) -> list[str]:
    """Where each variable that a ranker kept lies, in the user's units; the best first."""
    data, sample, found = result.problem.data, result.log, []
    unit = f"{time_unit(sample, 0)[0]} from the row that is answered" if sample else data.axis_unit
    for variable in filter(lambda variable: variable.rank, kept(result)):
        ends = " to ".join(dict.fromkeys(f"{end:g}" for end in (variable.start, variable.end)))
        place = f"{data.axis_name} {ends} {unit}".strip()
        parts = variable.channel if len(data.channels) > 1 else "", place, variable.band
        found.append(", ".join(filter(None, parts)))
    return found
