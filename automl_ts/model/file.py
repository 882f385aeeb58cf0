"""Writes and reads a model file. docs/reference/model-file.md describes the format.

A file stores each member's answers for a few made-up cases, the probe. Loading repeats those
predictions, and saving loads the file once before it replaces an earlier one.
"""

import copy
import inspect
import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Final, Literal, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from automl_ts.arrays import Floats
from automl_ts.atomic import replacing
from automl_ts.data import Dataset, Schema
from automl_ts.errors import ComponentError, UserError
from automl_ts.model.archive import (
    Archive,
    Damaged,
    Encoder,
    Untrusted,
    locate,
    reason_of,
    write_archive,
)
from automl_ts.model.ensemble import Ensemble, Member, essentials_of
from automl_ts.model.migration import migrated
from automl_ts.model.novelty import Detector
from automl_ts.pipeline.pipeline import ENGINE_STAGES, FittedBranch, Memo, Pipeline, Stage
from automl_ts.pipeline.prepare import Preparer
from automl_ts.pipeline.recipe import Recipe
from automl_ts.plugin import Spec
from automl_ts.plugin.provenance import Provenance
from automl_ts.plugin.registry import BUILT_IN, UNPACKAGED, Registry
from automl_ts.validation import TASK_TYPES, Decision, Task

T = TypeVar("T")

FORMAT: Final = 3
MANIFEST = "manifest.json"

# The fields of a `Pipeline` that each hold one stage, or None.
_SINGLE_STAGES = ("covariates", "ranker", "head", "log_scale", "correction")


class Record(BaseModel):
    """A part of the manifest, which is checked when it is read."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StageRecord(Record):
    """One fitted estimator, with its values in the notation of `Encoder`.

    Attributes:
        name: its component, or one of the `ENGINE_STAGES`.
        params: the arguments of its constructor.
        state: its fitted attributes.
        objects: the entry that holds whatever in those two is not plain data.
    """

    name: str
    params: dict[str, Any]
    state: dict[str, Any]
    objects: str | None = None


class MemberRecord(Record):
    """A member, with the key of each stage in its place, and its `answers` for the probe."""

    recipe: Any
    weight: float = Field(ge=0)
    branches: list[list[str]] = Field(min_length=1)
    covariates: str | None = None
    ranker: str | None
    head: str
    log_scale: str | None = None
    correction: str | None = None
    variables: int
    answers: list[list[float]]

    @property
    def keys(self) -> list[str]:
        """The keys of all of the member's stages."""
        singles = filter(None, (getattr(self, name) for name in _SINGLE_STAGES))
        return [*(key for branch in self.branches for key in branch), *singles]


class Manifest(Record):
    """All of a model but its arrays. A field of type `Any` is in the notation of `Encoder`.

    Attributes:
        target: what the task learnt from the labels, such as the classes.
        stages: each stage once, however many members share it.
    """

    format: Literal[3]
    written_by: str
    data_schema: Schema = Field(alias="schema")
    task: str
    target: dict[str, Any]
    decision: Decision
    components: dict[str, Provenance]
    members: list[MemberRecord] = Field(min_length=1)
    stages: dict[str, StageRecord]
    probe: Any
    detector: Any = None
    fingerprints: list[int] = Field(default_factory=list)
    sections: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if {key for member in self.members for key in member.keys} != self.stages.keys():
            raise ValueError("the members' stages are not those that are stored")
        names = {stage.name for stage in self.stages.values()}
        if names - set(ENGINE_STAGES) != self.components.keys():
            raise ValueError("the stages' components are not those that are listed")
        if not math.isclose(sum(member.weight for member in self.members), 1, abs_tol=1e-4):
            raise ValueError("the members' weights do not sum to 1")
        return self


class _Targets(Record):
    """The manifest of a model of several targets, which holds a whole manifest for each."""

    format: Literal[3]
    targets: dict[str, Manifest] = Field(min_length=2)


class _Changed(Exception):
    """Some components no longer work as they did. The arguments are a sentence and their names."""


