"""Saves and loads models. docs/model-file.md describes the format."""

import json
import os
import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from automl_ts.arrays import Floats
from automl_ts.errors import UserError
from automl_ts.model.archive import MOST_ENTRIES, MOST_JSON_BYTES, Archive, Damaged, write_archive
from automl_ts.model.manifest import (
    ENGINE_STAGES,
    FORMAT,
    MANIFEST,
    Manifest,
    MemberRecord,
    Source,
    StageRecord,
)
from automl_ts.model.model import Member, Model
from automl_ts.model.state import record_stage, restore_stage
from automl_ts.model.values import Decoder, Encoder
from automl_ts.pipeline.branches import Columns
from automl_ts.pipeline.fitted import Memo, Pipeline, Stage
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.scaling import Scaler
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.registry import BUILT_IN, UNPACKAGED, Registry
from automl_ts.recipe import Recipe

FILE_NAME = "model.amts"

_ENGINE = dict(zip(ENGINE_STAGES, (Preparer, Scaler, Columns), strict=True))


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `model` to a file, or into a folder. An earlier file survives if that fails."""
    encoder = Encoder()
    manifest = _describe(model, encoder).model_dump_json(by_alias=True).encode()
    if len(manifest) > MOST_JSON_BYTES or len(encoder.entries) + 2 > MOST_ENTRIES:
        raise UserError(
            "The model has too many separate values to be saved. "
            "Its components must keep their fitted state in a few large arrays."
        )
    write_archive(_locate(path), {MANIFEST: manifest, **encoder.entries})


def load(path: str | os.PathLike[str], plugins: Iterable[object] = ()) -> Model:
    """Read a model file, or the one in a run's folder. No code in it is run.

    Args:
        plugins: the unpackaged specs or hook objects that the model was fitted with.
    """
    registry = Registry(plugins)
    try:
        path = _locate(path)
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read the model {path}: {error.strerror}.") from error
    with file:
        try:
            return _read(Archive(file, os.fstat(file.fileno()).st_size), registry)
        except UserError as error:
            raise UserError(f"Cannot load {path}. {error}") from error
        except Exception as error:
            raise UserError(f"{path} is not a sound model file: {_reason(error)}.") from error


def require_storable(pipeline: Pipeline, catalog: Catalog) -> None:
    """Raise a `UserError` if a third party's stage holds what a model file cannot."""
    for stage in pipeline.stages():
        if stage.name in catalog and (plugin := catalog[stage.name].plugin) != BUILT_IN:
            _record(stage, Encoder(), plugin)


def _locate(path: str | os.PathLike[str]) -> Path:
    path = Path(path).expanduser()
    return path / FILE_NAME if path.is_dir() else path


def _reason(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, ('manifest', *first['loc'])))}: {first['msg']}"
    if isinstance(error, zipfile.BadZipFile):
        return f"it is cut short, corrupted, or another kind of file ({error})"
    return str(error) if isinstance(error, Damaged) else f"{type(error).__name__}: {error}"


def _source(plugin: str) -> Source:
    try:
        return Source(plugin=plugin, version=version(plugin))
    except PackageNotFoundError:
        return Source(plugin=plugin, version=None)


def _describe(model: Model, encoder: Encoder) -> Manifest:
    stages: dict[str, Stage] = {}
    for member in model.members:
        for stage in member.pipeline.stages():
            stages.setdefault(stage.key, stage)
    names = sorted({stage.name for stage in stages.values()} - _ENGINE.keys())
    plugins = {name: model.plugins[name] or UNPACKAGED for name in names}
    sources = {plugin: _source(plugin) for plugin in {BUILT_IN, *plugins.values()}}
    probe = model.schema.conform(model.probe)
    memo: Memo = {}
    return Manifest(
        format=1,
        written_by=str(sources[BUILT_IN]),
        schema=model.schema,
        classes=encoder.encode(model.classes, []),
        components={name: sources[plugin] for name, plugin in plugins.items()},
        stages={
            key: _record(stage, encoder, plugins.get(stage.name, BUILT_IN))
            for key, stage in stages.items()
        },
        members=[
            _describe_member(member, member.pipeline.predict_proba(probe, memo), encoder)
            for member in model.members
        ],
        probe=encoder.encode(model.probe, []),
    )


def _record(stage: Stage, encoder: Encoder, plugin: str) -> StageRecord:
    try:
        return record_stage(stage.name, stage.estimator, encoder, built_in=plugin == BUILT_IN)
    except Exception as error:
        raise UserError(f"The component {stage.name} cannot be saved: {_reason(error)}.") from error


def _describe_member(member: Member, answers: Floats, encoder: Encoder) -> MemberRecord:
    pipeline = member.pipeline
    return MemberRecord(
        recipe=encoder.encode(pipeline.recipe.to_json(), []),
        weight=member.weight,
        branches=[[stage.key for stage in branch] for branch in pipeline.branches],
        ranker=pipeline.ranker.key if pipeline.ranker else None,
        classifier=pipeline.classifier.key,
        tilt=pipeline.tilt.tolist(),
        variables=pipeline.variables,
        answers=answers.tolist(),
    )


