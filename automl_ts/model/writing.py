"""Saves a model. docs/reference/model-file.md describes the format."""

import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from automl_ts.errors import ComponentError, UserError
from automl_ts.model.archive import MOST_ENTRIES, MOST_JSON_BYTES, locate, reason_of, write_archive
from automl_ts.model.ensemble import Ensemble
from automl_ts.model.manifest import FORMAT, MANIFEST, Manifest, MemberRecord, StageRecord
from automl_ts.model.state import record_stage
from automl_ts.model.values import Encoder
from automl_ts.pipeline.pipeline import Memo, Pipeline, Stage
from automl_ts.plugin.provenance import Provenance
from automl_ts.plugin.registry import BUILT_IN


def write_model(model: Ensemble, path: str | PathLike[str]) -> None:
    path = locate(path)
    if path.suffix != ".amts" and path.is_file() and path.stat().st_size and not _is_model(path):
        raise UserError(f"{path} exists, and is not a model file. Choose another name.")
    encoder = Encoder()
    manifest = _describe(model, encoder).model_dump_json(by_alias=True).encode()
    if len(manifest) > MOST_JSON_BYTES or len(encoder.entries) + 2 > MOST_ENTRIES:
        raise UserError(
            "The model has too many separate values to be saved. "
            "Its components must keep their fitted state in a few large arrays."
        )
    write_archive(path, {MANIFEST: manifest, **encoder.entries})


def require_storable(pipeline: Pipeline, plugins: Mapping[str, str]) -> None:
    """Raise if a stage from one of the third parties' `plugins` holds what a file cannot."""
    for stage in pipeline.stages():
        if plugins.get(stage.name, BUILT_IN) != BUILT_IN:
            _record(stage, Encoder(), plugins)


def _is_model(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists()


def _describe(model: Ensemble, encoder: Encoder) -> Manifest:
    stages = dict.fromkeys(stage for m in model.members for stage in m.pipeline.stages())
    keys = {stage: f"{number} {stage.name}" for number, stage in enumerate(stages)}
    names = sorted({name for member in model.members for name in member.pipeline.recipe.names})
    plugins = {name: model.components[name].plugin for name in names}
    probe = model.schema.conform(model.probe)
    memo: Memo = {}
    return Manifest(
        format=FORMAT,
        written_by=str(Provenance.installed(BUILT_IN)),
        schema=model.schema,
        task=model.task.name,
        target={name: encoder.encode(value, []) for name, value in vars(model.task).items()},
        decision=model.decision,
        components={name: model.components[name] for name in names},
        stages={key: _record(stage, encoder, plugins) for stage, key in keys.items()},
        members=[
            MemberRecord(
                recipe=encoder.encode(pipeline.recipe.to_json(), []),
                weight=member.weight,
                branches=[[keys[stage] for stage in b.stages] for b in pipeline.branches],
                ranker=keys[pipeline.ranker] if pipeline.ranker else None,
                head=keys[pipeline.head],
                decision=member.decision,
                variables=pipeline.variables,
                answers=member.decision(pipeline.outputs(probe, model.task, memo)).tolist(),
            )
            for member, pipeline in ((member, member.pipeline) for member in model.members)
        ],
        probe=encoder.encode(model.probe, []),
        detector=model.detector and encoder.encode(model.detector.to_plain(), []),
        sections=dict(model.sections),
        fingerprints=model.fingerprints.tolist(),
    )


def _record(stage: Stage, encoder: Encoder, plugins: Mapping[str, str]) -> StageRecord:
    built_in = plugins.get(stage.name, BUILT_IN) == BUILT_IN
    try:
        return record_stage(stage.name, stage.estimator, encoder, built_in=built_in)
    except Exception as error:
        message = f"The component {stage.name} cannot be saved: {reason_of(error)}."
        raise ComponentError(stage.name, message) from error
