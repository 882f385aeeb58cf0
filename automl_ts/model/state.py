"""A fitted estimator, to and from its record in the manifest."""

import copy
import inspect
from functools import cached_property
from typing import Any

from automl_ts.model.archive import Damaged
from automl_ts.model.manifest import StageRecord
from automl_ts.model.values import Decoder, Encoder
from automl_ts.plugin import Params


def record_stage(name: str, estimator: Any, encoder: Encoder, *, built_in: bool) -> StageRecord:
    """A built-in keeps its fitted state in public attributes; a plugin may keep it in any."""
    kind = type(estimator)
    arguments = inspect.signature(kind).parameters.values()
    named = {a.name for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)}
    objects: list[Any] = []
    params, state = {}, {}
    for attribute, value in vars(estimator).items():
        if attribute in named:
            if _is_storable_param(value):
                params[attribute] = encoder.encode(value, objects)
        elif _is_state(kind, attribute, built_in):
            if not _may_restore(kind, attribute):
                raise Damaged(f"its attribute {attribute!r} hides a method or is a dunder")
            state[attribute] = encoder.encode(value, objects)
    entry = None
    if objects:
        from automl_ts.model.objects import dump_objects

        entry = f"objects/{len(encoder.entries)}.skops"
        encoder.entries[entry] = dump_objects(objects)
    return StageRecord(name=name, params=params, state=state, objects=entry)


def restore_stage(record: StageRecord, decoder: Decoder, kind: type, defaults: Params) -> Any:
    """An instance of `kind`. `defaults` supplies the parameters that the record lacks."""
    objects: list[Any] = []
    if record.objects:
        from automl_ts.model.objects import load_objects

        objects = decoder.once(record.objects, load_objects)
    params = {name: decoder.decode(value, objects) for name, value in record.params.items()}
    estimator = kind(**{**copy.deepcopy(dict(defaults)), **params})
    for attribute, value in record.state.items():
        if not _may_restore(kind, attribute):
            raise Damaged(f"it would overwrite {attribute!r} of {record.name}, which is not data")
        vars(estimator)[attribute] = decoder.decode(value, objects)
    if objects:
        from automl_ts.model.trees import secure_trees

        secure_trees(estimator)
    return estimator


def _is_storable_param(value: Any) -> bool:
    """Plain data, or estimators, which `fit` may have changed. The rest comes from the spec."""
    objects: list[Any] = []
    Encoder().encode(value, objects)
    return all(type(o).__module__.startswith("sklearn.") and hasattr(o, "fit") for o in objects)


def _is_state(kind: type, attribute: str, built_in: bool) -> bool:
    if isinstance(inspect.getattr_static(kind, attribute, None), cached_property):
        return False
    return not built_in or (attribute.endswith("_") and not attribute.startswith("_"))


def _may_restore(kind: type, attribute: str) -> bool:
    inherited = inspect.getattr_static(kind, attribute, None)
    return not (attribute.startswith("__") or callable(inherited) or hasattr(inherited, "__get__"))