def _read(archive: Archive, registry: Registry) -> Model:
    # The version comes first, since a newer format may differ in all else.
    found = json.loads(archive.unchecked(MANIFEST))
    if isinstance(found.get("format"), int) and found["format"] > FORMAT:
        raise UserError(
            f"It has format {found['format']}, and this version reads up to format {FORMAT}. "
            f"Upgrade {BUILT_IN} to open it."
        )
    manifest = Manifest.model_validate_json(archive.read(MANIFEST))
    _require_components(manifest.components, registry)
    decoder, catalog = Decoder(archive), registry.catalog
    stages = {
        key: Stage(key, record.name, _restore(record, decoder, manifest, catalog))
        for key, record in manifest.stages.items()
    }
    model = Model(
        classes=decoder.decode(manifest.classes),
        members=tuple(_member(record, stages, decoder) for record in manifest.members),
        schema=manifest.data_schema,
        plugins={name: catalog[name].plugin for name in manifest.components},
        probe=decoder.decode(manifest.probe),
    )
    if model.classes.shape != (len(model.schema.classes),):
        raise Damaged("its classes do not match its schema")
    _check_answers(model, manifest, catalog)
    return model


def _require_components(components: Mapping[str, Source], registry: Registry) -> None:
    sentences = []
    for name, source in components.items():
        if name in registry.catalog:
            continue
        if source.plugin == UNPACKAGED:
            remedy = "which was not packaged. Pass its spec: load(path, plugins=[...])."
        elif (now := _source(source.plugin)).version:
            remedy = f"from {source}. The installed {now} does not provide it."
        else:
            remedy = f"from {source}. Install the distribution {source.plugin}."
        sentences.append(f"It needs the component {name!r}, {remedy}")
    if sentences:
        raise UserError(" ".join(sentences + registry.problems))


def _restore(record: StageRecord, decoder: Decoder, manifest: Manifest, catalog: Catalog) -> Any:
    if record.name in _ENGINE:
        stage = restore_stage(record, decoder, _ENGINE[record.name], {})
        if isinstance(stage, Preparer) and stage.length_ > manifest.data_schema.length:
            raise Damaged("it stretches cases beyond the length in its schema")
        return stage
    spec = catalog[record.name]
    try:
        return restore_stage(record, decoder, spec.load(), spec.params)
    except (ImportError, AttributeError, TypeError) as error:
        what = f"A stage cannot be restored ({_reason(error)})"
        raise _changed(what, [record.name], manifest, catalog) from error


def _member(record: MemberRecord, stages: Mapping[str, Stage], decoder: Decoder) -> Member:
    pipeline = Pipeline(
        recipe=Recipe.from_json(decoder.decode(record.recipe)),
        branches=tuple(tuple(stages[key] for key in branch) for branch in record.branches),
        ranker=stages[record.ranker] if record.ranker else None,
        classifier=stages[record.classifier],
        tilt=np.array(record.tilt),
        variables=record.variables,
    )
    return Member(pipeline, record.weight)


def _check_answers(model: Model, manifest: Manifest, catalog: Catalog) -> None:
    probe = model.schema.conform(model.probe)
    memo: Memo = {}
    for member, record in zip(model.members, manifest.members, strict=True):
        pipeline = member.pipeline
        names = [stage.name for stage in pipeline.stages() if stage.name not in _ENGINE]
        pipeline.use_threads(1)
        try:
            gaps = _differences(pipeline.predict_proba(probe, memo), np.array(record.answers))
        except Exception as error:
            what = f"The member {pipeline.recipe} fails its self-check ({_reason(error)})"
            raise _changed(what, names, manifest, catalog) from error
        # Rounding can tip a lone case over a tree's threshold, or to another neighbour.
        if np.mean(gaps > 0) > 1 / 4:
            what = (
                f"The member {pipeline.recipe} fails its self-check: its probabilities differ "
                f"by up to {gaps.max():.2g} from those it gave when it was saved"
            )
            raise _changed(what, names, manifest, catalog)


def _differences(now: Floats, then: Floats) -> Floats:
    """Each case's largest change beyond rounding, or 0.

    Small probabilities get less room, since they are all that moves in a confident member.
    """
    gaps = np.abs(now - then)
    beyond: Floats = np.where(gaps > np.minimum(0.01, 1e-5 + then / 4), gaps, 0).max(axis=1)
    return beyond


def _changed(what: str, names: list[str], manifest: Manifest, catalog: Catalog) -> UserError:
    versions = "; ".join(
        f"{name} ({manifest.components[name]} then, {_source(catalog[name].plugin)} now)"
        for name in dict.fromkeys(names)
    )
    return UserError(
        f"{what}. One of these behaves differently: {versions}. "
        "Install the earlier version, or fit again."
    )