def write_model(models: Mapping[str, Ensemble], path: str | PathLike[str]) -> None:
    """Write each target's model to a file, or into a folder. One that would not load is refused.

    The name of a single target is not stored.
    """
    path, encoder = locate(path), Encoder()
    if path.suffix != ".amts" and path.is_file() and path.stat().st_size and not _is_model(path):
        raise UserError(f"{path} exists, and is not a model file. Choose another name.")
    each = {name: _describe(model, encoder) for name, model in models.items()}
    manifest = _Targets(format=FORMAT, targets=each) if len(each) > 1 else next(iter(each.values()))
    text = manifest.model_dump_json(by_alias=True).encode()
    with replacing(path) as draft:
        write_archive(draft, {MANIFEST: text, **encoder.entries})
        try:
            with draft.open("rb") as file:
                manifests = _read_manifests(archive := Archive(file)).values()
                for stored, model in zip(manifests, models.values(), strict=True):
                    _restore(archive, stored, model.specs)
        except Damaged as error:
            raise UserError(f"The model cannot be saved: {error}.") from error
        except _Changed as error:
            what, names = error.args
            raise UserError(
                f"The model cannot be saved, since it would not load. {what}. Each of "
                f"{', '.join(names)} must keep all that it learns in its own attributes."
            ) from error


def read_model(
    path: str | PathLike[str], registry: Registry, convert: Callable[[Ensemble], T]
) -> dict[str, T]:
    """Read each target's model from a file or a run's folder, with this registry's components.

    Each is returned as `convert` makes it. If that raises, the file is refused as unsound.
    """
    try:
        path = locate(path)
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read the model {path}: {error.strerror}.") from error
    with file:
        try:
            manifests = _read_manifests(archive := Archive(file))
            components = dict(item for m in manifests.values() for item in m.components.items())
            _require_components(components, registry)
            return {
                name: convert(_restore(archive, m, registry.catalog))
                for name, m in manifests.items()
            }
        except _Changed as error:
            what, names = error.args
            versions = "; ".join(
                f"{name} ({components[name]} then, "
                f"{Provenance.installed(registry.catalog[name].plugin)} now)"
                for name in names
            )
            raise UserError(
                f"Cannot load {path}. {what}. One of these behaves differently: {versions}. "
                "Install the earlier version, or fit again."
            ) from error
        except Untrusted as error:
            raise UserError(f"Cannot load {path}: {error}") from error
        except UserError as error:
            raise UserError(f"Cannot load {path}. {error}") from error
        except Exception as error:
            raise UserError(f"{path} is not a sound model file: {reason_of(error)}.") from error


def require_storable(
    pipeline: Pipeline, catalog: Mapping[str, Spec], cases: Dataset, task: Task
) -> None:
    """Raise a `ComponentError` unless each plugin's stage gives the same answers after saving."""
    for stage in pipeline.stages():
        if stage.name in ENGINE_STAGES or catalog[stage.name].plugin == BUILT_IN:
            continue
        try:
            loaded = replace(stage, estimator=reloaded(stage.estimator, catalog[stage.name]))
            outputs = pipeline.with_stage(stage, loaded).outputs(cases, task)
            if _differences(outputs, pipeline.outputs(cases, task)).any():
                raise Damaged("it would give other answers after loading")
        except Exception as error:
            raise _unsavable(stage, error) from error


def reloaded(estimator: Any, spec: Spec) -> Any:
    """Return a fitted component as it would be after saving and loading, without using the disk."""
    encoder, file = Encoder(), io.BytesIO()
    text = _record_stage(spec.name, estimator, spec, encoder).model_dump_json()
    write_archive(file, encoder.entries)
    return _restore_stage(StageRecord.model_validate_json(text), spec, Archive(file))


