"""Stores one fitted estimator in a model file, and restores it."""

import copy
import inspect
import io
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel, ConfigDict

from automl_ts.model.archive import Archive, Damaged, Decoder, Encoder, write_archive
from automl_ts.pipeline.pipeline import ENGINE_STAGES
from automl_ts.plugin import Spec
from automl_ts.plugin.registry import BUILT_IN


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


def essentials_of(spec: Spec) -> Spec:
    """Return a spec with only what restoring a stage needs. Unlike most, it can be pickled."""
    kept = {name: getattr(spec, name) for name in ("params", "trusted", "plugin")}
    return Spec(spec.name, spec.kind, spec.description, spec.target, **kept)


def record_stage(name: str, estimator: Any, spec: Spec | None, encoder: Encoder) -> StageRecord:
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


def restore_stage(record: StageRecord, spec: Spec | None, decoder: Decoder) -> Any:
    """Return the estimator of a record. The spec supplies any parameters that it lacks."""
    kind, defaults = (spec.load(), spec.params) if spec else (ENGINE_STAGES[record.name], {})
    objects: list[Any] = []
    if record.objects and spec:
        from automl_ts.model.objects import load_objects, secure_trees

        objects = decoder.once(record.objects, partial(load_objects, spec=spec))
    params = {name: decoder.decode(value, objects) for name, value in record.params.items()}
    estimator = kind(**{**copy.deepcopy(dict(defaults)), **params})
    for attribute, value in record.state.items():
        if not _may_restore(kind, attribute):
            raise Damaged(f"it would overwrite {attribute!r} of {record.name}, which is not data")
        vars(estimator)[attribute] = decoder.decode(value, objects)
    if objects:
        secure_trees(estimator)
    return estimator


def reloaded(estimator: Any, spec: Spec) -> Any:
    """Return a fitted component as it would be after saving and loading, without using the disk."""
    encoder, file = Encoder(), io.BytesIO()
    text = record_stage(spec.name, estimator, spec, encoder).model_dump_json()
    write_archive(file, encoder.entries)
    return restore_stage(StageRecord.model_validate_json(text), spec, Decoder(Archive(file)))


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
