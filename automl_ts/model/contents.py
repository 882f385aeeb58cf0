"""Describes a model in words: what it expects, what it predicts, and how each member works."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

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

    model: Ensemble
    catalog: Mapping[str, Spec]

    def to_json(self) -> dict[str, Any]:
        """Return the description as `automl-ts inspect MODEL --json` gives it."""
        model, schema = self.model, self.model.schema
        return {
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
                    "method": method_of(member.pipeline, self.catalog).words,
                    "variables": member.pipeline.variables,
                }
                for member in model.members
            ],
            "plugins": sorted({str(source) for source in model.components.values()}),
        }

    def __repr__(self) -> str:
        facts = self.to_json()
        rows = [*self._predicts(), *self._expects(), ("Needs", ", ".join(facts["plugins"]))]
        members = [
            f"{member['weight']:>9.1%}  {member['method']}\n{'':11}{member['recipe']}"
            for member in facts["members"]
        ]
        lines = [f"{name:<10} {text}" for name, text in rows]
        return "\n".join([*lines, "", counted(len(members), "member"), *members])

    def _predicts(self) -> list[tuple[str, str]]:
        model, classes = self.model, self.model.task.classes.tolist()
        target = repr(model.schema.roles.label) if model.schema.roles.label else "the target"
        rows = [("Predicts", f"{target}, as {'a class' if classes else 'a number'}")]
        if classes:
            rows.append(("Classes", listed(classes, _MOST_NAMES)))
        if threshold := model.decision.threshold:
            rows.append(("Threshold", f"{threshold.share:.3g} for {classes[threshold.code]!r}"))
        if isinstance(task := model.task, Regression) and task.margin:
            rows.append(("Interval", f"{task.intervals_in_words()} holds 95% of new cases"))
        return rows

    def extent(self) -> list[tuple[str, str]]:
        """Return the lines that say how long the input must be."""
        schema, roles = self.model.schema, self.model.schema.roles
        points = counted(schema.length, "point")
        if schema.any_length:
            spacing = f", {roles.step:g} apart" if roles.step else ""
            rows = [("Expects", f"cases of any length; the longest had {points}{spacing}")]
        else:
            ends = f"{schema.axis[0]:g} to {schema.axis[-1]:g} {schema.axis_unit}".rstrip()
            rows = [("Expects", f"cases of {points}"), ("Axis", f"{schema.axis_name}, {ends}")]
        return rows

    def _expects(self) -> list[tuple[str, str]]:
        schema, roles, rows = self.model.schema, self.model.schema.roles, self.extent()
        if roles.ranges:
            rows.append(
                ("Regions", ", ".join(f"{low:g} to {high:g}" for low, high in roles.ranges))
            )
        if len(schema.channels) > 1 or roles.row_per_point:
            rows.append(("Channels", listed(schema.channels, _MOST_NAMES)))
        if schema.covariates:
            rows.append(("Covariates", listed(list(schema.covariates), _MOST_NAMES)))
        low, high = min(e.low for e in schema.envelopes), max(e.high for e in schema.envelopes)
        keys = {
            "id": roles.id,
            "time": roles.time_column,
            "group": roles.group,
            "sheet": roles.sheet,
        }
        layout = [roles.layout, *(f"{role} {name!r}" for role, name in keys.items() if name)]
        return [
            *rows,
            ("Values", f"{low:g} to {high:g} in training"),
            ("Layout", "; ".join(layout)),
        ]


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