def _is_model(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists()


def _unsavable(stage: Stage, error: Exception) -> ComponentError:
    message = f"The component {stage.name} cannot be saved: {reason_of(error)}"
    return ComponentError(stage.name, message if isinstance(error, Untrusted) else f"{message}.")


def _describe(model: Ensemble, encoder: Encoder) -> Manifest:
    stages = dict.fromkeys(stage for m in model.members for stage in m.pipeline.stages())
    keys = {stage: f"{number} {stage.name}" for number, stage in enumerate(stages)}
    names = sorted({name for member in model.members for name in member.pipeline.recipe.names})
    probe, memo = model.probe_cases, Memo()

    def describe_stage(stage: Stage) -> StageRecord:
        try:
            return _record_stage(stage.name, stage.estimator, model.specs.get(stage.name), encoder)
        except Exception as error:
            raise _unsavable(stage, error) from error

    def describe_member(member: Member) -> MemberRecord:
        pipeline = member.pipeline
        singles: dict[str, Any] = {n: keys.get(getattr(pipeline, n)) for n in _SINGLE_STAGES}
        return MemberRecord(
            recipe=encoder.encode(pipeline.recipe.to_json(), []),
            weight=member.weight,
            branches=[[keys[stage] for stage in branch.stages] for branch in pipeline.branches],
            variables=pipeline.variables,
            answers=pipeline.outputs(probe, model.task, memo).tolist(),
            **singles,
        )

    return Manifest(
        format=FORMAT,
        written_by=str(Provenance.installed(BUILT_IN)),
        schema=model.schema,
        task=model.task.name,
        target={name: encoder.encode(value, []) for name, value in vars(model.task).items()},
        decision=model.decision,
        components={name: model.components[name] for name in names},
        stages={key: describe_stage(stage) for stage, key in keys.items()},
        members=[describe_member(member) for member in model.members],
        probe=encoder.encode(model.probe, []),
        detector=model.detector and encoder.encode(asdict(model.detector), []),
        fingerprints=model.fingerprints.tolist(),
        sections=dict(model.sections),
    )


def _read_manifests(archive: Archive) -> dict[str, Manifest]:
    # The format comes first, since a newer one may differ in all else.
    found = json.loads(archive.unchecked(MANIFEST)).get("format")
    if isinstance(found, int) and found > FORMAT:
        raise UserError(
            f"It has format {found}, and this version reads up to format {FORMAT}. "
            f"Upgrade {BUILT_IN} to open it."
        )
    stored = json.loads(archive.read(MANIFEST))
    if "targets" in stored:
        return _Targets.model_validate(stored).targets
    return {"": Manifest.model_validate(migrated(stored))}


def _require_components(components: Mapping[str, Provenance], registry: Registry) -> None:
    sentences = []
    for name, source in components.items():
        if name in registry.catalog or (source.plugin == UNPACKAGED and registry.catalog.add(name)):
            continue
        if source.plugin == UNPACKAGED:
            remedy = "which was not packaged. Pass it again: load(path, plugins=[...])."
        elif source.plugin in registry.switched_off:
            remedy = f"from {source}."
        elif (now := Provenance.installed(source.plugin)).version:
            remedy = f"from {source}. The installed {now} does not provide it."
        else:
            remedy = f"from {source}. Install the distribution {source.plugin}."
        sentences.append(f"It needs the component {name!r}, {remedy}")
    if sentences:
        raise UserError(" ".join(sentences + registry.problems))


def _restore(archive: Archive, manifest: Manifest, catalog: Mapping[str, Spec]) -> Ensemble:
    """Return the model of a manifest, once its members have given their stored answers."""

    def restore(record: StageRecord) -> Stage:
        if record.name in ENGINE_STAGES:
            estimator = _restore_stage(record, None, archive)
            if isinstance(estimator, Preparer) and estimator.length_ > manifest.data_schema.length:
                raise Damaged("it stretches cases beyond the length in its schema")
            return Stage.of_engine(estimator)
        spec = catalog[record.name]
        try:
            return Stage(spec.name, spec.kind, _restore_stage(record, spec, archive))
        except (ImportError, AttributeError, TypeError) as error:
            what = f"A stage cannot be restored ({reason_of(error)})"
            raise _Changed(what, [spec.name]) from error

    def restore_member(record: MemberRecord) -> Member:
        singles: dict[str, Any] = {n: stages.get(getattr(record, n)) for n in _SINGLE_STAGES}
        branches = tuple(FittedBranch(tuple(stages[key] for key in b)) for b in record.branches)
        recipe = Recipe.from_json(archive.decode(record.recipe))
        return Member(
            Pipeline(recipe, branches, variables=record.variables, **singles), record.weight
        )

    stages = {key: restore(record) for key, record in manifest.stages.items()}
    model = Ensemble(
        task=TASK_TYPES[manifest.task](
            **{k: archive.decode(v) for k, v in manifest.target.items()}
        ),
        members=tuple(map(restore_member, manifest.members)),
        decision=manifest.decision,
        schema=manifest.data_schema,
        components=manifest.components,
        specs={name: essentials_of(catalog[name]) for name in manifest.components},
        probe=archive.decode(manifest.probe),
        detector=TypeAdapter(Detector | None).validate_python(archive.decode(manifest.detector)),
        fingerprints=np.array(manifest.fingerprints, dtype=np.int64),
        sections=manifest.sections,
    )
    _check_sizes(model, manifest)
    _check_answers(model, manifest)
    return model


def _check_sizes(model: Ensemble, manifest: Manifest) -> None:
    if model.task.classes.shape != (len(model.schema.classes),):
        raise Damaged("its classes do not match its schema")
    answers = [row for record in manifest.members for row in record.answers]
    rows = [*answers, *filter(None, [model.decision.class_weights])]
    if any(len(row) != model.task.width for row in rows):
        raise Damaged(f"it does not have {model.task.width} outputs for each case")


def _check_answers(model: Ensemble, manifest: Manifest) -> None:
    probe, memo = model.probe_cases, Memo()
    model.assess(probe)  # This raises if the detector's arrays do not fit the schema.
    for member, record in zip(model.members, manifest.members, strict=True):
        pipeline = member.pipeline
        what = f"The member {pipeline.recipe} fails its self-check"
        names = [*dict.fromkeys(s.name for s in pipeline.stages() if s.name not in ENGINE_STAGES)]
        pipeline.use_threads(1)
        try:
            gaps = _differences(pipeline.outputs(probe, model.task, memo), np.array(record.answers))
        except Exception as error:
            raise _Changed(f"{what} ({reason_of(error)})", names) from error
        # Rounding can tip a lone case over a tree's threshold, or to another neighbour.
        if np.mean(gaps > 0) > 1 / 4:
            change = f"its outputs differ by up to {gaps.max():.2g} from those that were saved"
            raise _Changed(f"{what}: {change}", names)


def _differences(now: Floats, then: Floats) -> Floats:
    """Return each case's largest change in its outputs, or 0 if rounding explains it.

    Small probabilities get less room, since they are all that moves in a confident member.
    """
    gaps, size = np.abs(now - then), np.abs(then)
    room = np.minimum(0.01 * np.maximum(size, 1), 1e-5 + size / 4)
    return np.asarray(np.where(gaps > room, gaps, 0).max(axis=1))


def _record_stage(name: str, estimator: Any, spec: Spec | None, encoder: Encoder) -> StageRecord:
    """Return the record of a fitted estimator. A stage of the engine has no `spec`."""
    kind, is_ours = type(estimator), spec is None or spec.plugin == BUILT_IN
    arguments = inspect.signature(kind).parameters.values()
    named = {a.name for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)}
    objects: list[Any] = []
    params, state, entry = {}, {}, None
    for attribute, value in vars(estimator).items():
        if attribute in named:
            if _is_stored_param(value):
                params[attribute] = encoder.encode(value, objects)
        elif _is_state(kind, attribute, is_ours):
            if not _may_restore(kind, attribute):
                raise Damaged(f"its attribute {attribute!r} hides a method or is a dunder")
            state[attribute] = encoder.encode(value, objects)
    if objects and spec:
        from automl_ts.model.objects import dump_objects

        entry = f"objects/{len(encoder.entries)}.skops"
        encoder.entries[entry] = dump_objects(objects, spec)
    return StageRecord(name=name, params=params, state=state, objects=entry)


