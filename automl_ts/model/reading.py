"""Loads a model, and checks that it answers as it did when it was saved."""

import json
import os
from collections.abc import Mapping

import numpy as np

from automl_ts.arrays import Floats
from automl_ts.errors import UserError
from automl_ts.model.archive import Archive, Damaged, locate, reason_of
from automl_ts.model.ensemble import Ensemble, Member
from automl_ts.model.manifest import FORMAT, MANIFEST, Manifest, MemberRecord, StageRecord
from automl_ts.model.migration import migrated
from automl_ts.model.novelty.detector import Detector
from automl_ts.model.state import restore_stage
from automl_ts.model.values import Decoder
from automl_ts.pipeline.pipeline import ENGINE_STAGES, FittedBranch, Memo, Pipeline, Stage
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin.catalog import Catalog
from automl_ts.plugin.provenance import Provenance
from automl_ts.plugin.registry import BUILT_IN, UNPACKAGED, Registry
from automl_ts.validation import TASKS


def read_model(path: str | os.PathLike[str], registry: Registry) -> Ensemble:
    try:
        path = locate(path)
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read the model {path}: {error.strerror}.") from error
    with file:
        try:
            return _read(Archive(file, os.fstat(file.fileno()).st_size), registry)
        except UserError as error:
            raise UserError(f"Cannot load {path}. {error}") from error
        except Exception as error:
            raise UserError(f"{path} is not a sound model file: {reason_of(error)}.") from error


def _read(archive: Archive, registry: Registry) -> Ensemble:
    # The version comes first, since a newer format may differ in all else.
    found = json.loads(archive.unchecked(MANIFEST))
    if isinstance(found.get("format"), int) and found["format"] > FORMAT:
        raise UserError(
            f"It has format {found['format']}, and this version reads up to format {FORMAT}. "
            f"Upgrade {BUILT_IN} to open it."
        )
    manifest = Manifest.model_validate(migrated(json.loads(archive.read(MANIFEST))))
    _require_components(manifest.components, registry)
    decoder, catalog = Decoder(archive), registry.catalog
    stages = {key: _stage(r, decoder, manifest, catalog) for key, r in manifest.stages.items()}
    target = {name: decoder.decode(value) for name, value in manifest.target.items()}
    model = Ensemble(
        task=TASKS[manifest.task](**target),
        members=tuple(_member(record, stages, decoder) for record in manifest.members),
        decision=manifest.decision,
        schema=manifest.data_schema,
        components=manifest.components,
        probe=decoder.decode(manifest.probe),
        detector=manifest.detector and Detector.from_plain(decoder.decode(manifest.detector)),
        fingerprints=np.array(manifest.fingerprints, dtype=np.int64),
        sections=manifest.sections,
    )
    _check_sizes(model, manifest)
    _check_answers(model, manifest, catalog)
    return model


def _require_components(components: Mapping[str, Provenance], registry: Registry) -> None:
    sentences = []
    for name, source in components.items():
        if name in registry.catalog:
            continue
        if source.plugin == UNPACKAGED:
            remedy = "which was not packaged. Pass its spec: load(path, plugins=[...])."
        elif source.plugin in registry.switched_off:
            remedy = f"from {source}."
        elif (now := Provenance.installed(source.plugin)).version:
            remedy = f"from {source}. The installed {now} does not provide it."
        else:
            remedy = f"from {source}. Install the distribution {source.plugin}."
        sentences.append(f"It needs the component {name!r}, {remedy}")
    if sentences:
        raise UserError(" ".join(sentences + registry.problems))


def _stage(record: StageRecord, decoder: Decoder, manifest: Manifest, catalog: Catalog) -> Stage:
    if record.name in ENGINE_STAGES:
        estimator = restore_stage(record, decoder, ENGINE_STAGES[record.name], {})
        if isinstance(estimator, Preparer) and estimator.length_ > manifest.data_schema.length:
            raise Damaged("it stretches cases beyond the length in its schema")
        return Stage.of_engine(estimator)
    spec = catalog[record.name]
    try:
        return Stage(spec.name, spec.kind, restore_stage(record, decoder, spec.load(), spec.params))
    except (ImportError, AttributeError, TypeError) as error:
        what = f"A stage cannot be restored ({reason_of(error)})"
        raise _changed(what, [record.name], manifest, catalog) from error


def _member(record: MemberRecord, stages: Mapping[str, Stage], decoder: Decoder) -> Member:
    pipeline = Pipeline(
        recipe=Recipe.from_json(decoder.decode(record.recipe)),
        branches=tuple(FittedBranch(tuple(stages[key] for key in b)) for b in record.branches),
        ranker=stages[record.ranker] if record.ranker else None,
        head=stages[record.head],
        variables=record.variables,
    )
    return Member(pipeline, record.weight, record.decision)


def _check_sizes(model: Ensemble, manifest: Manifest) -> None:
    if model.task.classes.shape != (len(model.schema.classes),):
        raise Damaged("its classes do not match its schema")
    decisions = [model.decision, *(member.decision for member in model.members)]
    weights = [d.class_weights for d in decisions if d.class_weights is not None]
    answers = [row for record in manifest.members for row in record.answers]
    if any(len(row) != model.task.width for row in (*weights, *answers)):
        raise Damaged(f"a member does not have {model.task.width} outputs for each case")


def _check_answers(model: Ensemble, manifest: Manifest, catalog: Catalog) -> None:
    probe = model.schema.conform(model.probe)
    model.assess(probe)  # Raises if the detector's arrays do not fit the schema.
    memo: Memo = {}
    for member, record in zip(model.members, manifest.members, strict=True):
        pipeline = member.pipeline
        names = [stage.name for stage in pipeline.stages() if stage.name not in ENGINE_STAGES]
        pipeline.use_threads(1)
        try:
            answers = member.decision(pipeline.outputs(probe, model.task, memo))
            gaps = _differences(answers, np.array(record.answers))
        except Exception as error:
            what = f"The member {pipeline.recipe} fails its self-check ({reason_of(error)})"
            raise _changed(what, names, manifest, catalog) from error
        # Rounding can tip a lone case over a tree's threshold, or to another neighbour.
        if np.mean(gaps > 0) > 1 / 4:
            what = (
                f"The member {pipeline.recipe} fails its self-check: its outputs differ "
                f"by up to {gaps.max():.2g} from those it gave when it was saved"
            )
            raise _changed(what, names, manifest, catalog)


def _differences(now: Floats, then: Floats) -> Floats:
    """Each case's largest change beyond rounding, or 0.

    Small probabilities get less room, since they are all that moves in a confident member.
    """
    gaps, size = np.abs(now - then), np.abs(then)
    room = np.minimum(0.01 * np.maximum(size, 1), 1e-5 + size / 4)
    beyond: Floats = np.where(gaps > room, gaps, 0).max(axis=1)
    return beyond


def _changed(what: str, names: list[str], manifest: Manifest, catalog: Catalog) -> UserError:
    versions = "; ".join(
        f"{name} ({manifest.components[name]} then, "
        f"{Provenance.installed(catalog[name].plugin)} now)"
        for name in dict.fromkeys(names)
    )
    return UserError(
        f"{what}. One of these behaves differently: {versions}. "
        "Install the earlier version, or fit again."
    )
