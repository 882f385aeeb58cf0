"""Describes a model in words: what it expects, what it predicts, and how each member works."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from automl_ts.data import Schema
from automl_ts.data.wording import counted, listed
from automl_ts.errors import notify
from automl_ts.model.ensemble import Ensemble
from automl_ts.pipeline.pipeline import ENGINE_STAGES, Pipeline, Stage
from automl_ts.pipeline.recipe import Prepare
from automl_ts.plugin import Method, Spec
from automl_ts.validation import Regression

_MOST_NAMES = 40
_PREPARATIONS = {"pad": "padding of short cases", "cases": "standardising of each series"}
_UNREMARKABLE = ("random_state", "n_jobs")


@dataclass(frozen=True, repr=False)
class Contents:
    """A description of a model, which prints as `automl-ts inspect MODEL` does."""

    facts: dict[str, Any]
    text: str

    def to_json(self) -> dict[str, Any]:
        """Return the description as `automl-ts inspect MODEL --json` gives it."""
        return self.facts

    def __repr__(self) -> str:
        return self.text


def contents_of(
    model: Ensemble, catalog: Mapping[str, Spec], extent: Mapping[str, str] | None = None
) -> Contents:
    """Describe a model. `extent` replaces the lines that say how long its input must be."""
    schema = model.schema
    facts: dict[str, Any] = {
        "task": model.task.name,
        "label": schema.roles.label,
        "classes": model.task.classes.tolist(),
        "layout": schema.roles.layout,
        "channels": len(schema.channels),
        "channel_names": list(schema.channels),
        "length": schema.length,
        "any_length": schema.any_length,
        "axis_name": schema.axis_name,
        "axis_unit": schema.axis_unit,
        "axis": list(schema.axis),
        "step": schema.roles.step,
        "value_ranges": [[envelope.low, envelope.high] for envelope in schema.envelopes],
        "covariates": dict(schema.covariates),
        "windowing": None,
        "members": [
            {
                "weight": member.weight,
                "recipe": str(member.pipeline.recipe),
                "method": method_of(member.pipeline, catalog).words,
                "variables": member.pipeline.variables,
            }
            for member in model.members
        ],
        "plugins": sorted({str(source) for source in model.components.values()}),
    }
    rows = {
        **_output_lines(model),
        **(extent or _extent_lines(schema)),
        **_input_lines(schema),
        "Needs": ", ".join(facts["plugins"]),
    }
    lines = [f"{name:<10} {text}" for name, text in rows.items() if text]
    members = [
        f"{member['weight']:>9.1%}  {member['method']}\n{'':11}{member['recipe']}"
        for member in facts["members"]
    ]
    return Contents(facts, "\n".join([*lines, "", counted(len(members), "member"), *members]))


def _output_lines(model: Ensemble) -> dict[str, str]:
    """Say what a model predicts. As in the functions below, an empty line does not apply."""
    classes, label = model.task.classes.tolist(), model.schema.roles.label
    target = repr(label) if label else "the target"
    lines = {
        "Predicts": f"{target}, as {'a class' if classes else 'a number'}",
        "Classes": listed(classes, _MOST_NAMES),
    }
    if threshold := model.decision.threshold:
        lines["Threshold"] = f"{threshold.share:.3g} for {classes[threshold.code]!r}"
    if isinstance(task := model.task, Regression) and task.margin:
        lines["Interval"] = f"{task.intervals_in_words()} holds 95% of new cases"
    return lines


def _extent_lines(schema: Schema) -> dict[str, str]:
    points = counted(schema.length, "point")
    if schema.any_length:
        spacing = f", {schema.roles.step:g} apart" if schema.roles.step else ""
        return {"Expects": f"cases of any length; the longest had {points}{spacing}"}
    ends = f"{schema.axis[0]:g} to {schema.axis[-1]:g} {schema.axis_unit}".rstrip()
    return {"Expects": f"cases of {points}", "Axis": f"{schema.axis_name}, {ends}"}


def _input_lines(schema: Schema) -> dict[str, str]:
    roles = schema.roles
    has_channels = len(schema.channels) > 1 or roles.row_per_point
    low, high = min(e.low for e in schema.envelopes), max(e.high for e in schema.envelopes)
    keys = {"id": roles.id, "time": roles.time_column, "group": roles.group, "sheet": roles.sheet}
    columns = [f"{role} {name!r}" for role, name in keys.items() if name]
    return {
        "Regions": ", ".join(f"{first:g} to {last:g}" for first, last in roles.ranges),
        "Channels": listed(schema.channels, _MOST_NAMES) if has_channels else "",
        "Covariates": listed(schema.covariates, _MOST_NAMES),
        "Values": f"{low:g} to {high:g} in training",
        "Layout": "; ".join([roles.layout, *columns]),
    }


def method_of(pipeline: Pipeline, catalog: Mapping[str, Spec]) -> Method:
    """Describe a member as it was fitted, as in "SNV, first derivative, PLS with 8 components"."""
    branches = [
        _joined([_stage_method(s, catalog) for s in branch.stages if s.name not in ENGINE_STAGES])
        for branch in pipeline.branches
    ]
    if pipeline.covariates:
        branches.append(Method(f"the covariates at a weight of {pipeline.recipe.covariates:g}"))
    last = [_stage_method(stage, catalog) for stage in (pipeline.ranker, pipeline.head) if stage]
    if pipeline.correction:
        last.append(Method("a linear correction of its outputs"))
    first = map(Method, _preparations(pipeline.recipe.prepare))
    return _joined([*first, _joined(branches, "; joined with "), *last])


def _stage_method(stage: Stage, catalog: Mapping[str, Spec]) -> Method:
    """Describe a stage in its spec's words, or else by its name and parameters."""
    spec = catalog.get(stage.name)
    if spec and spec.method:
        try:
            return spec.method(stage.estimator)
        except Exception as error:
            # A plugin's fault must not cost the user the whole report.
            notify(f"{stage.name} cannot describe itself: {error!r}")
    params = stage.estimator.get_params(deep=False)
    settings = ", ".join(f"{k}={v!r}" for k, v in params.items() if k not in _UNREMARKABLE)
    return Method(f"{stage.name} ({settings})" if settings else stage.name)


def _preparations(prepare: Prepare) -> Iterator[str]:
    """Yield a phrase for each way in which the preparation differs from the default."""
    if prepare.target == "log":
        yield "the logarithm of the target"
    if prepare.cases:
        yield f"training on at most {prepare.cases:,} cases"
    if prepare.copies:
        yield f"training also on warped or turned copies ({prepare.copies} of each case)"
    if prepare.window:
        yield f"windows of {prepare.window:,} rows"
    yield from filter(None, map(_PREPARATIONS.get, (prepare.length, prepare.normalise)))


def _joined(parts: list[Method], link: str = ", ") -> Method:
    works = dict.fromkeys(work for part in parts for work in part.works)
    return Method(link.join(part.words for part in parts if part.words), tuple(works))
