"""A member's steps in words, with the settings that it was really fitted with."""

from collections.abc import Iterator, Mapping

from automl_ts.errors import notify
from automl_ts.pipeline.pipeline import ENGINE_STAGES, Pipeline, Stage
from automl_ts.pipeline.recipe import Prepare
from automl_ts.plugin import Method, Spec

_PREPARATIONS = {"pad": "padding of short cases", "cases": "standardising of each series"}
_UNREMARKABLE = ("random_state", "n_jobs")


def method_of(pipeline: Pipeline, catalog: Mapping[str, Spec]) -> Method:
    """Such as "SNV, first derivative over 11 points, PLS with 8 components"."""
    branches = [
        _joined([_stage_method(s, catalog) for s in branch.stages if s.name not in ENGINE_STAGES])
        for branch in pipeline.branches
    ]
    last = [_stage_method(stage, catalog) for stage in (pipeline.ranker, pipeline.head) if stage]
    first = map(Method, _preparations(pipeline.recipe.prepare))
    return _joined([*first, _joined(branches, "; joined with "), *last])


def _stage_method(stage: Stage, catalog: Mapping[str, Spec]) -> Method:
    """In its spec's words, or else its name with its parameters."""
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
    """What is out of the ordinary in how cases are prepared."""
    if prepare.cases:
        yield f"training on at most {prepare.cases:,} cases"
    if prepare.copies:
        yield f"training also on warped copies ({prepare.copies} of each case)"
    if prepare.window:
        yield f"the middle {prepare.window:,} rows of a window"
    yield from filter(None, map(_PREPARATIONS.get, (prepare.length, prepare.normalise)))


def _joined(parts: list[Method], link: str = ", ") -> Method:
    works = dict.fromkeys(work for part in parts for work in part.works)
    return Method(link.join(part.words for part in parts if part.words), tuple(works))