def _restore_stage(record: StageRecord, spec: Spec | None, archive: Archive) -> Any:
    """Return the estimator of a record. The spec supplies any parameters that it lacks."""
    kind, defaults = (spec.load(), spec.params) if spec else (ENGINE_STAGES[record.name], {})
    objects: list[Any] = []
    if record.objects and spec:
        from automl_ts.model.objects import load_objects, secure_trees

        objects = archive.once(record.objects, partial(load_objects, spec=spec))
    params = {name: archive.decode(value, objects) for name, value in record.params.items()}
    estimator = kind(**{**copy.deepcopy(dict(defaults)), **params})
    for attribute, value in record.state.items():
        if not _may_restore(kind, attribute):
            raise Damaged(f"it would overwrite {attribute!r} of {record.name}, which is not data")
        vars(estimator)[attribute] = archive.decode(value, objects)
    if objects:
        secure_trees(estimator)
    return estimator


def _is_stored_param(value: Any) -> bool:
    """Return whether a parameter is plain data, or holds an estimator that `fit` may have changed.

    Any other, such as a function, comes from the spec again.
    """
    objects: list[Any] = []
    Encoder().encode(value, objects)
    return not objects or any(hasattr(o, "fit") and not isinstance(o, type) for o in objects)


def _is_state(kind: type, attribute: str, is_ours: bool) -> bool:
    """Return whether to store an attribute. A plugin may keep its state under any name."""
    if isinstance(inspect.getattr_static(kind, attribute, None), cached_property):
        return False
    return not is_ours or (attribute.endswith("_") and not attribute.startswith("_"))


def _may_restore(kind: type, attribute: str) -> bool:
    inherited = inspect.getattr_static(kind, attribute, None)
    return not (attribute.startswith("__") or callable(inherited) or hasattr(inherited, "__get__"))
